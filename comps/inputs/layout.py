"""What each column of the sales and the parcels is, decided before any row is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from comps.errors import CompsError, suggest
from comps.inputs.area_columns import written_unit
from comps.inputs.areas import unit_in_header
from comps.inputs.attributes import infer_kind, read_as, unit_of_bare_numbers
from comps.inputs.cells import header_key
from comps.inputs.columns import holds_dates, to_ids, to_text, unreadable
from comps.inputs.composites import thai_area_parts
from comps.inputs.grids import Table
from comps.inputs.land import land_area_candidates, with_land
from comps.inputs.positions import read_positions
from comps.inputs.prices import refuse_doubtful_mark
from comps.inputs.roles import POLYGON_AREA, match_roles, missing_column, usual_role
from comps.inputs.schema import NUMBER, RESERVED, TEXT, Attribute, Reading, Schema
from comps.progress import log
from comps.settings import Settings
from comps.tasks import at_once

# Of the sale, or of the building: only the user knows.
_BARE_YEAR = ("year", "yr", "ปี", "ปีพศ", "พศ")
_OF_A_SALE = ("sale_id", "date", "price")


@dataclass(frozen=True)
class File:
    """A table with the header of each role, and the column of each attribute."""

    table: Table
    roles: dict[str, str]
    columns: dict[str, pl.Series]


@dataclass(frozen=True)
class Layout:
    """`questions` are what the user must settle before the rows can be read."""

    sales: File
    parcels: File | None
    schema: Schema
    questions: list[str]

    def headers_of(self, attributes: Iterable[str]) -> list[str]:
        columns = (self.parcels.columns if self.parcels else {}) | self.sales.columns
        return [columns[name].name for name in attributes]


def find_layout(table: Table, roll: Table | None, reading: Reading, settings: Settings) -> Layout:
    named, headers = reading.columns, table.cells.columns
    parcels = None
    questions: list[str] = []
    if roll is not None:
        roll_keys = {header_key(header) for header in roll.cells.columns}
        in_roll = {role: h for role, h in named.items() if header_key(h) in roll_keys}
        parcels = _file(roll, in_roll, reading, ["parcel_id"], questions, _OF_A_SALE)
        only_roll = roll_keys - {header_key(header) for header in headers}
        named = {role: h for role, h in named.items() if header_key(h) not in only_roll}
    lent = parcels.roles if parcels else {}
    needed = ["price", *(role for role in ("lat", "lon") if role not in lent)]
    sales = _file(table, named, reading, needed + ["parcel_id"] * (roll is not None), questions)
    sales = _with_date_settled(sales, reading, questions)
    columns, candidates = sales.columns, _candidates(sales, reading)
    if parcels is not None:
        spelled_as = {header_key(name): name for name in sales.columns}
        renamed = {spelled_as.get(header_key(n), n): c for n, c in parcels.columns.items()}
        parcels, columns = replace(parcels, columns=renamed), renamed | sales.columns
        candidates = candidates or _candidates(parcels, reading)
    _check_ignored(reading, sales, parcels)
    schema = Schema(lent | sales.roles, _attributes(columns, table.decimal, reading))
    try:
        schema = with_land(schema, table.name, columns, candidates, reading, settings)
    except CompsError as question:
        questions.append(str(question))
    return _with_one_land_area(Layout(sales, parcels, schema, questions), reading)


def _file(
    table: Table,
    named: Mapping[str, str],
    reading: Reading,
    needed: list[str],
    questions: list[str],
    unwanted: tuple[str, ...] = (),
) -> File:
    headers = table.cells.columns
    roles, rivalries = match_roles(table.name, headers, named, reading.ignore)
    questions += [question for role, question in rivalries.items() if role not in unwanted]
    questions += [
        missing_column(table.name, headers, r) for r in needed if r not in roles | rivalries
    ]
    roles = {role: header for role, header in roles.items() if role not in unwanted}
    taken = {header for role, header in roles.items() if role != "land_area"}
    names = {header.lower() for header in headers}
    columns = {}
    for column in (column for column in table.cells if column.name not in taken):
        name = column.name
        while name.lower() in RESERVED or (name != column.name and name.lower() in names):
            name += "_attribute"
        columns[name] = column
        if roles.get("land_area") == column.name and name != column.name:
            raise CompsError(f"{table.name}: rename {column.name} to use it as the land area.")
    return File(table, roles, columns)


def _with_date_settled(sales: File, reading: Reading, questions: list[str]) -> File:
    """Valuing dated sales as if undated would be wrong by however much the market has moved."""
    name, cells = sales.table.name, sales.table.cells
    if "date" in sales.roles:
        dates = cells[sales.roles["date"]]
        if cells.is_empty() or to_text(dates.head(100)).count() or to_text(dates).count():
            return sales
        sales = replace(sales, roles={r: h for r, h in sales.roles.items() if r != "date"})
    ignored = {header_key(header) for header in reading.ignore}
    for column in sales.columns.values():
        key = header_key(column.name)
        if key in ignored or column.name == sales.roles.get("land_area") or written_unit(column):
            continue
        if not (holds_dates(column) or (key in _BARE_YEAR and column.count())):
            continue
        if not any('--column "date=' in question for question in questions):
            questions.append(
                f"{name}: no date column, but {column.name} holds dates. If they are the "
                f'sale dates, use --column "date={column.name}". If not, --ignore it.'
            )
    return sales


def _candidates(file: File, reading: Reading) -> list[str]:
    ignored = {header_key(header) for header in reading.ignore}
    usable = {n: c for n, c in file.columns.items() if header_key(c.name) not in ignored}
    headers = land_area_candidates(usable.values())
    return [name for name, column in usable.items() if column.name in headers]


def _check_ignored(reading: Reading, *files: File | None) -> None:
    headers = {header_key(h): h for file in files if file for h in file.table.cells.columns}
    for name in reading.ignore:
        if header_key(name) not in headers:
            raise CompsError(
                f"--ignore {name}: no such attribute. {suggest(name, headers.values())}"
            )
        if header_key(name) in map(header_key, reading.columns.values()):
            raise CompsError(f"{name} is named with both --column and --ignore. Keep one.")


def _attributes(
    columns: Mapping[str, pl.Series], decimal: str, reading: Reading
) -> list[Attribute]:
    carried = {header_key(h) for h in (*reading.ignore, *thai_area_parts(list(columns)).values())}
    attributes = []
    for name, column in columns.items():
        if header_key(column.name) in carried or usual_role(column.name) not in (None, "land_area"):
            attributes.append(Attribute(name, TEXT))
        elif unit := written_unit(column):
            attributes.append(Attribute(name, NUMBER, unit=unit_in_header(column.name) or unit))
        else:
            attributes.append(Attribute(name, infer_kind(column, decimal)))
    return attributes


def _with_one_land_area(layout: Layout, reading: Reading) -> Layout:
    """The parcels may give the land area under another header, in another unit, or as outlines."""
    parcels, schema = layout.parcels, layout.schema
    area = schema.headers.get("land_area")
    if parcels is None or area is None or area in parcels.columns or not schema.require(area).unit:
        return layout
    match _candidates(parcels, reading):
        case [own] if own not in layout.sales.columns or own == POLYGON_AREA:
            columns = {area if name == own else name: c for name, c in parcels.columns.items()}
            kept = [a for a in schema.attributes if a.name != own or own in layout.sales.columns]
            return replace(
                layout,
                parcels=replace(parcels, columns=columns),
                schema=replace(schema, attributes=kept),
            )
    return layout


def typed_rows(file: File, schema: Schema, reading: Reading) -> pl.DataFrame:
    """What sales and parcels have in common: an id, a position and the attributes."""
    table, roles = file.table, file.roles
    blank = pl.repeat(None, table.cells.height, dtype=pl.String, eager=True)

    def read(attribute: Attribute) -> pl.Series:
        if attribute.kind == NUMBER and attribute.name in file.columns:
            refuse_doubtful_mark(table, file.columns[attribute.name], may_be_small=True)
        bare_unit = unit_of_bare_numbers(attribute, schema, reading)
        return read_as(file.columns.get(attribute.name, blank), attribute, table.decimal, bare_unit)

    # polars gives one column one core, so columns are read side by side.
    ids, (lat, lon), *attributes = at_once(
        partial(
            to_ids, table.cells.get_column(roles.get("parcel_id", ""), default=blank), table.name
        ),
        partial(read_positions, table, roles, reading.crs),
        *(partial(read, attribute) for attribute in schema.attributes),
    )
    typed = {"parcel_id": ids, "lat": lat, "lon": lon, "source_row": table.rows}
    for attribute, cells in zip(schema.attributes, attributes, strict=True):
        column, typed[attribute.name] = file.columns.get(attribute.name, blank), cells
        if attribute.kind == NUMBER and (bad := unreadable(column, cells)).any():
            log.warning(
                f"{table.name}: cells of {column.name} that are not numbers count as gaps: "
                f"{bad.sum():,}, such as {str(column.filter(bad)[0])[:60]!r} in row "
                f"{table.rows.filter(bad)[0]}."
            )
    return pl.DataFrame(typed)
