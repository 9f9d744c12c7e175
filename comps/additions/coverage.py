"""Which ground the imagery shows, and as of when. Elsewhere, finding nothing means nothing."""

from collections.abc import Iterable
from datetime import date
from itertools import groupby

import numpy as np
import rasterio.features
import shapely
from affine import Affine

from comps.additions.grid import Grid
from comps.rasters.mosaic import Mosaic

CELL_PX = 8
_SMALLEST_GAP_CELLS = 64
_CRACK_DEGREES = 2e-5

# The ground seen on each capture date, in degrees. None stands for an unknown date.
Coverage = dict[date | None, shapely.Geometry]


def seen_cells(colours: np.ndarray) -> np.ndarray:
    """From one pixel of each cell. Pure black is the collar of a sheet that declares no nodata."""
    lit = colours.any(axis=2).view(np.uint8)
    return rasterio.features.sieve(lit, _SMALLEST_GAP_CELLS).astype(bool)


def block_coverage(
    mosaic: Mosaic, grid: Grid, left: int, top: int, side: int, seen: np.ndarray | None
) -> Coverage:
    """In pixels. `seen` gives the block's cells if they are known already."""
    coarse, cells = Grid(grid.crs, grid.resolution_m * CELL_PX), side // CELL_PX
    runs = [(day, list(run)) for day, run in groupby(mosaic.sheets, lambda sheet: sheet.captured)]
    corner = Affine(CELL_PX, 0, left, 0, CELL_PX, top)
    taken, shapes = np.zeros((cells, cells), bool), []
    for day, sheets in runs:
        if seen is None or len(runs) > 1:
            part = mosaic.only(sheets)
            seen = seen_cells(coarse.read(part, left // CELL_PX, top // CELL_PX, cells, cells)[0])
        patches = rasterio.features.shapes(seen.view(np.uint8), seen & ~taken, transform=corner)
        shapes += [(day, shapely.geometry.shape(patch)) for patch, _ in patches]
        taken |= seen
    return joined(shapes)


def joined(parts: Iterable[tuple[date | None, shapely.Geometry]]) -> Coverage:
    by_date: dict[date | None, list[shapely.Geometry]] = {}
    for day, shape in parts:
        by_date.setdefault(day, []).append(shape)
    return {day: shapely.union_all(shapely.make_valid(shapes)) for day, shapes in by_date.items()}


def extent(coverage: Coverage) -> shapely.Geometry:
    shape = shapely.union_all(list(coverage.values()))
    if len(coverage) > 1:  # Each date's outline was simplified alone, which leaves cracks.
        for degrees in (_CRACK_DEGREES, -_CRACK_DEGREES):
            shape = shape.buffer(degrees, join_style="mitre")
    shapely.prepare(shape)
    return shape


def dates_at(coverage: Coverage, shapes: np.ndarray) -> list[date | None]:
    """The capture date at the middle of each shape, or of the nearest ground seen."""
    days = list(coverage)
    if len(days) < 2:
        return (days or [None]) * len(shapes)
    points, grounds = shapely.point_on_surface(shapes), list(coverage.values())
    rows = np.full(len(shapes), -1)
    ground, point = shapely.STRtree(points).query(grounds, "intersects")
    rows[point] = ground
    rows[rows < 0] = shapely.STRtree(grounds).nearest(points[rows < 0])
    return [days[row] for row in rows]


def share_within(ground: shapely.Geometry, shapes: np.ndarray) -> np.ndarray:
    shapely.prepare(ground)
    share = shapely.covers(ground, shapes).astype(float)
    partly = shapely.intersects(ground, shapes) & (share == 0)
    share[partly] = shapely.area(shapes[partly] & ground) / shapely.area(shapes[partly])
    return share
