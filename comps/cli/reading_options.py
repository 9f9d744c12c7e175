"""Options on how to read the user's files. Each fills the field of `Reading` with its name."""

from dataclasses import fields
from typing import Any

import click

from comps.cli.options import name_value_pairs, together
from comps.inputs.areas import UNIT_CHOICES
from comps.inputs.schema import ROLES, Reading


def _configured(context: click.Context, option: click.Parameter) -> list[str]:
    """A flag adds to what comps.toml lists, so that naming one column does not forget the rest."""
    return list((context.default_map or {}).get(str(option.name), ()))


def _all_columns(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    configured = name_value_pairs(context, option, tuple(_configured(context, option)))
    return configured | name_value_pairs(context, option, given)


def _all_ignored(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, [*_configured(context, option), *given])))


reading_options = together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=HEADER",
        callback=_all_columns,
        help=f"Name the column for a role: {', '.join(ROLES)}.",
    ),
    click.option("--crs", help="Projection of the coordinates, such as EPSG:32610."),
    click.option("--encoding", help="Text encoding of the files, such as cp874."),
    click.option(
        "--date-order",
        type=click.Choice(["day-first", "month-first"]),
        help="How to read a date such as 01/02/2024.",
    ),
    click.option(
        "--decimal-mark",
        type=click.Choice(["point", "comma"]),
        help="How to read a number such as 250.000, where the file leaves it open.",
    ),
    click.option(
        "--area-unit", metavar="UNIT", help=f"Unit of land areas that name none: {UNIT_CHOICES}."
    ),
)

sales_reading_options = together(
    reading_options,
    click.option(
        "--ignore",
        multiple=True,
        metavar="NAME",
        callback=_all_ignored,
        help="Keep an attribute out of the model.",
    ),
    click.option("--where", metavar="SQL", help="Use only the sales that meet this condition."),
    click.option("--quoted-per", metavar="UNIT", help="The price column is per this unit of area."),
    click.option("--price-unit", metavar="UNIT", help="Compare and show prices per this unit."),
)


def pop_reading(given: dict[str, Any]) -> Reading:
    return Reading(**{f.name: given.pop(f.name) for f in fields(Reading) if f.name in given})
