"""Accuracy, speed and memory of addition detection. docs/additions.md gives the commands."""

import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
import numpy as np
import polars as pl
import rasterio
from affine import Affine
from measuring import COMPS, run, split_by_date
from rasterio.windows import Window

import comps
from comps.additions.model import read_card
from comps.api import additions
from comps.cli.output import print_frame
from comps.demo.aerial_town import AerialTown, generate_aerial_town
from comps.rasters.mosaic import Mosaic

POOL_TRAINING = ["3315-214", "3315-353", "3332-311", "3331-231", "3313-313", "3315-144", "3315-361"]
POOL_TESTS = {"same": ["3315-423", "3316-113"], "second": ["3312-342", "3314-132", "3333-343"]}

EXISTING = click.Path(exists=True, path_type=Path)
MODEL = click.argument("model", type=click.Path(path_type=Path))


@click.group()
def main() -> None:
    """Accuracy commands train MODEL unless it exists."""


def show(table: pl.DataFrame) -> None:
    print_frame(table, "table")


def accuracy(images, labels, training, tests, model: Path, recipe: additions.Recipe) -> None:
    if not model.exists():
        additions.train(map(images, training), map(labels, training), model, recipe=recipe)
    print(read_card(model))
    with TemporaryDirectory() as folder:
        found = [Path(folder, f"{area}.gpkg") for area in tests]
        for out, names in zip(found, tests.values(), strict=True):
            additions.detect(map(images, names), model, out)
        scores = additions.evaluate(found, [labels(n) for names in tests.values() for n in names])
    show(scores)


@main.command()
@click.argument("data", type=EXISTING)
@MODEL
@click.option("--minutes", default=30.0)
def pools(data: Path, model: Path, minutes: float) -> None:
    """DATA holds images/SHEET.tif and labels/SHEET.geojson."""
    images, labels = f"{data}/images/{{}}.tif".format, f"{data}/labels/{{}}.geojson".format
    accuracy(
        images, labels, POOL_TRAINING, POOL_TESTS, model, additions.Recipe(max_minutes=minutes)
    )


@main.command()
@click.argument("data", type=EXISTING)
@MODEL
@click.option("--steps", default=200)
@click.option("--held-out", default="kampala")
def buildings(data: Path, model: Path, steps: int, held_out: str) -> None:
    """DATA holds PLACE_N.tif and PLACE_N.geojson."""
    names = sorted(path.stem for path in data.glob("*.tif"))
    tests = [name for name in names if name.startswith(held_out)]
    images, labels = f"{data}/{{}}.tif".format, f"{data}/{{}}.geojson".format
    training = [name for name in names if name not in tests]
    accuracy(images, labels, training, {held_out: tests}, model, additions.Recipe(steps=steps))


def written(generated: AerialTown, folder: Path) -> Path:
    folder.mkdir()
    generated.write_maps(folder)
    generated.write_orthophoto(folder / "photo.tif")
    return folder


def valuation_error(generated: AerialTown, index: Path, table: pl.DataFrame | None) -> dict:
    known, unseen = split_by_date(generated.sales)
    comps.build_index(known, parcels=generated.parcels, additions=table, index=index)
    values = comps.Index(index).value(unseen.drop("price"), store=False)["value"]
    errors = 100 * (values / unseen["price"] - 1).abs()
    return {"mape": round(errors.mean(), 2), "median_ape": round(errors.median(), 2)}


@main.command()
@MODEL
@click.option("--steps", default=400)
@click.option("--sales", default=2500)
def town(model: Path, steps: int, sales: int) -> None:
    """The whole chain on a generated town, with a model that learned from another."""
    with TemporaryDirectory() as scratch:
        if not model.exists():
            taught = written(generate_aerial_town(400, seed=1), Path(scratch, "taught"))
            additions.train(
                taught / "photo.tif",
                taught / "labels.gpkg",
                model,
                recipe=additions.Recipe(steps=steps),
                area=taught / "labelled.gpkg",
            )
        print(read_card(model))
        folder = written(generated := generate_aerial_town(sales), Path(scratch, "town"))
        photo, labels, lots = folder / "photo.tif", folder / "labels.gpkg", folder / "lots.gpkg"
        files = [folder / "unfiltered.gpkg", folder / "filtered.gpkg"]
        additions.detect(photo, model, files[0])
        found = additions.detect(
            photo, model, files[1], footprints=(houses := folder / "footprints.gpkg")
        )
        decoys = len(generated.grounds.decoys.kind)
        print(f"A generated town of {len(generated.parcels)} parcels, with {decoys} decoys")
        show(pl.concat(additions.evaluate(file, labels) for file in files))
        tables = {
            "none": None,
            "detected": additions.attributes(found, lots, footprints=houses),
            "true": additions.attributes(generated.true_detections(), lots),
        }
        rows = [
            {"additions": name, **valuation_error(generated, folder / name, table)}
            for name, table in tables.items()
        ]
        show(pl.DataFrame(rows))


