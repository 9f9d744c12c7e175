"""What one method said about held-out sales, and how good that was."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from comps.evaluation.ratio_study import ratio_study

THRESHOLDS = np.arange(100) / 100

_FEWEST_COVERED = 5


class Outcome(NamedTuple):
    """One row a held-out sale; NaN where the method gives no such figure.

    A method trades coverage for accuracy in one of two ways. It may rank its values by `doubt`, or
    give in `by_threshold` its value at each of THRESHOLDS. `pair_score` rates random pairs.
    """

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    doubt: np.ndarray
    by_threshold: np.ndarray
    pair_score: np.ndarray

    @classmethod
    def of(cls, value: np.ndarray, **known: np.ndarray) -> "Outcome":
        blank, nothing = np.full(len(value), np.nan), np.zeros((len(value), 0), np.float32)
        return cls(value, blank, blank, blank, nothing, nothing)._replace(**known)


def coverage_curve(outcome: Outcome, price: np.ndarray) -> np.ndarray:
    """[points, 2]: the percentage of sales valued and their MAPE, as the method grows choosier."""
    values = outcome.by_threshold
    if not values.shape[1]:
        ranked = np.isfinite(outcome.doubt)
        limits = np.quantile(outcome.doubt[ranked], 1 - THRESHOLDS) if ranked.any() else [np.inf]
        values = np.where(outcome.doubt[:, None] > limits, np.nan, outcome.value[:, None])
    errors = 100 * np.abs(values / price[:, None] - 1)
    covered = np.isfinite(errors).sum(axis=0)
    enough = covered >= _FEWEST_COVERED
    mape = np.nansum(errors, axis=0)[enough] / covered[enough]
    return np.unique(np.column_stack([100 * covered[enough] / len(price), mape]), axis=0)


def coverage_at(curve: np.ndarray, mape: float) -> float:
    return float(curve[curve[:, 1] <= mape, 0].max(initial=0))


def score(outcome: Outcome, price: np.ndarray, similar: np.ndarray) -> dict[str, Any]:
    """Errors and shares are percentages. `similar` labels the pairs of `pair_score`."""
    valued = np.isfinite(outcome.value)
    value, paid = outcome.value[valued], price[valued]
    error = 100 * np.abs(value / paid - 1)
    low, high = outcome.low[valued], outcome.high[valued]
    ranged = np.isfinite(low)

    def mean(values: np.ndarray) -> float | None:
        return float(values.mean()) if len(values) else None

    def median(values: np.ndarray) -> float | None:
        return float(np.median(values)) if len(values) else None

    return {
        "sales": len(price),
        "hit_rate": mean(100 * valued),
        "mape": mean(error),
        "median_error": median(error),
        "mean_log_error": mean(np.abs(np.log(value / paid))),
        "within_10": mean(100 * (error <= 10)),
        "within_20": mean(100 * (error <= 20)),
        "range_coverage": mean(100 * ((low <= paid) & (paid <= high))[ranged]),
        "range_width": median((100 * (high - low) / value)[ranged]),
        "pair_auc": _pair_auc(outcome.pair_score, similar),
        **ratio_study(value, paid),
    }


def _scored(pair_score: np.ndarray, similar: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The labels and scores of the pairs that have one, if they are of both kinds."""
    scored = np.isfinite(pair_score)
    if not scored.any() or similar[scored].all() or not similar[scored].any():
        return None
    return similar[scored], pair_score[scored]


def _pair_auc(pair_score: np.ndarray, similar: np.ndarray) -> float | None:
    pairs = _scored(pair_score, similar)
    return pairs and float(roc_auc_score(*pairs))


def roc_points(pair_score: np.ndarray, similar: np.ndarray) -> list[list[float]]:
    if (pairs := _scored(pair_score, similar)) is None:
        return []
    false_positive, true_positive, _ = roc_curve(*pairs)
    steps = np.linspace(0, 1, 61) ** 2
    return np.column_stack([steps, np.interp(steps, false_positive, true_positive)]).tolist()
