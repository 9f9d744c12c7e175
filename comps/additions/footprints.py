"""Building footprints, and the filter that keeps only what stands by one."""

import json
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from comps.additions.detections import Detections
from comps.additions.ground import in_degrees, nearest, repaired, widened
from comps.database import NO_DOWNLOADS, literal_path
from comps.errors import CompsError
from comps.inputs.projections import DEGREES
from comps.inputs.vectors import read_features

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
    # One query a town: a single box around several would take in all the land between.
    padded = shapely.box(*(boxes + np.array([-1, -1, 1, 1]) * _TOWN_GAP_DEGREES).T)
    towns = shapely.bounds(shapely.get_parts(shapely.union_all(padded))).tolist()
    with duckdb.connect(config=dict(NO_DOWNLOADS)) as database:
        if not _is_overture(database, file := literal_path(path)):
            return in_degrees(read_features(path), path.name)
        try:
            rows = [
                row for box in towns for row in database.execute(_IN_BOX, [file, *box]).fetchall()
            ]
        except duckdb.Error as error:
            reason = str(error).splitlines()[0]
            raise CompsError(f"{path.name} is damaged ({reason}). Fetch it again.") from None
    return shapely.from_wkb(np.array([shape for (shape,) in rows], object), on_invalid="fix")


def _is_overture(database: duckdb.DuckDBPyConnection, file: str) -> bool:
    """Whether it is GeoParquet in degrees, with each row's bounding box in a `bbox` column."""
    try:
        database.execute(f"{_IN_BOX} LIMIT 0", [file, 0, 0, 0, 0])
        facts = database.execute("SELECT key, value FROM parquet_kv_metadata(?)", [file]).fetchall()
        column = json.loads(dict(facts)[b"geo"])["columns"]["geometry"]
        return CRS(column.get("crs", DEGREES)).equals(DEGREES, ignore_axis_order=True)
    except (duckdb.Error, KeyError, ValueError, CRSError):
        return False


def by_footprints(found: Detections, footprints: np.ndarray, within_m: float) -> Detections:
    """Those that touch a footprint or lie within so many true metres of one, edge to edge."""
    kept = found.where(nearest(found.shapes, footprints, within_m) >= 0)
    return replace(kept, within_m=within_m)
