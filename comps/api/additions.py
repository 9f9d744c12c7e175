"""Addition detection from Python: one function for each `comps additions` command."""

from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import TypeAlias

import polars as pl

from comps.additions.attributes import parcel_attributes
from comps.additions.changes import new_additions
from comps.additions.contact_sheet import draw_contact_sheet
from comps.additions.detections import (
    SUFFIXES,
    Detections,
    read_detections,
    refuse_to_replace_other_work,
    write_detections,
)
from comps.additions.distances import REACH_M, TOLERANCE_M, WITHIN_M
from comps.additions.evaluate import outcomes_by_area
from comps.additions.footprints import by_footprints, read_footprints
from comps.additions.grid import boxes_around, refuse_coarse
from comps.additions.ground import read_area
from comps.additions.journal import clear_journal
from comps.additions.labels import read_labels
from comps.additions.model import ModelCard, read_card
from comps.additions.parcels import read_parcels
from comps.additions.recipe import Recipe
from comps.additions.scoring import score_table
from comps.additions.template import CLASSES, write_template
from comps.errors import CompsError
from comps.files import check_output
from comps.inputs.schema import Reading
from comps.inputs.tables import Source
from comps.progress import log
from comps.rasters.mosaic import Mosaic, pixel_size_m
from comps.rasters.sheets import is_grey
from comps.tasks import on_cluster

__all__ = [
    "Detections",
    "ModelCard",
    "Recipe",
    "attributes",
    "changes",
    "detect",
    "evaluate",
    "template",
    "train",
]

File: TypeAlias = str | Path
Files: TypeAlias = File | Iterable[File]


def template(out: File, classes: Sequence[str] = ()) -> None:
    """Write an empty GeoPackage to draw labels in. An existing file is never replaced."""
    check_output(out := Path(out), (".gpkg",), [])
    if out.exists():
        raise CompsError(f"{out} exists, and may hold labels. Choose another name.")
    write_template(out, classes or CLASSES)


def train(
    images: Files,
    labels: Files,
    out: File,
    *,
    recipe: Recipe | None = None,
    area: File | None = None,
    class_column: str | None = None,
) -> ModelCard:
    """Train a model and write it to `out`. Run again after a kill, it resumes.

    Every addition in the imagery must be labelled, or every one within the polygons of `area`.
    """
    from comps.additions.train import train

    mosaic, files, recipe = _mosaic(images), _paths(labels), recipe or Recipe()
    inputs = [*(sheet.path for sheet in mosaic.sheets), *files, area, str(recipe.weights)]
    check_output(out := Path(out), (), inputs)
    ground = read_area(Path(area)) if area else None
    return train(mosaic, read_labels(files, class_column), ground, recipe, out)


def detect(
    images: Files,
    model: File,
    out: File,
    *,
    footprints: File | None = None,
    within_m: float = WITHIN_M,
    capture_date: date | str | None = None,
    threshold: float | None = None,
    index: File | None = None,
    scheduler: str | None = None,
) -> Detections:
    """Outline the additions in the imagery and write them to `out`. Run again, it resumes.

    `capture_date` overrides the sheets' tags, and `threshold` the model's. With `index`, the rows
    also go to its `additions` table.
    """
    card, mosaic = read_card(model := Path(model)), _mosaic(images)
    check_output(out := Path(out), SUFFIXES, [model, footprints])
    refuse_to_replace_other_work(out)
    _check_range("within_m", within_m, 1000)
    _check_range("threshold", threshold := card.threshold if threshold is None else threshold, 1)
    if capture_date is not None:
        day = _day(capture_date)
        mosaic = mosaic.only([sheet._replace(captured=day) for sheet in mosaic.sheets])
    elif undated := [sheet.path for sheet in mosaic.sheets if sheet.captured is None]:
        log.warning(f"{undated[0]} has no capture date. To use it in values, give --capture-date.")
    if (coarsest := max(map(pixel_size_m, mosaic.sheets))) > 1.5 * card.resolution_m:
        log.warning(
            f"The imagery has pixels of {coarsest * 100:.0f} cm and the model learned from "
            f"{card.resolution_m * 100:.0f} cm. Expect it to miss small objects."
        )
    if grey := [sheet.path for sheet in mosaic.sheets if is_grey(sheet)]:
        log.warning(f"{grey[0]} has no colour. A model that learned from colour will find little.")
    near = None
    if footprints:
        sheets = [box for sheet in mosaic.sheets for box in boxes_around(sheet, 0)]
        near = read_footprints(Path(footprints), sheets, within_m)

    from comps.additions.scan import Scan

    # An object at the limit reaches further out, and must still be seen whole.
    reach_m = within_m + card.crop_px / 2 * card.resolution_m
    scan = Scan(mosaic, model, out.with_name(f"{out.name}.partial"), near, reach_m)
    with on_cluster(scheduler):
        found = scan.run(threshold)
    if near is not None:
        found = by_footprints(found, near, within_m)
    write_detections(found, out)
    if index is not None:
        store_detections(found, Path(index))
    clear_journal(scan.journal)
    log.info(f"{len(found):,} additions in {scan.chips:,} chips, written to {out}.")
    return found


