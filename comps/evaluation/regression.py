"""The baseline that a data scientist would build instead: a tuned LightGBM regression."""

from typing import Any

import lightgbm
import numpy as np
import optuna

from comps.features.holdout import latest_or_by_location
from comps.features.market_index import fit_market_index
from comps.features.properties import Properties, Sales
from comps.features.scaling import fit_scaling
from comps.inputs.schema import Schema
from comps.model.tower import log_area

_ROTATIONS = 12
_MOST_ROUNDS = 1500
_FIXED = {
    "objective": "huber",
    "metric": "l1",
    "learning_rate": 0.05,
    "bagging_freq": 1,
    "deterministic": True,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbose": -1,
}
_FIRST_TRY = {
    "alpha": 0.2,
    "num_leaves": 31,
    "min_data_in_leaf": 15,
    "feature_fraction": 0.5,
    "bagging_fraction": 0.85,
    "lambda_l2": 3.0,
}


class Regression:
    """Huber loss on the log price, from attributes, coordinates at twelve rotations, and the date.

    Its settings and number of trees are tuned on the latest of the sales that it is given.
    """

    def __init__(self, sales: Sales, schema: Schema, trials: int, seed: int) -> None:
        self.scaling, self.area_column = fit_scaling(sales.properties, schema), schema.area_column
        self.categories = np.flatnonzero(self.scaling.is_category).tolist()
        late = latest_or_by_location(sales.properties, 0.15, seed)
        x, target = self._inputs(sales.properties), self._target(sales)
        early = self._data(x[~late], target[~late])
        validation = early.create_valid(x[late], target[late])

        def error(trial: optuna.Trial) -> float:
            options: dict[str, Any] = {
                "alpha": trial.suggest_float("alpha", 0.05, 1, log=True),
                "num_leaves": trial.suggest_int("num_leaves", 7, 127, log=True),
                "min_data_in_leaf": trial.suggest_int("min_data_in_leaf", 3, 60, log=True),
                "feature_fraction": trial.suggest_float("feature_fraction", 0.25, 0.9),
                "bagging_fraction": trial.suggest_float("bagging_fraction", 0.6, 1),
                "lambda_l2": trial.suggest_float("lambda_l2", 0.1, 30, log=True),
            }
            stop: list[Any] = [lightgbm.early_stopping(60, verbose=False)]
            options |= _FIXED | {"seed": seed}
            trees = lightgbm.train(options, early, _MOST_ROUNDS, [validation], callbacks=stop)
            trial.set_user_attr("rounds", trees.best_iteration)
            return float(trees.best_score["valid_0"]["l1"])

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=5)
        )
        study.enqueue_trial(_FIRST_TRY)
        study.optimize(error, n_trials=trials)
        self.options: dict[str, Any] = study.best_params | _FIXED | {"seed": seed}
        self.rounds = int(1.1 * study.best_trial.user_attrs["rounds"]) + 1

    def _inputs(self, properties: Properties) -> np.ndarray:
        place = self.scaling.place_km(properties.lat, properties.lon)[:, :2]
        angle = np.pi * np.arange(_ROTATIONS) / _ROTATIONS
        rotated = place @ np.array([np.cos(angle), np.sin(angle)])
        return np.column_stack([properties.attributes, rotated, properties.day])

    def _target(self, sales: Sales) -> np.ndarray:
        return np.log(sales.price) - log_area(sales.properties.attributes, self.area_column)

    def _data(self, x: np.ndarray, target: np.ndarray) -> lightgbm.Dataset:
        return lightgbm.Dataset(x, target, categorical_feature=self.categories, params=_FIXED)

    def values(self, known: Sales, subjects: Properties) -> tuple[np.ndarray, np.ndarray]:
        """Values as it stands, and with our market index in place of its date column."""
        x, target, day = self._inputs(known.properties), self._target(known), known.properties.day
        asked, area = self._inputs(subjects), log_area(subjects.attributes, self.area_column)
        plain = lightgbm.train(self.options, self._data(x, target), self.rounds)
        as_if_today = np.column_stack([x[:, :-1], np.full(len(x), day.max())])
        market = fit_market_index(day, target - plain.predict(as_if_today))
        timeless = self._data(x[:, :-1], target - market.level_on(day))
        indexed = lightgbm.train(self.options, timeless, self.rounds).predict(asked[:, :-1])
        return np.exp(plain.predict(asked) + area), np.exp(
            indexed + market.level_on(subjects.day) + area
        )
