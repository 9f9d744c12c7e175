"""Which column is the land area, in what unit, and whether prices are compared by it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

import polars as pl

from comps.errors import CompsError
from comps.inputs import areas
from comps.inputs.area_columns import refuse_bare_among_mixed, written_unit
from comps.inputs.cells import fold
from comps.inputs.composites import thai_area_parts
from comps.inputs.roles import POLYGON_AREA, require_roles, which_column
from comps.inputs.schema import NUMBER, TEXT, Reading, Schema
from comps.settings import Settings

_FLOOR_UNITS = ("square metre", "square foot")
_BUILDING = re.compile(
    r"bed|bath|room|living|buil[dt]|bldg|floor|stor(y|ey|ies)|house|dwelling|"
    r"ห้อง|ชั้น|ใช้สอย|อาคาร|บ้าน|ปลูกสร้าง"
)


def land_area_candidates(columns: Iterable[pl.Series]) -> list[str]:
    """The headers that say most plainly that they are a land area."""
    by_header = {column.name: column for column in columns}
    parts = thai_area_parts(list(by_header)).values()
    ranks = {}
    for header, column in by_header.items():
        if header in parts or not (about := areas.area_header(header)) or not column.count():
            continue
        if about == "land":
            ranks[header] = 2 * (header == POLYGON_AREA)
        # A bare `Area` is as often a district's number.
        elif areas.units_in_header(header) or written_unit(column):
            ranks[header] = 1
    return [header for header, rank in ranks.items() if rank == min(ranks.values())]


def quoted_per(schema: Schema, reading: Reading) -> str | None:
    """The unit of area that the price column is per, if the user or its header names one."""
    return reading.quoted_per or areas.quoted_unit(schema.headers.get("price", ""))


def with_land(
    schema: Schema,
    source: str,
    columns: Mapping[str, pl.Series],
    candidates: list[str],
    reading: Reading,
    settings: Settings,
) -> Schema:
    """Settle the price basis. Among houses, a lot size stays an attribute like any other."""
    quoted = quoted_per(schema, reading)
    needed = bool(settings.unit_prices or quoted or settings.price_basis == "per-area")
    asked = needed or bool(reading.price_unit) or "land_area" in reading.columns
    named = schema.headers.get("land_area")
    candidates = [named] if named else candidates
    per_area = settings.price_basis != "total" and (
        asked or _is_land(schema, candidates, columns, reading)
    )
    if not named and (per_area or needed or reading.area_unit):
        if len(candidates) > 1:
            raise CompsError(which_column(source, "land_area", candidates))
        per_unit = settings.unit_prices or quoted
        if per_unit and _describes_buildings(
            a.name for a in schema.modelled if a.name not in candidates
        ):
            raise CompsError(
                f"{source}: prices are per unit of area, which could be of land or of floor. Name "
                'that area with --column "land_area=HEADER".'
            )
        named = next(iter(candidates), None)
        require_roles(source, list(columns), {"land_area": named} if named else {}, ["land_area"])
    # An outline's area adds nothing to an area that the file states, and subjects seldom have one.
    spare = {POLYGON_AREA} - {*candidates} if candidates else set()
    attributes = [replace(a, kind=TEXT) if a.name in spare else a for a in schema.attributes]
    if named is None:
        return replace(schema, attributes=attributes)

    unit = _unit(source, columns[named], reading)
    shown = reading.price_unit or quoted or unit
    if unit is None and shown is not None:
        raise CompsError(
            f"{source}: prices per {shown} need the unit of {named}, which is not known. Give it "
            f"with --area-unit: one of {areas.UNIT_CHOICES}."
        )
    return Schema(
        schema.headers | {"land_area": named},
        [replace(a, kind=NUMBER, unit=unit) if a.name == named else a for a in attributes],
        per_area,
        price_unit=shown,
        price_units_per_area=areas.ratio(unit, shown) if unit and shown else 1.0,
    )


def _is_land(
    schema: Schema, candidates: list[str], columns: Mapping[str, pl.Series], reading: Reading
) -> bool:
    """Nothing else is measured, or the area is in a unit of land and nothing is built on it."""
    numbers = {a.name: a for a in schema.attributes if a.kind == NUMBER}
    if not numbers.keys() & candidates:
        return False
    others = [
        name
        for name in numbers
        if name not in candidates and areas.area_header(columns[name].name) != "land"
    ]
    units = {
        areas.unit_in_header(name) or reading.area_unit or numbers[name].unit
        for name in numbers.keys() & candidates
    }
    return not others or (units <= set(areas.LAND_UNITS) and not _describes_buildings(others))


def _describes_buildings(headers: Iterable[str]) -> bool:
    return any(
        _BUILDING.search(fold(h)) or areas.unit_in_header(h) in _FLOOR_UNITS
        for h in headers
        if not areas.quoted_unit(h) and areas.area_header(h) != "land"
    )


def _unit(source: str, column: pl.Series, reading: Reading) -> str | None:
    in_header = areas.unit_in_header(column.name)
    if in_header and reading.area_unit not in (None, in_header):
        raise CompsError(
            f"{source}: --area-unit is {reading.area_unit}, but the header {column.name} says "
            f"{in_header}. Leave the option out, or rename the column."
        )
    if unit := in_header or reading.area_unit:
        return unit
    written = written_unit(column, is_area=True)
    if written or areas.units_in_header(column.name):
        refuse_bare_among_mixed(column, source)
    return written
