"""Makes parcel ids comparable: one spelling for each, and none that is only a placeholder."""

import polars as pl

from comps.inputs.sorting import repeated_rows
from comps.progress import log

_ELSEWHERE_DEGREES = 0.01  # About a kilometre.
# As `comps.inputs.cells.id_key`. Spreadsheets drop leading zeros, so they tell no two ids apart.
PARCEL_KEY = pl.col("parcel_id").str.to_lowercase().str.strip_chars_start("0")


def with_one_spelling(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Where ids differ only in case or leading zeros, all take the fullest spelling."""
    ids = pl.concat([frame.select("parcel_id") for frame in frames]).drop_nulls()
    text, lengths = pl.col("parcel_id"), pl.col("parcel_id").str.len_bytes()
    one_case, one_length, unpadded = (
        ids.lazy()
        .select(
            one_case=(text.str.to_uppercase() == text).all(),
            one_length=lengths.min() == lengths.max(),
            unpadded=~text.str.starts_with("0").any(),
        )
        .collect()
        .row(0)
    )
    if one_case and (one_length or unpadded):
        return frames
    fullest = ids.unique().sort(-pl.col("parcel_id").str.len_bytes().cast(int), "parcel_id")
    spelling = fullest.with_columns(key=PARCEL_KEY).unique("key", keep="first")
    respelled = PARCEL_KEY.replace_strict(spelling["key"], spelling["parcel_id"], default=None)
    return [frame.with_columns(parcel_id=respelled) for frame in frames]


def without_placeholders(sales: pl.DataFrame) -> pl.DataFrame:
    """An id such as 0 on sales all over town would let only one of them be a comparable."""
    if not sales["parcel_id"].count():
        return sales
    often = sales.select("parcel_id", "lat")[repeated_rows(sales, "parcel_id", times=4)]
    seen = often.lazy().drop_nulls(["parcel_id", "lat"]).group_by("parcel_id")
    spans = seen.agg(pl.len(), span=pl.max("lat") - pl.min("lat")).filter(
        pl.col("len") > 3, pl.col("span") > _ELSEWHERE_DEGREES
    )
    wide = often.join(spans.collect(), on="parcel_id", how="semi").group_by("parcel_id")
    # One badly placed sale does not unmake a parcel: most of them must stand apart.
    apart = wide.agg(apart=pl.col("lat").round(4).n_unique() > 0.6 * pl.len()).filter("apart")
    if apart.is_empty():
        return sales
    ids = apart["parcel_id"].sort()
    log.warning(
        f"  Not taken as parcel ids, as each stands on far-apart sales: {', '.join(ids[:5])}"
    )
    return sales.with_columns(pl.when(~pl.col("parcel_id").is_in(ids.implode())).then("parcel_id"))
