"""A file or frame of subjects. A bad row gets a status of its own and never fails the batch."""

from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import polars as pl

from comps.errors import CompsError
from comps.inputs.area_columns import written_unit
from comps.inputs.areas import UNIT_CHOICES, unit_in_header
from comps.inputs.attributes import attribute_matrix, read_as, unit_of_bare_numbers
from comps.inputs.columns import to_dates, to_ids, unreadable
from comps.inputs.land import land_area_candidates
from comps.inputs.positions import read_positions
from comps.inputs.roles import POLYGON_AREA, match_roles, require_roles, which_column
from comps.inputs.schema import CATEGORY, Reading, Schema, header_key
from comps.inputs.subjects import NO_DAY, Subjects
from comps.inputs.tables import Table
from comps.progress import log


def read_subjects(table: Table, schema: Schema, reading: Reading) -> tuple[Subjects, list[str]]:
    """The subjects, and the columns that say nothing to the model, such as a loan number."""
    table = replace(table, stated_decimal=reading.decimal)
    cells, count, roles = table.cells, table.cells.height, _roles(table, schema, reading)
    faults = table.misshapen()
    lat, lon = read_positions(table, roles, reading.crs)
    if "lat" in roles:
        faults["bad position"] = unreadable(cells[roles["lat"]], lat)
    day = pl.repeat(NO_DAY, count, dtype=pl.Int32, eager=True)
    if "date" in roles and schema.dated:
        dates = to_dates(cells[roles["date"]], reading.date_order, table.name)
        faults["bad date"] = unreadable(cells[roles["date"]], dates)
        day = dates.to_physical().fill_null(NO_DAY)

    given, others = _attribute_columns(table, schema, roles)
    typed = pl.DataFrame({"source_row": table.rows})
    filled = np.zeros((count, len(schema.modelled)), bool)
    for attribute in (attribute for attribute in schema.modelled if attribute.name in given):
        bare_unit = unit_of_bare_numbers(attribute, schema, reading)
        column = read_as(given[attribute.name], attribute, table.decimal, bare_unit)
        typed = typed.with_columns(column.alias(attribute.name))
        filled[:, schema.columns[attribute.name]] = column.is_not_null().to_numpy()
        if attribute.kind != CATEGORY:
            faults[f"{attribute.name} is not a number"] = unreadable(given[attribute.name], column)
    attributes = attribute_matrix(typed, schema)
    if schema.area_column is not None:
        faults["land area is not above zero"] = pl.Series(attributes[:, schema.area_column] <= 0)

    def ids(role: str) -> list[str | None]:
        return to_ids(cells[roles[role]], table.name).to_list() if role in roles else [None] * count

    subjects = Subjects(
        lat=lat.to_numpy(),
        lon=lon.to_numpy(),
        day=day.to_numpy(),
        parcel_id=ids("parcel_id"),
        sale_id=ids("sale_id"),
        attributes=attributes,
        new_category=filled & np.isnan(attributes),
        problems={row: why for why, mask in reversed(faults.items()) for row in mask.arg_true()},
    )
    return subjects, others


def _roles(table: Table, schema: Schema, reading: Reading) -> dict[str, str]:
    headers = table.cells.columns
    present = {header_key(header) for header in headers}
    named = {role: h for role, h in schema.headers.items() if header_key(h) in present}
    # One mapping serves both files, though the subjects lack some columns of the sales.
    of_sales = {header_key(header) for header in schema.headers.values()} - present
    named |= {role: h for role, h in reading.columns.items() if header_key(h) not in of_sales}
    roles, questions = match_roles(table.name, headers, named, reading.ignore)
    for role in questions.keys() - {"price"}:
        raise CompsError(questions[role])
    if "parcel_id" not in roles or "lat" in roles or "lon" in roles:
        require_roles(table.name, headers, roles, ["lat", "lon"])
    if "land_area" not in schema.headers:
        return roles
    if "land_area" not in roles:
        unknown = (c for c in table.cells if c.name == POLYGON_AREA or not schema.find(c.name))
        if len(candidates := land_area_candidates(unknown)) > 1:
            raise CompsError(which_column(table.name, "land_area", candidates))
        if candidates:
            roles["land_area"] = candidates[0]
    if "land_area" in roles and schema.require("land_area").unit is None:
        _refuse_conversion(table.name, table.cells[roles["land_area"]], schema)
    return roles


def _refuse_conversion(source: str, area: pl.Series, schema: Schema) -> None:
    if unit := unit_in_header(area.name) or written_unit(area, is_area=True):
        raise CompsError(
            f"{source}: {area.name} is in {unit}, but the unit of the sales' "
            f"{schema.headers['land_area']} is not known. Build the index with --area-unit: one "
            f"of {UNIT_CHOICES}."
        )


def _attribute_columns(
    table: Table, schema: Schema, roles: dict[str, str]
) -> tuple[dict[str, pl.Series], list[str]]:
    role_of = {header: role for role, header in roles.items()}
    given, unused = {}, []
    for column in table.cells:
        role = role_of.get(column.name)
        of_land = role == "land_area" and role in schema.headers
        if role in (None, "land_area") and (
            attribute := schema.find("land_area" if of_land else column.name)
        ):
            given[attribute.name] = column
        elif role in (None, "land_area"):
            unused.append(column.name)
    absent = [attribute.name for attribute in schema.modelled if attribute.name not in given]
    for header in unused:
        if close := get_close_matches(header, absent, n=1, cutoff=0.85):
            raise CompsError(
                f"{table.name}: the sales have no attribute {header}. Did you mean {close[0]}? "
                "Rename the column, or remove it."
            )
    if unused:
        log.warning(
            f"{table.name}: passed through, not attributes of the sales: {', '.join(unused)}"
        )
    if absent and given:
        log.warning(f"{table.name} lacks {', '.join(absent)}; stored or typical values stand in.")
    modelled = {given[a.name].name for a in schema.modelled if a.name in given}
    read = modelled | {header for role, header in roles.items() if role != "price"}
    return given, [header for header in table.cells.columns if header not in read]
