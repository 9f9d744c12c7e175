"""From a job and a model to a build that is ready to publish."""

from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from comps.api.job import Job
from comps.features.frames import column_keys, frame_to_properties, frame_to_sales, id_bytes
from comps.features.properties import Properties, Sales, row_keys
from comps.inputs.market import Market, with_categories
from comps.model.model import Model
from comps.progress import log
from comps.store.builds import Build
from comps.store.layout import BUILDS, new_id
from comps.store.publish import Draft
from comps.tasks import at_once
from comps.valuation.pool import build_pool
from comps.valuation.register import build_register

if TYPE_CHECKING:
    from comps.api.seeing import Seer


class Parcels(NamedTuple):
    ids: np.ndarray
    keys: np.ndarray
    properties: Properties


def _arrays(market: Market) -> tuple[Sales, Parcels]:
    def parcels() -> Parcels:
        rows, latest = market.parcels, market.sales["date"].to_physical().max()
        today = np.full(rows.height, latest + 1 if isinstance(latest, int) else 0)
        ids = rows["parcel_id"]
        return Parcels(
            id_bytes(ids), column_keys(ids), frame_to_properties(rows, market.schema, today)
        )

    sales, listed = at_once(lambda: frame_to_sales(market.sales, market.schema), parcels)
    return sales, listed


def seer_for(job: Job) -> "Seer | None":
    if job.imagery is None:
        return None
    from comps.api.seeing import Seer

    return Seer(job, job.imagery, job.settings)


def fit(job: Job, *, for_parcels_too: bool) -> Model:
    from comps.training.train import train_model

    (sales, parcels), looks = _arrays(job.market), None
    if seer := seer_for(job):
        seer.download(sales, *[(parcels.properties, parcels.ids)] * for_parcels_too)
        sales = seer.sales(looks := seer.learn(sales), sales)
    return train_model(sales, job.market.schema, job.settings).model._replace(looks=looks)


def _digest(*parts: object) -> str:
    hasher = sha256()
    for part in parts:
        if isinstance(part, pl.DataFrame):
            hasher.update(part.hash_rows().to_numpy().tobytes())
        else:
            hasher.update(
                row_keys(part).tobytes() if isinstance(part, np.ndarray) else repr(part).encode()
            )
    return hasher.hexdigest()


def make_draft(job: Job, model_name: str, model: Model, earlier: Build | None) -> Draft | None:
    """None if it would equal `earlier`, which must have the same model."""
    market = with_categories(job.market, model.schema)
    model = model._replace(schema=market.schema, settings=job.settings)
    sales, (ids, keys, parcels) = _arrays(market)
    if model.looks is not None and (seer := seer_for(job)):
        seer.download(sales, (parcels, ids))
        sales, parcels = (
            seer.sales(model.looks, sales),
            seer.parcels(model.looks, parcels, ids, keys),
        )
        for note in seer.notes:
            log.info(f"  {note}")
    listed = _digest(model_name, market.schema, market.parcels.drop("source_row"), parcels.image)
    rest = (market.sales, sales.properties.image, market.rejected, job.additions)
    content = _digest(listed, job.settings, job.imagery, *rest)
    if earlier is not None and earlier.manifest["content"] == content:
        return None
    log.info("Embedding and indexing.")
    pool = build_pool(sales, model.tower, earlier and earlier.pool.judged)
    register = build_register(pool, ids, keys, parcels)
    facts = {"model": model_name, "notes": job.notes, "content": content, "parcel_content": listed}
    name = new_id()
    build = Build(name, job.root / BUILDS / name, facts, model, job.imagery, pool, register)
    return Draft(build, market, parcels, job.additions)
