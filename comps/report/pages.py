"""Fills in the templates. Whatever comes from a user's data is escaped there."""

from functools import cache
from typing import Any

import jinja2


def _figure(number: float | None, style: str) -> str:
    return "" if number is None else format(number, style)


def _cell(cell: Any) -> str:
    """Years and postcodes are numbers too, so only long ones get separators."""
    if isinstance(cell, float):
        return format(cell, ",.10g" if abs(cell) >= 100_000 else ".10g")
    return "" if cell is None else str(cell)


@cache
def _templates(package: str) -> jinja2.Environment:
    loaders = [jinja2.PackageLoader(name) for name in (package, "comps.report")]
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"figure": _figure, "cell": _cell}
    return templates


def render(template: str, facts: dict[str, Any], package: str = "comps.report") -> str:
    """A template of `package`, which may use those of the reports."""
    return _templates(package).get_template(template).render(facts)
