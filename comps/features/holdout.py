"""Which sales to hold out, so that a model is judged on sales that it could not have known."""

import numpy as np

from comps.features.geo import latlon_to_cells
from comps.features.properties import Properties

_SITE_RESOLUTION = 9  # H3 cells about 350 m across, which keep one project's lots together.


def latest(day: np.ndarray, share: float) -> np.ndarray | None:
    """A mask of about the latest `share`, in whole days; None if the dates cannot divide them."""
    cut = np.sort(day)[min(int((1 - share) * len(day)), len(day) - 1)]
    masks = [late for late in (day >= cut, day > cut) if share / 4 <= late.mean() < 0.6 + share / 2]
    return masks[0] if masks else None


def by_location(sales: Properties, share: float, seed: int) -> np.ndarray:
    """A mask of about `share` of the sales, in whole sites chosen at random."""
    _, site = np.unique(
        latlon_to_cells(sales.lat, sales.lon, _SITE_RESOLUTION), return_inverse=True
    )
    size = np.bincount(site)
    if size.max() > len(site) / 2:  # Nearly everything is on one site, so there is no other way.
        site, size = np.arange(len(site)), np.ones(len(site), int)
    order = np.random.default_rng(seed).permutation(len(size))
    return np.isin(site, order[np.cumsum(size[order]) - size[order] < share * len(site)])


def latest_or_by_location(sales: Properties, share: float, seed: int) -> np.ndarray:
    late = latest(sales.day, share)
    return by_location(sales, share, seed) if late is None else late
