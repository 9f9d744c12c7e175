"""What every source of imagery gives: a square, north-up chip of the ground around a place."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from comps.errors import CorruptImageError

MAX_IMAGE_PIXELS = 50_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")
_LEAST_DATA = 0.6
_MOST_ONE_COLOUR = 0.85


class Place(NamedTuple):
    """`name` is the parcel id, or else the sale id."""

    lat: float
    lon: float
    name: str | None
    day: int


class Source:
    """Chips are uint8 [px, px, 3]. A map has flat colours, which in a photo mean a placeholder."""

    is_map = False

    def stamp(self, place: Place, ground_m: float) -> str | None:
        """Text that changes whenever the chip could, found without reading it. None if no chip."""
        raise NotImplementedError

    def chip(self, place: Place, ground_m: float, px: int) -> np.ndarray | None:
        raise NotImplementedError

    def backdrop(self, place: Place, ground_m: float, px: int) -> np.ndarray | None:
        """A picture of a whole neighbourhood, from a source that has one at no cost."""
        return None

    def downloads(self, places: Sequence[Place], ground_m: float, px: int) -> set[str]:
        """What must be fetched, and so perhaps paid for, before these chips can be made."""
        return set()

    def fetch(self, downloads: set[str]) -> None:
        pass

    def finished(self, colours: np.ndarray, valid: np.ndarray) -> np.ndarray | None:
        """The chip with its holes filled, or None if it shows too little to be an image."""
        middle = len(valid) // 2
        if valid.mean() < _LEAST_DATA or not valid[middle, middle]:
            return None
        if not valid.all():
            colours = np.where(valid[:, :, None], colours, colours[valid].mean(axis=0).astype("u1"))
        return None if not self.is_map and is_blank(colours) else colours


def is_blank(colours: np.ndarray) -> bool:
    """Nearly all one colour, as are the grey tiles that say "no imagery here"."""
    sample = colours[::4, ::4].reshape(-1, 3).astype(np.int16)
    same = np.abs(sample - np.median(sample, axis=0)).max(axis=1) <= 2
    return bool(same.mean() > _MOST_ONE_COLOUR)


def decode(content: bytes | Path, name: object) -> Image.Image:
    """An image file as RGB, or as RGBA if it has transparency."""
    file = io.BytesIO(content) if isinstance(content, bytes) else content
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_IMAGE_PIXELS:
                raise ValueError(f"over the limit of {MAX_IMAGE_PIXELS:,} pixels")
            upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):
            deep = np.asarray(upright, np.float32)
            upright = Image.fromarray((255 * deep / max(deep.max(), 1)).astype(np.uint8))
        return upright.convert("RGBA" if upright.has_transparency_data else "RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise CorruptImageError(f"{name}: not a usable image ({error}).") from None


def cut(
    image: Image.Image, centre: tuple[float, float], side: float, px: int
) -> tuple[np.ndarray, np.ndarray]:
    """A square of the image at `px` pixels, and which of them are opaque."""
    x, y = centre
    box = (x - side / 2, y - side / 2, x + side / 2, y + side / 2)
    pixels = np.array(image.resize((px, px), Image.Resampling.BICUBIC, box))
    opaque = pixels[:, :, 3] > 127 if image.mode == "RGBA" else np.ones((px, px), bool)
    return np.ascontiguousarray(pixels[:, :, :3]), opaque


def colour_features(chip: np.ndarray) -> np.ndarray:
    """Greenness, blueness and darkness, each from about 0 to 1."""
    red, green, blue = chip[::2, ::2].reshape(-1, 3).T.astype(np.float32) / 255
    greenness, blueness = green - np.maximum(red, blue), blue - np.maximum(red, green)
    darkness = 1 - (red + green + blue) / 3
    return np.array([np.clip(8 * greenness, 0, 1), np.clip(8 * blueness, 0, 1), darkness]).mean(1)
