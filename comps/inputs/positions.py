"""Coordinate columns to latitude and longitude."""

import re
from collections.abc import Mapping

import numpy as np
import polars as pl

from comps.errors import CompsError
from comps.inputs import cells
from comps.inputs.columns import blanked, map_distinct, to_numbers, unreadable
from comps.inputs.tables import Table

_MARKET_DEGREES = 1.5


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
        lat, lon = _unproject(lat, lon, crs, _swap_advice(table, roles))
    elif (off_globe := lat.abs() > 90).sum() > max(1, lat.count() / 2):
        if (lat.abs() > 180).sum() > off_globe.sum() / 2:
            raise CompsError(
                f"{table.name}: {roles['lat']} holds {lat.filter(off_globe)[0]}, which is not in "
                "degrees. Name the projection, as in --crs EPSG:32610."
            )
        raise CompsError(
            f"{table.name}: {roles['lat']} holds {lat.filter(off_globe)[0]}, beyond 90 degrees. "
            + _swap_advice(table, roles)
        )
    unreal = ((lat.abs() > 90) | (lon.abs() > 180) | ((lat == 0) & (lon == 0))).fill_null(False)
    unreal = unreal | lat.is_null() | lon.is_null() | lat.is_nan() | lon.is_nan()
    return blanked(lat, unreal), blanked(lon, unreal)


def _swap_advice(table: Table, roles: Mapping[str, str]) -> str:
    return (
        f"If the columns of {table.name} are swapped, use --column lat={roles['lon']} "
        f"--column lon={roles['lat']}."
    )


def misplaced_rows(lat: pl.Series, lon: pl.Series) -> dict[str, pl.Series]:
    """Rows far from the market that one slip of the hand would have taken out of it."""
    step = len(lat) // 5000 + 1
    north, east = (pl.select(pl.lit(c.gather_every(step)).median()).item() for c in (lat, lon))
    if north is None:
        return {}

    def near(degrees: pl.Series, centre: float) -> pl.Series:
        return degrees.is_between(centre - _MARKET_DEGREES, centre + _MARKET_DEGREES)

    checks = {}
    if abs(north - east) > 3 * _MARKET_DEGREES:
        checks["latitude and longitude swapped"] = near(lat, east) & near(lon, north)
    for name, one, centre, other, its_centre in (
        ("latitude", lat, north, lon, east),
        ("longitude", lon, east, lat, north),
    ):
        # Only where nearly all lie on one side: a national file may well straddle the line.
        slipped = one * centre <= 0
        if abs(centre) > 3 * _MARKET_DEGREES and 0 < slipped.sum() < len(one) / 20:
            mirrored = (one == 0) | near(one, -centre)
            checks[f"{name} is 0 or has the wrong sign"] = mirrored & near(other, its_centre)
    return checks


def _coordinates(column: pl.Series, table: Table, crs: str | None) -> pl.Series:
    if column.dtype != pl.String:
        return to_numbers(column, ".")
    if crs and not column.head(1000).str.contains(r"^-?\d{1,3}[.,]\d{4,}$|°").any():
        return to_numbers(column, table.decimal)
    if (plain := column.cast(pl.Float64, strict=False)).null_count() == column.null_count():
        return to_numbers(plain, ".")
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


def _unproject(
    north: pl.Series, east: pl.Series, crs: str, advice: str
) -> tuple[pl.Series, pl.Series]:
    import pyproj

    from comps.inputs.projections import DEGREES, projection

    try:
        to_degrees = projection(crs, DEGREES)
    except pyproj.exceptions.ProjError:
        raise CompsError(
            f"--crs {crs} is not a known projection. Give one like EPSG:32610."
        ) from None
    placed = ((north != 0) | (east != 0)).fill_null(False)
    lon, lat = to_degrees(east.to_numpy(), north.to_numpy())
    if (region := pyproj.CRS(crs).area_of_use) and placed.any():
        # Surveys use a zone well beyond its edges, so only a gross miss counts.
        middle_lat, middle_lon = (np.median(part[placed.to_numpy()]) for part in (lat, lon))
        width = (region.east - region.west) % 360 or 360
        if not (
            region.south - 5 < middle_lat < region.north + 5
            and (middle_lon - region.west + 10) % 360 < width + 20
        ):
            raise CompsError(
                f"With --crs {crs}, the points fall outside the region of that projection. Check "
                f"the code. {advice}"
            )
    return pl.Series(lat).set(~placed, None), pl.Series(lon).set(~placed, None)
