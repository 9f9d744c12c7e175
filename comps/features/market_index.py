"""How prices have moved, and a bounded forecast of how they will.

The index is a Gaussian process over time: a slope that wanders and fades, a slow drift, a random
walk and seasons. Several strengths of each are averaged by how well they explain the sales.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from comps.features.properties import groups

YEAR_DAYS = 365.25
HORIZON_DAYS = 548  # Markets turn, so the forecast stops moving after eighteen months.

_MOST_PERIODS = 300
_SLOPES_PER_YEAR = (0.015, 0.04, 0.08, 0.16, 0.32)
_SLOPE_MEMORY_YEARS = (2.0, 5.0)
_SEASON_AMPLITUDES = (0.005, 0.015)
_DRIFT_PER_YEAR = 0.04
_WALK_PER_ROOT_YEAR = 0.01
_DOUBT_PER_YEAR_BEYOND = 0.08


class MarketIndex(NamedTuple):
    """The log price level on each of `days`, and its standard deviation."""

    days: np.ndarray
    level: np.ndarray
    doubt: np.ndarray

    def level_on(self, day: np.ndarray) -> np.ndarray:
        return np.interp(day, self.days, self.level)

    def doubt_on(self, day: np.ndarray) -> np.ndarray:
        beyond = np.abs(day - np.clip(day, self.days[0], self.days[-1])) / YEAR_DAYS
        return np.interp(day, self.days, self.doubt) + _DOUBT_PER_YEAR_BEYOND * beyond


def robust_spread(values: np.ndarray) -> float:
    """The standard deviation that the middle half of the values implies."""
    return max(1.4826 * float(np.median(np.abs(values - np.median(values)))), 1e-3)


def fit_market_index(day: np.ndarray, excess: np.ndarray) -> MarketIndex:
    """`excess` is each sale's log price less what its attributes and location explain."""
    from threadpoolctl import threadpool_limits

    first, last = int(day.min()), int(day.max())
    if first == last:
        return MarketIndex(np.array([last]), np.array([np.median(excess)]), np.zeros(1))
    width = max(7, (last - first) // _MOST_PERIODS + 1)
    periods = groups((last - day) // width)
    when = np.array([day[rows].mean() for rows in periods])
    count = np.array([len(rows) for rows in periods])
    grid = np.arange(first - width, last + HORIZON_DAYS + 1, min(width, 30))
    years, grid_years = (when - last) / YEAR_DAYS, (grid - last) / YEAR_DAYS

    # A running median first, so that the means which follow can shed absurd prices.
    medians = np.array([np.median(excess[rows]) for rows in periods])
    padded = np.pad(medians, 3, mode="reflect")
    steady = np.median(np.lib.stride_tricks.sliding_window_view(padded, 7), axis=1)
    level = np.interp(grid, when[::-1], np.where(count >= 15, medians, steady)[::-1])
    for _ in range(2):
        centre = np.interp(day, grid, level)
        spread = robust_spread(excess - centre)
        inside = max(np.mean(np.abs(excess - centre) < 1.5 * spread), 0.5)
        pull = np.clip(excess - centre, -1.5 * spread, 1.5 * spread) / inside
        means = np.array([(centre[rows] + pull[rows]).mean() for rows in periods])
        # Threaded algebra on matrices this small crawls as soon as another program takes a core.
        with threadpool_limits(1, "blas"):
            level, doubt = _smooth(years, means, (pull.var() + 1e-6) / count, grid_years)
    return MarketIndex(grid, level, doubt)


def _covariance(
    a: np.ndarray, b: np.ndarray, slope: float, memory: float, season: float
) -> np.ndarray:
    def growth(gap: np.ndarray) -> np.ndarray:
        gap = np.abs(gap)
        fading = 2 * (slope * memory) ** 2 * (gap / memory + np.expm1(-gap / memory))
        return fading + (_DRIFT_PER_YEAR * gap) ** 2 + _WALK_PER_ROOT_YEAR**2 * gap

    turn = 2 * np.pi * (a - b)
    seasons = season**2 * (np.cos(turn) + np.cos(2 * turn) / 4)
    return 1 + (growth(a) + growth(b) - growth(a - b)) / 2 + seasons


def _smooth(
    years: np.ndarray, means: np.ndarray, noise: np.ndarray, grid: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    offset = means[0]
    evidence, levels, variances = [], [], []
    for strengths in product(_SLOPES_PER_YEAR, _SLOPE_MEMORY_YEARS, _SEASON_AMPLITUDES):
        lower = np.linalg.cholesky(_covariance(years[:, None], years, *strengths) + np.diag(noise))
        across = _covariance(years[:, None], grid, *strengths)
        whitened = np.linalg.solve(lower, np.column_stack([means - offset, across]))
        seen, links = whitened[:, 0], whitened[:, 1:]
        evidence.append(-seen @ seen / 2 - np.log(np.diag(lower)).sum())
        levels.append(offset + seen @ links)
        variances.append(_covariance(grid, grid, *strengths) - (links**2).sum(axis=0))
    weight = np.exp(np.array(evidence) - max(evidence))
    weight /= weight.sum()
    level = weight @ np.array(levels)
    variance = weight @ (np.array(variances) + (np.array(levels) - level) ** 2)
    return level, np.sqrt(np.maximum(variance, 0))
