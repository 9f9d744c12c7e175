import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import comps
from comps.cli.config import DEFAULT_FILE, use_as_defaults
from comps.cli.market_options import setting_option
from comps.cli.options import format_option
from comps.cli.output import aligned, cell_text, printable, shortened
from comps.cli.reading_options import pop_reading, sales_reading_options
from comps.progress import log
from comps.settings import Settings

if TYPE_CHECKING:
    from comps.api.inspecting import Inspection

_WIDEST_CELL = 28
_WIDEST_HEADER = 40


def _with_options_of(context: click.Context, _: click.Parameter, config: Path) -> Path:
    """Unlike the other commands' file, this one need not exist yet."""
    if config.is_file():
        use_as_defaults(context, (config,))
        log.info(f"Using the options in {config}. To start afresh, give --config a new name.")
    return config


@click.command("inspect")
@click.argument("sales", type=click.Path(path_type=Path))
@click.option("--parcels", type=click.Path(path_type=Path), help="A parcels file to check too.")
@sales_reading_options
@setting_option("price_basis")
@setting_option("unit_prices")
@click.option("--save", is_flag=True, help="Write the mapping and these options to --config.")
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    default=DEFAULT_FILE,
    show_default=True,
    is_eager=True,
    callback=_with_options_of,
    help="The TOML file that gives the defaults, and that --save writes.",
)
@format_option("table", "json")
def command(
    sales: Path, parcels: Path | None, save: bool, config: Path, form: str, **given: Any
) -> None:
    """Show how a sales file is understood, and which rows would be rejected."""
    reading = pop_reading(given)
    settings = Settings(**{name: value for name, value in given.items() if value is not None})
    found = comps.inspect(
        sales, parcels=parcels, settings=settings, reading=reading, save=config if save else None
    )
    if form == "json":
        click.echo(json.dumps(found.to_dict(), ensure_ascii=False, indent=2))
    else:
        sections = (_summary(found), *_columns(found), _rejections(found), _questions(found))
        click.echo("\n\n".join(filter(None, sections)))
    if save:
        log.info(f"Saved in {config}.")


def _summary(found: "Inspection") -> str:
    counts = f"{found.file}: {found.rows:,} rows"
    if found.usable_sales is None:
        return printable(f"{counts}, not yet checked.")
    schema = found.schema
    basis = f"per {schema.price_unit or 'unit of land area'}" if schema.per_area else "as totals"
    undated = "" if schema.dated else " With no dates, they are not adjusted for market time."
    return printable(
        f"{counts}, {found.usable_sales:,} usable sales. Prices are compared {basis}.{undated}"
    )


def _columns(found: "Inspection") -> list[str]:
    tables = []
    for (file,), columns in found.columns.group_by("file", maintain_order=True):
        rows = [
            [
                shortened(header, _WIDEST_HEADER),
                use,
                f"{filled:,}",
                shortened(written, _WIDEST_CELL),
                shortened(read, _WIDEST_CELL),
                cell_text(note),
            ]
            for _, header, use, written, read, note, filled in columns.iter_rows()
        ]
        titles = [f"Column of {cell_text(file)}", "Use", "Filled", "Example", "Read as", ""]
        tables.append(aligned([titles, *rows], [title == "Filled" for title in titles]))
    return tables


def _rejections(found: "Inspection") -> str:
    rows = [
        [
            f"{count:,}",
            reason,
            f"{cell_text(file)}, row {', '.join(map(str, first))}" + ", ..." * (count > len(first)),
        ]
        for file, reason, count, first in found.reasons().iter_rows()
    ]
    return aligned([["Rejected", "Reason", "Where"], *rows], [True, False, False]) if rows else ""


def _questions(found: "Inspection") -> str:
    if found.ready:
        return "Ready for comps build-index."
    return "\n".join(
        ["To settle before building:", *(f"  {printable(q)}" for q in found.questions)]
    )
