"""Values completed subjects. A single query is a batch of one."""

from typing import NamedTuple

import numpy as np

from comps.features.geo import latlon_to_cells
from comps.features.market_index import HORIZON_DAYS
from comps.features.properties import concatenate, take
from comps.imagery.looks import has_image
from comps.model.model import Model
from comps.model.tower import log_area
from comps.tasks import in_threads
from comps.valuation.adjustments import NEIGHBOURHOOD_RESOLUTION, Adjustments, adjust
from comps.valuation.completion import Completed
from comps.valuation.flags import Flag, Status, combine
from comps.valuation.judgement import Judgement
from comps.valuation.pairs import Pairs, find_pairs
from comps.valuation.pool import Pool
from comps.valuation.weighing import source_similarity, weigh, weigh_by_similarity

_CHUNK = 2048
_MOST_DAYS_AHEAD = 5 * 366


class Limits(NamedTuple):
    """What a question may vary without another model."""

    radius_m: float
    comparables: int
    method: str
    min_similarity: float
    judgement: Judgement

    @classmethod
    def of(cls, model: Model) -> "Limits":
        settings = (getattr(model.settings, name) for name in cls._fields[:-1])
        return cls._make([*settings, Judgement.of(model.settings, model.schema)])


class Comparables(NamedTuple):
    """[subjects, comparables], heaviest first. `row` is the pool's, and -1 past the last."""

    row: np.ndarray
    distance_m: np.ndarray
    similarity: np.ndarray
    weight: np.ndarray
    adjusted_price: np.ndarray
    adjustments: Adjustments


class Valuations(NamedTuple):
    """One row a subject. Unless its status is OK, the figures are NaN.

    `fsd` is the forecast standard deviation of the log value, and `spread` that before calibration.
    """

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    fsd: np.ndarray
    spread: np.ndarray
    status: np.ndarray
    flags: np.ndarray
    comparables: Comparables


def value_subjects(subjects: Completed, model: Model, pool: Pool, limits: Limits) -> Valuations:
    """All subjects must have a position. They are worked through by neighbourhood."""
    where = subjects.properties
    neighbourhood = latlon_to_cells(where.lat, where.lon, NEIGHBOURHOOD_RESOLUTION)
    order = np.argsort(neighbourhood, kind="stable")

    def value_chunk(rows: np.ndarray) -> Valuations:
        return _value(take(subjects, rows), neighbourhood[rows], model, pool, limits)

    chunks = np.array_split(order, len(order) // _CHUNK + 1)
    return take(concatenate(list(in_threads(value_chunk, chunks))), np.argsort(order))


def _value(
    subjects: Completed, neighbourhood: np.ndarray, model: Model, pool: Pool, limits: Limits
) -> Valuations:
    own, tower = subjects.properties, model.tower
    count = max(model.settings.candidates, limits.comparables)
    pairs = find_pairs(subjects.seekers(), tower, pool, limits.radius_m, count, limits.judgement)
    choice, kept, head_spread = weigh(
        pairs, model.head, limits.comparables, len(limits.judgement.pinned)
    )
    adjusted = np.exp(pairs.log_value[:, None] + kept)
    value = np.where(choice.used[:, 0], (choice.weight * adjusted).sum(axis=1), np.nan)
    strangeness, hopeless = model.familiar.judge(own.attributes, tower.scaling)
    spread = np.hypot(head_spread, pool.market.doubt_on(own.day))
    spread = model.errors.widened(spread, subjects.guess_variance + strangeness**2)

    row, distance_m = choice.of(pairs.candidates.row), choice.of(pairs.candidates.distance_m)
    if model.source_head is None or limits.method == "adjusted":
        worth = (pairs.log_value, pairs.estimate.imagery)
        lines = adjust(subjects, neighbourhood, row, distance_m, *worth, kept, tower, pool)
        similarity = similarity_to(row, value, spread, own.attributes, model, pool)
        found = Comparables(row, distance_m, similarity, choice.weight, adjusted, lines)
    else:
        found = _as_paid(subjects, pairs, model.source_head, model, pool, limits)
        best_guess, value = value, (found.weight * found.adjusted_price).sum(axis=1)
        # The price is likeliest near the adjusted value, so straying from it widens the range.
        spread = model.errors.widened(spread, np.log(np.maximum(value, 1e-9) / best_guess) ** 2)

    ahead = own.day - pool.last_day
    refusals = {
        Status.TOO_FAR_AHEAD: ahead > _MOST_DAYS_AHEAD,
        Status.NO_COMPARABLES: ~choice.used[:, 0],
        Status.UNLIKE_ANY_SALE: hopeless,
        Status.NONE_SIMILAR: found.row[:, 0] < 0,
    }
    status = np.select(list(refusals.values()), list(refusals), Status.OK)
    valued = status == Status.OK
    value, spread = np.where(valued, value, np.nan), np.where(valued, spread, np.nan)
    flags = subjects.flags | combine(
        {
            Flag.FEW_COMPARABLES: valued
            & (found.row[:, -1] < 0)
            & (not limits.judgement.only_pinned),
            Flag.NO_IMAGE: ~has_image(own.image) & (model.looks is not None),
            Flag.UNUSUAL_SUBJECT: strangeness > 0,
            Flag.FAR_AHEAD: ahead > HORIZON_DAYS,
            Flag.SUSPECT_COMPARABLE: valued
            & ((found.row >= 0) & (pool.suspect[found.row] > 0)).any(axis=1),
            Flag.UNADJUSTED: valued & (limits.method == "source"),
        }
    )
    reach, fsd = np.exp(model.errors.half_range(spread)), model.errors.standard_deviation(spread)
    found = found._replace(row=np.where(valued[:, None], found.row, -1))
    return Valuations(value, value / reach, value * reach, fsd, spread, status, flags, found)


def _as_paid(
    subjects: Completed, pairs: Pairs, source_head: bytes, model: Model, pool: Pool, limits: Limits
) -> Comparables:
    """The source method. Its only adjustment is for size, where prices are compared by area."""
    similarity = source_similarity(pairs, source_head)
    choice = weigh_by_similarity(
        pairs, similarity, limits.min_similarity, limits.comparables, len(limits.judgement.pinned)
    )
    row = np.where(choice.used, choice.of(pairs.candidates.row), -1)
    column, none = model.tower.area_column, np.zeros(row.shape)
    larger = log_area(subjects.properties.attributes, column)[:, None]
    larger = larger - log_area(pool.sales.properties.attributes[row], column)
    for_size = pool.sales.price[row] * np.expm1(larger)
    return Comparables(
        row=row,
        distance_m=choice.of(pairs.candidates.distance_m),
        similarity=choice.of(similarity),
        weight=choice.weight,
        adjusted_price=pool.sales.price[row] + for_size,
        adjustments=Adjustments(none, none, none, none, for_size, none),
    )


def similarity_to(
    row: np.ndarray,
    value: np.ndarray,
    spread: np.ndarray,
    attributes: np.ndarray,
    model: Model,
    pool: Pool,
) -> np.ndarray:
    """The chance that each subject's price is within the threshold of each sale's, as paid."""
    own = np.log(value) - log_area(attributes, model.tower.area_column)
    gap = pool.log_paid[row] - own[:, None]
    return model.errors.chance_within(gap, spread[:, None], model.settings.similarity_threshold)
