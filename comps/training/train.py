"""Trains a whole model, and calibrates its range on sales that a trial model has not seen."""

from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from comps.errors import CompsError
from comps.features.familiar import fit_familiar
from comps.features.holdout import latest_or_by_location
from comps.features.properties import FOLDS, Sales, take
from comps.features.typical import fit_typical
from comps.inputs.schema import Schema
from comps.model.errors import ErrorCurve, fit_error_curve
from comps.model.model import Model, territory_cells
from comps.progress import log
from comps.settings import Settings
from comps.training.head import train_head
from comps.training.source.distil import distil
from comps.training.source.ensemble import Ensemble, fit_ensemble
from comps.training.tower import train_tower
from comps.valuation.completion import held_out
from comps.valuation.judgement import Judgement
from comps.valuation.pool import Pool, build_pool
from comps.valuation.valuer import Limits, value_subjects

_CALIBRATION_SHARE = 0.15
_MOST_CALIBRATION_SALES = 10_000


@contextmanager
def one_thread_each() -> Iterator[None]:
    """Sums then run in one order, so a seed gives the same model on any number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        torch.set_num_threads(before)


class Trained(NamedTuple):
    """A model, the pool of its own sales, and the ensemble behind its source method, if any."""

    model: Model
    pool: Pool
    ensemble: Ensemble | None


def train_model(sales: Sales, schema: Schema, settings: Settings) -> Trained:
    """The same sales and settings always give the same model."""
    _require_several_sites(sales)
    Judgement.of(settings, schema)  # Refuses an unknown attribute before the long work.
    # ThreadPool's threads are daemons, so Ctrl-C need not wait for the trial to end.
    with one_thread_each(), ThreadPool(1) as beside:
        calibration = beside.apply_async(_calibrate, (sales, schema, settings))
        model, pool = fit_model(sales, schema, settings, report=True)
        log.info("  Calibrating the range on held-out sales")
        model = model._replace(errors=calibration.get())
        if settings.method != "source":
            return Trained(model, pool, None)
        log.info("  Training the similarity ensemble")
        ensemble = fit_ensemble(model.tower, pool, settings)
        log.info("  Distilling it into a pair head")
        source_head = distil(ensemble, model.tower, pool, settings)
        return Trained(model._replace(source_head=source_head), pool, ensemble)


def _require_several_sites(sales: Sales) -> None:
    if np.bincount(sales.fold, minlength=FOLDS).max() > 0.8 * len(sales.fold):
        raise CompsError(
            "Nearly all sales share one parcel id or one point, so none can be checked against "
            "others. Give each property its own parcel_id."
        )


def fit_model(
    sales: Sales, schema: Schema, settings: Settings, *, report: bool = False
) -> tuple[Model, Pool]:
    """A model with an uncalibrated range, and the pool of its own sales."""
    say = log.info if report else log.debug
    say(f"  Training the tower on {len(sales.price):,} sales")
    tower = train_tower(sales, schema, settings)
    pool = build_pool(sales, tower)
    if not np.isfinite(pool.residual).all():
        raise CompsError("Training diverged. Lower --learning-rate.")
    say("  Training the pair head")
    properties = pool.sales.properties
    model = Model(
        schema=schema,
        settings=settings,
        tower=tower,
        head=train_head(tower, pool, settings, Judgement.of(settings, schema)),
        source_head=None,
        familiar=fit_familiar(properties.attributes, tower.scaling),
        typical=fit_typical(properties, pool.estimate.level, tower.scaling, settings.seed),
        errors=fit_error_curve(np.zeros(0)),
        sales=len(sales.price),
        last_day=pool.last_day,
        territory=np.unique(territory_cells(properties)),
    )
    return model, pool


def _calibrate(sales: Sales, schema: Schema, settings: Settings) -> ErrorCurve:
    late = latest_or_by_location(sales.properties, _CALIBRATION_SHARE, settings.seed)
    with threadpool_limits(1, user_api="openmp"):
        trial, pool = fit_model(take(sales, ~late), schema, settings)
    unseen = take(sales, np.flatnonzero(late)[:: late.sum() // _MOST_CALIBRATION_SALES + 1])
    limits = Limits.of(trial)._replace(method="adjusted")
    valued = value_subjects(held_out(unseen, trial), trial, pool, limits)
    errors = np.log(valued.value / unseen.price) / valued.spread
    return fit_error_curve(errors[np.isfinite(errors)])
