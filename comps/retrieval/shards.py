"""The FAISS index: one IVF shard for each coarse H3 region, whose lists are finer H3 cells.

A crowded cell is cut into several lists, so that a search in a city reads no more than elsewhere.
"""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np

from comps.errors import DamagedError
from comps.features.geo import latlon_to_xyz, parent_cells, squared_distances
from comps.features.properties import Properties, take
from comps.tasks import run_tasks

CELL_RESOLUTION = 7
SHARD_RESOLUTION = 4
_SALES_PER_LIST = 200

Shards = Mapping[int, faiss.Index]

# A vector's id is its day, then its row, so a range of ids is a range of dates.
_ROW_BITS = 31
_DAY_ZERO = -(2**30)
_ROUNDING_M = 2.0


class Extents(NamedTuple):
    """H3 cells or parts of them, each with a ball that holds all its sales.

    Testing a search disk against these balls gives its cover at any radius, whatever the size and
    shape of the cells there.
    """

    cell: np.ndarray
    centre: np.ndarray
    reach_m: np.ndarray

    def gaps_m(self, points: np.ndarray, among: slice | np.ndarray) -> np.ndarray:
        """[points, among]: no sale of the ball is nearer to the point. Negative within it."""
        apart = np.sqrt(squared_distances(points, self.centre[among]))
        return apart - self.reach_m[among] - _ROUNDING_M


def _extents(cells: np.ndarray, points: np.ndarray, start: np.ndarray) -> Extents:
    """Of the runs of sales that begin at `start`."""
    count = np.diff(start, append=len(cells))
    centre = np.add.reduceat(points, start) / count[:, None]
    offsets = points - np.repeat(centre, count, axis=0)
    squared = np.maximum.reduceat(np.einsum("sd,sd->s", offsets, offsets), start)
    return Extents(cells[start], centre, np.sqrt(squared))


def _starts(keys: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))


def _lists(sales: Properties, cells: np.ndarray) -> np.ndarray:
    """Each sale's list, numbered in order of cell. A crowded cell is cut by a square lattice."""
    start = _starts(cells)
    count = np.diff(start, append=len(cells))
    across = np.ceil(np.sqrt(count / _SALES_PER_LIST)).astype(int)

    def strip(degrees: np.ndarray) -> np.ndarray:
        low, high = np.minimum.reduceat(degrees, start), np.maximum.reduceat(degrees, start)
        per_degree = across / (high - low + 1e-6)
        return ((degrees - low.repeat(count)) * per_degree.repeat(count)).astype(int)

    first = np.cumsum(across**2) - across**2
    square = first.repeat(count) + strip(sales.lat) * across.repeat(count) + strip(sales.lon)
    return (np.cumsum(np.bincount(square) > 0) - 1)[square]


class Grid(NamedTuple):
    """The shards and their lists. Shard `s` has those from `first_list[s]` to the next's."""

    shards: Extents
    lists: Extents
    first_list: np.ndarray


