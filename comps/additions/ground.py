"""Shapes are kept in degrees. This module measures them in true metres."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from pyproj.exceptions import ProjError

from comps.errors import CompsError
from comps.inputs.projections import DEGREES, moved
from comps.inputs.vectors import Features, read_features

_EQUAL_AREA = "EPSG:6933"
_SHORTEST_DEGREE_M = 110_000


def area_m2(shapes: np.ndarray) -> np.ndarray:
    return shapely.area(moved(shapes, DEGREES, _EQUAL_AREA))


def zone_of(lon: float) -> str:
    """The UTM zone, true to 0.1%. The northern form serves south of the equator too."""
    return f"EPSG:{32601 + int((lon + 180) // 6) % 60}"


def by_zone(shapes: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Each UTM zone that has shapes, and their rows."""
    west = shapely.bounds(shapes)[:, 0] // 6 * 6
    for edge in np.unique(west[np.isfinite(west)]):
        yield zone_of(edge + 3), np.flatnonzero(west == edge)


def widened(box: np.ndarray, metres: float) -> np.ndarray:
    """West, south, east, north, with at least that much more on every side."""
    north = metres / _SHORTEST_DEGREE_M
    east = north / max(np.cos(np.radians(np.abs(box[[1, 3]]).max())), 0.01)
    return box + np.array([-east, -north, east, north])


def nearest(shapes: np.ndarray, others: np.ndarray, within_m: float) -> np.ndarray:
    """For each shape the row of the nearest other, or -1 if none is that near."""
    found, tree = np.full(len(shapes), -1), shapely.STRtree(others)
    for zone, rows in by_zone(shapes):
        around = shapely.box(*widened(shapely.total_bounds(shapes[rows]), within_m + 1))
        near = np.sort(tree.query(around))
        asked, match = shapely.STRtree(moved(others[near], DEGREES, zone)).query_nearest(
            moved(shapes[rows], DEGREES, zone), max(within_m, 1e-6), all_matches=False
        )
        found[rows[asked]] = near[match]
    return found


def iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Pair by pair. A ratio of small areas is the same in any projection, so degrees will do."""
    shared = shapely.area(shapely.intersection(first, second))
    return shared / np.maximum(shapely.area(first) + shapely.area(second) - shared, 1e-30)


def repaired(shapes: np.ndarray) -> np.ndarray:
    """Valid shapes. A polygon with no area becomes empty."""
    shapes = shapes.copy()
    broken = ~shapely.is_valid(shapes)
    shapes[broken] = shapely.make_valid(shapes[broken], method="structure", keep_collapsed=False)
    return shapes


def in_degrees(features: Features, name: str) -> np.ndarray:
    if features.crs is None:
        raise CompsError(f"{name} does not say which CRS it is in. Assign one and save it again.")
    try:
        shapes = moved(features.shapes, features.crs, DEGREES)
    except ProjError:
        raise CompsError(f"{name}: its CRS is not tied to the Earth. Assign one that is.") from None
    if not (np.abs(shapely.get_coordinates(shapes)) <= (360, 90)).all():
        raise CompsError(
            f"{name}: its coordinates do not fit its CRS. Assign the right one and save it again."
        )
    return shapes


def read_area(path: Path) -> shapely.Geometry:
    """A file's polygons as one shape."""
    shapes = repaired(in_degrees(read_features(path), path.name))
    if not (polygons := shapely.area(shapes) > 0).any():
        raise CompsError(f"{path.name} has no polygons. Draw the area in it.")
    return shapely.union_all(shapes[polygons])


def one_to_one(pairs: np.ndarray) -> np.ndarray:
    """Of pairs [2, count] in order of merit, those whose members are both still free."""
    matched: dict[int, int] = {}
    taken: set[int] = set()
    for first, second in pairs.T.tolist():
        if first not in matched and second not in taken:
            matched[first] = second
            taken.add(second)
    return np.array(list(matched.items()), int).reshape(-1, 2).T
