"""The labelled ground, cut into square blocks and dealt out 80/10/10."""

from typing import NamedTuple

import numpy as np
import shapely

from comps.additions.grid import Grid, grids_over, squares_over
from comps.additions.labels import Labels
from comps.errors import CompsError
from comps.progress import log
from comps.rasters.mosaic import Mosaic

BLOCK_PX = 384
PARTS = ("train", "validation", "test")
_SHARES = np.array([0.8, 0.1, 0.1])
_MOST_EMPTY_BLOCKS = 2000


class Block(NamedTuple):
    """`ground` is the labelled part of it, in pixels. `labels` are the rows centred in it."""

    grid: Grid
    left: int
    top: int
    ground: shapely.Geometry
    labels: np.ndarray


def split_blocks(
    mosaic: Mosaic, labels: Labels, area: shapely.Geometry | None, resolution_m: float, seed: int
) -> dict[str, list[Block]]:
    """A label belongs to the one block that holds its centre, and so to one part."""
    blocks = _blocks(mosaic, labels, area, resolution_m)
    blocks = [blocks[at] for at in np.random.default_rng(seed).permutation(len(blocks))]
    counts = np.array([labels.sure[block.labels].sum() for block in blocks], int)
    if not counts.any():
        raise CompsError("No label lies on the imagery. Check the files, their CRS and any --area.")
    if (counts > 0).sum() < len(PARTS):
        raise CompsError(
            f"The labels lie in {(counts > 0).sum()} squares of {BLOCK_PX * resolution_m:.0f} m, "
            "too few to split for training, validation and test. Label a wider area."
        )
    if outside := labels.sure.sum() - counts.sum():
        log.warning(f"{outside:,} labels lie outside the imagery or the area; left out.")

    parts: dict[str, list[Block]] = {name: [] for name in PARTS}
    held = np.zeros(len(PARTS))
    for at in np.flatnonzero(counts):
        part = np.argmin(held / _SHARES)
        parts[PARTS[part]].append(blocks[at])
        held[part] += counts[at]
    for turn, at in enumerate(np.flatnonzero(counts == 0)[:_MOST_EMPTY_BLOCKS]):
        parts[PARTS[max(0, turn % 10 - 7)]].append(blocks[at])
    return parts


def _blocks(
    mosaic: Mosaic, labels: Labels, area: shapely.Geometry | None, resolution_m: float
) -> list[Block]:
    blocks = []
    for grid, sheets in grids_over(mosaic, resolution_m).items():
        ground = shapely.union_all([grid.outline(sheet) for sheet in sheets])
        if area is not None:
            ground = ground.intersection(grid.clipped(area, sheets))
        rows = grid.near(labels.shapes, sheets)
        centres = grid.to_pixels(shapely.point_on_surface(labels.shapes[rows]))
        inside = shapely.intersects(ground, centres)
        homes: dict[tuple[int, ...], list[int]] = {}
        for row, xy in zip(rows[inside], shapely.get_coordinates(centres[inside]), strict=True):
            homes.setdefault(tuple(xy // BLOCK_PX * BLOCK_PX), []).append(row)
        for left, top in squares_over(ground, BLOCK_PX):
            own = ground.intersection(shapely.box(left, top, left + BLOCK_PX, top + BLOCK_PX))
            if own.area:
                blocks.append(
                    Block(grid, left, top, own, np.array(homes.get((left, top), []), int))
                )
    return blocks
