"""Columns of areas, whose cells may each name their own units."""

from collections import Counter

import polars as pl

from comps.errors import CompsError
from comps.inputs import areas
from comps.inputs.columns import (
    blanked,
    map_distinct,
    plain_numbers,
    proven_decimal,
    to_numbers,
    to_text,
)

_SAMPLED_CELLS = 300


def written_unit(column: pl.Series, *, is_area: bool = False) -> str | None:
    """The unit that the cells name most. Rai, ngan and wa together count as square wa."""
    if column.dtype != pl.String:
        return None
    sample = column.gather_every(column.count() // _SAMPLED_CELLS + 1)
    if plain_numbers(sample) is not None:
        return None
    text = to_text(sample).drop_nulls()
    spelled = text.filter(text.cast(pl.Float64, strict=False).is_null())
    is_area = is_area or areas.area_header(column.name) is not None
    # Only the header tells `2-1-35` from a date or a code.
    cells = spelled if is_area else spelled.filter(spelled.str.contains(r"^\d.*\pL"))
    parts = [found for cell in cells if (found := areas.area_parts(cell))]
    if not parts or (not is_area and len(parts) < len(spelled) / 2):
        return None
    units = Counter(unit for found in parts for unit in found)
    if len(units.keys() & {"rai", "ngan", areas.WA}) > 1:
        return areas.WA
    return max(units, key=units.__getitem__)


def to_areas(column: pl.Series, unit: str, bare_unit: str, decimal: str) -> pl.Series:
    """Areas in `unit`. Numbers that name no unit are in `bare_unit`."""
    spelled = None
    if column.dtype == pl.String:
        plain = column.cast(pl.Float64, strict=False)
        if plain.null_count() == column.null_count() and decimal == ".":
            column = plain
        elif (words := blanked(column, plain.is_not_null())).count():
            mark = proven_decimal(words.str.extract(r"([\d.,]+)")) or decimal
            spelled = map_distinct(words, lambda t: areas.parse_area(t, unit, mark), pl.Float64)
            column = blanked(column, spelled.is_not_null())
    bare = to_numbers(column, decimal)
    if bare_unit != unit:
        bare = bare * areas.ratio(bare_unit, unit)
    return bare if spelled is None else bare.fill_null(spelled)


def refuse_bare_among_mixed(column: pl.Series, source: str) -> None:
    """Among `1 งาน` and `2-1-35`, a bare 3 could be rai or wa."""
    text = to_text(column)
    bare = text.filter(text.cast(pl.Float64, strict=False) > 0)
    if bare.is_empty():
        return
    sample = text.drop_nulls().unique(maintain_order=True).head(_SAMPLED_CELLS)
    units = {unit for cell in sample for unit in areas.area_parts(cell)}
    if len(units | areas.units_in_header(column.name)) > 1:
        raise CompsError(
            f"{source}: {column.name} has areas in several units, and {bare[0]} names none. Give "
            f"the unit of such numbers with --area-unit: one of {areas.UNIT_CHOICES}."
        )
