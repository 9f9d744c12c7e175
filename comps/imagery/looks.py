"""Image embeddings reduced to the features that the tower reads."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from comps.imagery.surveys import UNDATED, Imagery
from comps.settings import Settings

if TYPE_CHECKING:
    from comps.imagery.chips import Place
    from comps.imagery.embedding import Embedder, Seen

COLOURS = 3
ENCODERS, CACHE = "encoders", "cache"


class Looks(NamedTuple):
    """Features are the standardised colours, then principal components for each image size.

    `encoders` names one ONNX file for each size. A place with no photo gets zeros, the average.
    The prices of `tuned_parcels` up to `tuned_until` shaped a fine-tuned encoder, so it is not
    asked about those sales: it could tell them their own prices.
    """

    encoders: list[str]
    has_maps: bool
    centre: np.ndarray
    basis: np.ndarray
    tuned_parcels: np.ndarray
    tuned_until: int

    def reduce(self, seen: "Seen") -> np.ndarray:
        raw = side_by_side(seen, self.centre.shape[1])
        features = np.nan_to_num(raw - self.centre).reshape(len(raw), -1) @ self.basis
        return np.where(np.isnan(raw[:, 0, :1]), 0, features.clip(-12, 12)).astype(np.float16)

    def see(self, embedder: "Embedder", places: Sequence["Place"]) -> tuple[np.ndarray, np.ndarray]:
        """Each place's features, and the day of its photo."""
        features = np.zeros((len(places), self.basis.shape[1]), np.float16)
        captured, at = np.full(len(places), UNDATED), 0
        for seen in embedder.blocks(places):
            rows = slice(at, at := at + len(seen.captured))
            features[rows], captured[rows] = self.reduce(seen), seen.captured
        return features, captured

    def withheld(self, parcel_key: np.ndarray, day: np.ndarray) -> np.ndarray:
        return np.isin(parcel_key, self.tuned_parcels) & (day <= self.tuned_until)


def side_by_side(seen: "Seen", width: int) -> np.ndarray:
    """[places, views, width]"""
    blank = np.full((len(seen.captured), width), np.nan)
    return np.stack([view if view.shape[1] else blank for view in seen.vectors], 1, dtype="f4")


def encoder_name(graph: bytes) -> str:
    from hashlib import sha256

    return sha256(graph).hexdigest()[:20]


def has_image(features: np.ndarray) -> np.ndarray:
    return np.asarray(features.any(axis=-1))


def embedder_for(
    imagery: Imagery, settings: Settings, encoders: Sequence[str], root: Path, run: str
) -> "Embedder":
    from comps.imagery.embedding import Embedder, View

    files = [root.resolve() / ENCODERS / f"{name}.onnx" for name in encoders]
    sized = zip(files or [Path()] * len(settings.image_sizes), settings.image_sizes, strict=True)
    layers = (False, True) if imagery.maps else (False,)
    ways = product(sized, layers, settings.grounds_m)
    views = [View(file, px, is_map, ground_m) for (file, px), is_map, ground_m in ways]
    return Embedder(imagery, views, root.resolve() / CACHE, run)
