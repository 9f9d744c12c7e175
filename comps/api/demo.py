"""Generates a town, writes its files and indexes them."""

import shutil
from pathlib import Path

import polars as pl

from comps.additions.detections import write_detections
from comps.api import additions
from comps.api.building import build_index
from comps.demo.aerial_town import AerialTown, generate_aerial_town
from comps.errors import CompsError
from comps.progress import log
from comps.settings import Settings

_MARK = "GENERATED.txt"


def build_demo(folder: Path, sales: int, *, imagery: bool) -> tuple[float, float]:
    """Fill the folder, with the index in `index`. Returns the lat and lon of a home to ask of."""
    if folder.exists() and any(folder.iterdir()) and not (folder / _MARK).exists():
        raise CompsError(f"{folder} holds other files. Choose an empty folder with --folder.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).write_text("comps demo generated these files. No sale here is real.\n")
    index, photo = folder / "index", folder / "orthophoto.tif"
    # An earlier run's town may be of another size, and its outlines would stay in the table.
    shutil.rmtree(index, ignore_errors=True)
    photo.unlink(missing_ok=True)

    town = generate_aerial_town(sales)
    town.sales.write_csv(folder / "sales.csv")
    town.parcels.write_csv(folder / "parcels.csv")
    town.write_maps(folder)
    log.info("Writing the town's true additions as if they had been detected.")
    write_detections(found := town.true_detections(), folder / "additions.gpkg")
    additions.attributes(found, folder / "lots.gpkg").write_csv(folder / "additions.csv")
    if imagery := imagery and _has_encoder():
        log.info("Painting the orthophoto.")
        town.write_orthophoto(photo)
    build_index(
        folder / "sales.csv",
        parcels=folder / "parcels.csv",
        images=photo if imagery else (),
        additions=folder / "additions.csv",
        index=index,
    )
    additions.store_detections(found, index)
    return _showpiece(town)


def _has_encoder() -> bool:
    from comps.training.images.encoders import load_encoder

    log.info(
        "Loading the image encoder, which the first run downloads from Hugging Face. "
        "--no-imagery does without it."
    )
    try:
        load_encoder(Settings.encoder)
    except CompsError as error:
        log.warning(f"{str(error).partition(' Check the name')[0]} Going on without imagery.")
        return False
    return True


def _showpiece(town: AerialTown) -> tuple[float, float]:
    """An ordinary home near the centre, whose one addition is a garage."""
    lone = town.additions.filter(pl.col("parcel_id").is_unique(), pl.col("class") == "garage")
    ranked = town.parcels.with_columns(metres=abs(town.lots.gate), garden=town.grounds.garden).sort(
        ~pl.col("parcel_id").is_in(lone["parcel_id"].implode()),
        ~pl.col("garden").is_between(-0.5, 0.7),
        ~pl.col("living_m2").is_between(120, 170),
        "metres",
    )
    return ranked.select("lat", "lon").row(0)
