"""The checks on a sale."""

import polars as pl

from comps.inputs import areas, deeds, rejections
from comps.inputs.columns import blanked, to_dates, to_ids
from comps.inputs.land import land_area_candidates, quoted_per
from comps.inputs.layout import File
from comps.inputs.positions import misplaced_rows
from comps.inputs.prices import to_prices
from comps.inputs.rejections import Checks
from comps.inputs.schema import NUMBER, Reading, Schema
from comps.settings import Settings
from comps.tasks import at_once


def check_sales(
    sales: File, rows: pl.DataFrame, schema: Schema, reading: Reading, settings: Settings
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """The usable sales with their total prices, and listings of the other rows."""
    table, quoted = sales.table, quoted_per(schema, reading)
    unit_prices = bool(settings.unit_prices or quoted)
    rows = _with_deed_columns(sales, rows, reading)
    excluded = _excluded(sales, rows, schema, reading)
    # Deeds come first: with its other rows rejected, one part would pass for the whole.
    rows, parts = _parts_of_deeds(sales, rows, schema, unit_prices)
    checks: Checks = {
        **table.misshapen(),
        **excluded,
        "no price": rows["price"].is_null(),
        **parts,
        "no position": rows["lat"].is_null(),
        **misplaced_rows(rows["lat"], rows["lon"]),
    }
    if schema.per_area or unit_prices:
        land = schema.require("land_area")
        area = rows[land.name]
        checks["no land area"] = area.is_null() | (area <= 0)
        if unit_prices:
            quoted_units = areas.ratio(land.unit, quoted) if land.unit and quoted else 1.0
            rows = rows.with_columns(price=rows["price"] * area * quoted_units)
    # What is usual is judged among the sales that were asked for.
    unwanted = pl.select(pl.any_horizontal(pl.lit(False), *excluded.values())).to_series()
    checks["token price"] = rejections.token_prices(blanked(rows["price"], unwanted))
    if schema.dated:
        dates = blanked(rows["date"], unwanted)
        checks["bad date"] = rejections.impossible_dates(dates) | rejections.stray_dates(dates)
    rows, unusable = rejections.reject(table, rows, checks | rejections.long_ids(rows))
    repeats = rejections.repeats(rows, has_sale_ids="sale_id" in sales.roles)
    rows, repeated = rejections.reject(table, rows, repeats)
    return rows, [unusable, repeated]


def _with_deed_columns(sales: File, rows: pl.DataFrame, reading: Reading) -> pl.DataFrame:
    table, roles = sales.table, sales.roles

    def sale_ids() -> pl.Expr:
        numbered = pl.format("row-{}", pl.int_range(1, pl.len() + 1))
        if "sale_id" not in roles:
            return numbered
        given = to_ids(table.cells[roles["sale_id"]], table.name)
        return pl.coalesce(pl.lit(given), numbered) if given.has_nulls() else pl.lit(given)

    def dates() -> pl.Expr:
        if "date" not in roles:
            return pl.lit(None, pl.Date)
        return pl.lit(to_dates(table.cells[roles["date"]], reading.date_order, table.name))

    sale_id, price, date = at_once(sale_ids, lambda: to_prices(table, roles["price"]), dates)
    return rows.with_columns(sale_id=sale_id, price=price, date=date)


def _excluded(sales: File, rows: pl.DataFrame, schema: Schema, reading: Reading) -> Checks:
    if not reading.where or rows.is_empty():
        return {}
    from comps.inputs.conditions import meets

    read = {
        role: rows[schema.headers[role] if role == "land_area" else role] for role in sales.roles
    }
    read |= {
        header: read[role] for role, header in sales.roles.items() if role not in ("lat", "lon")
    }
    with_units = (a.name for a in schema.attributes if a.unit and a.name in sales.columns)
    read |= {sales.columns[name].name: rows[name] for name in with_units}
    met = meets(reading.where, sales.table, read, reading.date_order)
    return {
        "excluded by --where": ~met.fill_null(True),
        "excluded by --where, as a cell that it tests is empty": met.is_null(),
    }


def _parts_of_deeds(
    sales: File, rows: pl.DataFrame, schema: Schema, unit_prices: bool
) -> tuple[pl.DataFrame, Checks]:
    if "sale_id" not in sales.roles:
        if unit_prices or not schema.dated:
            return rows, {}
        return rows, {deeds.SIDE_BY_SIDE: deeds.side_by_side(rows, sales.table.name)}
    numbers = [a.name for a in schema.attributes if a.kind == NUMBER]
    lots = [schema.headers["land_area"]] if "land_area" in schema.headers else []
    lots = lots or [
        name
        for name in land_area_candidates(rows.select(numbers))
        if areas.area_header(name) == "land"
    ]
    measures = [name for name in numbers if name not in lots]
    rows, reasons = deeds.merge_deeds(rows, measures, lots[0] if len(lots) == 1 else None)
    return rows, {reason: reasons == reason for reason in reasons.drop_nulls().unique()}
