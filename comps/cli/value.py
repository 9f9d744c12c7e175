from pathlib import Path
from typing import Any

import click

import comps
from comps.cli.config import read_config
from comps.cli.options import (
    format_option,
    index_option,
    max_requests_option,
    question_options,
)
from comps.cli.output import TABLE_SUFFIXES, print_frame, save_frame
from comps.cli.reading_options import pop_reading, reading_options
from comps.files import check_output


@click.command("value")
@click.argument("subjects", type=click.Path(path_type=Path))
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write a .csv, .parquet, .json or .geojson file instead of printing.",
)
@question_options
@reading_options
@max_requests_option
@click.option("--store/--no-store", default=True, help="Whether to fill the result tables.")
@format_option("csv", "table", "json", "geojson")
@index_option
def command(
    subjects: Path, out: Path | None, index: Path, build: str | None, form: str, **given: Any
) -> None:
    """Value a file of subjects, one row each."""
    if out is not None:
        check_output(out, TABLE_SUFFIXES, [subjects])
    # Subjects in degrees are seen to be so, whatever the projection of the sales.
    given["crs"] = given["crs"] or read_config(()).get("crs")
    reading = pop_reading(given)
    valuations = comps.Index(index, build=build).value(subjects, reading=reading, **given)
    if out is None:
        print_frame(valuations, form)
    else:
        save_frame(valuations, out)
