"""Square pixels of true metres laid over the imagery, whatever its own projections."""

from typing import NamedTuple

import numpy as np
import shapely
from affine import Affine

from comps.additions.ground import widened, zone_of
from comps.errors import CompsError
from comps.inputs.projections import DEGREES, moved
from comps.rasters.mosaic import Mosaic, pixel_size_m
from comps.rasters.sheets import Sheet

COARSEST_M = 0.45


class Grid(NamedTuple):
    """Columns run east and rows south from the origin of `crs`."""

    crs: str
    resolution_m: float

    def to_pixels(self, shapes: np.ndarray, crs: str = DEGREES) -> np.ndarray:
        return shapely.transform(moved(shapes, crs, self.crs), lambda xy: xy / self._steps)

    def to_degrees(self, shapes: np.ndarray) -> np.ndarray:
        return moved(shapely.transform(shapes, lambda xy: xy * self._steps), self.crs, DEGREES)

    def read(
        self, mosaic: Mosaic, left: int, top: int, width: int, height: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Colours [height, width, 3], black where there are no data, and where there are."""
        return mosaic.read(self.crs, self._from(left, top), width, height)

    def under(self, mosaic: Mosaic, left: int, top: int, width: int, height: int) -> Mosaic:
        return mosaic.only(mosaic.under(self.crs, self._from(left, top), width, height))

    def outline(self, sheet: Sheet) -> shapely.Geometry:
        frame = shapely.segmentize(shapely.box(0, 0, sheet.width, sheet.height), 4096)
        placed = shapely.affinity.affine_transform(frame, sheet.transform.to_shapely())
        return self.to_pixels(placed, sheet.crs)

    def near(self, shapes: np.ndarray, sheets: list[Sheet], metres: float = 100) -> np.ndarray:
        """The rows of the shapes by these sheets. Far ones cannot be projected onto the grid."""
        boxes = [box for sheet in sheets for box in boxes_around(sheet, metres)]
        return np.unique(shapely.STRtree(shapes).query(boxes)[1])

    def clipped(self, area: shapely.Geometry, sheets: list[Sheet]) -> shapely.Geometry:
        """In pixels, the part of an area that lies by these sheets."""
        around = shapely.union_all([box for sheet in sheets for box in boxes_around(sheet, 100)])
        return shapely.make_valid(self.to_pixels(shapely.segmentize(area & around, 0.005)))

    def _from(self, left: int, top: int) -> Affine:
        return Affine.scale(*self._steps) @ Affine.translation(left, top)

    @property
    def _steps(self) -> tuple[float, float]:
        return self.resolution_m, -self.resolution_m


def boxes_around(sheet: Sheet, metres: float) -> list[shapely.Geometry]:
    """In degrees: one box, or two for a sheet across the antimeridian."""
    west, south, east, north = widened(np.array(sheet.box), metres)
    spans = [(west, east)] if sheet.box[0] <= sheet.box[2] else [(west, 180), (-180, east)]
    return [shapely.box(start, south, end, north) for start, end in spans]


def grids_over(mosaic: Mosaic, resolution_m: float) -> dict[Grid, list[Sheet]]:
    """Sheets that adjoin share a grid, even across the edge of a UTM zone."""
    boxes = np.array([boxes_around(sheet, 50)[0] for sheet in mosaic.sheets])
    regions = shapely.get_parts(shapely.union_all(boxes))
    centres = shapely.get_x(shapely.centroid(regions))
    grids: dict[Grid, list[Sheet]] = {}
    for sheet, region in shapely.STRtree(regions).query(shapely.centroid(boxes), "within").T:
        grid = Grid(zone_of(centres[region]), resolution_m)
        grids.setdefault(grid, []).append(mosaic.sheets[sheet])
    return grids


def squares_over(shape: shapely.Geometry, side: int, offset: int = 0) -> list[tuple[int, int]]:
    """The left and top of each square of a lattice that the shape reaches into, row by row."""
    if shape.is_empty:
        return []
    shapely.prepare(shape)
    left, top, right, bottom = (int((edge - offset) // side) for edge in shape.bounds)
    lefts, found = np.arange(left, right + 1) * side + offset, []
    for y in range(top * side + offset, (bottom + 1) * side + offset, side):
        touched = shapely.intersects(shape, shapely.box(lefts, y, lefts + side, y + side))
        found += [(x, y) for x in lefts[touched].tolist()]
    return found


def refuse_coarse(mosaic: Mosaic) -> None:
    for sheet in mosaic.sheets:
        if (size := pixel_size_m(sheet)) > COARSEST_M:
            raise CompsError(
                f"{sheet.path} has pixels of {size * 100:.0f} cm, so a 3 m shed spans "
                f"{3 / size:.1f} of them: too few to outline. Use imagery of "
                f"{COARSEST_M * 100:.0f} cm or finer."
            )
