"""Shapes as columns of a table: a point inside each, and the area of a polygon."""

from dataclasses import replace

import numpy as np
import polars as pl
import shapely
from pyproj.exceptions import ProjError

from comps.errors import CompsError
from comps.inputs.grids import Table
from comps.inputs.projections import DEGREES, moved
from comps.inputs.roles import GEOMETRY_LAT, GEOMETRY_LON, POLYGON_AREA
from comps.progress import log

_EQUAL_AREA = "+proj=cea +ellps=WGS84 +over"


def shapes_from_text(column: pl.Series) -> np.ndarray:
    """Well-known text, with None for a cell that is not."""
    text = column.str.replace(r"(?i)^\s*srid=\d+;", "")
    return shapely.from_wkt(text.to_numpy(), on_invalid="ignore")


def with_geometry(table: Table, shapes: np.ndarray, own_crs: str | None, crs: str | None) -> Table:
    """The file's own projection is trusted, unless it claims degrees for what cannot be."""
    shapes = np.where(shapely.is_empty(shapes), np.array(None), shapes)
    if shapely.is_missing(shapes).all():
        if len(shapes):
            log.warning(f"{table.name}: no row has a valid geometry.")
        return table
    degrees = np.nanmedian(np.abs(shapely.bounds(shapes)).max(axis=1)) <= 360
    # A GeoPackage must name a projection, so it names one called "Undefined".
    unknown = own_crs is None or '["undefined' in own_crs[:30].lower()
    if unknown or (not degrees and own_crs in (DEGREES, "EPSG:4979", "OGC:CRS84")):
        own_crs = DEGREES if degrees else crs
    # A projection's origin is where an unplaced sale lands, as 0, 0 is in degrees.
    shapes = np.where((shapely.bounds(shapes) == 0).all(axis=1), np.array(None), shapes)
    outlined = np.isin(shapely.get_type_id(shapes), (3, 6, 7))
    shapes[outlined] = shapely.make_valid(shapes[outlined])
    points, columns = shapely.point_on_surface(shapes), {}
    points[shapely.is_empty(points)] = None
    # With no projection, the raw numbers go on, and reading them as positions asks for --crs.
    if own_crs is not None:
        try:
            points = moved(points, own_crs, DEGREES)
            if outlined.any():
                area = shapely.area(moved(shapes, own_crs, _EQUAL_AREA)).round(2)
                columns[POLYGON_AREA] = np.where(area > 0, area, np.nan)
        except ProjError:
            raise CompsError(
                f"{table.name}: {own_crs[:60]} is not a known projection. Save the file with one, "
                "or with none and give one like --crs EPSG:32610."
            ) from None
    columns |= {GEOMETRY_LAT: shapely.get_y(points), GEOMETRY_LON: shapely.get_x(points)}
    added = pl.DataFrame(columns, nan_to_null=True)
    if table.cells.width:
        return replace(table, cells=table.cells.with_columns(added))
    rows = pl.int_range(1, added.height + 1, eager=True)
    return Table(table.name, added, rows, rows.is_null())
