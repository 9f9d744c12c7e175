"""From a job and a model to a build that is ready to publish."""

from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from comps.api.gate import census
from comps.api.job import Job
from comps.features.frames import column_keys, frame_to_properties, frame_to_sales, id_bytes
from comps.inputs.market import Market, with_categories
from comps.model.model import Model
from comps.progress import log
from comps.store.builds import Build
from comps.store.layout import BUILDS, new_id
from comps.store.publish import Draft
from comps.tasks import at_once
from comps.valuation.ledger import Records, build_ledger
from comps.valuation.pool import judge_sales, pool_of
from comps.valuation.register import Register

if TYPE_CHECKING:
    from comps.api.seeing import Seer


def _listed(market: Market) -> Records:
    rows = market.parcels
    properties = frame_to_properties(rows, market.schema, np.zeros(rows.height))
    return Records(column_keys(rows["parcel_id"]), id_bytes(rows["parcel_id"]), properties)


def seer_for(job: Job) -> "Seer | None":
    if job.imagery is None:
        return None
    from comps.api.seeing import Seer

    return Seer(job, job.imagery, job.settings)


def fit(job: Job, *, for_parcels_too: bool) -> Model:
    from comps.training.train import train_model

    sales, looks = frame_to_sales(job.market.sales, job.market.schema), None
    if seer := seer_for(job):
        seer.download(sales, *([_listed(job.market)] if for_parcels_too else []))
        sales = seer.sales(looks := seer.learn(sales), sales)
    return train_model(sales, job.market.schema, job.settings).model._replace(looks=looks)


def _digest(*parts: object) -> str:
    hasher = sha256()
    for part in parts:
        if isinstance(part, pl.DataFrame):
            hasher.update(part.hash_rows().to_numpy().data)
        else:
            hasher.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hasher.hexdigest()


def make_draft(job: Job, model_name: str, model: Model, earlier: Build | None) -> Draft | None:
    """None if it would equal `earlier`, which must have the same model."""
    market = with_categories(job.market, model.schema)
    model, parcels = model._replace(schema=market.schema, settings=job.settings), None
    sales, listing, selling = at_once(
        lambda: frame_to_sales(market.sales, market.schema),
        lambda: _digest(model_name, market.schema, market.parcels.drop("source_row")),
        lambda: _digest(market.sales, market.rejected, job.additions, job.settings, job.imagery),
    )
    today = market.schema.today(int(sales.properties.day.max()))
    if model.looks is not None and (seer := seer_for(job)):
        seer.download(sales, parcels := _listed(market))
        sales = seer.sales(model.looks, sales)
        parcels = seer.parcels(model.looks, parcels, today)
        listing = _digest(listing, parcels.properties.image)
        for note in seer.notes:
            log.info(f"  {note}")
    content = _digest(listing, selling, sales.properties.image)
    if earlier is not None and earlier.manifest["content"] == content:
        return None
    log.info("Embedding and indexing.")
    if earlier is not None and earlier.manifest["parcel_content"] == listing:
        listed = earlier.register.listed
    else:
        listed = build_ledger(parcels or _listed(market))
    sales, judged = judge_sales(sales, model.tower, earlier and earlier.pool.judged)
    sold = Records(sales.parcel_key, sales.parcel_id, sales.properties)
    pool, ledger = at_once(lambda: pool_of(sales, judged, model.tower), lambda: build_ledger(sold))
    register = Register(ledger, listed, sales.fold, today)
    facts: dict[str, Any] = {
        "model": model_name,
        "notes": job.notes,
        "content": content,
        "parcel_content": listing,
        "census": census(job.market),
    }
    name = new_id()
    build = Build(name, job.root / BUILDS / name, facts, model, job.imagery, pool, register)
    return Draft(build, market, job.additions)
