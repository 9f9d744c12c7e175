"""Points on the sphere. Three dimensions spare the poles and the antimeridian any special case."""

import h3.api.basic_int as h3
import numpy as np

EARTH_RADIUS_M = 6_371_008.8


def latlon_to_xyz(lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    """Metres from the Earth's centre, [points, 3]."""
    phi, lam = np.radians(lat), np.radians(lon)
    unit = np.stack([np.cos(phi) * np.cos(lam), np.cos(phi) * np.sin(lam), np.sin(phi)], axis=-1)
    return EARTH_RADIUS_M * unit


def latlon_to_cells(lat: np.ndarray, lon: np.ndarray, resolution: int) -> np.ndarray:
    points = zip(lat.tolist(), lon.tolist(), strict=True)
    return np.array([h3.latlng_to_cell(y, x, resolution) for y, x in points], np.int64)


def parent_cells(cells: np.ndarray, resolution: int) -> np.ndarray:
    distinct, which = np.unique(cells, return_inverse=True)
    return np.array([h3.cell_to_parent(c, resolution) for c in distinct.tolist()], np.int64)[which]


def cell_centres(cells: np.ndarray) -> np.ndarray:
    """Latitude and longitude, [cells, 2]."""
    return np.array([h3.cell_to_latlng(cell) for cell in cells.tolist()]).reshape(-1, 2)


def squared_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """[points, others]. Both are first moved near the origin, which keeps the product precise."""
    a, b = points - others[0], others - others[0]
    return np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)


def bearing_deg(
    lat: np.ndarray, lon: np.ndarray, to_lat: np.ndarray, to_lon: np.ndarray
) -> np.ndarray:
    """The compass direction in which to set out: 0 is north, 90 east."""
    a, b, east = np.radians(lat), np.radians(to_lat), np.radians(to_lon - lon)
    north = np.cos(a) * np.sin(b) - np.sin(a) * np.cos(b) * np.cos(east)
    return np.degrees(np.arctan2(np.sin(east) * np.cos(b), north)) % 360
