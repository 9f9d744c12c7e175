"""Frames of sales and parcels to arrays."""

import numpy as np
import polars as pl

from comps.features.properties import FOLDS, Properties, Sales, id_keys
from comps.inputs.attributes import attribute_matrix
from comps.inputs.schema import Schema


def frame_to_properties(frame: pl.DataFrame, schema: Schema, day: np.ndarray) -> Properties:
    return Properties(
        lat=frame["lat"].to_numpy(),
        lon=frame["lon"].to_numpy(),
        day=day.astype(np.int32),
        attributes=attribute_matrix(frame, schema),
        image=np.zeros((frame.height, 0), np.float32),
    )


def days(sales: pl.DataFrame) -> np.ndarray:
    return sales["date"].to_physical().fill_null(0).to_numpy()


def frame_to_sales(frame: pl.DataFrame, schema: Schema) -> Sales:
    """A sale without a parcel id is its own parcel, and shares a fold with others on its point."""
    point = pl.format("{},{}", pl.col("lat").round(6), pl.col("lon").round(6))
    parcel, site = frame.select(
        parcel=pl.coalesce("parcel_id", pl.format("sale {}", "sale_id")),
        site=pl.coalesce("parcel_id", point),
    )
    parcel_key = id_keys(parcel)
    return Sales(
        properties=frame_to_properties(frame, schema, days(frame)),
        price=frame["price"].to_numpy(),
        parcel_key=parcel_key,
        fold=((id_keys(site) if frame["parcel_id"].has_nulls() else parcel_key) % FOLDS).astype(
            "i1"
        ),
        sale_id=id_bytes(frame["sale_id"]),
        parcel_id=id_bytes(frame["parcel_id"]),
        frame_row=np.arange(frame.height),
    )


def id_bytes(ids: pl.Series) -> np.ndarray:
    """Ids in a form that can be memory-mapped. A missing one is empty."""
    return np.array(ids.fill_null("").cast(pl.Binary).to_list(), dtype=bytes)


def id_texts(ids: np.ndarray) -> pl.Series:
    return pl.Series(ids.tolist(), dtype=pl.Binary).cast(pl.String).replace("", None)
