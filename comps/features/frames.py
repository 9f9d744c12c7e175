"""Frames of sales and parcels to arrays."""

import numpy as np
import polars as pl

from comps.features.properties import FOLDS, Properties, Sales, row_keys, take
from comps.inputs.attributes import attribute_matrix
from comps.inputs.schema import Schema
from comps.inputs.sorting import one_order

_MOST_RESALES = 5


def frame_to_properties(frame: pl.DataFrame, schema: Schema, day: np.ndarray) -> Properties:
    return Properties(
        lat=frame["lat"].to_numpy(),
        lon=frame["lon"].to_numpy(),
        day=day.astype(np.int32),
        attributes=attribute_matrix(frame, schema),
        image=np.zeros((frame.height, 0), np.float16),
    )


def days(sales: pl.DataFrame) -> np.ndarray:
    return sales["date"].to_physical().fill_null(0).to_numpy()


def frame_to_sales(frame: pl.DataFrame, schema: Schema) -> Sales:
    """In one order, whatever the frame's."""
    parcel_key, site_key = _keys(frame, schema)
    sales = Sales(
        properties=frame_to_properties(frame, schema, days(frame)),
        price=frame["price"].to_numpy(),
        parcel_key=parcel_key,
        fold=(site_key % FOLDS).astype(np.int8),
        sale_id=id_bytes(frame["sale_id"]),
        parcel_id=id_bytes(frame["parcel_id"]),
        frame_row=np.arange(frame.height),
    )
    return take(sales, one_order(frame))


def _keys(frame: pl.DataFrame, schema: Schema) -> tuple[np.ndarray, np.ndarray]:
    """Of each sale's parcel, and of what decides its fold.

    A sale without a parcel id shares a fold with the others on its point. It is a parcel of its
    own, unless those are plainly resales of one home: a few sales, on different days, with all of
    several attributes equal.
    """
    if not frame["parcel_id"].has_nulls():
        return (key := column_keys(frame["parcel_id"])), key
    point = pl.format("{},{}", pl.col("lat").round(6), pl.col("lon").round(6))
    own = pl.format("sale {}", "sale_id")
    if schema.dated and len(schema.modelled) >= 3:
        described = pl.struct(attribute.name for attribute in schema.modelled)
        one_home = (described.n_unique() == 1) & (pl.col("date").n_unique() == pl.len())
        earliest = own.sort_by("date").first()
        own = pl.when(one_home & (pl.len() <= _MOST_RESALES)).then(earliest).otherwise(own)
        own = own.over("lat", "lon")
    parcel, site = frame.select(
        parcel=pl.coalesce("parcel_id", own), site=pl.coalesce("parcel_id", point)
    )
    return column_keys(parcel), column_keys(site)


def column_keys(ids: pl.Series) -> np.ndarray:
    """As `id_keys`, for a whole column."""
    return row_keys(id_bytes("#" + ids.str.to_lowercase().str.strip_chars_start("0")))


def id_bytes(ids: pl.Series) -> np.ndarray:
    """Ids in a form that can be memory-mapped. A missing one is empty."""
    text, width = (
        pl.first().fill_null(""),
        ids.to_frame().select(pl.first().str.len_bytes().max()).item() or 1,
    )
    padded = text.str.pad_end(width - text.str.len_bytes() + text.str.len_chars(), "\0")
    matrix = padded.cast(pl.Binary).bin.reinterpret(dtype=pl.Array(pl.UInt8, width))
    return ids.to_frame().select(matrix).to_series().to_numpy().view(f"S{width}").ravel()


def id_texts(ids: np.ndarray) -> pl.Series:
    return pl.Series(ids.tolist(), dtype=pl.Binary).cast(pl.String).replace("", None)
