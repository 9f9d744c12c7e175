"""Every known parcel, with its attributes over time."""

from typing import NamedTuple

import numpy as np

from comps.features.properties import NO_FOLD, NO_KEY, take
from comps.valuation.ledger import NOT_FOUND, Ledger, Records


class Occupants(NamedTuple):
    """The parcel at each point, as first known there. `key` is NO_KEY where none is in reach."""

    key: np.ndarray
    has_id: np.ndarray
    attributes: np.ndarray
    apart_m: np.ndarray
    shared: np.ndarray


class Register(NamedTuple):
    """The sales, and the parcels as listed `today`, the default valuation date.

    They are kept apart so that a night of new sales leaves the far longer list as it is. That list
    may be empty. `fold` is each sale's, in the pool's order, as the `source` of `sold` counts them.
    """

    sold: Ledger
    listed: Ledger
    fold: np.ndarray
    today: int

    def as_known(self, key: np.ndarray, day: np.ndarray) -> tuple[np.ndarray, Records]:
        """Which parcels are known, and each one's last record up to the day, or else its first."""
        sale, row = self.sold.record_on(key, day), self.listed.record_on(key, day)
        was_sold, found = sale != NOT_FOUND, take(self.sold.records, sale)
        current = (row != NOT_FOUND) & (~was_sold | (day >= self.today))
        if not current.any():
            return was_sold, found
        listed, stored = take(self.listed.records, row), found.properties
        gaps = np.isnan(listed.properties.attributes) & was_sold[:, None]
        listed.properties.attributes[gaps] = stored.attributes[gaps]
        listed.properties.day[:] = self.today
        for part, newer in zip(stored, listed.properties, strict=True):
            part[current] = newer[current]
        ids = np.where(current, listed.parcel_id, found.parcel_id)
        return was_sold | current, Records(key, ids, stored)

    def fold_of(self, key: np.ndarray) -> np.ndarray:
        """NO_FOLD for a parcel that never sold."""
        start, end = self.sold.span(key)
        return np.where(start < end, self.fold[self.sold.source[end - 1]], NO_FOLD)

    def occupants(self, points: np.ndarray) -> Occupants:
        count, width = len(points), self.sold.records.properties.attributes.shape[1]
        found = Occupants(
            key=np.full(count, NO_KEY),
            has_id=np.zeros(count, bool),
            attributes=np.full((count, width), np.nan, np.float32),
            apart_m=np.full(count, np.inf),
            shared=np.zeros(count, bool),
        )
        for ledger in (self.sold, self.listed):
            site, apart_m = ledger.nearest_site(points)
            rows = np.flatnonzero((site != NOT_FOUND) & (apart_m <= found.apart_m))
            sites, nearer = take(ledger.sites, site[rows]), apart_m[rows] < found.apart_m[rows]
            key, ids, own = take(ledger.records, sites.record)
            rivals = ~nearer & (found.shared[rows] | (found.key[rows] != key))
            found.shared[rows], new = sites.shared | rivals, rows[nearer]
            found.key[new], found.has_id[new] = key[nearer], ids[nearer] != b""
            found.attributes[new], found.apart_m[new] = own.attributes[nearer], apart_m[new]
        return found
