"""Writes a model or a build, and makes it the current one."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from comps.features.frames import frame_to_properties, id_bytes
from comps.features.geo import latlon_to_cells
from comps.features.properties import id_keys, take
from comps.features.suspects import REASONS
from comps.inputs.market import Market
from comps.model.model import Model
from comps.retrieval.shards import CELL_RESOLUTION, write_shards
from comps.store.builds import Contents
from comps.store.door import refresh_door
from comps.store.layout import BUILDS, MODELS, make_current, new_id, staged, write_manifest
from comps.store.records import save_record
from comps.store.results import ensure_result_tables
from comps.valuation.pool import Pool
from comps.valuation.register import Register, build_register

_ROW_GROUP = 8192


def publish_model(root: Path, model: Model) -> str:
    name = new_id()
    with staged(root, root / MODELS / name) as folder:
        folder.mkdir()
        save_record(model, folder)
        write_manifest(folder, {"model": name})
    make_current(root, MODELS, name)
    return name


def publish_build(
    root: Path, market: Market, model: Model, model_name: str, pool: Pool
) -> dict[str, Any]:
    """Returns the build's row of the `builds` table."""
    schema, name = market.schema, new_id()
    today = np.full(market.parcels.height, pool.last_day + 1 if schema.dated else 0)
    listed = frame_to_properties(market.parcels, schema, today)
    register = build_register(pool, id_bytes(market.parcels["parcel_id"]), listed)
    sales = _sales_table(market, model, pool)
    tables = {
        "sales": sales,
        "parcels": _parcels_table(market, model, pool, register),
        "rejected_rows": market.rejected.sort("file", "source_row"),
        "market_index": _market_table(pool).filter(schema.dated),
    }
    summary = sales.select(
        build=pl.lit(name),
        built_at=pl.lit(datetime.now(UTC).replace(microsecond=0, tzinfo=None)),
        model=pl.lit(model_name),
        sales=pl.lit(sales.height, pl.Int64),
        parcels=pl.lit(tables["parcels"].height, pl.Int64),
        rejected_rows=pl.lit(market.rejected.height, pl.Int64),
        suspect_sales=pl.col("suspect").count().cast(pl.Int64),
        first_sale=pl.col("date").min(),
        last_sale=pl.col("date").max(),
        price_basis=pl.lit("per-area" if schema.per_area else "total"),
        radius_m=pl.lit(float(model.settings.radius_m)),
    )
    facts = summary.with_columns(pl.col(pl.Date, pl.Datetime).dt.to_string()).row(0, named=True)
    with staged(root, root / BUILDS / name) as folder:
        folder.mkdir()
        save_record(Contents(schema, model.settings, pool._replace(shards={}), register), folder)
        write_shards(pool.shards, folder / "shards")
        for table, frame in (tables | {"build": summary}).items():
            with (folder / f"{table}.parquet").open("wb") as file:
                frame.write_parquet(file, row_group_size=_ROW_GROUP)
        write_manifest(folder, facts)
        ensure_result_tables(root)
    make_current(root, BUILDS, name)
    refresh_door(root)
    return facts


def _cell_names(cells: np.ndarray) -> pl.Series:
    distinct, which = np.unique(cells, return_inverse=True)
    return pl.Series([f"{cell:x}" for cell in distinct.tolist()], dtype=pl.String).gather(which)


def _embeddings(vectors: np.ndarray) -> pl.Series:
    return pl.Series(vectors, dtype=pl.Array(pl.Float32, vectors.shape[1]))


def _sales_table(market: Market, model: Model, pool: Pool) -> pl.DataFrame:
    """In the pool's order, so that a comparable's row is its row in this table."""
    return market.sales[pool.sales.frame_row].select(
        *("sale_id", "parcel_id", "lat", "lon", "date", "price"),
        *(attribute.name for attribute in market.schema.attributes),
        "source_row",
        model_value=pl.Series(pool.sales.price / np.exp(pool.residual)),
        suspect=pl.Series(REASONS, dtype=pl.String).gather(pool.suspect),
        h3_cell=_cell_names(pool.cell),
        embedding=_embeddings(model.tower.embed(pool.sales.properties, pool.estimate.likeness)),
    )


def _parcels_table(market: Market, model: Model, pool: Pool, register: Register) -> pl.DataFrame:
    """The parcels file, and after it any parcel known only from its sales, as last sold."""
    columns = ["parcel_id", "lat", "lon", *(a.name for a in market.schema.attributes)]
    known = pl.concat([market.parcels.select(columns), market.sales.select(columns).reverse()])
    parcels = known.drop_nulls("parcel_id").unique("parcel_id", keep="first", maintain_order=True)
    today = np.full(parcels.height, pool.last_day + 1 if market.schema.dated else 0)
    record = register.record_on(id_keys(parcels["parcel_id"]), today)
    properties = take(register.records.properties, record)._replace(day=today)
    filled, _ = model.typical.fill(properties, model.tower.scaling)
    likeness = model.tower.members(properties._replace(attributes=filled)).likeness
    return parcels.with_columns(
        h3_cell=_cell_names(latlon_to_cells(properties.lat, properties.lon, CELL_RESOLUTION)),
        embedding=_embeddings(model.tower.embed(properties, likeness)),
    )


def _market_table(pool: Pool) -> pl.DataFrame:
    days, level, _ = pool.market
    return pl.DataFrame(
        {
            "date": pl.Series(days, dtype=pl.Int32).cast(pl.Date),
            "level": 100 * np.exp(level - pool.market.level_on(np.array(pool.last_day))),
            "is_forecast": days > pool.last_day,
        }
    )
