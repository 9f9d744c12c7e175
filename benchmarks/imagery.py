"""Accuracy, speed and memory of imagery in the tower. docs/imagery.md gives the commands."""

import logging
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import polars as pl
from measuring import read_sales

import comps
from comps.cli.output import print_frame
from comps.imagery.chips import Place
from comps.imagery.looks import COLOURS, ENCODERS, embedder_for
from comps.imagery.surveys import find_imagery

EXISTING = click.Path(exists=True, path_type=Path)
ROLES = ["sale_id", "parcel_id", "lat", "lon", "date", "price"]
ARMS = {
    "efficientnet": {},
    "clip": {"encoder": "open_clip:hf-hub:timm/vit_base_patch32_clip_224.openai"},
    "fine-tuned": {"fine_tune": True, "fine_tune_steps": 80},
}


@click.group()
def main() -> None:
    logging.getLogger("comps").setLevel(logging.ERROR)


@main.command()
@click.argument("sales", type=EXISTING)
@click.argument("chips", type=EXISTING)
@click.option("--lot", required=True, help="The lot size's column, which alone land keeps.")
@click.option("--arm", "arms", type=click.Choice(list(ARMS)), multiple=True, default=list(ARMS))
@click.option("--only", type=click.Choice(["all attributes", "land"]))
@click.option("--validation", is_flag=True, help="Leave the latest fifth unread.")
@click.option("--index", type=click.Path(path_type=Path), help="Keep the embeddings here.")
def accuracy(
    sales: Path, chips: Path, lot: str, arms: list[str], only: str, validation: bool, index: Path
) -> None:
    """Out of time, with and without imagery, on all attributes and as if the sales were land."""
    table = read_sales(sales).sort("date", maintain_order=True)
    table = table.head(int(0.8 * table.height)) if validation else table
    tables = {"all attributes": table, "land": table[[*ROLES, lot]]}
    plan = comps.Plan(lightgbm_trials=1, baseline="logistic")
    with TemporaryDirectory() as scratch:
        for arm in arms:
            for columns in [only] if only else tables:
                settings = comps.Settings(price_basis="total", **ARMS[arm])
                scores = comps.evaluate(
                    tables[columns],
                    images=chips,
                    index=index or scratch,
                    settings=settings,
                    plan=plan,
                ).scores.filter(pl.col("method").str.starts_with("comps"), grouping="all")
                shown = scores.select("method", pl.col("mape", "median_error", "pair_auc").round(4))
                gain = 1 - scores["mape"][0] / scores["mape"][1]
                print(f"\n{arm}, {columns}: MAPE {gain:.1%} lower")
                print_frame(shown, "table")


def plain_timm(files: list[Path], settings: comps.Settings) -> tuple[np.ndarray, float]:
    """As timm's own guide has it, in batches of 32. Loading the model is not timed."""
    import timm
    import torch
    from PIL import Image

    model = timm.create_model(settings.encoder, pretrained=True, num_classes=0).eval()
    size = {"input_size": (3, *settings.image_sizes * 2), "crop_pct": 1}
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model) | size)
    start, parts = time.perf_counter(), []
    with torch.inference_mode():
        for at in range(0, len(files), 32):
            images = [transform(Image.open(file).convert("RGB")) for file in files[at : at + 32]]
            parts.append(model(torch.stack(images)).numpy())
    return np.concatenate(parts), time.perf_counter() - start


def prepared(source: Path, root: Path):
    from comps.training.images.encoders import export_encoder, load_encoder

    settings = comps.Settings()
    name, graph = export_encoder(load_encoder(settings.encoder), settings.image_sizes[0])
    (root / ENCODERS).mkdir()
    (root / ENCODERS / f"{name}.onnx").write_bytes(graph)
    return embedder_for(find_imagery(source, (), None), settings, [name], root, "")


@main.command()
@click.argument("chips", type=EXISTING)
@click.option("--count", default=800)
def speed(chips: Path, count: int) -> None:
    """From files to stored embeddings, against a plain timm loop."""
    files = sorted(chips.glob("*.jpg"))[:count]
    with TemporaryDirectory() as scratch:
        embedder, start = prepared(chips, Path(scratch)), time.perf_counter()
        seen = embedder.blocks([Place(0, 0, file.stem, 0) for file in files])
        ours = np.concatenate([block.vectors[0][:, COLOURS:] for block in seen], dtype=float)
        ours_s = time.perf_counter() - start
    theirs, theirs_s = plain_timm(files, comps.Settings())
    ours = ours[:, -theirs.shape[1] :]
    cosine = (ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)
    print(f"comps {count / ours_s:.0f} images/s, timm {count / theirs_s:.1f}")
    print(f"{theirs_s / ours_s:.1f} times, at a cosine of {np.nanmin(cosine):.4f} or more")


@main.command()
@click.argument("sheet", type=EXISTING)
@click.option("--count", default=3000)
def memory(sheet: Path, count: int) -> None:
    """Embed chips from all over a 20 GB mosaic: a VRT that repeats one projected sheet."""
    import rasterio
    from rasterio.warp import transform

    with rasterio.open(sheet) as raster, TemporaryDirectory() as scratch:
        width, height, grid, crs = raster.width, raster.height, raster.transform, raster.crs
        across = int(np.ceil(np.sqrt(20e9 / (3 * width * height))))
        size, copies = f'xSize="{width}" ySize="{height}"', list(np.ndindex(across, across))
        for number in range(len(copies)):  # Under its own name, GDAL caches each copy apart.
            Path(scratch, f"{number}.tif").symlink_to(sheet.resolve())
        bands = "".join(
            f'<VRTRasterBand dataType="Byte" band="{band}">'
            + "".join(
                f"<SimpleSource><SourceFilename>{scratch}/{number}.tif</SourceFilename>"
                f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" yOff="0" {size}/>'
                f'<DstRect xOff="{x * width}" yOff="{y * height}" {size}/></SimpleSource>'
                for number, (x, y) in enumerate(copies)
            )
            + "</VRTRasterBand>"
            for band in (1, 2, 3)
        )
        (mosaic := Path(scratch, "mosaic.vrt")).write_text(
            f'<VRTDataset rasterXSize="{across * width}" rasterYSize="{across * height}">'
            f"<SRS>{crs}</SRS><GeoTransform>{','.join(map(str, grid.to_gdal()))}</GeoTransform>"
            f"{bands}</VRTDataset>"
        )
        pixels = np.random.default_rng(0).random((2, count)) * [[across * width], [across * height]]
        lon, lat = transform(crs, "EPSG:4326", *(grid @ tuple(pixels)))
        embedder, start = prepared(mosaic, Path(scratch)), time.perf_counter()
        list(embedder.blocks([Place(*point, None, 0) for point in zip(lat, lon, strict=True)]))
        rate = embedder.counts["encoded"] / (time.perf_counter() - start)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{3 * width * height * across**2 / 1e9:.1f} GB: {rate:.0f} chips/s, peak {peak_mb:,.0f} MB"
    )


if __name__ == "__main__":
    main()
