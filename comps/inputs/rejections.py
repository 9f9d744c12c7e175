"""Why a row cannot be used. Each check gives a mask, and a row takes the first reason that fits."""

from collections.abc import Mapping
from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from comps.inputs.tables import Table

MAX_ID_BYTES = 100
REJECTED_COLUMNS = {
    "file": pl.String,
    "source_row": pl.Int64,
    "reason": pl.String,
    "sale_id": pl.String,
    "parcel_id": pl.String,
    "cells": pl.String,
}
_PLACEHOLDER_DATES = [date(1899, 12, 30), date(1899, 12, 31), date(1900, 1, 1)]


def reject(
    table: Table, rows: pl.DataFrame, checks: Mapping[str, pl.Series | pl.Expr]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split `rows` into those that pass every check, and a listing of the rest."""
    reasons = rows.select(pl.coalesce(pl.when(c).then(pl.lit(why)) for why, c in checks.items()))
    reason = reasons.to_series()
    bad = rows.filter(reason.is_not_null())
    original = table.cells[table.rows.search_sorted(bad["source_row"])]
    listing = bad.select(
        "source_row",
        "parcel_id",
        file=pl.lit(table.name),
        reason=reason.drop_nulls(),
        sale_id=pl.col("sale_id") if "sale_id" in rows else None,
        cells=original.select(pl.all().cast(pl.String)).to_struct().struct.json_encode(),
    )
    listing = listing.select(pl.col(name).cast(kind) for name, kind in REJECTED_COLUMNS.items())
    return rows.filter(reason.is_null()), listing


def long_ids(rows: pl.DataFrame) -> dict[str, pl.Series | pl.Expr]:
    lengths = (rows[name].str.len_bytes() for name in ("sale_id", "parcel_id") if name in rows)
    return {f"id longer than {MAX_ID_BYTES} bytes": pl.max_horizontal(lengths) > MAX_ID_BYTES}


def token_prices(price: pl.Series) -> pl.Series:
    """Under a hundredth of the lower quartile, in any currency, however many tokens there are."""
    positive = price.filter(price > 0)
    real = positive.filter(positive > (positive.quantile(0.9) or 0) / 1000)
    return (price <= 0) | (price < (real.quantile(0.25) or 0) / 100)


def impossible_dates(dates: pl.Series) -> pl.Series:
    """Missing, a spreadsheet's zero, or in the future."""
    tomorrow = date.today() + timedelta(days=1)
    return dates.is_null() | dates.is_in(_PLACEHOLDER_DATES) | (dates > tomorrow)


def stray_dates(dates: pl.Series) -> pl.Series:
    """Long after nearly all the rest. One mistyped year would move the default valuation date."""
    days = dates.to_physical()
    first, last = (days.quantile(share, "lower") or 0 for share in (0.005, 0.995))
    stray = days > last + max(2 * 366, (last - first) / 2)
    # A few sales alone after a silence a hundred times the usual one are mistyped too.
    latest = days.filter(~stray).top_k(4).sort().to_list()
    silence = max(200, 100 * (last - first) / max(len(days), 1))
    ends = [day for day, following in pairwise(latest) if following - day > silence]
    return stray | (days > ends[0]) if ends else stray


def repeats(rows: pl.DataFrame, *, has_sale_ids: bool) -> dict[str, pl.Expr]:
    """Checks for a sale that stands in several rows."""
    content = pl.struct(pl.exclude("source_row", "sale_id"))
    place = pl.coalesce("parcel_id", pl.format("{},{}", "lat", "lon"))
    same_sale = ~pl.struct("parcel_id", "date", "price").is_first_distinct()
    duplicate = same_sale & pl.col("parcel_id").is_not_null()
    if not has_sale_ids:
        return {"duplicate": duplicate | ~content.is_first_distinct()}
    if not rows["sale_id"].is_duplicated().any():
        return {"duplicate": duplicate}
    deed = ("sale_id", "date", "price")
    return {
        "deed with several parcels": place.n_unique().over(deed) > 1,
        "duplicate": duplicate | ~pl.struct(deed).is_first_distinct(),
        "sale_id of another sale": ~pl.col("sale_id").is_first_distinct(),
    }
