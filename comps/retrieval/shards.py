"""The FAISS index: one IVF shard for each coarse H3 region, whose lists are finer H3 cells."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np

from comps.errors import DamagedError
from comps.features.geo import latlon_to_xyz, parent_cells, squared_distances
from comps.features.properties import Properties, groups, take
from comps.tasks import run_tasks

CELL_RESOLUTION = 7
SHARD_RESOLUTION = 4

Shards = Mapping[int, faiss.Index]

# A vector's id is its day, then its row, so a range of ids is a range of dates.
_ROW_BITS = 31
_DAY_ZERO = -(2**30)
_ROUNDING_M = 2.0


class Extents(NamedTuple):
    """H3 cells, each with a ball that holds all its sales.

    Testing a search disk against these balls gives its cover at any radius, whatever the size and
    shape of the cells there.
    """

    cell: np.ndarray
    centre: np.ndarray
    reach_m: np.ndarray

    def gaps_m(self, points: np.ndarray, among: slice) -> np.ndarray:
        """[points, among]: no sale of the cell is nearer to the point. Negative within its ball."""
        apart = np.sqrt(squared_distances(points, self.centre[among]))
        return apart - self.reach_m[among] - _ROUNDING_M


def _extents(cells: np.ndarray, points: np.ndarray) -> Extents:
    distinct, start, count = np.unique(cells, return_index=True, return_counts=True)
    centre = np.add.reduceat(points, start) / count[:, None]
    reach = np.linalg.norm(points - np.repeat(centre, count, axis=0), axis=1)
    return Extents(distinct, centre, np.maximum.reduceat(reach, start))


class Grid(NamedTuple):
    """The shards and their cells. Shard `s` has the cells from `first_cell[s]` to the next's."""

    shards: Extents
    cells: Extents
    first_cell: np.ndarray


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
    points, regions = latlon_to_xyz(sales.lat, sales.lon), parent_cells(cells, SHARD_RESOLUTION)
    members = [
        (vectors[r], _first_id(sales.day[r]) + r, np.unique(cells[r], return_inverse=True)[1])
        for r in groups(regions)
    ]
    first_cell = np.cumsum([0] + [lists.max() + 1 for *_, lists in members])
    grid = Grid(_extents(regions, points), _extents(cells, points), first_cell)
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
    equals. Short results are padded with infinity and -1. The cells under a point go first: with
    `placed` vectors, what they hold rules out every cell that lies further off.
    """
    faiss.omp_set_num_threads(1)
    distance = np.full((len(asked.point), depth), np.inf, np.float32)
    ids = np.full(distance.shape, -1, np.int64)
    touching, visits = grid.shards.gaps_m(asked.point, slice(None)) <= radius_m, []
    for number in np.flatnonzero(touching.any(axis=0)):
        near, cells = np.flatnonzero(touching[:, number]), slice(*grid.first_cell[number:][:2])
        visits.append((number, near, grid.cells.gaps_m(asked.point[near], cells)))
    for under in (True, False):
        for number, near, gaps_m in visits:
            reach_m = (
                np.minimum(radius_m, 1001 * np.sqrt(distance[near, -1:])) if placed else radius_m
            )
            cover = gaps_m <= 0 if under else (gaps_m > 0) & (gaps_m <= reach_m)
            if (some := cover.any(axis=1)).any():
                shard, part = shards[int(grid.shards.cell[number])], take(asked, near[some])
                found = _search_shard(shard, part.vector, cover[some], part.before_day, depth)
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


def _search_shard(
    shard: Any, vectors: np.ndarray, cover: np.ndarray, before_day: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    subject, cell = np.nonzero(cover)
    count = cover.sum(axis=1)
    lists = np.full((len(cover), count.max()), -1, np.int64)
    lists[subject, np.arange(len(subject)) - (np.cumsum(count) - count)[subject]] = cell
    distance, ids = np.empty((len(cover), depth), "f4"), np.empty((len(cover), depth), "i8")
    end_id, options = _first_id(before_day), faiss.SearchParametersIVF()
    options.nprobe = lists.shape[1]
    for rows in groups(before_day):
        earlier = faiss.IDSelectorRange(0, int(end_id[rows[0]]), True)
        options.sel = earlier
        queries, probed = vectors[rows], lists[rows]
        unused, found, found_ids = np.zeros(probed.shape, "f4"), distance[rows], ids[rows]
        pointers = map(faiss.swig_ptr, (probed, unused, found, found_ids))
        shard.search_preassigned_c(
            len(rows), faiss.swig_ptr(queries), depth, *pointers, False, options
        )
        distance[rows], ids[rows] = found, found_ids
    return np.where(ids < 0, np.float32(np.inf), distance), ids
