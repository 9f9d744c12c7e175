"""Completes subjects: which parcel each is, where, on what day, and with which attributes."""

from typing import NamedTuple

import numpy as np

from comps.features.geo import latlon_to_xyz
from comps.features.properties import (
    NEVER,
    NO_FOLD,
    NO_KEY,
    Properties,
    Sales,
    Seekers,
    id_keys,
    take,
)
from comps.inputs.schema import Schema
from comps.inputs.subjects import NO_DAY, Subjects
from comps.model.model import Model
from comps.valuation.flags import Flag, combine
from comps.valuation.register import Register

_SAME_POINT_M = 1.0
_ELSEWHERE_M = 500.0


class Completed(NamedTuple):
    """Subjects ready to value. Latitude is NaN where none could be found.

    `lent` and `guessed` mark the attributes taken from the parcel and from what is typical.
    """

    properties: Properties
    before_day: np.ndarray
    parcel_key: np.ndarray
    parcel_id: np.ndarray
    fold: np.ndarray
    lent: np.ndarray
    guessed: np.ndarray
    guess_variance: np.ndarray
    flags: np.ndarray

    def seekers(self) -> Seekers:
        return Seekers(self.properties, self.before_day, self.parcel_key, self.fold)


def complete(
    subjects: Subjects, model: Model, register: Register, *, later_sales: bool
) -> Completed:
    dated, today = model.schema.dated, register.today
    day = np.where((subjects.day == NO_DAY) | (not dated), today, subjects.day)
    key, fold, flags = _identify(subjects, register)
    known, (_, stored_id, stored) = register.as_known(key, day)

    unplaced = known & np.isnan(subjects.lat)
    lat = np.where(unplaced, stored.lat, subjects.lat)
    lon = np.where(unplaced, stored.lon, subjects.lon)
    apart = np.linalg.norm(latlon_to_xyz(lat, lon) - latlon_to_xyz(stored.lat, stored.lon), axis=1)
    given, lendable = _with_additions_agreeing(subjects.attributes, stored.attributes, model.schema)
    lent = known[:, None] & np.isnan(given) & np.isfinite(lendable)
    attributes = np.where(lent, lendable, given)
    properties = Properties(lat, lon, day, attributes, np.where(known[:, None], stored.image, 0))

    gaps, variance, placed = np.isnan(attributes), np.zeros(len(day)), np.isfinite(lat)
    attributes[placed], variance[placed] = model.typical.fill(
        take(properties, placed), model.tower.scaling
    )
    guessed = gaps & np.isfinite(attributes) & model.typical.varies
    blank = gaps.all(axis=1) & guessed.any(axis=1)
    in_the_past = day <= model.last_day
    flags |= combine(
        {
            Flag.PARCEL_ATTRIBUTES: lent.any(axis=1),
            Flag.LATER_ATTRIBUTES: lent.any(axis=1) & (stored.day > day),
            Flag.TYPICAL_ATTRIBUTES: guessed.any(axis=1) & ~blank,
            Flag.TYPICAL_PROPERTY: blank,
            Flag.PARCEL_ELSEWHERE: known & (apart > _ELSEWHERE_M),
            Flag.NEW_CATEGORY: subjects.new_category.any(axis=1),
            Flag.RETROSPECTIVE: day < today,
            Flag.LATER_SALES: later_sales & (day < today),
            Flag.UNDATED: np.full(len(day), not dated),
        }
    )
    return Completed(
        properties=properties,
        before_day=day if dated and not later_sales else np.full_like(day, NEVER),
        parcel_key=key,
        parcel_id=np.where(known, stored_id, b""),
        fold=np.where(in_the_past, fold, NO_FOLD),
        lent=lent,
        guessed=guessed,
        guess_variance=variance,
        flags=flags,
    )


def held_out(sales: Sales, model: Model, *, later_sales: bool = False) -> Completed:
    """Sales that the model has not seen, as subjects on their own dates. Prices are not read."""
    properties, count = sales.properties, len(sales.fold)
    attributes, variance = model.typical.fill(properties, model.tower.scaling)
    by_date = model.schema.dated and not later_sales
    return Completed(
        properties=properties._replace(attributes=attributes),
        before_day=properties.day if by_date else np.full_like(properties.day, NEVER),
        parcel_key=sales.parcel_key,
        parcel_id=sales.parcel_id,
        fold=np.full(count, NO_FOLD),
        lent=np.zeros(attributes.shape, bool),
        guessed=np.isnan(properties.attributes) & np.isfinite(attributes) & model.typical.varies,
        guess_variance=variance,
        flags=np.zeros(count, int),
    )


def _identify(subjects: Subjects, register: Register) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each subject's parcel key, the fold of its own sales or those on its point, and flags."""
    points = latlon_to_xyz(subjects.lat, subjects.lon)
    named = np.array([parcel is not None for parcel in subjects.parcel_id], bool)
    pairs = zip(subjects.parcel_id, subjects.sale_id, strict=True)
    key = id_keys(parcel or (sale and f"sale {sale}") for parcel, sale in pairs)
    known, (*_, last) = register.as_known(key, np.full(len(key), NEVER))
    # Two files may number their rows alike, so a sale id counts only on that sale's own point.
    on_point = np.linalg.norm(points - latlon_to_xyz(last.lat, last.lon), axis=1) <= _SAME_POINT_M
    known &= named | on_point
    key[~known] = NO_KEY
    flags, neighbour = np.where(named & ~known, Flag.UNKNOWN_PARCEL.value, 0), key.copy()

    rows = np.flatnonzero(~known & np.isfinite(subjects.lat))
    found, given = register.occupants(points[rows]), subjects.attributes[rows]
    there = (found.apart_m <= _SAME_POINT_M) | _could_be(given, found.attributes)
    there &= (found.key != NO_KEY) & ~(named[rows] & found.has_id)
    alone = there & ~found.shared
    key[rows[alone]], neighbour[rows[there]] = found.key[alone], found.key[there]
    flags[rows[alone]] |= Flag.PARCEL_BY_POSITION.value
    flags[rows[there & ~alone & np.isnan(given).all(axis=1)]] |= Flag.SHARED_POINT.value
    return key, register.fold_of(neighbour), flags


def _could_be(given: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """A point a little off a parcel's own means that parcel, unless it describes another home."""
    differing = (np.abs(given - stored) > 0).sum(axis=1)
    return differing <= np.maximum(1, np.isfinite(given).sum(axis=1) // 6)


def _with_additions_agreeing(
    given: np.ndarray, stored: np.ndarray, schema: Schema
) -> tuple[np.ndarray, np.ndarray]:
    """A count of none has no area, and a count of some does not borrow an area of none."""
    given, stored = given.copy(), stored.copy()
    for pair in schema.addition_columns:
        for one, other in (pair, pair[::-1]):
            given[(given[:, one] == 0) & np.isnan(given[:, other]), other] = 0
            stored[(given[:, one] > 0) & (stored[:, other] == 0), other] = np.nan
    return given, stored
