"""The calibrated distribution of valuation errors, which gives both ranges and similarities."""

from typing import NamedTuple

import numpy as np

RANGE_COVERAGE = 0.8

_NORMAL_HALF_RANGE = 1.2816
_SHARES = np.concatenate([np.linspace(0, 0.98, 50), 1 - np.geomspace(1e-2, 1e-9, 15)])
_PRIOR_WEIGHT = 10  # In sales. It steadies a small market's calibration.
# Calibration sees one season, and spreads are learned on all. That explains part of any gap.
_SEASONAL_SWING = 0.08


class ErrorCurve(NamedTuple):
    """`sizes[i]` bounds the share _SHARES[i] of absolute log errors, in units of their spread.

    It is symmetric on purpose: whether the market ran above or below its forecast in the months
    used for calibration says nothing about the next ones.
    """

    sizes: np.ndarray
    sales: int

    def half_range(self, spread: np.ndarray) -> np.ndarray:
        return spread * np.interp(RANGE_COVERAGE, _SHARES, self.sizes)

    def standard_deviation(self, spread: np.ndarray) -> np.ndarray:
        """As valuers use it: about two in three errors are smaller, however heavy the tails."""
        return spread * np.interp(0.6827, _SHARES, self.sizes)

    def widened(self, spread: np.ndarray, variance: np.ndarray) -> np.ndarray:
        """Add a normal variance, which calibration has not seen and so must not rescale."""
        return np.sqrt(
            spread**2 + variance * (_NORMAL_HALF_RANGE / self.half_range(np.ones(1))) ** 2
        )

    def chance_within(self, gap: np.ndarray, spread: np.ndarray, threshold: float) -> np.ndarray:
        """The probability that the subject's price is within `threshold` of another price.

        `gap` is the log of that price over the subject's value.
        """
        reach = np.log1p(threshold)
        near, far = (np.abs(gap) - reach) / spread, (np.abs(gap) + reach) / spread
        return np.clip((self._signed_share(far) - self._signed_share(near)) / 2, 0, 1)

    def _signed_share(self, size: np.ndarray) -> np.ndarray:
        return np.sign(size) * np.interp(np.abs(size), self.sizes, _SHARES)


def fit_error_curve(errors: np.ndarray) -> ErrorCurve:
    """`errors` are log errors over their spreads. With none, the curve is the Laplace prior."""
    prior = -np.log1p(-_SHARES) / np.sqrt(2)
    if not len(errors):
        return ErrorCurve(prior, 0)
    body = _SHARES <= 0.98
    seen = np.quantile(np.abs(errors), _SHARES[body], method="weibull")
    # Past the 98th percentile errors are too few to count, so the tail keeps the prior's shape.
    seen = np.concatenate([seen, prior[~body] * seen[-1] / prior[body][-1]])
    seen[0] = 0
    level = np.log(np.interp(RANGE_COVERAGE, _SHARES, seen / np.maximum(prior, 1e-9)) + 1e-9)
    seen /= np.exp(np.clip(level / 2, -_SEASONAL_SWING, _SEASONAL_SWING))
    trust = len(errors) / (len(errors) + _PRIOR_WEIGHT)
    return ErrorCurve(trust * seen + (1 - trust) * prior, len(errors))