class ShardFiles(dict[int, faiss.Index]):
    """Shards by region, each memory-mapped from its file on first use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __missing__(self, region: int) -> faiss.Index:
        path = str(self.folder / f"{region:x}.faiss")
        try:
            self[region] = faiss.read_index(path, faiss.IO_FLAG_MMAP_IFC | faiss.IO_FLAG_READ_ONLY)
        except RuntimeError:
            raise DamagedError(
                f"{path} is damaged, or has been pruned. See comps builds list."
            ) from None
        return self[region]


def write_shards(shards: Shards, folder: Path) -> None:
    folder.mkdir()
    for region, shard in shards.items():
        (folder / f"{region:x}.faiss").write_bytes(faiss.serialize_index(shard).data)


def _first_id(day: np.ndarray) -> np.ndarray:
    return (day.astype(np.int64) - _DAY_ZERO) << _ROW_BITS


def _build_shard(members: tuple[np.ndarray, np.ndarray, np.ndarray]) -> faiss.Index:
    """From vectors, their ids and their lists."""
    # FAISS is handed bare pointers, so each array must stay alive in a variable.
    vectors, ids, lists = map(np.ascontiguousarray, members)
    width = vectors.shape[1]
    shard = faiss.IndexIVFFlat(faiss.IndexFlatL2(width), width, int(lists.max()) + 1)
    shard.is_trained = True
    shard.add_core(len(ids), *map(faiss.swig_ptr, (vectors, ids, lists)))
    return shard


def build_shards(sales: Properties, cells: np.ndarray, vectors: np.ndarray) -> tuple[Grid, Shards]:
    """Index sales that are sorted by cell, then by day."""
    lists = _lists(sales, cells)
    row = np.sort((lists << _ROW_BITS) + np.arange(len(lists))) & (2**_ROW_BITS - 1)
    lists, points = lists[row], latlon_to_xyz(sales.lat[row], sales.lon[row])
    regions = parent_cells(cells[by_list := _starts(lists)], SHARD_RESOLUTION)[lists]
    by_region = _starts(regions)
    members = [
        (vectors[r], _first_id(sales.day[r]) + r, own - own[0])
        for r, own in zip(*(np.split(part, by_region[1:]) for part in (row, lists)), strict=True)
    ]
    first_list = np.append(lists[by_region], len(by_list))
    grid = Grid(_extents(regions, points, by_region), _extents(cells, points, by_list), first_list)
    return grid, dict(zip(grid.shards.cell.tolist(), run_tasks(_build_shard, members), strict=True))


class Asked(NamedTuple):
    point: np.ndarray
    vector: np.ndarray
    before_day: np.ndarray


def search(
    grid: Grid, shards: Shards, asked: Asked, radius_m: float, depth: int, *, placed: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The `depth` nearest vectors among earlier sales in cells that touch each point's disk.

    Returns squared distances and rows, both [points, depth], nearest first and newest among
    equals. Short results are padded with infinity and -1. The lists under a point go first: with
    `placed` vectors, what they hold rules out every list that lies further off.
    """
    faiss.omp_set_num_threads(1)
    distance = np.full((len(asked.point), depth), np.inf, np.float32)
    ids = np.full(distance.shape, -1, np.int64)
    touching, visits = grid.shards.gaps_m(asked.point, slice(None)) <= radius_m, []
    for number in np.flatnonzero(touching.any(axis=0)):
        near = np.flatnonzero(touching[:, number])
        lists = np.arange(*grid.first_list[number:][:2])
        # One ball around all the points rules out most of a large shard's lists at once.
        if len(near) > 1:
            ball = _extents(near, asked.point[near], np.zeros(1, int))
            lists = lists[grid.lists.gaps_m(ball.centre, lists)[0] <= radius_m + ball.reach_m]
        if len(lists):
            visits.append((number, near, lists, grid.lists.gaps_m(asked.point[near], lists)))
    first_m = np.full((len(ids), 1), radius_m, float)
    for _, near, _, gaps_m in visits:
        first_m[near] = np.minimum(first_m[near], gaps_m.min(axis=1, keepdims=True).clip(0))
    for first in (True, False):
        for number, near, lists, gaps_m in visits:
            reach_m = (
                np.minimum(radius_m, 1001 * np.sqrt(distance[near, -1:])) if placed else radius_m
            )
            closest = gaps_m <= first_m[near]
            cover = closest if first else ~closest & (gaps_m <= reach_m)
            if (some := cover.any(axis=1)).any():
                shard, part = shards[int(grid.shards.cell[number])], take(asked, near[some])
                probes = _probes(cover[some], lists - grid.first_list[number])
                found = _search_shard(shard, part.vector, probes, part.before_day, depth)
                _merge(distance, ids, near[some], *found)
    tied = np.flatnonzero(((distance[:, 1:] == distance[:, :-1]) & (ids[:, 1:] >= 0)).any(axis=1))
    ids[tied] = np.take_along_axis(ids[tied], np.lexsort((-ids[tied], distance[tied])), axis=1)
    return distance, np.where(ids < 0, -1, ids & (2**_ROW_BITS - 1))


def _merge(
    distance: np.ndarray,
    ids: np.ndarray,
    rows: np.ndarray,
    found: np.ndarray,
    found_ids: np.ndarray,
) -> None:
    again = ids[rows, 0] >= 0
    both = np.hstack([distance[rows[again]], found[again]])
    best = np.argsort(both, axis=1, kind="stable")[:, : distance.shape[1]]
    found_ids[again] = np.take_along_axis(np.hstack([ids[rows[again]], found_ids[again]]), best, 1)
    found[again] = np.take_along_axis(both, best, axis=1)
    distance[rows], ids[rows] = found, found_ids


def _probes(cover: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """For each row of the mask, its `lists`, padded with -1."""
    subject, column = np.nonzero(cover)
    count = np.bincount(subject)
    probes = np.full((len(cover), count.max()), -1, np.int64)
    probes[subject, np.arange(len(subject)) - (np.cumsum(count) - count)[subject]] = lists[column]
    return probes


def _search_shard(
    shard: Any, vectors: np.ndarray, lists: np.ndarray, before_day: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(before_day, kind="stable")
    queries, lists, end_id = vectors[order], lists[order], _first_id(before_day[order])
    distance, ids = np.empty((len(lists), depth), "f4"), np.empty((len(lists), depth), "i8")
    options, unused = faiss.SearchParametersIVF(), np.zeros(lists.shape, "f4")
    options.nprobe = lists.shape[1]
    for start, end in pairwise([*_starts(end_id).tolist(), len(order)]):
        earlier = faiss.IDSelectorRange(0, int(end_id[start]), True)
        options.sel = earlier  # Only a pointer, which the variable keeps alive.
        asked, *rest = (faiss.swig_ptr(a[start:]) for a in (queries, lists, unused, distance, ids))
        shard.search_preassigned_c(end - start, asked, depth, *rest, False, options)
    back = np.argsort(order)
    return np.where(ids < 0, np.float32(np.inf), distance)[back], ids[back]
