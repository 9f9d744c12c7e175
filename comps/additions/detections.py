"""Detected additions and their file, which also remembers what was looked for, where and when."""

import json
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyogrio
import shapely

from comps.additions.coverage import Coverage
from comps.additions.ground import in_degrees, repaired
from comps.errors import CompsError
from comps.files import replacing
from comps.inputs.projections import DEGREES
from comps.inputs.vectors import read_features
from comps.parquet import write_parquet

SUFFIXES = (".geojson", ".gpkg", ".parquet")
COLUMNS = pl.Schema(
    {
        "class": pl.String(),
        "score": pl.Float64(),
        "area_m2": pl.Float64(),
        "capture_date": pl.Date(),
        "saturated": pl.Boolean(),
    }
)
_KEY = "comps_survey"


@dataclass(frozen=True)
class Detections:
    """`table` has a row for each of `shapes`, which are polygons in degrees.

    `classes` were looked for, and `coverage` was seen. `within_m` is the distance of the footprint
    filter, if there was one.
    """

    table: pl.DataFrame
    shapes: np.ndarray
    classes: list[str]
    coverage: Coverage
    within_m: float | None = None

    def __len__(self) -> int:
        return len(self.shapes)

    def where(self, kept: np.ndarray) -> "Detections":
        table = self.table.filter(pl.Series(kept, dtype=pl.Boolean))
        return replace(self, table=table, shapes=self.shapes[kept])

    def with_positions(self) -> pl.DataFrame:
        """The table, with a point inside each outline and the outline as WKB."""
        lon, lat = shapely.get_coordinates(shapely.point_on_surface(self.shapes)).T
        return self.table.with_columns(lat=lat, lon=lon, geometry=_wkb(self.shapes))


def _wkb(shapes: np.ndarray) -> pl.Series:
    return pl.Series(shapely.to_wkb(shapes).tolist(), dtype=pl.Binary)


def write_detections(found: Detections, out: Path) -> None:
    survey = {
        "classes": found.classes,
        "within_m": found.within_m,
        "coverage": [[day and str(day), shape.wkt] for day, shape in found.coverage.items()],
    }
    write = {".geojson": _geojson, ".gpkg": _geopackage, ".parquet": _geoparquet}
    with replacing(out) as draft:
        write[out.suffix.lower()](draft, found.table, shapely.orient_polygons(found.shapes), survey)


def _geojson(path: Path, table: pl.DataFrame, shapes: np.ndarray, survey: dict[str, Any]) -> None:
    shapes = repaired(shapely.transform(shapes, lambda degrees: degrees.round(8)))
    features = [
        {"type": "Feature", "properties": row, "geometry": shape.__geo_interface__}
        for row, shape in zip(table.iter_rows(named=True), shapes, strict=True)
    ]
    collection = {"type": "FeatureCollection", "features": features, _KEY: survey}
    path.write_text(json.dumps(collection, ensure_ascii=False, default=str), encoding="utf-8")


def _geopackage(
    path: Path, table: pl.DataFrame, shapes: np.ndarray, survey: dict[str, Any]
) -> None:
    pyogrio.raw.write(
        path,
        shapely.to_wkb(shapes),
        [column.to_numpy() for column in table],
        table.columns,
        layer="additions",
        geometry_type="MultiPolygon",
        promote_to_multi=True,
        crs=DEGREES,
        layer_metadata={_KEY: json.dumps(survey)},
        dataset_options={"VERSION": "1.2"},  # Older releases of QGIS warn of later ones.
    )


def _geoparquet(
    path: Path, table: pl.DataFrame, shapes: np.ndarray, survey: dict[str, Any]
) -> None:
    column = {"encoding": "WKB", "geometry_types": []}
    geo = {"version": "1.0.0", "primary_column": "geometry", "columns": {"geometry": column}}
    metadata = {"geo": json.dumps(geo), _KEY: json.dumps(survey)}
    write_parquet(table.with_columns(geometry=_wkb(shapes)), path, metadata=metadata)


def read_detections(path: Path) -> Detections:
    features = read_features(path)
    try:
        survey = _survey(path)
        coverage = {
            day and date.fromisoformat(day): shapely.make_valid(shapely.from_wkt(shape))
            for day, shape in survey["coverage"]
        }
        table, shapes = COLUMNS.to_frame(), np.empty(0, object)
        if len(features.shapes):
            days = pl.col("^(capture_date|absent_on)$").cast(pl.String).str.to_date("%Y-%m-%d")
            table = features.columns.with_columns(days).cast(COLUMNS)
            shapes = repaired(in_degrees(features, path.name))
        found = Detections(table, shapes, survey["classes"], coverage, survey["within_m"])
    except (KeyError, TypeError, ValueError, pl.exceptions.PolarsError, shapely.GEOSException):
        raise CompsError(
            f"{path.name} lacks the columns, or the record of the ground seen, that `comps "
            "additions detect` writes. Give a file from that command, not an export of it."
        ) from None
    return found.where(shapely.area(shapes) > 0)


def _survey(path: Path) -> Any:
    if path.suffix.lower() == ".parquet":
        return json.loads(pl.read_parquet_metadata(path)[_KEY])
    if path.suffix.lower() == ".gpkg":
        return json.loads(pyogrio.read_info(path)["layer_metadata"][_KEY])
    return json.loads(path.read_bytes())[_KEY]


def refuse_to_replace_other_work(out: Path) -> None:
    """GIS users expect a layer to be added to a file, and labels are hours of work."""
    if not out.exists():
        return
    try:
        _survey(out)
        ours = out.suffix.lower() != ".gpkg" or len(pyogrio.list_layers(out)) == 1
    except (KeyError, TypeError, ValueError, RuntimeError, pl.exceptions.PolarsError):
        ours = False
    if not ours:
        raise CompsError(f"{out} holds something other than detections. Choose another name.")
