"""The rows of a build's own tables."""

from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from comps.features.geo import latlon_to_cells
from comps.features.properties import Properties, row_keys
from comps.features.suspects import REASONS
from comps.imagery.looks import has_image
from comps.inputs.market import Market
from comps.model.model import Model
from comps.retrieval.shards import CELL_RESOLUTION
from comps.valuation.pool import Pool, redo_changed


class Placed(NamedTuple):
    """What the tower says of each parcel, which a later build with that tower can reuse."""

    content: np.ndarray
    cell: np.ndarray
    embedding: np.ndarray


def _place(model: Model, parcels: Properties) -> Placed:
    filled, _ = model.typical.fill(parcels, model.tower.scaling)
    likeness = model.tower.members(parcels._replace(attributes=filled)).likeness
    cell = latlon_to_cells(parcels.lat, parcels.lon, CELL_RESOLUTION)
    return Placed(row_keys(*parcels), cell, model.tower.embed(parcels, likeness))


def place_parcels(parcels: Properties, model: Model, earlier: Placed | None) -> Placed:
    """As on the model's last day, so that a parcel's embedding stays put from night to night."""
    parcels = parcels._replace(day=np.full_like(parcels.day, model.last_day))
    return redo_changed(partial(_place, model), parcels, row_keys(*parcels), earlier)


def _indexed(cells: np.ndarray, image: np.ndarray, vectors: np.ndarray) -> dict[str, pl.Series]:
    numbers = pl.Series(cells)
    distinct = numbers.unique()
    names = pl.Series([f"{cell:x}" for cell in distinct], dtype=pl.String)
    return {
        "h3_cell": numbers.replace_strict(distinct, names) if len(cells) else names,
        "has_image": pl.Series(has_image(image)),
        "embedding": pl.Series(vectors, dtype=pl.Array(pl.Float32, vectors.shape[1])),
    }


def sales_table(market: Market, model: Model, pool: Pool) -> pl.DataFrame:
    """In the pool's order, so that a comparable's row is its row in this table."""
    sold = pool.sales.properties
    vectors = model.tower.embed(sold, pool.estimate.likeness, sold=True)
    return market.sales[pool.sales.frame_row].select(
        *("sale_id", "parcel_id", "lat", "lon", "date", "price"),
        *(attribute.name for attribute in market.schema.attributes),
        "source_row",
        model_value=pl.Series(pool.sales.price / np.exp(pool.residual)),
        suspect=pl.Series(REASONS, dtype=pl.String).gather(pool.suspect),
        **_indexed(pool.judged.cell, sold.image, vectors),
    )


def parcels_table(market: Market, image: np.ndarray, placed: Placed) -> pl.DataFrame:
    names = (attribute.name for attribute in market.schema.attributes)
    indexed = _indexed(placed.cell, image, placed.embedding)
    return market.parcels.select("parcel_id", "lat", "lon", *names, "in_parcels_file", **indexed)


def market_table(pool: Pool) -> pl.DataFrame:
    days, level, _ = pool.market
    return pl.DataFrame(
        {
            "date": pl.Series(days, dtype=pl.Int32).cast(pl.Date),
            "level": 100 * np.exp(level - pool.market.level_on(np.array(pool.last_day))),
            "is_forecast": days > pool.last_day,
        }
    )
