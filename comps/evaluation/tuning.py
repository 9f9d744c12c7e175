"""A resumable search for the settings with the lowest validation error."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from comps.errors import CompsError
from comps.features.holdout import latest_or_by_location
from comps.features.properties import Sales, take
from comps.inputs.market import MIN_SALES
from comps.inputs.schema import Schema
from comps.progress import log
from comps.settings import Settings
from comps.training.train import fit_model, one_thread_each
from comps.valuation.completion import held_out
from comps.valuation.valuer import Limits, value_subjects

_VALIDATION_SHARE = 0.2
_LAYERS = ("32-32", "64-64", "128", "96-64-32", "128-64", "200-100-50")
# Gives sales their images. An encoder may learn from the prices of the masked ones only.
See = Callable[[Sales, np.ndarray, Settings], Sales]


class Tuned(NamedTuple):
    """Errors are the mean of MAPE and median error on the validation sales, in percent."""

    settings: Settings
    error: float
    starting_error: float
    trials: int


def _space(start: Settings, encoders: Sequence[str]) -> dict[str, Any]:
    """Wide enough to hold the starting settings, which are the first trial."""
    rate, count = start.learning_rate, start.candidates
    images: dict[str, Any] = {}
    if encoders:
        images["encoder"] = CategoricalDistribution(
            tuple(dict.fromkeys((start.encoder, *encoders)))
        )
    if start.fine_tune:
        images["frozen_blocks"] = IntDistribution(0, max(16, start.frozen_blocks))
    return images | {
        "learning_rate": FloatDistribution(min(0.001, rate), max(0.05, rate), log=True),
        "schedule": CategoricalDistribution(("one-cycle", "cosine", "warm-restarts")),
        "optimiser": CategoricalDistribution(("adamw", "sgd")),
        "dropout": FloatDistribution(0, max(0.3, start.dropout)),
        "layers": CategoricalDistribution(tuple(dict.fromkeys((*_LAYERS, start.layers)))),
        "candidates": IntDistribution(
            min(max(start.comparables, 16), count), max(100, count), log=True
        ),
    }


def search(
    sales: Sales,
    schema: Schema,
    start: Settings,
    see: See,
    encoders: Sequence[str],
    journal: Path,
    minutes: float,
    test_share: float,
) -> Tuned:
    """Add trials to the study of these sales and settings until the next would overrun the time.

    The share that `evaluate` holds out is set aside unread, so that it can still judge the result.
    """
    deadline = time.monotonic() + 60 * minutes
    if test_share:
        sales = take(sales, ~latest_or_by_location(sales.properties, test_share, start.seed))
    late = latest_or_by_location(sales.properties, _VALIDATION_SHARE, start.seed + 1)
    if (~late).sum() < MIN_SALES:
        raise CompsError(f"Only {(~late).sum()} sales are left to tune on; {MIN_SALES} are needed.")

    space = _space(start, encoders)
    study = _study(sales, f"{start} {space}", start.seed, journal)
    longest = 0.0
    while not longest or time.monotonic() + longest < deadline:
        if not (done := study.get_trials(states=[TrialState.COMPLETE])):
            study.enqueue_trial({name: getattr(start, name) for name in space})
        began, trial = time.monotonic(), study.ask(space)
        seen = see(sales, ~late, settings := replace(start, **trial.params))
        error = _validation_error(take(seen, ~late), take(seen, late), schema, settings)
        study.tell(trial, error)
        longest = max(longest, time.monotonic() - began)
        log.info(f"Trial {len(done) + 1}: error {error:.2f}%, best {study.best_value:.2f}%")
    if not np.isfinite(study.best_value):
        raise CompsError("No trial could value the validation sales. Widen --radius-m.")
    done = study.get_trials(states=[TrialState.COMPLETE])
    return Tuned(
        replace(start, **study.best_params), study.best_value, done[0].values[0], len(done)
    )


def _study(sales: Sales, start: str, seed: int, journal: Path) -> optuna.Study:
    """Other sales or starting settings make another study, as their errors do not compare."""
    digest = hashlib.sha256(start.encode())
    for part in (*sales.properties, sales.price):
        digest.update(part.tobytes())
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = JournalStorage(JournalFileBackend(str(journal)))
    study = optuna.create_study(
        storage=storage, study_name=digest.hexdigest()[:16], load_if_exists=True
    )
    # A resumed search must not draw the same random trials again.
    study.sampler = optuna.samplers.TPESampler(seed=seed + len(study.trials), n_startup_trials=6)
    return study


def _validation_error(known: Sales, validation: Sales, schema: Schema, settings: Settings) -> float:
    try:
        with one_thread_each():
            model, pool = fit_model(known, schema, settings)
    except CompsError:  # These settings diverge.
        return np.inf
    limits = Limits.of(model)._replace(method="adjusted")
    value = value_subjects(held_out(validation, model), model, pool, limits).value
    errors = 100 * np.abs(value / validation.price - 1)[np.isfinite(value)]
    return float(errors.mean() + np.median(errors)) / 2 if len(errors) else np.inf
