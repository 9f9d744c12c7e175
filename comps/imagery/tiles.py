"""Chips from Web Mercator tiles, served by XYZ address or stored in an MBTiles file."""

import math
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from urllib.parse import quote

import numpy as np
from PIL import Image

from comps.errors import CompsError
from comps.imagery.chips import Place, Source, cut, decode, is_blank
from comps.imagery.web import Downloads, secret

TILE_PX = 256
KEY_VARIABLE = "COMPS_TILE_KEY"
_EQUATOR_M = 40_075_016.686
_LAST_LATITUDE = 85.05
_DEEPEST_SERVED = 19


def metres_per_px(lat: float, zoom: int) -> float:
    return _EQUATOR_M * math.cos(math.radians(lat)) / (TILE_PX * 2**zoom)


def zoom_for(lat: float, ground_m: float, px: int) -> int:
    """The level whose pixels are nearest in size to the chip's."""
    return max(0, round(math.log2(metres_per_px(lat, 0) * px / ground_m)))


class _Tiles(Source):
    zooms = range(_DEEPEST_SERVED + 1)
    version = ""

    def _tile(self, zoom: int, x: int, y: int) -> bytes:
        raise NotImplementedError

    def _layout(
        self, place: Place, ground_m: float, px: int
    ) -> tuple[int, tuple[float, float], float, list[range]]:
        """The zoom, then in tiles: the chip's centre, its side, and its columns and rows."""
        zoom = min(max(zoom_for(place.lat, ground_m, px), self.zooms[0]), self.zooms[-1])
        north = math.asinh(math.tan(math.radians(place.lat))) / math.pi
        centre = ((place.lon + 180) / 360 * 2**zoom, (1 - north) / 2 * 2**zoom)
        side = ground_m / metres_per_px(place.lat, zoom) / TILE_PX
        spans = [range(math.floor(at - side / 2), math.floor(at + side / 2) + 1) for at in centre]
        return zoom, centre, side, spans

    def stamp(self, place: Place, ground_m: float) -> str | None:
        return (
            f"{self.version} {place.lat} {place.lon}" if abs(place.lat) < _LAST_LATITUDE else None
        )

    def _pixels(self, place: Place, ground_m: float, px: int) -> tuple[np.ndarray, np.ndarray]:
        zoom, (x, y), side, (columns, rows) = self._layout(place, ground_m, px)
        canvas = Image.new("RGBA", (len(columns) * TILE_PX, len(rows) * TILE_PX))
        for column, row in product(columns, rows):
            if content := self._tile(zoom, column % 2**zoom, row):
                tile = decode(content, f"tile {zoom}/{column}/{row}").resize((TILE_PX, TILE_PX))
                if self.is_map or not is_blank(np.asarray(tile)[:, :, :3]):
                    canvas.paste(tile, ((column - columns[0]) * TILE_PX, (row - rows[0]) * TILE_PX))
        centre = ((x - columns[0]) * TILE_PX, (y - rows[0]) * TILE_PX)
        return cut(canvas, centre, side * TILE_PX, px)

    def chip(self, place: Place, ground_m: float, px: int) -> np.ndarray | None:
        return self.finished(*self._pixels(place, ground_m, px))


class TileServer(_Tiles):
    def __init__(self, template: str, cache: Path) -> None:
        self.version = template
        self.cache = Downloads(cache, self._with_key)

    @staticmethod
    def _with_key(url: str) -> str:
        return url.replace("{key}", quote(secret(KEY_VARIABLE), safe="")) if "{key}" in url else url

    def _url(self, zoom: int, x: int, y: int) -> str:
        url = self.version
        for name, number in {"z": zoom, "x": x, "y": y, "-y": 2**zoom - 1 - y}.items():
            url = url.replace(f"{{{name}}}", str(number))
        return url

    def _tile(self, zoom: int, x: int, y: int) -> bytes:
        return self.cache.read(self._url(zoom, x, y))

    def downloads(self, places: Sequence[Place], ground_m: float, px: int) -> set[str]:
        layouts = (self._layout(place, ground_m, px) for place in places)
        tiles = {(z, x % 2**z, y) for z, _, _, spans in layouts for x, y in product(*spans)}
        return {url for tile in tiles if not self.cache.has(url := self._url(*tile))}

    def fetch(self, downloads: set[str]) -> None:
        self.cache.fetch(downloads)


class MBTiles(_Tiles):
    def __init__(self, path: Path) -> None:
        self.path, status = path, path.stat()
        self.version = f"{path} {status.st_size} {status.st_mtime_ns}"
        ends = (f"(SELECT {end}(zoom_level) FROM tiles)" for end in ("min", "max"))
        first, last = self._row(f"SELECT {', '.join(ends)}")
        self.zooms = range(first or 0, (last or 0) + 1)

    def _row(self, statement: str, *parameters: int) -> tuple:
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as database:
                return database.execute(statement, parameters).fetchone() or (b"",)
        except sqlite3.Error as error:
            raise CompsError(f"{self.path}: not a readable MBTiles file ({error}).") from None

    def _tile(self, zoom: int, x: int, y: int) -> bytes:
        """MBTiles counts its rows from the south."""
        where = "zoom_level = ? AND tile_column = ? AND tile_row = ?"
        return self._row(f"SELECT tile_data FROM tiles WHERE {where}", zoom, x, 2**zoom - 1 - y)[0]

    def backdrop(self, place: Place, ground_m: float, px: int) -> np.ndarray | None:
        if zoom_for(place.lat, ground_m, px) + 2 < self.zooms[0]:
            return None
        colours, valid = self._pixels(place, ground_m, px)
        return np.where(valid[:, :, None], colours, np.uint8(235)) if valid.any() else None