@main.command()
@MODEL
@click.argument("images", type=EXISTING, nargs=-1, required=True)
def shift(model: Path, images: tuple[Path, ...]) -> None:
    """How the count moves with the chip grid."""
    from comps.additions.scan import Scan

    for shift_px in (0, 56, 120):
        with TemporaryDirectory() as folder:
            scan = Scan(Mosaic(images), model, Path(folder), shift_px=shift_px)
            print(f"Shifted by {shift_px} px: {len(scan.run(scan.card.threshold))} objects")


def write_repeated(image: Path, out: Path, side: int, deep: bool) -> None:
    """An uncompressed square raster that repeats the image's first 5,120 pixels each way.

    A deep one has four bands of 16 bits, and pixels of half the size.
    """
    with rasterio.open(image) as source:
        pixels = source.read([1, 2, 3], window=Window(0, 0, 5120, 5120))
        place = {"crs": source.crs, "transform": source.transform}
    if deep:
        pixels = (pixels[[0, 1, 2, 0]] * np.uint16(256)).repeat(2, axis=1).repeat(2, axis=2)
        place["transform"] @= Affine.scale(0.5)
    form = {"count": len(pixels), "dtype": pixels.dtype, "tiled": True, "bigtiff": "if_safer"}
    with rasterio.open(out, "w", "GTiff", side, side, **place, **form) as raster:
        for top in range(0, side, pixels.shape[1]):
            for left in range(0, side, pixels.shape[2]):
                part = pixels[:, : side - top, : side - left]
                raster.write(part, window=Window(left, top, part.shape[2], part.shape[1]))


def clocks() -> np.ndarray:
    """Wall and CPU seconds. Other work on the machine distorts the second much less."""
    return np.array([time.perf_counter(), time.process_time()])


@main.command()
@MODEL
@click.argument("image", type=EXISTING)
@click.option("--stock-every", default=1, help="Time the stock network on one chip in so many.")
def speed(model: Path, image: Path, stock_every: int) -> None:
    """From raster to merged polygons, against the stock network alone on the same chips."""
    import torch
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    from comps.additions.detector import Detector

    spy = patch.object(Detector, "find", autospec=True, side_effect=Detector.find)
    with TemporaryDirectory() as folder, spy as find:
        start = clocks()
        found = additions.detect(image, model, Path(folder, "found.gpkg"))
        ours = clocks() - start
    searched = (call.args[1:] for call in find.call_args_list)
    chips = [whole[y : y + 256, x : x + 256] for whole, corners in searched for x, y in corners]

    # With nothing to detect, its mask head never runs: the stock network at its quickest.
    stock = maskrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=2, min_size=256, max_size=256, box_score_thresh=1.0
    ).eval()
    seconds = []
    with torch.inference_mode():
        for chip in [chips[0], *chips[::stock_every]]:
            start = clocks()
            stock([torch.from_numpy(chip.copy()).permute(2, 0, 1) / 255])
            seconds.append(clocks() - start)
    print(f"{len(chips)} chips, {len(found)} objects, {torch.get_num_threads()} threads")
    theirs = np.mean(seconds[1:], axis=0) * len(chips)
    for clock, own_s, stock_s in zip(("Wall", "CPU"), ours, theirs, strict=True):
        print(f"{clock}: comps {own_s:.1f} s, stock {stock_s:.1f} s: {stock_s / own_s:.1f} times")


@main.command()
@MODEL
@click.argument("image", type=EXISTING)
@click.option("--deep", is_flag=True, help="As many bytes on a tenth of the ground, so quicker.")
def memory(model: Path, image: Path, deep: bool) -> None:
    """Peak memory of the command on a small raster and on one of over 4 GB."""
    for side in (11_000, 24_000) if deep else (12_000, 38_000):
        with TemporaryDirectory() as folder:
            raster = Path(folder, "raster.tif")
            # A child's peak starts from its parent's, so the writing has a process of its own.
            with ProcessPoolExecutor(1) as apart:
                apart.submit(write_repeated, image, raster, side, deep).result()
            out = Path(folder, "found.gpkg")
            done = run(
                COMPS, "additions", "detect", raster, "--model", model, "--out", out, "--no-store"
            )
            size_gb = raster.stat().st_size / 1e9
            print(f"{size_gb:.2f} GB: {done.seconds:.0f} s, peak {done.peak_mb:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
