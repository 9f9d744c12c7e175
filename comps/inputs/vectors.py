"""GeoJSON, GeoPackage, Shapefile and GeoParquet, as columns and shapes."""

import json
import warnings
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS
from pyproj.exceptions import CRSError

from comps.errors import CompsError
from comps.inputs.parts import Part, choose_part, split_part
from comps.inputs.projections import DEGREES

# GDAL's remarks on winding order and repeated ids are nothing to act on.
warnings.filterwarnings("ignore", module="pyogrio")


class Features(NamedTuple):
    """`shapes` has a shapely geometry or None for each row. `crs` is None if the file has none."""

    columns: pl.DataFrame
    shapes: np.ndarray
    crs: str | None


def read_features(path: Path) -> Features:
    if not (part := split_part(path, "")).path.exists():
        raise CompsError(f"{path}: No such file. Check the path.")
    return read_layer(part)[1]


def read_layer(
    part: Part, encoding: str | None = None, folder: str | None = None
) -> tuple[str, Features]:
    """The name for messages, and the features. `folder` is where they lie within a zip file."""
    path = part.path
    try:
        if path.suffix.lower().endswith("parquet"):
            return path.name, _geoparquet(path)
        source = str(path.resolve()) if folder is None else f"/vsizip/{path.resolve()}/{folder}"
        listed = pyogrio.list_layers(source)
        layers = [name for name, shape in listed if shape or part.wanted] or list(listed[:, 0])
        layer = choose_part(part, "layer", layers, lambda layer: _headers(source, layer))
        if not part.purpose and not dict(listed)[layer]:
            raise CompsError(f"{path.name} has no geometry.")
        encoding = encoding if folder is not None or path.suffix.lower() == ".shp" else None
        features = _ogr(source, layer, encoding)
        if path.suffix.lower() in (".geojson", ".json"):
            _refuse_skipped_features(path, len(features.shapes))
        return path.name + f"#{layer}" * (len(layers) > 1), features
    except (UnicodeError, LookupError) as error:
        raise CompsError(f"{path.name}: not readable ({error}). Try --encoding.") from None
    except (DataSourceError, DataLayerError, CRSError, pl.exceptions.PolarsError) as error:
        reason = str(error).split(";")[0].rstrip(".")
        raise CompsError(
            f"{path.name}: not a readable vector file ({reason}). Export it again."
        ) from None


def _refuse_skipped_features(path: Path, read: int) -> None:
    """GDAL passes over a feature whose type is misspelt, and says nothing."""
    content = path.read_bytes()
    if content.count(b'"geometry"') <= read:
        return
    # GDAL takes some JSON that Python does not, and then there is nothing to count by.
    with suppress(ValueError, AttributeError):
        if (listed := len(json.loads(content).get("features", []))) > read:
            raise CompsError(
                f'{path.name}: {listed - read:,} of {listed:,} features lack "type": "Feature". '
                "Mend them, or export it again."
            )


def _headers(source: str, layer: str) -> list[str]:
    """A layer's fields, and its geometry standing for a position."""
    return [*pyogrio.read_info(source, layer=layer)["fields"], "lat"]


def _ogr(source: str, layer: str, encoding: str | None) -> Features:
    meta, ids, shapes, columns = pyogrio.raw.read(
        source, layer, encoding, force_2d=True, datetime_as_string=True, return_fids=True
    )
    shapes = np.full(len(ids), None) if shapes is None else shapes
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
    crs = geo["columns"][name].get("crs", DEGREES)
    if geo["columns"][name].get("encoding", "WKB") != "WKB":
        raise CompsError(f"{path.name}: its geometry is not in WKB. Export it with that encoding.")
    shapes = shapely.from_wkb(np.array(frame[name].to_list(), object), on_invalid="fix")
    frame = frame.drop(geo["columns"][name].get("covering", {}).get("bbox", {}).get("xmin", [])[:1])
    return Features(frame.drop(name), shapes, crs and CRS.from_user_input(crs).to_wkt())
