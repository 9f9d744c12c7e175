"""Whether a subject is like anything that has sold. Outside that, the model is only guessing."""

from typing import NamedTuple

import numpy as np

from comps.features.scaling import Scaling

# In standard deviations beyond the most extreme sale.
_DOUBTFUL_EXCESS = 0.5
_HOPELESS_EXCESS = 3.0
_USUAL_SHARE = 0.998
_LEAST_DOUBT = 0.15
_DOUBT_PER_EXCESS = 0.2


class Familiar(NamedTuple):
    """The sales' standardised numbers: their extremes, and the shape that they form together.

    `low` and `high` have the most extreme sale's and then the next one's, which a lone mistyped
    sale cannot stretch.
    """

    low: np.ndarray
    high: np.ndarray
    whitening: np.ndarray
    usual_distance: float

    def judge(self, attributes: np.ndarray, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
        """The standard deviation to add to each log value (0 if familiar), and whom to refuse.

        A subject is strange if one number is beyond every sale's, or if the numbers together are,
        as with nine bedrooms in forty square metres.
        """
        numbers = _numbers(attributes, scaling)
        beyond_all, beyond = self._excess(numbers).max(axis=2, initial=0).T
        jointly = np.linalg.norm(numbers @ self.whitening, axis=1) / self.usual_distance - 1
        strange = (beyond > _DOUBTFUL_EXCESS) | (jointly > 0)
        doubt = _LEAST_DOUBT + _DOUBT_PER_EXCESS * np.minimum(np.maximum(beyond, jointly), 3)
        return np.where(strange, doubt, 0), beyond_all > _HOPELESS_EXCESS

    def strangest(self, attributes: np.ndarray, scaling: Scaling) -> np.ndarray:
        """For each strange subject, the column that is most to blame."""
        numbers = _numbers(attributes, scaling)
        excess = self._excess(numbers)[:, 1]
        pull = numbers * (numbers @ self.whitening @ self.whitening.T)
        blame = np.where(excess.max(axis=1, keepdims=True) > _DOUBTFUL_EXCESS, excess, pull)
        return np.flatnonzero(~scaling.is_category)[blame.argmax(axis=1)]

    def _excess(self, numbers: np.ndarray) -> np.ndarray:
        return np.maximum(numbers[:, None] - self.high, self.low - numbers[:, None])


def _numbers(attributes: np.ndarray, scaling: Scaling) -> np.ndarray:
    return np.nan_to_num(scaling.standardise(attributes)[:, ~scaling.is_category]).astype(float)


def fit_familiar(attributes: np.ndarray, scaling: Scaling) -> Familiar:
    numbers = _numbers(attributes, scaling)
    tame = np.clip(numbers, -6, 6)
    covariance = tame.T @ tame / len(tame) + 0.05 * np.eye(tame.shape[1])
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    usual = np.quantile(np.linalg.norm(numbers @ whitening, axis=1), _USUAL_SHARE)
    ordered = np.sort(numbers, axis=0)
    # The margin keeps a small market, whose extremes are mild, from finding everything strange.
    return Familiar(ordered[:2], ordered[:-3:-1], whitening, 1.1 * float(usual) + 0.5)
