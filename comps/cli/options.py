"""Options that several commands share."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from comps.inputs.schema import ROLES, Reading
from comps.settings import Settings, load_settings

Decorator = Callable[[Any], Any]


def _together(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def name_value_pairs(
    _: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given:
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals):
            raise click.BadParameter(f"write it as {option.metavar}, not {text!r}.")
        if pairs.setdefault(name, value) != value:
            raise click.BadParameter(f"{name} is given twice.")
    return pairs


index_option = click.option(
    "--index",
    type=click.Path(file_okay=False, path_type=Path),
    default="index",
    show_default=True,
    help="The index folder.",
)


def format_option(*formats: str) -> Decorator:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option(
        "--format", "form", type=choice, default=formats[0], show_default=True, help="How to print."
    )


reading_options = _together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=HEADER",
        callback=name_value_pairs,
        help=f"Name the column for a role: {', '.join(ROLES)}.",
    ),
    click.option("--crs", help="Projection of the coordinates, such as EPSG:32610."),
    click.option("--encoding", help="Text encoding of the files, such as cp874."),
    click.option(
        "--date-order",
        type=click.Choice(["day-first", "month-first"]),
        help="How to read a date such as 01/02/2024.",
    ),
)

question_options = _together(
    click.option(
        "--as-of", metavar="DATE", help="Valuation date. [default: the day after the latest sale]"
    ),
    click.option("--radius-m", type=float, help="Search radius in metres. [default: the build's]"),
    click.option("--comparables", type=int, help="How many to use. [default: the build's]"),
    click.option(
        "--method", type=click.Choice(["adjusted", "source"]), help="[default: the build's]"
    ),
    click.option(
        "--min-similarity", type=float, help="For the source method. [default: the build's]"
    ),
    click.option("--later-sales", is_flag=True, help="Admit sales from after the valuation date."),
)


def _setting_option(name: str, default: Any, about: str, choices: tuple[str, ...]) -> Decorator:
    flag = "--" + name.replace("_", "-")
    if isinstance(default, bool):
        return click.option(flag, is_flag=True, default=None, help=about)
    kind = click.Choice(choices) if choices else type(default)
    return click.option(flag, type=kind, help=f"{about} [default: {default}]")


market_options = _together(
    click.argument("sales", type=click.Path(path_type=Path)),
    click.option(
        "--parcels", type=click.Path(path_type=Path), help="Parcels with today's attributes."
    ),
    index_option,
    reading_options,
    click.option(
        "--ignore", multiple=True, metavar="NAME", help="Keep an attribute out of the model."
    ),
    click.option("--config", type=click.Path(path_type=Path), help="A TOML file of settings."),
    *(
        _setting_option(f.name, f.default, f.metadata["about"], f.metadata["choices"])
        for f in fields(Settings)
    ),
)


def pop_reading(given: dict[str, Any]) -> Reading:
    return Reading(**{f.name: given.pop(f.name) for f in fields(Reading) if f.name in given})


def market_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """Gather the flags of `market_options` into the API's `settings` and `reading`."""
    flags = {f.name: given.pop(f.name) for f in fields(Settings)}
    settings, reading = load_settings(given.pop("config"), flags), pop_reading(given)
    return given | {"settings": settings, "reading": reading}
