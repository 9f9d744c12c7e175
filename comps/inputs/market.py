"""The sales file and the optional parcels file, read together into one checked market."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from comps.errors import CompsError, suggest
from comps.inputs import rejections
from comps.inputs.attributes import category_codes, infer_kind, read_attribute, with_levels
from comps.inputs.columns import holds_dates, to_dates, to_numbers, to_text, unreadable
from comps.inputs.leaks import find_leaks
from comps.inputs.parcel_ids import with_one_spelling, without_placeholders
from comps.inputs.positions import read_positions
from comps.inputs.roles import find_roles, require_roles, usual_role
from comps.inputs.schema import (
    CATEGORY,
    NUMBER,
    RESERVED,
    TEXT,
    Attribute,
    Reading,
    Schema,
    header_key,
)
from comps.inputs.tables import Source, Table, read_table
from comps.progress import log
from comps.settings import Settings

MIN_SALES = 50


@dataclass(frozen=True)
class Market:
    """Usable sales and parcels, and the rows that were not usable.

    Sales have `sale_id`, `parcel_id`, `lat`, `lon`, `date`, `price` (a total), `source_row` and the
    attributes. Parcels have `parcel_id`, `lat`, `lon`, `source_row` and the attributes.
    """

    schema: Schema
    sales: pl.DataFrame
    parcels: pl.DataFrame
    rejected: pl.DataFrame


def read_market(
    sales: Source, parcels: Source | None, reading: Reading, settings: Settings
) -> Market:
    table = read_table(sales, "sales", reading.encoding)
    roll = None if parcels is None else read_table(parcels, "parcels", reading.encoding)
    roles, roll_roles = _roles(table, roll, reading.columns)
    if "date" not in roles:
        _refuse_unnamed_date(
            table, {header_key(name) for name in (*reading.ignore, *roles.values())}
        )
    columns = _attribute_columns(table, roles)
    roll_columns = {} if roll is None else _attribute_columns(roll, roll_roles)
    spelled_as = {header_key(name): name for name in columns}
    roll_columns = {spelled_as.get(header_key(n), n): c for n, c in roll_columns.items()}
    schema = _infer_schema(roll_roles | roles, table, roll_columns | columns, reading, settings)

    rows = _typed_rows(table, roles, columns, schema, reading)
    parcel_rows, rejected = rows.clear(), []
    if roll is not None:
        parcel_rows = _typed_rows(roll, roll_roles, roll_columns, schema, reading)
    rows, parcel_rows = with_one_spelling([without_placeholders(rows), parcel_rows])
    if roll is not None:
        if rows["parcel_id"].is_in(parcel_rows["parcel_id"].implode()).sum() < rows.height / 10:
            log.warning(
                f"Few parcel ids of {table.name} are in {roll.name}. Are they written alike?"
            )
        parcel_rows, listing = _check_parcels(roll, parcel_rows, rows)
        rejected.append(listing)
        rows = _borrow(rows, parcel_rows, [name for name in roll_columns if name not in columns])
    rows, listings = _check_sales(table, roles, rows, schema, reading, settings)
    market = Market(schema, rows, parcel_rows, pl.concat(listings + rejected))
    _report(table, market)
    market = _without_leaks(market)
    return with_categories(market, market.schema)


def _without_leaks(market: Market) -> Market:
    leaks = find_leaks(market.sales, market.schema)
    for name, how in leaks.items():
        log.warning(f"  Left out of the model: {name}, since {how}.")
    attributes = [replace(a, kind=TEXT) if a.name in leaks else a for a in market.schema.attributes]
    return replace(market, schema=replace(market.schema, attributes=attributes))


def with_categories(market: Market, known: Schema) -> Market:
    """Number the categories after those of `known`, and give each one spelling."""
    frames, attributes = [market.sales, market.parcels], []
    order = {attribute.name: place for place, attribute in enumerate(known.attributes)}
    for found in sorted(market.schema.attributes, key=lambda a: order.get(a.name, len(order))):
        attribute = known.attributes[order[found.name]] if found.name in order else found
        if attribute.kind == CATEGORY:
            for frame in frames:
                attribute = with_levels(attribute, frame[attribute.name])
            levels = pl.Series(attribute.name, attribute.levels, pl.String)
            frames = [
                f.with_columns(levels[category_codes(f[levels.name], attribute)]) for f in frames
            ]
        attributes.append(attribute)
    return Market(
        replace(market.schema, attributes=attributes), frames[0], frames[1], market.rejected
    )


def _roles(
    table: Table, roll: Table | None, named: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    headers, roll_roles = table.cells.columns, {}
    if roll is not None:
        roll_keys = {header_key(header) for header in roll.cells.columns}
        in_roll = {role: h for role, h in named.items() if header_key(h) in roll_keys}
        roll_roles = find_roles(roll.name, roll.cells.columns, in_roll)
        require_roles(roll.name, roll.cells.columns, roll_roles, ["parcel_id"])
        only_roll = roll_keys - {header_key(header) for header in headers}
        named = {role: h for role, h in named.items() if header_key(h) not in only_roll}
    roles = find_roles(table.name, headers, named)
    needed = ["price", *(role for role in ("lat", "lon") if role not in roll_roles)]
    require_roles(table.name, headers, roles, needed + ["parcel_id"] * (roll is not None))
    return roles, {r: h for r, h in roll_roles.items() if r not in ("sale_id", "date", "price")}


def _refuse_unnamed_date(table: Table, ignored: set[str]) -> None:
    """Valuing dated sales as if undated would be wrong by however much the market has moved."""
    for column in table.cells.head(200):
        if header_key(column.name) not in ignored and holds_dates(column):
            raise CompsError(
                f"{table.name}: no date column, but {column.name} holds dates. If they are the "
                f'sale dates, use --column "date={column.name}". If not, --ignore it.'
            )
    log.warning(f"{table.name} has no date column, so prices are not adjusted for market time.")


def _attribute_columns(table: Table, roles: Mapping[str, str]) -> dict[str, pl.Series]:
    taken = {header for role, header in roles.items() if role != "land_area"}
    return {
        f"{column.name}_attribute" if column.name.lower() in RESERVED else column.name: column
        for column in table.cells
        if column.name not in taken
    }


def _infer_schema(
    roles: dict[str, str],
    table: Table,
    columns: dict[str, pl.Series],
    reading: Reading,
    settings: Settings,
) -> Schema:
    headers = {header_key(column.name): column.name for column in columns.values()}
    for name in (name for name in reading.ignore if header_key(name) not in headers):
        raise CompsError(f"--ignore {name}: no such attribute. {suggest(name, headers.values())}")
    ignored = {header_key(name) for name in reading.ignore}
    attributes = []
    for name, column in columns.items():
        if name == roles.get("land_area"):
            kind = NUMBER
        elif header_key(column.name) in ignored or usual_role(column.name):
            kind = TEXT
        else:
            kind = infer_kind(column, table.decimal)
        attributes.append(Attribute(name, kind))
    if "land_area" not in roles and (settings.unit_prices or settings.price_basis == "per-area"):
        require_roles(table.name, table.cells.columns, roles, ["land_area"])
    only_area = [a.name for a in attributes if a.kind == NUMBER] == [roles.get("land_area")]
    looks_like_land = only_area or settings.unit_prices or "land_area" in reading.columns
    per_area = (
        looks_like_land if settings.price_basis == "auto" else settings.price_basis != "total"
    )
    return Schema(roles, attributes, per_area)


def _typed_rows(
    table: Table,
    roles: Mapping[str, str],
    columns: Mapping[str, pl.Series],
    schema: Schema,
    reading: Reading,
) -> pl.DataFrame:
    blank = pl.repeat(None, table.cells.height, dtype=pl.String, eager=True)
    lat, lon = read_positions(table, roles, reading.crs)
    parcel_id = to_text(table.cells[roles["parcel_id"]]) if "parcel_id" in roles else blank
    typed = {"parcel_id": parcel_id, "lat": lat, "lon": lon, "source_row": table.rows}
    for attribute in schema.attributes:
        column = columns.get(attribute.name, blank)
        typed[attribute.name] = read_attribute(column, attribute.kind, table.decimal)
        if attribute.kind == NUMBER and (bad := unreadable(column, typed[attribute.name])).any():
            log.warning(
                f"{table.name}: cells of {column.name} that are not numbers count as gaps: "
                f"{bad.sum():,}, such as {column.filter(bad)[0]!r} in row "
                f"{table.rows.filter(bad)[0]}."
            )
    return pl.DataFrame(typed)


def _check_parcels(
    roll: Table, rows: pl.DataFrame, sales: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    checks = {
        "more cells than columns": roll.overflowing,
        "no parcel id": rows["parcel_id"].is_null(),
        "no position": (rows := _borrow(rows, sales, []))["lat"].is_null(),
        "duplicate": ~rows["parcel_id"].is_first_distinct(),
    }
    return rejections.reject(roll, rows, checks | rejections.long_ids(rows))


def _borrow(rows: pl.DataFrame, lenders: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Take a missing position, and the named columns, from the same parcel among `lenders`."""
    lenders = lenders.drop_nulls(["parcel_id", "lat"]).unique("parcel_id", keep="last")
    lent = rows.select("parcel_id").join(lenders, on="parcel_id", how="left", maintain_order="left")
    if names:
        log.warning(f"The sales lack {', '.join(names)}, so the parcels' present values stand in.")
    return rows.with_columns(rows[name].fill_null(lent[name]) for name in ("lat", "lon", *names))


