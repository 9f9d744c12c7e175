"""The sales file and the optional parcels file, read together into one checked market."""

from dataclasses import dataclass, field, replace

import polars as pl

from comps.errors import CompsError
from comps.inputs.attributes import with_levels, with_one_spelling_each
from comps.inputs.layout import Layout, find_layout, typed_rows
from comps.inputs.leaks import find_leaks
from comps.inputs.parcel_ids import with_one_spelling, without_placeholders
from comps.inputs.parcels import join_parcels
from comps.inputs.sales import check_sales
from comps.inputs.schema import CATEGORY, TEXT, Reading, Schema
from comps.inputs.tables import Source, Table, read_table
from comps.progress import log
from comps.settings import Settings
from comps.tasks import at_once

MIN_SALES = 50


@dataclass(frozen=True)
class Market:
    """Usable sales and parcels, in the order of their files, and the rows that were not usable.

    Sales have `sale_id`, `parcel_id`, `lat`, `lon`, `date`, `price` (a total), `source_row` and the
    attributes. Parcels have `parcel_id`, `lat`, `lon`, `source_row` and the attributes. `leaks`
    says, of each attribute that is kept out of the model for it, how it gives the price away.
    """

    schema: Schema
    sales: pl.DataFrame
    parcels: pl.DataFrame
    rejected: pl.DataFrame
    leaks: dict[str, str] = field(default_factory=dict)


def read_market(
    sales: Source, parcels: Source | None, reading: Reading, settings: Settings
) -> Market:
    layout = read_layout(sales, parcels, reading, settings)
    for question in layout.questions:
        raise CompsError(question)
    market = check_market(layout, reading, settings)
    _report(layout, market)
    if shortage := too_few_sales(layout, market):
        raise CompsError(shortage)
    return with_categories(market, market.schema)


def read_layout(
    sales: Source, parcels: Source | None, reading: Reading, settings: Settings
) -> Layout:
    def table_of(source: Source, name: str) -> Table:
        table = read_table(source, name, reading.encoding, reading.crs)
        return replace(table, stated_decimal=reading.decimal)

    table, roll = at_once(
        lambda: table_of(sales, "sales"),
        lambda: None if parcels is None else table_of(parcels, "parcels"),
    )
    return find_layout(table, roll, reading, settings)


def check_market(layout: Layout, reading: Reading, settings: Settings) -> Market:
    """Read and check every row, however few are left."""
    schema = layout.schema
    rows = without_placeholders(typed_rows(layout.sales, schema, reading))
    parcel_rows = typed_rows(layout.parcels, schema, reading) if layout.parcels else rows.clear()
    rows, parcel_rows = with_one_spelling([rows, parcel_rows])
    rejected = []
    if layout.parcels:
        rows, parcel_rows, listing = join_parcels(layout.sales, rows, layout.parcels, parcel_rows)
        rejected.append(listing)
    rows, listings = check_sales(layout.sales, rows, schema, reading, settings)
    leaks = find_leaks(rows, schema) if rows.height else {}
    if leaks and not schema.per_area:
        # A price per unit beside the area made bare land look as if more were measured.
        without = replace(reading, ignore=[*reading.ignore, *layout.headers_of(leaks)])
        roll = layout.parcels.table if layout.parcels else None
        again = find_layout(layout.sales.table, roll, without, settings)
        if again.schema.per_area and not again.questions:
            market = check_market(again, without, settings)
            return replace(market, leaks=leaks | market.leaks)
    attributes = [replace(a, kind=TEXT) if a.name in leaks else a for a in schema.attributes]
    schema = replace(schema, attributes=attributes)
    return Market(schema, rows, parcel_rows, pl.concat(listings + rejected), leaks)


def with_categories(market: Market, known: Schema) -> Market:
    """Number the categories after those of `known`, and give each one spelling."""
    frames, attributes = [market.sales, market.parcels], []
    order = {attribute.name: place for place, attribute in enumerate(known.attributes)}
    for found in sorted(market.schema.attributes, key=lambda a: order.get(a.name, len(order))):
        attribute = known.attributes[order[found.name]] if found.name in order else found
        attribute = replace(attribute, unit=found.unit)
        if attribute.kind == CATEGORY:
            for frame in frames:
                attribute = with_levels(attribute, frame[attribute.name])
            frames = [
                frame.with_columns(with_one_spelling_each(frame[attribute.name], attribute))
                for frame in frames
            ]
        attributes.append(attribute)
    schema = replace(market.schema, attributes=attributes)
    return replace(market, schema=schema, sales=frames[0], parcels=frames[1])


def _rejections(market: Market) -> list[tuple[str, str, int]]:
    return market.rejected.group_by("file", "reason").len().sort("file", "reason").rows()


def _report(layout: Layout, market: Market) -> None:
    table, schema = layout.sales.table, market.schema
    log.info(f"{table.name}: {market.sales.height:,} usable sales of {table.cells.height:,} rows.")
    for file, reason, count in _rejections(market):
        say = log.info if reason == "excluded by --where" else log.warning
        say(f"  {file}: {count:,} rejected: {reason}")
    if not schema.dated:
        log.warning(f"{table.name} has no date column, so prices are not adjusted for market time.")
    if schema.per_area:
        unit = schema.price_unit or "unit"
        log.info(f"  Prices are compared per {unit} of {schema.headers['land_area']}.")
    if carried := [
        a.name for a in schema.attributes if a.kind == TEXT and a.name not in market.leaks
    ]:
        log.info(f"  Carried for display, not modelled: {', '.join(carried)}")
    for name, how in market.leaks.items():
        log.warning(f"  Left out of the model: {name}, since {how}.")


def too_few_sales(layout: Layout, market: Market, *, explained: bool = True) -> str | None:
    """What to tell the user, if there are too few. `explained` adds what became of the rest."""
    if market.sales.height >= MIN_SALES:
        return None
    why = ""
    if explained and market.rejected.height:
        why = "".join(f"; {count:,} rejected: {reason}" for _, reason, count in _rejections(market))
        row, cells = market.rejected.select("source_row", "cells").row(0)
        why += f" (row {row} is {cells[:300]})"
    return (
        f"{layout.sales.table.name}: only {market.sales.height} usable sales{why}. At least "
        f"{MIN_SALES} are needed: add more sales, over a longer time or a wider area."
    )
