"""Coordinate columns to latitude and longitude."""

import re
from collections.abc import Mapping

import polars as pl

from comps.errors import CompsError
from comps.inputs import cells
from comps.inputs.columns import map_distinct, to_numbers, unreadable
from comps.inputs.tables import Table


def read_positions(
    table: Table, roles: Mapping[str, str], crs: str | None
) -> tuple[pl.Series, pl.Series]:
    """Latitude and longitude in degrees, null where a row has none that can be true.

    With `crs`, the lat column holds northings and the lon column eastings.
    """
    if "lat" not in roles or "lon" not in roles:
        nowhere = pl.repeat(None, table.cells.height, dtype=pl.Float64, eager=True)
        return nowhere, nowhere
    lat, lon = (_coordinates(table.cells[roles[role]], table, crs) for role in ("lat", "lon"))
    # No market lies within 180 m of a projection's origin, so such a file is in degrees already.
    if crs and ((lat.abs() > 180) | (lon.abs() > 180)).sum() > lat.count() / 2:
        lat, lon = _unproject(lat, lon, crs)
    elif (off_globe := lat.abs() > 90).sum() > max(1, lat.count() / 2):
        if (lat.abs() > 180).sum() > off_globe.sum() / 2:
            raise CompsError(
                f"{table.name}: {roles['lat']} holds {lat.filter(off_globe)[0]}, which is not in "
                "degrees. Name the projection, as in --crs EPSG:32610."
            )
        raise CompsError(
            f"{table.name}: {roles['lat']} holds {lat.filter(off_globe)[0]}, beyond 90 degrees. If "
            f"the columns are swapped, use --column lat={roles['lon']} --column lon={roles['lat']}."
        )
    real = ((lat.abs() <= 90) & (lon.abs() <= 180) & ((lat != 0) | (lon != 0))).fill_null(False)
    return lat.set(~real, None), lon.set(~real, None)


def _coordinates(column: pl.Series, table: Table, crs: str | None) -> pl.Series:
    if crs or column.dtype != pl.String:
        return to_numbers(column, table.decimal)
    # Degrees never need a thousands separator, so 47,512 is not ambiguous here.
    text = column.str.replace(",", ".", literal=True)
    degrees = to_numbers(text, ".")
    spelled = text.set(~unreadable(text, degrees), None)
    return degrees.fill_null(map_distinct(spelled, _compass_degrees, pl.Float64))


def _compass_degrees(text: str) -> float | None:
    """Read `47.6 N` or `122°20'30"W`."""
    folded = cells.fold(text)
    parts = re.findall(r"\d+(?:\.\d+)?", folded)
    if not 1 <= len(parts) <= 3 or re.search(r"[^\d\s.°'\"\u2032nsew-]", folded):
        return None
    degrees = sum(float(part) / 60**place for place, part in enumerate(parts))
    return -degrees if re.search("[sw-]", folded) else degrees


def _unproject(north: pl.Series, east: pl.Series, crs: str) -> tuple[pl.Series, pl.Series]:
    import pyproj

    try:
        to_degrees = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise CompsError(
            f"--crs {crs} is not a known projection. Give one like EPSG:32610."
        ) from None
    placed = ((north != 0) | (east != 0)).fill_null(False)
    lon, lat = to_degrees.transform(east.to_numpy(), north.to_numpy())
    return pl.Series(lat).set(~placed, None), pl.Series(lon).set(~placed, None)