def _check_sales(
    table: Table,
    roles: Mapping[str, str],
    rows: pl.DataFrame,
    schema: Schema,
    reading: Reading,
    settings: Settings,
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    price = to_numbers(table.cells[roles["price"]], table.decimal)
    sale_id = pl.format("row-{}", pl.int_range(1, pl.len() + 1))
    if "sale_id" in roles:
        sale_id = pl.coalesce(pl.lit(to_text(table.cells[roles["sale_id"]])), sale_id)
    rows = rows.with_columns(sale_id=sale_id, price=price, date=pl.lit(None, pl.Date))
    checks = {
        "more cells than columns": table.overflowing,
        "no position": rows["lat"].is_null(),
        "no price": price.is_null(),
    }
    if schema.per_area or settings.unit_prices:
        area = rows[schema.headers["land_area"]]
        checks["no land area"] = area.is_null() | (area <= 0)
        rows = rows.with_columns(price=price * area if settings.unit_prices else price)
    checks["token price"] = rejections.token_prices(rows["price"])
    if schema.dated:
        dates = to_dates(table.cells[roles["date"]], reading.date_order, table.name)
        rows = rows.with_columns(date=dates)
        checks["bad date"] = rejections.impossible_dates(dates) | rejections.stray_dates(dates)
    rows, unusable = rejections.reject(table, rows, checks | rejections.long_ids(rows))
    repeats = rejections.repeats(rows, has_sale_ids="sale_id" in roles)
    rows, repeated = rejections.reject(table, rows, repeats)
    # One order, whatever the file's, so that the same sales always train the same model.
    return rows.sort("date", "lat", "lon", "price", "sale_id"), [unusable, repeated]


def _report(table: Table, market: Market) -> None:
    counts = market.rejected.group_by("file", "reason").len().sort("file", "reason").rows()
    log.info(f"{table.name}: {market.sales.height:,} usable sales of {table.cells.height:,} rows.")
    for file, reason, count in counts:
        log.warning(f"  {file}: {count:,} rejected: {reason}")
    if carried := [a.name for a in market.schema.attributes if a.kind == TEXT]:
        log.info(f"  Carried for display, not modelled: {', '.join(carried)}")
    if market.sales.height < MIN_SALES:
        why = "".join(f"; {count:,} rejected for {reason}" for _, reason, count in counts)
        if counts:
            row, cells = market.rejected.select("source_row", "cells").row(0)
            why += f" (row {row} is {cells[:300]})"
        raise CompsError(
            f"{table.name}: only {market.sales.height} usable sales{why}. At least {MIN_SALES} are "
            "needed: add more sales, over a longer time or a wider area."
        )
