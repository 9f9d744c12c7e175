"""Writes a model or a build, and makes it the current one."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from comps.features.properties import take
from comps.inputs.market import Market
from comps.model.model import Model
from comps.parquet import write_parquet
from comps.retrieval.shards import write_shards
from comps.store import tables
from comps.store.builds import LISTED, PARCELS, Build, Contents
from comps.store.door import refresh_door
from comps.store.layout import BUILDS, MODELS, make_current, staged, write_manifest
from comps.store.records import load_record, save_record
from comps.store.results import ensure_result_tables
from comps.tasks import at_once

_ROW_GROUP = 8192


class Draft(NamedTuple):
    """A build that answers from memory, and what else its tables need.

    Its manifest has `model`, `notes`, the gate's `census`, and digests: `content` of everything,
    `parcel_content` of what the parcels table rests on.
    """

    build: Build
    market: Market
    additions: pl.DataFrame


def publish_model(root: Path, name: str, model: Model) -> None:
    with staged(root, root / MODELS / name) as folder:
        folder.mkdir()
        save_record(model, folder)
        write_manifest(
            folder, {"model": name, "encoders": model.looks.encoders if model.looks else []}
        )


def publish_build(draft: Draft, earlier: Build | None, admit: Callable[[], None]) -> dict[str, Any]:
    """Returns its row of the `builds` table. `earlier` must be sound, and of the same model.

    `admit` runs while the files are written, and may hold the build back by raising.
    """
    build, market = draft.build, draft.market
    root, model, pool, schema = build.root, build.model, build.pool, market.schema
    summary = market.sales.select(
        build=pl.lit(build.name),
        built_at=pl.lit(datetime.now(UTC).replace(microsecond=0, tzinfo=None)),
        model=pl.lit(build.manifest["model"]),
        sales=pl.lit(market.sales.height, pl.Int64),
        parcels=pl.lit(market.parcels.height, pl.Int64),
        rejected_rows=pl.lit(market.rejected.height, pl.Int64),
        suspect_sales=pl.lit(int((pool.suspect > 0).sum()), pl.Int64),
        first_sale=pl.col("date").min(),
        last_sale=pl.col("date").max(),
        price_basis=pl.lit("per-area" if schema.per_area else "total"),
        radius_m=pl.lit(float(model.settings.radius_m)),
    )
    facts = summary.with_columns(pl.col(pl.Date, pl.Datetime).dt.to_string()).row(0, named=True)
    small = {
        "rejected_rows": market.rejected.sort("file", "source_row"),
        "market_index": tables.market_table(pool).filter(schema.dated),
        "parcel_additions": draft.additions,
        "build": summary,
    }
    contents = Contents(
        schema, model.settings, build.imagery, pool._replace(shards={}), build.register.sold
    )

    def write(folder: Path) -> None:
        linked = _write_parcels(draft, earlier, folder)
        at_once(
            lambda: _write_table(folder, "sales", tables.sales_table(market, model, pool)),
            lambda: save_record(contents, folder),
            lambda: write_shards(pool.shards, folder / "shards"),
        )
        for table, rows in small.items():
            _write_table(folder, table, rows)
        write_manifest(folder, facts | build.manifest, linked)

    with staged(root, build.folder) as folder:
        folder.mkdir()
        at_once(admit, lambda: write(folder))
        ensure_result_tables(root)
    make_current(root, MODELS, build.manifest["model"])
    make_current(root, BUILDS, build.name)
    refresh_door(root)
    return facts


def _write_table(folder: Path, table: str, rows: pl.DataFrame) -> None:
    write_parquet(
        rows, folder / f"{table}.parquet", row_group_size=_ROW_GROUP, compression="snappy"
    )


def _write_parcels(draft: Draft, earlier: Build | None, folder: Path) -> dict[str, list]:
    """Returns the manifest's entries for the files that it could link instead."""
    (folder / PARCELS).mkdir()
    (folder / LISTED).mkdir()
    if earlier and earlier.manifest["parcel_content"] == draft.build.manifest["parcel_content"]:
        same = {
            n: e for n, e in earlier.manifest["files"].items() if n.startswith((PARCELS, LISTED))
        }
        with suppress(OSError):  # Not every file system has hard links.
            for name in same:
                os.link(earlier.folder / name, folder / name)
            return same
        for linked in folder.rglob("*.*"):
            linked.unlink()
    known = earlier and load_record(tables.Placed, earlier.folder / PARCELS)
    listed = draft.build.register.listed
    save_record(listed, folder / LISTED)
    parcels = take(listed.records.properties, np.argsort(listed.source))
    placed = tables.place_parcels(parcels, draft.build.model, known)
    save_record(placed, folder / PARCELS)
    _write_table(folder, PARCELS, tables.parcels_table(draft.market, parcels.image, placed))
    return {}
