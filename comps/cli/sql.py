from pathlib import Path

import click

import comps
from comps.cli.options import format_option, index_option
from comps.cli.output import write_rows


@click.command("sql")
@click.argument("statement")
@format_option("table", "csv", "json", "geojson")
@index_option
def command(statement: str, index: Path, form: str) -> None:
    """Run SQL over the tables, such as sales, valuations and comparables."""
    result = comps.Index(index).sql(statement)
    write_rows(result.columns, result.iter_rows(), form)
