"""Why a row cannot be used. Each check gives a mask, and a row takes the first reason that fits."""

from datetime import date, timedelta
from itertools import pairwise

import polars as pl

from comps.inputs.grids import Table
from comps.inputs.sorting import repeated_rows
from comps.tasks import at_once

Checks = dict[str, pl.Series]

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


def reject(table: Table, rows: pl.DataFrame, checks: Checks) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Split `rows` into those that pass every check, and a listing of the rest."""
    failed = {why: mask for why, mask in checks.items() if mask.any()}
    if not failed:
        return rows, pl.DataFrame(schema=REJECTED_COLUMNS)
    unusable = pl.select(pl.any_horizontal(failed.values()).fill_null(False)).to_series()
    reason = pl.coalesce(pl.when(m.filter(unusable)).then(pl.lit(why)) for why, m in failed.items())
    bad = rows.filter(unusable)
    original = table.cells[table.rows.search_sorted(bad["source_row"])]
    listing = bad.select(
        "source_row",
        "parcel_id",
        file=pl.lit(table.name),
        reason=reason,
        sale_id=pl.col("sale_id") if "sale_id" in rows else None,
        cells=original.select(pl.all().cast(pl.String)).to_struct().struct.json_encode(),
    )
    listing = listing.select(pl.col(name).cast(kind) for name, kind in REJECTED_COLUMNS.items())
    return rows.filter(~unusable), listing


def long_ids(rows: pl.DataFrame) -> Checks:
    lengths = (rows[name].str.len_bytes() for name in ("sale_id", "parcel_id") if name in rows)
    too_long = pl.select(pl.max_horizontal(lengths) > MAX_ID_BYTES).to_series()
    return {f"id longer than {MAX_ID_BYTES} bytes": too_long}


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


def repeats(rows: pl.DataFrame, *, has_sale_ids: bool) -> Checks:
    """Checks for a sale that stands in the file twice."""
    content = [name for name in rows.columns if name not in ("source_row", "sale_id")]
    duplicate, other = at_once(
        lambda: again(rows, "parcel_id", "date", "price") & rows["parcel_id"].is_not_null(),
        lambda: (
            again(rows, "sale_id")
            if has_sale_ids
            else again(rows, *content, quick=["lat", "lon", "date", "price"])
        ),
    )
    if has_sale_ids:
        return {"duplicate": duplicate, "sale_id of another sale": other}
    return {"duplicate": duplicate | other}


def again(rows: pl.DataFrame, *key: str, quick: list[str] | None = None) -> pl.Series:
    """True where an earlier row has the same key. `quick` is a part of it that few rows share."""
    at = repeated_rows(rows, *(quick or key))
    later = ~rows.select(key)[at].to_struct().is_first_distinct()
    return pl.repeat(False, rows.height, eager=True).scatter(at, later)
