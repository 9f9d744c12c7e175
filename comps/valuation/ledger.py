"""Records of parcels, found by a parcel's key or by its position."""

from itertools import product
from typing import NamedTuple

import numpy as np

from comps.features.geo import latlon_to_xyz
from comps.features.properties import Properties, by_key_and_day, row_keys, take

REACH_M = 20.0  # A point this close to a parcel's own point means that parcel.
NOT_FOUND = -1
_BOX_M = 2 * REACH_M
_CORNERS = np.array(list(product((-REACH_M, REACH_M), repeat=3)))


class Records(NamedTuple):
    key: np.ndarray
    parcel_id: np.ndarray
    properties: Properties


class Sites(NamedTuple):
    """The distinct points that parcels stand on, in order of the box of space that holds them."""

    box: np.ndarray
    point: np.ndarray
    record: np.ndarray
    shared: np.ndarray


class Ledger(NamedTuple):
    """In order of parcel and day, with gaps filled from a parcel's earlier records.

    `source` is each record's row among those that it was made from.
    """

    records: Records
    source: np.ndarray
    sites: Sites

    def span(self, key: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each parcel's first record and the one after its last; equal for an unknown parcel."""
        keys = self.records.key
        return np.searchsorted(keys, key), np.searchsorted(keys, key, "right")

    def record_on(self, key: np.ndarray, day: np.ndarray) -> np.ndarray:
        """Each parcel's last record up to the day, or else its first; NOT_FOUND if it has none."""
        record, end = self.span(key)
        moving = np.flatnonzero(record + 1 < end)
        while len(moving):
            moving = moving[self.records.properties.day[record[moving] + 1] <= day[moving]]
            record[moving] += 1
            moving = moving[record[moving] + 1 < end[moving]]
        return np.where(record < end, record, NOT_FOUND)

    def nearest_site(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest site within REACH_M of each point and its distance, or NOT_FOUND and inf."""
        boxes = _boxes(points[:, None] + _CORNERS).ravel()
        start = np.searchsorted(self.sites.box, boxes)
        count = np.searchsorted(self.sites.box, boxes, "right") - start
        asker = np.repeat(np.arange(len(boxes)) // len(_CORNERS), count)
        site = np.arange(count.sum()) + np.repeat(start - np.cumsum(count) + count, count)
        distance = np.linalg.norm(self.sites.point[site] - points[asker], axis=1)
        close = np.flatnonzero(distance <= REACH_M)
        close = close[np.argsort(distance[close], kind="stable")]
        askers, first = np.unique(asker[close], return_index=True)
        nearest, apart_m = np.full(len(points), NOT_FOUND), np.full(len(points), np.inf)
        nearest[askers], apart_m[askers] = site[close[first]], distance[close[first]]
        return nearest, apart_m


def _boxes(points: np.ndarray) -> np.ndarray:
    return (np.floor(points / _BOX_M).astype(np.int64) + 2**19) @ np.array([2**40, 2**20, 1])


def build_ledger(records: Records) -> Ledger:
    records = take(records, source := by_key_and_day(records.key, records.properties.day))
    position = np.arange(len(source))
    first = np.diff(records.key, prepend=~records.key[:1]) != 0
    for column in records.properties.attributes.T:
        if np.isnan(column[~first]).any():
            column[:] = column[np.maximum.accumulate(position * (np.isfinite(column) | first))]
    return Ledger(records, source, _sites(records))


def _sites(records: Records) -> Sites:
    lat, lon = records.properties.lat, records.properties.lon
    spot = row_keys(lat, lon)
    order = np.argsort(spot)
    start = np.flatnonzero(np.diff(spot[order], prepend=~spot[order[:1]]))
    # Records are in order of parcel, so a point's first and last show whether it has several.
    first, last = np.minimum.reduceat(order, start), np.maximum.reduceat(order, start)
    point = latlon_to_xyz(lat[first], lon[first])
    sites = Sites(_boxes(point), point, first, records.key[first] != records.key[last])
    return take(sites, np.argsort(sites.box))
