from pathlib import Path

import click

import comps
from comps.cli.options import build_option, format_option, index_option
from comps.cli.output import write_rows


@click.command("sql")
@click.argument("statement")
@format_option("table", "csv", "json", "geojson")
@build_option
@index_option
def command(statement: str, index: Path, build: str | None, form: str) -> None:
    """Run SQL over the tables, such as sales, valuations and comparables."""
    result = comps.Index(index, build=build).sql(statement)
    write_rows(result.columns, result.iter_rows(), form)
