"""The `comps additions` commands. Each imports the API only when it runs."""

from pathlib import Path
from typing import Any

import click

from comps.additions.distances import REACH_M, TOLERANCE_M, WITHIN_M
from comps.additions.recipe import ARCHITECTURES, DEFAULT_MINUTES, Recipe
from comps.cli.options import Decorator, format_option, index_option, together
from comps.cli.output import print_frame, save_frame, table_text
from comps.cli.reading_options import pop_reading, reading_options
from comps.files import check_output

_PATH = click.Path(path_type=Path)
_images = click.argument("images", nargs=-1, required=True, type=_PATH, metavar="IMAGE...")
_footprints = click.option(
    "--footprints", type=_PATH, help="Building footprints: Overture GeoParquet or any vector file."
)
_labels = together(
    click.option(
        "--labels", type=_PATH, multiple=True, required=True, help="A label file. Repeat for more."
    ),
    click.option("--class-column", help="The labels' column of classes. [default: class]"),
)


def _out(about: str) -> Decorator:
    return click.option("--out", type=_PATH, required=True, help=about)


def _metres(flag: str, default: float, about: str) -> Decorator:
    return click.option(flag, type=float, default=default, show_default=True, help=about)


_within = _metres("--within-m", WITHIN_M, "Keep what lies this near to a footprint.")
_outlines_out = _out("The .geojson, .gpkg or .parquet file to write.")


@click.group("additions")
def command() -> None:
    """Find and outline additions in aerial imagery."""


@command.command()
@click.argument("out", type=_PATH, default="labels.gpkg")
@click.option(
    "--class",
    "classes",
    multiple=True,
    help="A class to offer. Repeat for more. [default: extension, garage, shed, deck, pool]",
)
def template(out: Path, classes: tuple[str, ...]) -> None:
    """Write an empty label file to draw in with QGIS."""
    from comps.api import additions

    additions.template(out, classes)
    click.echo(f"Wrote {out}. Open it in QGIS over your imagery.", err=True)


@command.command()
@_images
@_labels
@_out("The model file to write.")
@click.option("--area", type=_PATH, help="Polygons of the ground labelled. [default: all of it]")
@click.option("--max-minutes", type=float, help=f"Time to take. [default: {DEFAULT_MINUTES:g}]")
@click.option("--steps", type=int, help="Steps to take, for a run that can be repeated.")
@click.option(
    "--architecture",
    type=click.Choice(ARCHITECTURES),
    default=Recipe.architecture,
    show_default=True,
    help="resnet50 is the full COCO model, and wants a GPU.",
)
@click.option(
    "--weights", metavar="FILE|none", help="Safetensors to start from. [default: published ones]"
)
@click.option("--resolution-m", type=float, help="The model's pixel. [default: from the labels]")
@click.option("--batch", default=Recipe.batch, show_default=True, help="Crops in each step.")
@click.option("--learning-rate", type=float, help="[default: 0.001, or 0.0001 for resnet50]")
@click.option("--seed", default=Recipe.seed, show_default=True, help="Of the split and training.")
def train(
    images: tuple[Path, ...],
    labels: tuple[Path, ...],
    class_column: str | None,
    out: Path,
    area: Path | None,
    weights: str | None,
    **choices: Any,
) -> None:
    """Train a model on labelled imagery. Run it again to resume."""
    from comps.api import additions

    recipe = Recipe(weights=weights != "none" and (weights or True), **choices)
    card = additions.train(images, labels, out, recipe=recipe, area=area, class_column=class_column)
    click.echo(f"Wrote {out}, with a score threshold of {card.threshold}.", err=True)
    rows = [(part, *card.training[part].values()) for part in ("validation", "test")]
    click.echo(table_text(["blocks", *card.training["test"]], rows))


@command.command()
@_images
@click.option("--model", type=_PATH, required=True, help="A file that `train` wrote.")
@_outlines_out
@_footprints
@_within
@click.option("--capture-date", metavar="DATE", help="As 2024-06-30. [default: the sheets' tags]")
@click.option("--threshold", type=float, help="The lowest score to keep. [default: the model's]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--store/--no-store", default=True, help="Whether to fill the additions table.")
@index_option
def detect(store: bool, index: Path, **given: Any) -> None:
    """Outline the additions in rasters, or folders of them. Run it again to resume."""
    from comps.api import additions

    additions.detect(index=index if store else None, **given)


@command.command()
@click.argument("detections", nargs=-1, required=True, type=_PATH)
@_labels
@click.option("--areas", type=_PATH, help="Named polygons to report by. [default: each file]")
@_footprints
@_within
@click.option("--contact-sheet", type=_PATH, help="Draw the errors in this .png or .jpg file.")
@click.option("--images", type=_PATH, multiple=True, help="The imagery, for the contact sheet.")
@format_option("table", "csv", "json")
def evaluate(form: str, **given: Any) -> None:
    """Score detections against labels, one to one at IoU 0.5."""
    from comps.api import additions

    scores = additions.evaluate(**given)
    print_frame(scores, form)


@command.command()
@click.argument("detections", type=_PATH)
@click.option(
    "--parcels", type=_PATH, required=True, help="A vector file, or a table with coordinates."
)
@_footprints
@_metres("--reach-m", REACH_M, "How far off an addition's footprint or parcel point may be.")
@_out("The .csv or .parquet file to write.")
@reading_options
def attributes(out: Path, **given: Any) -> None:
    """Count and measure the additions on each parcel that was observed."""
    from comps.api import additions

    inputs = [given[name] for name in ("detections", "parcels", "footprints")]
    check_output(out, (".csv", ".parquet"), inputs)
    reading = pop_reading(given)
    save_frame(additions.attributes(reading=reading, **given), out)
    click.echo(f"Wrote {out}, for comps build-index --additions.", err=True)


@command.command()
@click.argument("earlier", type=_PATH)
@click.argument("later", type=_PATH)
@_outlines_out
@_metres("--tolerance-m", TOLERANCE_M, "How far the two surveys may be out of line.")
def changes(**given: Any) -> None:
    """Write the additions that are new in the later of two detection files."""
    from comps.api import additions

    additions.changes(**given)
