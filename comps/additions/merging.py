"""Makes one outline of each object, from the pieces that overlapping chips saw of it."""

from typing import NamedTuple

import numpy as np
import shapely

from comps.additions.ground import iou

CHIP_PX = 256
_EDGE_PX = 3


class Pieces(NamedTuple):
    """Outlines in a grid's pixels, with the left and top [count, 2] of the chip that saw each."""

    shapes: np.ndarray
    kinds: np.ndarray
    scores: np.ndarray
    chips: np.ndarray


def merge(pieces: Pieces) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The shapes, kinds and scores of whole objects.

    Two pieces are of one object if they agree on the ground that both their chips saw. Mere
    overlap would not do: it joins a shed to the garage that it leans on.
    """
    shapes, kinds, scores, chips = pieces
    if not len(shapes):
        return shapes, kinds, scores
    pairs = shapely.STRtree(shapes).query(shapes, "intersects")
    first, second = pairs[:, pairs[0] < pairs[1]]
    low = np.maximum(chips[first], chips[second])
    high = np.minimum(chips[first], chips[second]) + CHIP_PX
    both_saw = shapely.box(*low.T, *high.T)
    same = iou(*(shapely.intersection(shapes[rows], both_saw) for rows in (first, second))) > 0.5
    group = _groups(len(shapes), first[same], second[same])

    inset = shapely.bounds(shapes) - np.tile(chips, 2)
    cut = ((inset < _EDGE_PX) | (inset > CHIP_PX - _EDGE_PX)).any(axis=1)
    order = np.lexsort((-scores, group))
    groups = np.split(order, np.flatnonzero(np.diff(group[order])) + 1)
    best = np.array([rows[0] for rows in groups])
    wholes = np.array([_whole(shapes[rows], cut[rows]) for rows in groups])
    return wholes, kinds[best], scores[best]


def _groups(count: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each row, the lowest row that a chain of links joins it to."""
    group = np.arange(count)
    while (group[first] != group[second]).any():
        np.minimum.at(group, first, group[second])
        np.minimum.at(group, second, group[first])
    return group


def _whole(shapes: np.ndarray, cut: np.ndarray) -> shapely.Geometry:
    """The best piece that no chip's edge cut, unless it is plainly just a part of the union."""
    union = shapely.union_all(shapes)
    return next((shape for shape in shapes[~cut] if shape.area > 0.6 * union.area), union)


def distinct(shapes: np.ndarray, kinds: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The rows left when repeats give way to the better outline.

    In one class, a repeat shares most of the smaller outline, and the whole beats a part unless
    it is much less sure. Across classes they must coincide, so that a deck may hold a pool.
    """
    areas = shapely.area(shapes)
    first, second = shapely.STRtree(shapes).query(shapes, "intersects")
    rank = np.argsort(np.argsort(-scores * areas**0.1, kind="stable"))
    ahead = rank[first] < rank[second]
    first, second = first[ahead], second[ahead]
    shared = shapely.area(shapely.intersection(shapes[first], shapes[second]))
    smaller, union = np.minimum(areas[first], areas[second]), areas[first] + areas[second] - shared
    repeats = shared > 0.5 * np.where(kinds[first] == kinds[second], smaller, union)
    kept = np.ones(len(shapes), bool)
    for pair in np.flatnonzero(repeats)[np.argsort(rank[first[repeats]])]:
        kept[second[pair]] &= not kept[first[pair]]
    return np.flatnonzero(kept)
