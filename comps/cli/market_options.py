"""Options of the commands that learn from a market."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from comps.cli.config import config_option
from comps.cli.options import Decorator, index_option, max_requests_option, together
from comps.cli.reading_options import pop_reading, sales_reading_options
from comps.settings import PRESETS, Settings


def setting_option(name: str) -> Decorator:
    declared = Settings.__dataclass_fields__[name]
    default, about, choices = declared.default, *map(declared.metadata.get, ("about", "choices"))
    flag = "--" + name.replace("_", "-")
    if isinstance(default, bool):
        return click.option(f"{flag}/--no-{flag[2:]}", default=None, help=about)
    kind = click.Choice(choices) if choices else type(default)
    return click.option(flag, type=kind, help=f"{about} [default: {default}]")


market_options = together(
    click.argument("sales", type=click.Path(path_type=Path)),
    click.option(
        "--parcels", type=click.Path(path_type=Path), help="Parcels with today's attributes."
    ),
    index_option,
    sales_reading_options,
    click.option(
        "--images",
        multiple=True,
        metavar="[DATE=]SOURCE",
        help="Chips, orthophotos, MBTiles, a tile URL, or google.",
    ),
    click.option(
        "--map-images",
        multiple=True,
        metavar="[DATE=]SOURCE",
        help="A second layer: a rendered map.",
    ),
    max_requests_option,
    click.option(
        "--additions",
        multiple=True,
        type=click.Path(path_type=Path),
        help="A table of parcels' additions.",
    ),
    config_option,
    click.option("--preset", type=click.Choice(list(PRESETS)), help="Settings to start from."),
    *(setting_option(declared.name) for declared in fields(Settings)),
)


def market_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Gather the flags of `market_options` into the API's `settings` and `reading`."""
    flags = {f.name: given.pop(f.name) for f in fields(Settings)}
    flags = PRESETS.get(given.pop("preset"), {}) | {n: v for n, v in flags.items() if v is not None}
    settings, reading = Settings(**flags), pop_reading(given)
    return given | {"settings": settings, "reading": reading}
