"""Chips cut from georeferenced rasters."""

from pathlib import Path

import numpy as np

from comps.imagery.chips import Place, Source
from comps.inputs.projections import DEGREES
from comps.rasters.mosaic import Mosaic, ground_grid


class Orthophotos(Source):
    def __init__(self, path: Path) -> None:
        self.mosaic = Mosaic([path])

    def stamp(self, place: Place, ground_m: float) -> str | None:
        under = self.mosaic.under(DEGREES, ground_grid(place.lat, place.lon, ground_m, 1), 1, 1)
        sheets = [(sheet.path, sheet.stamp) for sheet in under]
        return f"{place.lat} {place.lon} {sheets} {self.mosaic.white}" if sheets else None

    def chip(self, place: Place, ground_m: float, px: int) -> np.ndarray | None:
        grid = ground_grid(place.lat, place.lon, ground_m, px)
        return self.finished(*self.mosaic.read(DEGREES, grid, px, px))

    def backdrop(self, place: Place, ground_m: float, px: int) -> np.ndarray | None:
        grid = ground_grid(place.lat, place.lon, ground_m, px)
        colours, valid = self.mosaic.read(DEGREES, grid, px, px)
        return np.where(valid[:, :, None], colours, np.uint8(235)) if valid.any() else None
