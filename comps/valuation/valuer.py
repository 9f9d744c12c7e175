"""Values completed subjects. A single query is a batch of one."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from comps.features.geo import latlon_to_cells
from comps.features.properties import concatenate, take
from comps.model.graph import run_graph
from comps.model.model import Model
from comps.model.tower import log_area
from comps.valuation.adjustments import NEIGHBOURHOOD_RESOLUTION, Adjustments, adjust
from comps.valuation.completion import Completed
from comps.valuation.flags import Flag
from comps.valuation.pairs import Pairs, find_pairs
from comps.valuation.pool import Pool

_CHUNK = 2048
_MOST_THREADS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


class Limits(NamedTuple):
    """What a question may vary without another model."""

    radius_m: float
    comparables: int


class Comparables(NamedTuple):
    """[subjects, comparables], heaviest first. `row` is the pool's, and -1 past the last."""

    row: np.ndarray
    distance_m: np.ndarray
    similarity: np.ndarray
    weight: np.ndarray
    adjusted_price: np.ndarray
    adjustments: Adjustments


class Valuations(NamedTuple):
    """One row a subject. Without comparables, the figures are NaN.

    `spread` is the uncalibrated standard deviation of the log value.
    """

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    spread: np.ndarray
    flags: np.ndarray
    comparables: Comparables


def in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """FAISS, DuckDB, ONNX Runtime and numpy all release the GIL while they work."""
    if len(items) == 1:
        return [work(items[0])]
    from concurrent.futures import ThreadPoolExecutor

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with ThreadPoolExecutor(min(cores or 1, _MOST_THREADS)) as threads:
        return list(threads.map(work, items))


def value_subjects(subjects: Completed, model: Model, pool: Pool, limits: Limits) -> Valuations:
    """All subjects must have a position. They are worked through by neighbourhood."""
    where = subjects.properties
    neighbourhood = latlon_to_cells(where.lat, where.lon, NEIGHBOURHOOD_RESOLUTION)
    order = np.argsort(neighbourhood, kind="stable")

    def value_chunk(rows: np.ndarray) -> Valuations:
        return _value(take(subjects, rows), neighbourhood[rows], model, pool, limits)

    chunks = np.array_split(order, len(order) // _CHUNK + 1)
    return take(concatenate(in_threads(value_chunk, chunks)), np.argsort(order))


def _value(
    subjects: Completed, neighbourhood: np.ndarray, model: Model, pool: Pool, limits: Limits
) -> Valuations:
    own, tower = subjects.properties, model.tower
    count = max(model.settings.candidates, limits.comparables)
    pairs = find_pairs(
        own,
        subjects.before_day,
        subjects.parcel_key,
        subjects.fold,
        tower,
        pool,
        limits.radius_m,
        count,
    )
    chosen, weight, kept, head_spread = _weigh(pairs, model.head, limits.comparables)
    row, distance_m = pairs.candidates.row[chosen], pairs.candidates.distance_m[chosen]
    found = (row >= 0).sum(axis=1)

    lines = adjust(subjects, neighbourhood, row, distance_m, pairs.log_value, kept, tower, pool)
    adjusted = np.exp(pairs.log_value[:, None] + kept)
    value = np.where(found > 0, (weight * adjusted).sum(axis=1), np.nan)
    spread = np.hypot(head_spread, pool.market.doubt_on(own.day))
    spread = model.errors.widened(spread, subjects.guess_variance)
    spread[found == 0] = np.nan
    reach = np.exp(model.errors.half_range(spread))
    similarity = similarity_to(row, value, spread, own.attributes, model, pool)
    flags = subjects.flags | np.where(
        (found > 0) & (found < limits.comparables), Flag.FEW_COMPARABLES.value, 0
    )
    comparables = Comparables(row, distance_m, similarity, weight, adjusted, lines)
    return Valuations(value, value / reach, value * reach, spread, flags, comparables)


def similarity_to(
    row: np.ndarray,
    value: np.ndarray,
    spread: np.ndarray,
    attributes: np.ndarray,
    model: Model,
    pool: Pool,
) -> np.ndarray:
    """The chance that each subject's price is within the threshold of each sale's, as paid."""
    area = model.tower.area_column
    paid = np.log(pool.sales.price[row]) - log_area(pool.sales.properties.attributes[row], area)
    gap = paid - (np.log(value) - log_area(attributes, area))[:, None]
    return model.errors.chance_within(gap, spread[:, None], model.settings.similarity_threshold)


def _weigh(
    pairs: Pairs, head: bytes, count: int
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    """Rank the candidates, then judge the best alone, so that the value rests on them only."""
    present = (pairs.candidates.row >= 0).astype(np.float32)
    inputs = {"features": pairs.features, "residual": pairs.residual, "present": present}
    score = run_graph(head, **inputs)[0].astype(float)
    chosen = (np.arange(len(score))[:, None], np.argsort(-score, axis=1, kind="stable")[:, :count])
    _, kept, spread = run_graph(head, **{name: part[chosen] for name, part in inputs.items()})
    weight = np.exp(score[chosen] - score[chosen][:, :1])
    weight /= weight.sum(axis=1, keepdims=True)
    return chosen, weight, kept.astype(float), spread.astype(float)
