"""Any number of sheets, in any projections, read as if they were one picture."""

from collections.abc import Iterable
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
from affine import Affine
from PIL import Image, ImageChops
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError
from rasterio.windows import Window

from comps.errors import CompsError, CorruptImageError
from comps.inputs.projections import DEGREES, projection
from comps.rasters.sheets import SUFFIXES, Sheet, brightest, describe, read_window

_ELLIPSOID = pyproj.Geod(ellps="WGS84")


def ground_grid(lat: float, lon: float, ground_m: float, px: int) -> Affine:
    """Pixels to degrees, for a north-up square of true metres centred on the point."""
    radius = _ELLIPSOID.a / np.sqrt(1 - _ELLIPSOID.es * np.sin(np.radians(lat)) ** 2)
    east = np.degrees(ground_m / radius / max(np.cos(np.radians(lat)), 1e-4))
    north = np.degrees(ground_m * _ELLIPSOID.a**2 / radius**3 / (1 - _ELLIPSOID.es))
    return Affine(east / px, 0, lon - east / 2, 0, -north / px, lat + north / 2)


def pixel_size_m(sheet: Sheet) -> float:
    """True metres, at the sheet's centre, along a pixel's longer side."""
    column, row = np.array([[0, 1, 0], [0, 0, 1]]) + np.array([[sheet.width], [sheet.height]]) / 2
    lon, lat = projection(sheet.crs, DEGREES)(*(sheet.transform @ (column, row)))
    return float(_ELLIPSOID.inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2].max())


def raster_files(path: Path) -> list[Path]:
    """A file, or a folder's rasters. Where a folder has VRT files, those stand for the rest."""
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES)
    return [file for file in files if file.suffix.lower() == ".vrt"] or files


class Mosaic:
    """Where sheets overlap, the first that has data wins."""

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self.sheets: list[Sheet] = []
        for path in map(Path, paths):
            if not path.exists() or not (files := raster_files(path)):
                raise CompsError(f"{path}: no raster is there. Check the path.")
            for file in files:
                if (sheet := describe(file)) is None:
                    raise CompsError(f"{file} does not say where it lies. Give it a CRS.")
                self.sheets.append(sheet)
        self._boxes = np.array([sheet.box for sheet in self.sheets]).T

    @cached_property
    def white(self) -> float:
        """One stretch for all deep sheets, in coarse steps so that a new sheet seldom moves it."""
        found = [brightest(sheet) for sheet in self.sheets[:: len(self.sheets) // 8 + 1]]
        levels = [level for level in found if level]
        return float(2 ** (np.ceil(2 * np.log2(np.median(levels))) / 2)) if levels else 255.0

    def only(self, sheets: list[Sheet]) -> "Mosaic":
        """Some of the sheets, in the same stretch. A task is sent these, not thousands."""
        part = copy(self)
        part.sheets, part.white = sheets, self.white
        part._boxes = np.array([sheet.box for sheet in sheets]).reshape(-1, 4).T
        return part

    def under(self, crs: str, grid: Affine, width: int, height: int) -> list[Sheet]:
        """The sheets that a grid of pixels may touch."""
        corners: Any = np.array([[0, width, 0, width], [0, 0, height, height]])
        lon, lat = projection(crs, DEGREES)(*(grid @ corners))
        west, south, east, north = self._boxes
        around = (lon - lon[0] + 180) % 360 - 180  # Continuous across the antimeridian.
        start, span = lon[0] + around.min(), np.ptp(around)
        across = ((start - west) % 360 <= (east - west) % 360) | ((west - start) % 360 <= span)
        touched = (across | (east - west >= 360)) & (south <= lat.max()) & (north >= lat.min())
        return [self.sheets[number] for number in np.flatnonzero(touched)]

    def read(
        self, crs: str, grid: Affine, width: int, height: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """On a grid of up to a few kilometres: colours [height, width, 3], and which are data.

        The others are black.
        """
        colours, filled = Image.new("RGB", (width, height)), Image.new("1", (width, height))
        for sheet in self.under(crs, grid, width, height):
            try:
                part = self._resampled(sheet, crs, grid, width, height)
            except (RasterioError, CPLE_BaseError) as error:
                raise CorruptImageError(f"{sheet.path}: {error.__cause__ or error}") from None
            if part is not None:
                colours.paste(part[0], mask=ImageChops.subtract(part[1], filled))
                filled = ImageChops.logical_or(filled, part[1])
                if filled.getextrema()[0]:
                    break
        return np.array(colours), np.array(filled).view(np.uint8) > 0

    def _resampled(
        self, sheet: Sheet, crs: str, grid: Affine, width: int, height: int
    ) -> tuple[Image.Image, Image.Image] | None:
        """Over so little ground any projection is affine, so four corners fix every pixel."""
        corners = np.array([[0, width, 0, width], [0, 0, height, height], [1, 1, 1, 1]], float)
        inside = np.array(~sheet.transform @ projection(crs, sheet.crs)(*(grid @ corners[:2])))
        if not np.isfinite(inside).all():
            return None
        to_sheet = inside @ np.linalg.pinv(corners)
        shrink = max(1, int(np.sqrt(abs(np.linalg.det(to_sheet[:, :2]))) + 0.3))
        low = np.maximum(inside.min(axis=1) // shrink - 1, 0) * shrink
        high = np.minimum((inside.max(axis=1) // shrink + 2) * shrink, (sheet.width, sheet.height))
        if ((size := (high - low).astype(int)) <= 0).any():
            return None
        columns, rows = np.maximum(size // shrink, 1).tolist()
        pixels, valid = read_window(sheet, Window(*low, *size), (rows, columns), self.white)
        to_sheet[:, 2] -= low
        to_read = (to_sheet * (np.array([columns, rows]) / size)[:, None]).ravel().tolist()

        def warped(image: Image.Image, how: Image.Resampling) -> Image.Image:
            return image.transform((width, height), Image.Transform.AFFINE, to_read, how)

        mask = Image.new("1", (columns, rows), 255) if valid is None else Image.fromarray(valid)
        return (
            warped(Image.fromarray(pixels), Image.Resampling.BILINEAR),
            warped(mask, Image.Resampling.NEAREST),
        )
