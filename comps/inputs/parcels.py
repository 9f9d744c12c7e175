"""The checks on a parcel, and what sales and parcels lend each other."""

import polars as pl

from comps.inputs import rejections
from comps.inputs.layout import File
from comps.progress import log


def join_parcels(
    sales: File, rows: pl.DataFrame, parcels: File, parcel_rows: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The sales with what they lack, the usable parcels, and a listing of the other parcels."""
    some, listed = rows["parcel_id"].gather_every(rows.height // 1000 + 1), parcel_rows["parcel_id"]
    if some.is_in(listed.filter(listed.is_in(some.implode())).implode()).sum() < len(some) / 10:
        log.warning(
            f"Few parcel ids of {sales.table.name} are in {parcels.table.name}. "
            "Are they written alike?"
        )
    parcel_rows = _borrow(parcel_rows, rows, [])
    checks = {
        **parcels.table.misshapen(),
        "no parcel id": parcel_rows["parcel_id"].is_null(),
        "no position": parcel_rows["lat"].is_null(),
        "duplicate": rejections.again(parcel_rows, "parcel_id"),
    }
    usable, listing = rejections.reject(
        parcels.table, parcel_rows, checks | rejections.long_ids(parcel_rows)
    )
    if lacking := [name for name in parcels.columns if name not in sales.columns]:
        log.info(f"The sales lack {', '.join(lacking)}, so the parcels' present values stand in.")
    if unlisted := [name for name in sales.columns if name not in parcels.columns]:
        log.info(f"The parcels lack {', '.join(unlisted)}, so their last sales' values stand in.")
    return _borrow(rows, usable, lacking), usable, listing


def _borrow(rows: pl.DataFrame, lenders: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Take a missing position, and the named columns, from the same parcel among `lenders`."""
    if not names and not rows["lat"].has_nulls():
        return rows
    lenders = lenders.drop_nulls(["parcel_id", "lat"]).unique("parcel_id", keep="last")
    lent = rows.select("parcel_id").join(lenders, on="parcel_id", how="left", maintain_order="left")
    return rows.with_columns(rows[name].fill_null(lent[name]) for name in ("lat", "lon", *names))
