"""GeoJSON, GeoPackage, Shapefile and GeoParquet, as columns and shapes."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS, Transformer

from comps.errors import CompsError


class Features(NamedTuple):
    """`shapes` has a shapely geometry or None for each row. `crs` is None if the file has none."""

    columns: pl.DataFrame
    shapes: np.ndarray
    crs: str | None


def read_features(path: Path) -> Features:
    if not path.exists():
        raise CompsError(f"{path}: No such file. Check the path.")
    try:
        return _geoparquet(path) if path.suffix.lower().endswith("parquet") else _ogr(path)
    except (DataSourceError, DataLayerError, pl.exceptions.PolarsError) as error:
        raise CompsError(f"{path.name}: not a readable vector file ({error}).") from None


def _ogr(path: Path) -> Features:
    meta, _, shapes, columns = pyogrio.raw.read(path, force_2d=True, datetime_as_string=True)
    if shapes is None:
        raise CompsError(f"{path.name} has no geometry.")
    series = [
        pl.Series(name, cells.tolist(), strict=False).fill_nan(None)
        if cells.dtype.kind == "f"
        else pl.Series(name, cells.tolist(), strict=False)
        for name, cells in zip(meta["fields"], columns, strict=True)
    ]
    return Features(pl.DataFrame(series), shapely.from_wkb(shapes, on_invalid="fix"), meta["crs"])


def _geoparquet(path: Path) -> Features:
    if "geo" not in (metadata := pl.read_parquet_metadata(path)):
        raise CompsError(f"{path.name} is Parquet with no geometry.")
    geo = json.loads(metadata["geo"])
    name, frame = geo["primary_column"], pl.read_parquet(path, glob=False)
    crs = geo["columns"][name].get("crs", "EPSG:4326")
    shapes = shapely.from_wkb(frame[name].to_list(), on_invalid="fix")
    return Features(frame.drop(name), shapes, crs and CRS.from_user_input(crs).to_wkt())


def reprojected(shapes: np.ndarray, source: str, target: str) -> np.ndarray:
    move = Transformer.from_crs(source, target, always_xy=True).transform
    return shapely.transform(shapes, move, interleaved=False)
