"""Building footprints, and the filter that keeps only what stands by one."""

import json
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from comps.additions.detections import Detections
from comps.additions.ground import in_degrees, nearest, repaired, widened
from comps.database import NO_DOWNLOADS, literal_path
from comps.errors import CompsError
from comps.inputs.vectors import read_features
from comps.rasters.mosaic import DEGREES

_TOWN_GAP_DEGREES = 0.005
# Bounds of the column's own type let DuckDB pass over row groups by their statistics.
_IN_BOX = """
SELECT geometry FROM read_parquet(?, hive_partitioning = false)
WHERE bbox.xmax >= ?::FLOAT AND bbox.ymax >= ?::FLOAT
  AND bbox.xmin <= ?::FLOAT AND bbox.ymin <= ?::FLOAT
"""


def read_footprints(path: Path, around: list[shapely.Geometry], margin_m: float) -> np.ndarray:
    """The footprints, in degrees, that lie within the margin of the shapes' bounding boxes.

    Of an Overture release, one file or a folder, only the row groups there are read.
    """
    boxes = np.array([widened(box, margin_m) for box in shapely.bounds(around)]).reshape(-1, 4)
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    shapes = np.concatenate([_read_file(file, boxes) for file in files or [path]])
    shapes = shapes[np.unique(shapely.STRtree(shapes).query(shapely.box(*boxes.T))[1])]
    if not len(shapes) and len(boxes):
        raise CompsError(f"{path.name} has no footprint by this imagery. Check its area and CRS.")
    shapes = repaired(shapes)
    return shapes[~shapely.is_empty(shapes)]


def _read_file(path: Path, boxes: np.ndarray) -> np.ndarray:
    if not _is_overture(path):
        return in_degrees(read_features(path), path.name)
    # One query a town: a single box around several would take in all the land between.
    padded = shapely.box(*(boxes + np.array([-1, -1, 1, 1]) * _TOWN_GAP_DEGREES).T)
    towns = shapely.bounds(shapely.get_parts(shapely.union_all(padded)))
    with duckdb.connect(config=dict(NO_DOWNLOADS)) as database:
        try:
            database.execute("SET enable_geoparquet_conversion = false")
            rows = [
                shape
                for box in towns.tolist()
                for (shape,) in database.execute(_IN_BOX, [literal_path(path), *box]).fetchall()
            ]
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise CompsError(f"{path.name} is damaged ({reason}). Fetch it again.") from None
    return shapely.from_wkb(np.array(rows, object), on_invalid="fix")


def _is_overture(path: Path) -> bool:
    """Whether it is GeoParquet in degrees, with each row's bounding box in a `bbox` column."""
    try:
        column = json.loads(pl.read_parquet_metadata(path)["geo"])["columns"]["geometry"]
        box = pl.scan_parquet(path, glob=False).collect_schema()["bbox"]
        geographic = CRS(column.get("crs", DEGREES)).equals(DEGREES, ignore_axis_order=True)
    except (OSError, KeyError, ValueError, CRSError, pl.exceptions.PolarsError):
        return False
    return geographic and isinstance(box, pl.Struct) and "xmin" in box.to_schema()


def by_footprints(found: Detections, footprints: np.ndarray, within_m: float) -> Detections:
    """Those that touch a footprint or lie within so many true metres of one, edge to edge."""
    kept = found.where(nearest(found.shapes, footprints, within_m) >= 0)
    return replace(kept, within_m=within_m)