def evaluate(
    detections: Files,
    labels: Files,
    *,
    areas: File | None = None,
    footprints: File | None = None,
    within_m: float = WITHIN_M,
    class_column: str | None = None,
    images: Files = (),
    contact_sheet: File | None = None,
) -> pl.DataFrame:
    """Precision, recall and F1 at IoU 0.5, by area and class, without and with the filter.

    Each file of detections is an area, unless `areas` has polygons. A contact sheet needs `images`.
    """
    _check_range("within_m", within_m, 1000)
    if contact_sheet:
        check_output(Path(contact_sheet), (".png", ".jpg"), images := _paths(images))
        if not images:
            raise CompsError("A contact sheet needs the imagery. Name it with --images.")
    files = _paths(detections)
    names = [file.stem for file in files]
    surveys = {
        file.stem if names.count(file.stem) == 1 else str(file): read_detections(file)
        for file in files
    }
    outcomes = outcomes_by_area(
        surveys,
        read_labels(_paths(labels), class_column),
        Path(areas) if areas else None,
        Path(footprints) if footprints else None,
        within_m,
    )
    if contact_sheet:
        draw_contact_sheet([*outcomes.values()][-1], Mosaic(_paths(images)), Path(contact_sheet))
    return score_table(outcomes)


def attributes(
    detections: File | Detections,
    parcels: Source,
    *,
    footprints: File | None = None,
    reach_m: float = REACH_M,
    reading: Reading | None = None,
) -> pl.DataFrame:
    """`parcel_id`, `capture_date`, and each class's `_count` and `_m2`, for observed parcels only.

    `parcels` is a vector file, or a table or frame with a parcel id and coordinates.
    """
    _check_range("reach_m", reach_m, 1000)
    found, near = _detections(detections), None
    if footprints:
        near = read_footprints(Path(footprints), list(found.coverage.values()), reach_m)
    return parcel_attributes(found, read_parcels(parcels, reading or Reading()), near, reach_m)


def changes(
    earlier: File | Detections,
    later: File | Detections,
    out: File | None = None,
    *,
    tolerance_m: float = TOLERANCE_M,
) -> Detections:
    """The later detections that are new, where both surveys saw the ground."""
    _check_range("tolerance_m", tolerance_m, 100)
    if out:
        files = [survey for survey in (earlier, later) if not isinstance(survey, Detections)]
        check_output(Path(out), SUFFIXES, files)
        refuse_to_replace_other_work(Path(out))
    new = new_additions(_detections(earlier), _detections(later), tolerance_m)
    if out:
        write_detections(new, Path(out))
    log.info(f"New additions: {len(new):,}.")
    return new


def _paths(given: Files) -> list[Path]:
    return [Path(given)] if isinstance(given, str | Path) else list(map(Path, given))


def _detections(given: File | Detections) -> Detections:
    return given if isinstance(given, Detections) else read_detections(Path(given))


def _mosaic(images: Files) -> Mosaic:
    if not (paths := _paths(images)):
        raise CompsError("No imagery was given. Name a raster, or a folder of them.")
    refuse_coarse(mosaic := Mosaic(paths))
    return mosaic


def _check_range(name: str, value: float, most: float) -> None:
    if not 0 <= value <= most:
        raise CompsError(f"{name} must be from 0 to {most:g}, not {value}.")


def _day(given: date | str) -> date:
    from comps.inputs.cells import date_in_name

    if (day := date_in_name(str(given)[:10])) is None:
        raise CompsError(f"{given} is not a capture date. Write it as 2024-06-30.")
    return day


def store_detections(found: Detections, root: Path) -> None:
    """Add them to the `additions` table of the index there, as a run of their own."""
    from comps.store.door import refresh_door
    from comps.store.layout import new_id
    from comps.store.results import result_writer

    with result_writer(root, run := new_id()) as write:
        rows = found.with_positions().with_row_index("addition", 1).cast({"addition": pl.Int64})
        write("additions", rows.select(pl.lit(run).alias("run"), pl.all()))
    refresh_door(root, force=True)
    log.info(f"Stored in the additions table of {root}, as run {run}.")
