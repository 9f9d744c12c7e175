"""Parcels as polygons or points, from a vector file or a table."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from comps.additions.ground import in_degrees, repaired
from comps.errors import CompsError
from comps.inputs.columns import to_text
from comps.inputs.positions import read_positions
from comps.inputs.roles import find_roles, require_roles, usual_role
from comps.inputs.schema import Reading
from comps.inputs.tables import Source, read_table
from comps.inputs.vectors import read_features
from comps.progress import log

_VECTOR_SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".fgb", ".gdb", ".zip", ".geoparquet")


class Parcels(NamedTuple):
    """A parcel in several pieces has a row for each. Shapes are in degrees."""

    ids: pl.Series
    shapes: np.ndarray


def read_parcels(source: Source, reading: Reading) -> Parcels:
    if isinstance(source, str | Path) and _has_shapes(path := Path(source)):
        name, features = path.name, read_features(path)
        roles = _roles(name, features.columns.columns, reading, ["parcel_id"])
        ids = to_text(features.columns[roles["parcel_id"]])
        shapes = repaired(in_degrees(features._replace(crs=features.crs or reading.crs), name))
        usable = ~(shapely.is_missing(shapes) | shapely.is_empty(shapes))
    else:
        table = read_table(source, "parcels", reading.encoding)
        name = table.name
        roles = _roles(name, table.cells.columns, reading, ["parcel_id", "lat", "lon"])
        ids = to_text(table.cells[roles["parcel_id"]])
        lat, lon = read_positions(table, roles, reading.crs)
        shapes = shapely.points(lon.fill_null(0).to_numpy(), lat.fill_null(0).to_numpy())
        usable = (lat.is_not_null() & ~table.overflowing).to_numpy()
    usable = usable & ids.is_not_null().to_numpy()
    if not usable.any():
        raise CompsError(f"{name}: no row has both a parcel id and a position. Check the columns.")
    if not usable.all():
        log.warning(f"{name}: {(~usable).sum():,} rows lack a parcel id or a position; left out.")
    return Parcels(ids.filter(usable).alias("parcel_id"), shapes[usable])


def _roles(name: str, headers: list[str], reading: Reading, needed: list[str]) -> dict[str, str]:
    """Two price or date columns are no reason to stop here."""
    relevant = [h for h in headers if usual_role(h) in (None, *needed)]
    roles = find_roles(name, relevant, reading.columns)
    require_roles(name, headers, roles, needed)
    return roles


def _has_shapes(path: Path) -> bool:
    if path.suffix.lower() != ".parquet":
        return path.suffix.lower() in _VECTOR_SUFFIXES
    try:
        return "geo" in pl.read_parquet_metadata(path)
    except (OSError, pl.exceptions.PolarsError):
        return False  # The table reader says what is wrong.
