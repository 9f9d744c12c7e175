"""Prices that cannot be market prices: a digit too many, a family transfer, one deed's total."""

import numpy as np

from comps.features.geo import latlon_to_cells
from comps.features.market_index import robust_spread
from comps.features.properties import Sales

SOUND, FAR_ABOVE, FAR_BELOW, REPEATED = range(4)
REASONS = (
    None,
    "far above its expected price",
    "far below its expected price",
    "one price on several parcels",
)

_SPREADS = 4.5
_LEAST_RATIO = 1.6
_SALES_PER_BAND = 300
_DEED_RESOLUTION = 5  # H3 cells about 20 km across.


def find_suspects(sales: Sales, residual: np.ndarray) -> np.ndarray:
    """One of the codes above for each sale. `residual` is its log price over the expected one."""
    spread = _usual_spread(np.log(sales.price) - residual, residual)
    limit = np.maximum(_SPREADS * spread, np.log(_LEAST_RATIO))
    cases = [_repeated_totals(sales, residual, spread), residual > limit, residual < -limit]
    return np.select(cases, [REPEATED, FAR_ABOVE, FAR_BELOW], SOUND).astype(np.int8)


def fit_to_learn_from(sales: Sales, residual: np.ndarray) -> np.ndarray:
    """All but the absurd. A merely suspect price still says something of its street."""
    spread = _usual_spread(np.log(sales.price) - residual, residual)
    absurd = np.abs(residual) > 2 * np.maximum(_SPREADS * spread, np.log(_LEAST_RATIO))
    return ~absurd & ~_repeated_totals(sales, residual, spread)


def _usual_spread(expected: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """By band of value: the cheapest and dearest homes scatter more, and are no less real."""
    bands = np.array_split(np.argsort(expected), np.clip(len(expected) // _SALES_PER_BAND, 1, 30))
    middles = [np.median(expected[band]) for band in bands]
    spreads = [robust_spread(residual[band]) for band in bands]
    return np.maximum(np.interp(expected, middles, spreads), robust_spread(residual))


def _repeated_totals(sales: Sales, residual: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Parcels that share a day and a price, which fits their sum better than it fits each.

    Identical lots that truly sold for the same price each are thus left alone.
    """
    where, high = sales.properties, np.flatnonzero(residual > 2 * spread)
    cell = latlon_to_cells(where.lat[high], where.lon[high], _DEED_RESOLUTION)
    keys = np.column_stack([where.day[high], sales.price[high].view(np.int64), cell])
    _, deed, parcels = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    price_over_sum = -np.log(np.bincount(deed, np.exp(-residual[high])))
    price_over_each = np.bincount(deed, residual[high]) / parcels
    repeated = np.zeros(len(residual), bool)
    repeated[high] = ((parcels > 1) & (np.abs(price_over_sum) < price_over_each))[deed]
    return repeated
