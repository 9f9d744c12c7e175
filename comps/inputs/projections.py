"""Coordinates and shapes from one CRS to another."""

from functools import cache
from typing import Any

import numpy as np
import pyproj

DEGREES = "EPSG:4326"


@cache
def projection(source: str, target: str) -> Any:
    """A function from x, y in one CRS to x, y in the other."""
    if source == target:
        return lambda x, y: (x, y)
    return pyproj.Transformer.from_crs(source, target, always_xy=True).transform


def moved(shapes: np.ndarray, source: str, target: str) -> np.ndarray:
    import shapely

    return shapely.transform(shapes, projection(source, target), interleaved=False)
