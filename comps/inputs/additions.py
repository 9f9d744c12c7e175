"""A table of detected additions, credited to parcels and to the sales near a survey's date."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from comps.errors import CompsError
from comps.inputs.columns import to_dates, to_ids, to_numbers, to_text
from comps.inputs.market import Market
from comps.inputs.parcel_ids import PARCEL_KEY
from comps.inputs.roles import find_roles, require_roles
from comps.inputs.schema import NUMBER, TEXT, Attribute, Reading, Schema, header_key
from comps.inputs.tables import Source, Table, read_table
from comps.progress import log

_FEWEST = 15  # Sales with an addition of a class, and sales without, to price it from.
_KEY = PARCEL_KEY.alias("key")
COLUMNS = {
    "parcel_id": pl.String,
    "capture_date": pl.Date,
    "class": pl.String,
    "count": pl.Float64,
    "area_m2": pl.Float64,
}


class Credited(NamedTuple):
    """`additions` has COLUMNS: a row for each class on each parcel that a survey observed."""

    market: Market
    additions: pl.DataFrame
    notes: list[str]


def _read(source: Source, schema: Schema, reading: Reading) -> pl.DataFrame:
    table = read_table(source, "additions", reading.encoding)
    if table.overflowing.any():
        raise CompsError(
            f"{table.name}: row {table.rows.filter(table.overflowing)[0]} has more cells than "
            "there are columns. Put a number such as 30,5 in quotes."
        )
    headers, own = table.cells.columns, schema.headers.get("parcel_id", "parcel_id")
    as_in_sales = {"parcel_id": own} if header_key(own) in map(header_key, headers) else {}
    roles = find_roles(table.name, headers, as_in_sales)
    if "parcel_id" not in roles and {"class", "score"} <= set(headers):
        raise CompsError(
            f"{table.name} holds outlines. comps additions attributes makes of them the table "
            "that --additions takes."
        )
    require_roles(table.name, headers, roles, ["parcel_id"])
    named = {re.sub(r"[\s-]+", "_", header.lower()): table.cells[header] for header in headers}
    classes = [h[:-6] for h in named if h.endswith("_count") and f"{h[:-6]}_m2" in named]
    date = next((c for h, c in named.items() if header_key(h) == "capturedate"), None)
    if not classes or date is None:
        raise CompsError(
            f"{table.name} needs parcel_id, capture_date, and CLASS_count and CLASS_m2 for each "
            "class. comps additions attributes writes such a table."
        )
    captured = to_dates(date, reading.date_order, table.name)
    if schema.dated and captured.has_nulls():
        raise CompsError(
            f"{table.name}: row {table.rows.filter(captured.is_null())[0]} has no capture_date, "
            "without which no sale can be credited. Fill in the survey's date, as 2024-06-30."
        )
    ids = to_ids(table.cells[roles["parcel_id"]], table.name)
    where = {"parcel_id": ids, "capture_date": captured}
    parts = (
        pl.DataFrame(where).with_columns(
            pl.lit(name).alias("class"),
            count=_amounts(named[f"{name}_count"], table),
            area_m2=_amounts(named[f"{name}_m2"], table),
        )
        for name in classes
    )
    return pl.concat(parts).drop_nulls(["parcel_id", "count"])


def _amounts(cells: pl.Series, table: Table) -> pl.Series:
    """An unreadable cell must not pass for "not observed"."""
    numbers = to_numbers(cells, table.decimal)
    if (odd := ~(numbers >= 0).fill_null(to_text(cells).is_null())).any():
        raise CompsError(
            f"{table.name}: row {table.rows.filter(odd)[0]} has {cells.filter(odd)[0]} as its "
            f"{cells.name}. Give 0 or more, or leave it empty if the parcel was not observed."
        )
    return numbers


def _at_sale(sales: pl.DataFrame, seen: pl.DataFrame, window_days: int) -> pl.DataFrame:
    """The survey just before each sale, or failing that just after it.

    So an addition that a survey shows to be absent at or after the sale is never credited to it.
    """
    asked = sales.select(_KEY, "date").with_row_index().sort("date")
    before, after = (
        asked.join_asof(
            seen,
            left_on="date",
            right_on="capture_date",
            by="key",
            strategy=strategy,
            tolerance=f"{window_days}d",
            check_sortedness=False,
        ).sort("index")
        for strategy in ("backward", "forward")
    )
    earlier = before["count"].is_not_null()
    return pl.DataFrame(before[n].zip_with(earlier, after[n]) for n in ("count", "area_m2"))


def _latest(rows: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    return rows.select(_KEY).join(
        seen.unique("key", keep="last"), "key", "left", maintain_order="left"
    )


def credit_additions(
    market: Market, sources: Sequence[Source], reading: Reading, window_days: int
) -> Credited:
    """A parcel that no survey observed gets gaps, which differ from the zeros of "none"."""
    if not sources:
        return Credited(market, pl.DataFrame(schema=COLUMNS), [])
    schema, sales, parcels = market.schema, market.sales, market.parcels
    additions, attributes = _of_known_parcels(sources, market, reading), list(schema.attributes)
    credited, scarce = pl.repeat(False, sales.height, eager=True), {}
    for (name,), seen in sorted(additions.partition_by("class", as_dict=True).items()):
        sold = _at_sale(sales, seen, window_days) if schema.dated else _latest(sales, seen)
        some, none = int((sold["count"] > 0).sum()), int((sold["count"] == 0).sum())
        if min(some, none) < _FEWEST:
            scarce[name] = f"{name} ({some:,} with, {none:,} without)"
        credited |= sold["count"].is_not_null()
        today = _latest(parcels, seen)
        for column, attribute in (("count", f"{name}_count"), ("area_m2", f"{name}_m2")):
            if (taken := schema.find(attribute)) and taken.kind == TEXT:
                attributes.remove(taken)
                sales, parcels = sales.drop(taken.name), parcels.drop(taken.name)
            elif taken:
                raise CompsError(
                    f"The sales have a column {taken.name}, and so do the additions. Rename it, "
                    "or leave it out with --ignore."
                )
            attributes.append(Attribute(attribute, TEXT if name in scarce else NUMBER))
            sales = sales.with_columns(sold[column].alias(attribute))
            parcels = parcels.with_columns(today[column].alias(attribute))
    when = f"within {window_days:,} days of a survey" if schema.dated else "that a survey observed"
    notes = []
    if not credited.all() and len(scarce) < additions["class"].n_unique():
        notes.append(
            f"Additions are known for {credited.sum():,} of {sales.height:,} sales: those {when}. "
            "The others count as having the usual ones."
        )
    if scarce:
        notes.append(
            f"No adjustment is made for {', '.join(scarce.values())}: it takes {_FEWEST} sales "
            f"with one and {_FEWEST} without, among those {when}."
        )
    schema = replace(schema, attributes=attributes)
    market = replace(market, schema=schema, sales=sales, parcels=parcels)
    return Credited(market, additions.select(list(COLUMNS)), notes)


def _of_known_parcels(sources: Sequence[Source], market: Market, reading: Reading) -> pl.DataFrame:
    """In order of date, with the market's spelling of each id. A later table overrides."""
    read = pl.concat(_read(source, market.schema, reading) for source in sources).with_columns(_KEY)
    read = read.unique(["key", "capture_date", "class"], keep="last", maintain_order=True)
    known = read.drop("parcel_id").join(market.parcels.select(_KEY, "parcel_id"), "key")
    if known.is_empty():
        raise CompsError(
            "No parcel_id of the additions is among the sales or the parcels. Check that all "
            "use the same ids."
        )
    log.info(
        f"  Additions: {known['key'].n_unique():,} of {market.parcels.height:,} parcels were "
        "observed."
    )
    return known.sort("capture_date", "class", "key")
