"""One raster file: where it lies, and its pixels as 8-bit colour."""

import os
import threading
import warnings
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio
from affine import Affine
from rasterio.enums import ColorInterp, MaskFlags, Resampling
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from comps.errors import CompsError
from comps.inputs.cells import parse_date
from comps.inputs.projections import DEGREES

SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".img")
_DATE_TAGS = ("CAPTURE_DATE", "ACQUISITION_DATE", "ACQUISITIONDATETIME")
_COLOURS = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)

# GDAL's default is a twentieth of the machine's memory, which a large mosaic would fill.
os.environ.setdefault("GDAL_CACHEMAX", "256")
os.environ.setdefault("GDAL_MAX_DATASET_POOL_SIZE", "32")
# `describe` deals with that case. A filter set for each call would not hold among threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Sheet(NamedTuple):
    """`box` is west, south, east, north in degrees. `stamp` changes whenever a file of it does."""

    path: str
    crs: str
    transform: Affine
    width: int
    height: int
    box: tuple[float, float, float, float]
    captured: date | None
    stamp: str


@lru_cache(maxsize=32)
def _dataset(sheet: Sheet, thread: int) -> Any:
    """GDAL's handles must not be shared between threads."""
    return rasterio.open(sheet.path, sharing=False)


def describe(path: Path) -> Sheet | None:
    """None for an image that does not say where it lies."""
    try:
        with rasterio.open(path) as raster:
            if raster.crs is None or raster.transform.is_identity:
                return None
            tags = {k.upper(): v for k, v in (raster.tags() | raster.tags(ns="IMAGERY")).items()}
            dates = (parse_date(tags[t], day_first=False) for t in _DATE_TAGS if t in tags)
            files = (Path(name).stat() for name in raster.files if Path(name).exists())
            west, south, east, north = transform_bounds(raster.crs, DEGREES, *raster.bounds)
            return Sheet(
                path=str(path.absolute()),
                crs=raster.crs.to_wkt(),
                transform=raster.transform,
                width=raster.width,
                height=raster.height,
                box=(west, min(south, north), east, max(south, north)),
                captured=next(dates, None),
                stamp=str(hash(tuple((file.st_size, file.st_mtime_ns) for file in files))),
            )
    except RasterioError as error:
        raise CompsError(f"{path}: not a readable raster ({error}). Mend or remove it.") from None


def _bands(raster: Any) -> list[int]:
    """Red, green and blue. A fourth band is infrared or alpha, and a lone one is grey."""
    if set(_COLOURS) <= set(raster.colorinterp):
        return [raster.colorinterp.index(colour) + 1 for colour in _COLOURS]
    return [1, 2, 3] if raster.count >= 3 else [1, 1, 1]


def is_grey(sheet: Sheet) -> bool:
    raster = _dataset(sheet, threading.get_ident())
    return raster.count < 3 and raster.colorinterp[0] != ColorInterp.palette


def brightest(sheet: Sheet) -> float | None:
    """The value to show as white, from a few windows. None for 8-bit, which is shown as it is."""
    raster = _dataset(sheet, threading.get_ident())
    if raster.dtypes[0] == "uint8":
        return None
    corners = [(x * sheet.width // 5, y * sheet.height // 5) for x in range(5) for y in range(5)]
    seen = [raster.read(_bands(raster), window=Window(*at, 96, 96), masked=True) for at in corners]
    values = np.concatenate([block.compressed() for block in seen])
    values = values[values > 0]
    return float(np.quantile(values, 0.998)) if len(values) else None


def read_window(
    sheet: Sheet, window: Window, shape: tuple[int, int], white: float
) -> tuple[np.ndarray, np.ndarray | None]:
    """Colours [rows, columns, 3] at that shape, and which are data (None if all are)."""
    raster = _dataset(sheet, threading.get_ident())
    bands, palette = _bands(raster), raster.colorinterp[0] == ColorInterp.palette
    how = Resampling.nearest if palette else Resampling.average
    pixels = raster.read(bands, window=window, out_shape=(3, *shape), resampling=how)
    valid = None
    if raster.nodata is not None:
        valid = ~(np.isnan(pixels) if np.isnan(raster.nodata) else pixels == raster.nodata).all(0)
    elif MaskFlags.all_valid not in raster.mask_flag_enums[0]:
        valid = raster.read_masks(1, window=window, out_shape=shape) > 0
    if palette:
        colours = raster.colormap(1)
        return np.array([colours[i][:3] for i in range(len(colours))], np.uint8)[pixels[0]], valid
    if pixels.dtype != np.uint8:
        pixels = np.nan_to_num(pixels * np.float32(255 / white)).clip(0, 255).astype(np.uint8)
    return np.ascontiguousarray(pixels.transpose(1, 2, 0)), valid
