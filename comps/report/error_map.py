"""Errors by H3 cell, as shaded hexagons."""

from typing import NamedTuple

import h3.api.basic_int as h3
import numpy as np
import polars as pl

from comps.features.geo import latlon_to_cells
from comps.report.charts import line_path
from comps.report.maps import Frame

FEWEST_SALES = 5
_USUAL_SALES = 12
_FINEST, _MOST_CELLS = 9, 600
_PX = 340
# Each shade's upper limit in %, from ColorBrewer's OrRd and RdBu.
_SIZES = {
    5: "#fef0d9",
    7.5: "#fdd49e",
    10: "#fdbb84",
    15: "#fc8d59",
    25: "#e34a33",
    np.inf: "#b30000",
}
_SIGNS = {-10: "#2166ac", -3: "#92c5de", 3: "#ffffff", 10: "#f4a582", np.inf: "#b2182b"}
_TOO_FEW = "#d9dde2"


class Hexagon(NamedTuple):
    path: str
    colour: str
    about: str


class Layer(NamedTuple):
    """`key` names each colour."""

    title: str
    hexagons: list[Hexagon]
    key: dict[str, str]


class ErrorMap(NamedTuple):
    frame: Frame
    resolution: int
    layers: list[Layer]


def _key(shades: dict[float, str]) -> dict[str, str]:
    limits = [f"{limit:g}" for limit in shades][:-1]
    between = map("{} to {}".format, limits, limits[1:])
    names = [f"under {limits[0]}", *between, f"over {limits[-1]}"]
    return dict(zip(shades.values(), names, strict=True)) | {_TOO_FEW: "too few sales"}


def error_map(valued: pl.DataFrame) -> ErrorMap:
    """At the finest resolution that gives the usual sale's cell enough sales to judge by."""
    lat, lon = valued["lat"].to_numpy(), valued["lon"].to_numpy()
    for resolution in range(_FINEST, -1, -1):
        cells = latlon_to_cells(lat, lon, resolution)
        _, which, counts = np.unique(cells, return_inverse=True, return_counts=True)
        if len(counts) <= _MOST_CELLS and np.median(counts[which]) >= min(_USUAL_SALES, len(lat)):
            break
    error = 100 * (pl.col("value") / pl.col("price") - 1)
    by_cell = valued.group_by(cell=pl.Series(cells)).agg(
        sales=pl.len(), size=error.abs().median(), sign=error.median()
    )
    rows = by_cell.sort("cell").to_dicts()
    edges = [np.array(h3.cell_to_boundary(row["cell"])).T for row in rows]
    corners = np.hstack(edges)
    frame = Frame.around(corners[0], corners[1], _PX)
    paths = [line_path(*frame.place(*edge)) + "Z" for edge in edges]

    def layer(title: str, column: str, shades: dict[float, str]) -> Layer:
        hexagons = []
        for path, row in zip(paths, rows, strict=True):
            colour = next(shade for limit, shade in shades.items() if row[column] <= limit)
            about = f"{row['cell']:x}: {row[column]:.1f}% on {row['sales']:,} sales"
            hexagons.append(
                Hexagon(path, colour if row["sales"] >= FEWEST_SALES else _TOO_FEW, about)
            )
        return Layer(title, hexagons, _key(shades))

    layers = [
        layer("Median absolute error, %", "size", _SIZES),
        layer("Median error with its sign, % (red is overvalued)", "sign", _SIGNS),
    ]
    return ErrorMap(frame, resolution, layers)
