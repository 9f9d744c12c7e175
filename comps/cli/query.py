import json
from pathlib import Path
from typing import Any

import click

import comps
from comps.cli.options import (
    format_option,
    index_option,
    name_value_pairs,
    question_options,
    report_option,
)
from comps.cli.output import geojson, print_frame, printable, save_page
from comps.progress import log


@click.command("query")
@click.option("--lat", type=float, help="Latitude in degrees.")
@click.option("--lon", type=float, help="Longitude in degrees.")
@click.option("--parcel", metavar="ID", help="A parcel, whose stored attributes fill in the rest.")
@click.option(
    "--set",
    "attributes",
    multiple=True,
    metavar="NAME=VALUE",
    callback=name_value_pairs,
    help="An attribute of the subject.",
)
@click.option(
    "--image", type=click.Path(path_type=Path), help="A picture of the subject from above."
)
@click.option("--pin", multiple=True, metavar="SALE", help="A sale to use, whatever the rules say.")
@click.option(
    "--own", multiple=True, metavar="SALE", help="Use only these, and score them against ours."
)
@question_options
@report_option("Also write the answer as a page to print or file.")
@format_option("table", "json", "csv", "geojson")
@index_option
def command(
    index: Path, build: str | None, report: Path | None, form: str, **question: Any
) -> None:
    """Show one subject's comparables, their adjustments and its value."""
    from comps.database import open_early

    open_early()
    from comps.api.answer import as_columns

    engine = comps.Index(index, build=build)
    answer = engine.query(**question)
    if report is not None:
        save_page(engine.report(answer), report)
    if form == "table":
        from comps.cli.answer_text import answer_text

        click.echo(answer_text(answer))
        return
    if answer.value is None:
        log.warning(printable(answer.notes[0]))
    if form == "json":
        click.echo(json.dumps(answer.to_dict(), ensure_ascii=False, indent=2))
        return
    facts = ("date", "value", "low", "high", "fsd", "status", "build")
    subject = {name: answer.subject[name] for name in ("parcel_id", "lat", "lon")}
    subject |= {name: getattr(answer, name) for name in facts} | {"flags": " ".join(answer.flags)}
    subject |= as_columns(answer.subject["attributes"])
    rows = [{"role": "subject"} | subject, *({"role": "comparable"} | row for row in answer.rows())]
    if form == "geojson":
        click.echo(geojson(rows))
        return
    import polars as pl

    print_frame(pl.DataFrame(rows, infer_schema_length=None), form)
