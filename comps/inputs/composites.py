"""Columns that hold two things, or a part of one: a point, a year and a month, an area."""

from dataclasses import replace

import polars as pl

from comps.inputs import areas
from comps.inputs.cells import header_key
from comps.inputs.columns import to_numbers, to_text, unreadable
from comps.inputs.grids import Table
from comps.inputs.roles import (
    GEOMETRY_LAT,
    GEOMETRY_LON,
    MONTH_HEADERS,
    SALE_MONTH,
    THAI_AREA,
    YEAR_HEADERS,
    usual_role,
)

_WELL_KNOWN_TEXT = r"(?i)^\s*(srid=\d+;)?(multi)?(point|polygon)\s*z?m?\s*\("
_PAIR = r"^\s*[(\[]?\s*(-?\d{1,3}\.\d{3,})\s*[,; ]\s*(-?\d{1,3}\.\d{3,})\s*[)\]]?\s*$"
_THAI_PARTS = ("rai", "ngan", areas.WA)


def with_positions_from_text(table: Table, crs: str | None) -> Table:
    """Read `POINT (-122.3 47.6)`, a polygon, or `47.612, -122.331`, which has latitude first."""
    placed = {"lat", "lon"} <= {usual_role(header) for header in table.cells.columns}
    head = table.cells.head(500).select(pl.col(pl.String))
    if len(shaped := _mostly(head, _WELL_KNOWN_TEXT)) == 1 and not placed:
        from comps.inputs.geometry import shapes_from_text, with_geometry

        shapes = shapes_from_text(table.cells[shaped[0]])
        return with_geometry(replace(table, cells=table.cells.drop(shaped)), shapes, None, crs)
    if len(paired := _mostly(head, _PAIR)) == 1 and not placed:
        lat, lon = table.cells[paired[0]].str.extract_groups(_PAIR).struct.unnest()
        cells = table.cells.with_columns(lat.alias(GEOMETRY_LAT), lon.alias(GEOMETRY_LON))
        return replace(table, cells=cells.drop(paired))
    return table


def _mostly(head: pl.DataFrame, pattern: str) -> list[str]:
    mostly = head.select(pl.all().str.contains(pattern).mean() > 0.5)
    return [column.name for column in mostly if column.item()]


def with_sale_month(table: Table) -> Table:
    """Join the year and the month of the sale, where they are all the date that there is."""
    dated = [header for header in table.cells.columns if usual_role(header) == "date"]
    years = [header for header in dated if header_key(header) in YEAR_HEADERS]
    months = [header for header in dated if header_key(header) in MONTH_HEADERS]
    if (len(years), len(months), len(dated)) != (1, 1, 2):
        return table
    year, month = (to_text(table.cells[header]) for header in years + months)
    joined = (month + " " + year).fill_null(year).alias(SALE_MONTH)
    return replace(table, cells=table.cells.with_columns(joined))


def thai_area_parts(headers: list[str]) -> dict[str, str]:
    """The headers for rai, ngan and wa, if there is one of each."""
    found = [(areas.unit_in_header(h), h) for h in headers if areas.area_header(h)]
    parts = [
        (unit, header) for unit, header in found if unit in _THAI_PARTS and header != THAI_AREA
    ]
    return {u: h for u, h in parts if u} if len(parts) == len(dict(parts)) == 3 else {}


def with_thai_area(table: Table) -> Table:
    """A title deed gives an area in three boxes, of which the unused ones are left empty."""
    parts = thai_area_parts(table.cells.columns)
    if not parts or header_key(THAI_AREA) in map(header_key, table.cells.columns):
        return table
    amounts, faults = [], []
    for unit, header in parts.items():
        numbers = to_numbers(table.cells[header], table.decimal)
        amounts.append(numbers * areas.ratio(unit, areas.WA))
        faults.append(unreadable(table.cells[header], numbers))
    total = pl.sum_horizontal(amounts)
    known = pl.when(~pl.any_horizontal(faults) & (total > 0)).then(total)
    return replace(table, cells=table.cells.with_columns(known.alias(THAI_AREA)))
