"""Ready-made chips in image files."""

from functools import cached_property
from pathlib import Path

import numpy as np

from comps.imagery.chips import Place, Source, cut, decode
from comps.inputs.cells import id_key

CHIP_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")


class ChipFiles(Source):
    """A folder of images named by parcel id, or one image for any place.

    Their scale is unknown, so each is taken to span `widest_m`; a smaller ground is its middle.
    """

    def __init__(self, path: Path, widest_m: float) -> None:
        self.path, self.widest_m = path, widest_m

    @cached_property
    def _files(self) -> dict[str, Path]:
        files = (file for file in self.path.rglob("*") if file.suffix.lower() in CHIP_SUFFIXES)
        return {id_key(file.stem): file for file in sorted(files)}

    def _file(self, place: Place) -> Path | None:
        if self.path.is_file():
            return self.path
        return None if place.name is None else self._files.get(id_key(place.name))

    def stamp(self, place: Place, ground_m: float) -> str | None:
        if (file := self._file(place)) is None:
            return None
        status = file.stat()
        return f"{file} {status.st_size} {status.st_mtime_ns} {self.widest_m}"

    def chip(self, place: Place, ground_m: float, px: int) -> np.ndarray | None:
        if (file := self._file(place)) is None:
            return None
        image = decode(file, file)
        side = min(image.size) * min(ground_m / self.widest_m, 1)
        return self.finished(*cut(image, (image.width / 2, image.height / 2), side, px))
