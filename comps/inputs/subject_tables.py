"""A file or frame of subjects. A bad row gets a status of its own and never fails the batch."""

from difflib import get_close_matches

import numpy as np
import polars as pl

from comps.errors import CompsError
from comps.inputs.attributes import attribute_matrix, read_attribute
from comps.inputs.columns import to_dates, to_text, unreadable
from comps.inputs.positions import read_positions
from comps.inputs.roles import find_roles, require_roles
from comps.inputs.schema import CATEGORY, Reading, Schema, header_key
from comps.inputs.subjects import NO_DAY, Subjects
from comps.inputs.tables import Table
from comps.progress import log


def read_subjects(table: Table, schema: Schema, reading: Reading) -> tuple[Subjects, list[str]]:
    """The subjects, and the columns that say nothing to the model, such as a loan number."""
    cells, count = table.cells, table.cells.height
    present = {header_key(header) for header in cells.columns}
    as_in_sales = {role: h for role, h in schema.headers.items() if header_key(h) in present}
    roles = find_roles(table.name, cells.columns, as_in_sales | dict(reading.columns))
    if "parcel_id" not in roles or "lat" in roles or "lon" in roles:
        require_roles(table.name, cells.columns, roles, ["lat", "lon"])

    faults = {"more cells than columns": table.overflowing}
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
    for attribute in (attribute for attribute in schema.modelled if attribute.name in given):
        column = read_attribute(given[attribute.name], attribute.kind, table.decimal)
        typed = typed.with_columns(column.alias(attribute.name))
        if attribute.kind != CATEGORY:
            faults[f"{attribute.name} is not a number"] = unreadable(given[attribute.name], column)
    attributes = attribute_matrix(typed, schema)
    if schema.area_column is not None:
        faults["land area is not above zero"] = pl.Series(attributes[:, schema.area_column] <= 0)
    filled = sum(column.is_not_null().to_numpy() for column in typed) - 1

    def ids(role: str) -> list[str | None]:
        return to_text(cells[roles[role]]).to_list() if role in roles else [None] * count

    subjects = Subjects(
        lat=lat.to_numpy(),
        lon=lon.to_numpy(),
        day=day.to_numpy(),
        parcel_id=ids("parcel_id"),
        sale_id=ids("sale_id"),
        attributes=attributes,
        new_category=np.isfinite(attributes).sum(axis=1) < filled,
        problems={row: why for why, mask in reversed(faults.items()) for row in mask.arg_true()},
    )
    return subjects, others


def _attribute_columns(
    table: Table, schema: Schema, roles: dict[str, str]
) -> tuple[dict[str, pl.Series], list[str]]:
    role_of = {header: role for role, header in roles.items()}
    given, unused = {}, []
    for column in table.cells:
        role = role_of.get(column.name)
        if role in (None, "land_area") and (attribute := schema.find(role or column.name)):
            given[attribute.name] = column
        elif role is None:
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
