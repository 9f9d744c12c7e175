"""The deep model, Extra Trees and two Random Forests, with weights tuned on validation pairs."""

from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import log_loss

from comps.errors import CompsError
from comps.features.holdout import latest_or_by_location
from comps.features.properties import NEVER, Properties, take
from comps.model.tower import Tower
from comps.progress import log
from comps.settings import Settings
from comps.training.head import practice_subjects
from comps.training.source.deep import DeepModel
from comps.training.source.examples import PLACE_AND_TIME, Examples, PairSampler, are_similar
from comps.valuation.pool import Pool

_FORESTS = ("extra trees", "random forest", "latent forest")
_IMAGE_FEATURES = 24

_MOST_SUBJECTS = 20_000
_PAIRS = 120_000
_FEWEST_PAIRS = 100
_VALIDATION_SHARE = 0.15
_IMPORTANCE_KEPT = 0.97
_WEIGHT_TRIALS = 80


class TrainingPairs(NamedTuple):
    subjects: Properties
    subject_rows: np.ndarray
    examples: Examples
    similar: np.ndarray


def training_pairs(tower: Tower, pool: Pool, settings: Settings) -> TrainingPairs:
    """Random pairs of sales within the radius, labelled by their prices."""
    subjects, rows = practice_subjects(pool, _MOST_SUBJECTS, settings.seed)
    subjects = subjects._replace(before_day=np.full_like(subjects.before_day, NEVER))
    sampler = PairSampler(tower, pool, settings.radius_m, settings.seed)
    examples = sampler.draw(subjects, min(_PAIRS // len(rows), 30)).examples
    paid = pool.log_paid
    similar = are_similar(
        paid[rows[examples.subject]], paid[examples.sale], settings.similarity_threshold
    )
    return TrainingPairs(subjects.properties, rows, examples, similar)


def has_both_kinds(similar: np.ndarray) -> bool:
    return len(similar) >= _FEWEST_PAIRS and 10 <= similar.sum() <= len(similar) - 10


def forest(kind: Any, seed: int, **options: Any) -> Any:
    return kind(
        **{"n_estimators": 100, "min_samples_leaf": 10, "n_jobs": -1} | options, random_state=seed
    )


class Ensemble(NamedTuple):
    """`selected` lists the columns of the differences that tree importance kept."""

    selected: np.ndarray
    deep: list[DeepModel]
    forests: tuple[Any, Any, Any]
    weights: np.ndarray

    def member_scores(self, subjects: Properties, pool: Pool, examples: Examples) -> np.ndarray:
        """[pairs, members]: the deep models, then the forests."""
        if not len(examples.sale):
            return np.zeros((0, len(self.weights)))
        examples = examples._replace(differences=examples.differences[:, self.selected])
        tables = (examples.differences, examples.differences, examples.latent)
        scores = [
            f.predict_proba(table)[:, 1] for f, table in zip(self.forests, tables, strict=True)
        ]
        deep = [model.predict(subjects, pool.sales.properties, examples) for model in self.deep]
        # Threads add a forest's trees in any order; rounding removes the trace of that.
        return np.column_stack([*deep, *scores]).round(6)

    def similarity(self, subjects: Properties, pool: Pool, examples: Examples) -> np.ndarray:
        return self.member_scores(subjects, pool, examples) @ self.weights


def fit_ensemble(tower: Tower, pool: Pool, settings: Settings) -> Ensemble:
    subjects, rows, examples, similar = training_pairs(tower, pool, settings)
    sales, seed = pool.sales.properties, settings.seed
    late = latest_or_by_location(sales, _VALIDATION_SHARE, seed)
    validating = late[rows[examples.subject]]
    fitting = ~validating & ~late[examples.sale]
    if not has_both_kinds(similar[fitting]) or not validating.any():
        raise CompsError(
            "The source method needs both similar and dissimilar pairs within the radius, and "
            "these sales give too few. Widen --radius-m, or use --method adjusted."
        )
    known, labels = take(examples, fitting), similar[fitting]
    selected = _select_by_importance(known.differences, labels, seed)
    known = known._replace(differences=known.differences[:, selected])
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        sizes = settings.image_sizes if tower.colours else [0]
        blocks = np.split(np.arange(tower.colours, sales.image.shape[1]), len(sizes))
        deep = [
            DeepModel(tower, sales, b[:_IMAGE_FEATURES], len(selected), settings) for b in blocks
        ]
        for model in deep:
            model.fit(subjects, sales, known, labels)
    members = [*(f"deep at {px} px" if px else "deep" for px in sizes), *_FORESTS]
    light = {"n_estimators": 60, "max_samples": 0.4, "min_samples_leaf": 20}
    forests = (
        forest(ExtraTreesClassifier, seed).fit(known.differences, labels),
        forest(RandomForestClassifier, seed, **light).fit(known.differences, labels),
        forest(RandomForestClassifier, seed, **light).fit(known.latent, labels),
    )
    ensemble = Ensemble(selected, deep, forests, np.zeros(len(members)))
    scores = ensemble.member_scores(subjects, pool, take(examples, validating))
    weights = _tune_weights(scores, similar[validating], seed)
    log.info(
        "    Weights: " + ", ".join(f"{m} {w:.2f}" for m, w in zip(members, weights, strict=True))
    )
    return ensemble._replace(weights=weights)


def _select_by_importance(differences: np.ndarray, similar: np.ndarray, seed: int) -> np.ndarray:
    trees = forest(ExtraTreesClassifier, seed, n_estimators=30, min_samples_leaf=30)
    importance = trees.fit(differences, similar).feature_importances_
    ranked = np.argsort(-importance, kind="stable")
    needed = np.cumsum(importance[ranked]) - importance[ranked] < _IMPORTANCE_KEPT
    return np.union1d(np.arange(PLACE_AND_TIME), ranked[needed])


def _tune_weights(scores: np.ndarray, similar: np.ndarray, seed: int) -> np.ndarray:
    import optuna

    members = [str(number) for number in range(scores.shape[1])]

    def normalised(shares: dict[str, float]) -> np.ndarray:
        weights = np.array([shares[member] for member in members])
        return weights / weights.sum()

    def loss(trial: optuna.Trial) -> float:
        weights = normalised({m: trial.suggest_float(m, 0.01, 1, log=True) for m in members})
        return float(
            log_loss(similar, np.clip(scores @ weights, 1e-4, 1 - 1e-4), labels=[False, True])
        )

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(dict.fromkeys(members, 1.0))
    study.optimize(loss, n_trials=_WEIGHT_TRIALS)
    return normalised(study.best_params)
