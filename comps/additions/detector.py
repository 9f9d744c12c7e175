"""A trained network at work: pictures in, outlines in their pixels out."""

import threading
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio.features
import shapely
import torch
from affine import Affine
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import interpolate

from comps.additions.merging import CHIP_PX
from comps.additions.model import QUANTISED, read_card
from comps.additions.network import Features, Network
from comps.errors import CompsError
from comps.networks.devices import device
from comps.networks.sessions import open_session

_loading = threading.Lock()
_MASK_PX = 56
_DOUBTFUL = (0.03, 0.9)  # Scores between these are worth the other views.
# Each is its own inverse: whether to swap the axes, and whether to turn half way round.
_VIEWS = ((False, False), (False, True), (True, False), (True, True))


class Sighting(NamedTuple):
    """`kind` counts the model's classes from 0."""

    shape: shapely.Geometry
    kind: int
    score: float


class Detector:
    def __init__(self, path: Path) -> None:
        card, weights = read_card(path), load_file(path)
        quantised = weights.pop(QUANTISED, None)
        self.network = Network(card.architecture, len(card.classes)).eval()
        try:
            self.network.load_state_dict(weights)
        except RuntimeError:
            raise CompsError(f"{path}: its weights do not fit its card. Train it again.") from None
        self.network.freeze()
        on_gpu = device().type == "cuda"
        self._backbone = (
            None if on_gpu or quantised is None else open_session(quantised.numpy().tobytes())
        )
        self._batch = 16 if on_gpu else 2
        # A batch from every thread at once would not fit in a small GPU's memory.
        self._turn = threading.Lock() if on_gpu else nullcontext()

    def _features(self, pictures: Tensor) -> Features:
        if self._backbone is None:
            return self.network.features(pictures)
        levels = self._backbone.run(None, {"pictures": pictures.contiguous().numpy()})
        return dict(zip(self.network.levels, map(torch.from_numpy, levels), strict=True))

    @torch.inference_mode()
    def find(self, picture: np.ndarray, corners: list[tuple[int, int]]) -> list[list[Sighting]]:
        """What each chip of a picture shows, given its left and top in multiples of 64.

        Overlapping chips share one pass of the backbone, which is most of the work.
        """
        found: list[Features] = []
        with self._turn:
            features = self._features(torch.from_numpy(picture)[None])
            for at in range(0, len(corners), self._batch):
                some = corners[at : at + self._batch]
                chips = {n: _chips(level[0], len(picture), some) for n, level in features.items()}
                found += self.network.detect(chips, CHIP_PX)[0]
        return list(map(_sightings, found))

    @torch.inference_mode()
    def judge(self, picture: np.ndarray, first: Sighting) -> Sighting:
        """Of an object centred in a square picture: from four views, unless one leaves no doubt."""
        pixels, side, heads = torch.from_numpy(picture), len(picture), self.network.heads
        features, bounds = self._features(pixels[None]), torch.tensor(first.shape.bounds)
        kind, score, box = self._classify(features, side, bounds.to(device()))
        if _DOUBTFUL[0] < score < _DOUBTFUL[1]:
            more = self._features(torch.stack([_turned(pixels, *view) for view in _VIEWS[1:]]))
            features = {name: torch.cat([level, more[name]]) for name, level in features.items()}
            kind, score, box = self._classify(features, side, bounds.to(device()))
        masks = heads.mask_head(heads.mask_roi_pool(features, *_in_each_view(features, side, box)))
        mask = torch.stack([_turned(m[kind + 1], *v) for m, v in zip(masks, _VIEWS, strict=False)])
        return Sighting(_outline(mask.sigmoid().mean(dim=0), box), kind, score)

    def _classify(self, features: Features, side: int, box: Tensor) -> tuple[int, float, Tensor]:
        """The kind, its score and a better box, as the mean over the views that have features."""
        heads, (boxes, sizes) = self.network.heads, _in_each_view(features, side, box)
        logits, shifts = heads.box_predictor(
            heads.box_head(heads.box_roi_pool(features, boxes, sizes))
        )
        chances = logits.softmax(dim=1).mean(dim=0)
        kind = int(chances[1:].argmax())
        better = heads.box_coder.decode(shifts, boxes)[:, kind + 1]
        upright = [_turned_box(one, side, *view) for one, view in zip(better, _VIEWS, strict=False)]
        return kind, float(chances[kind + 1]), torch.stack(upright).mean(dim=0)


def _in_each_view(
    features: Features, side: int, box: Tensor
) -> tuple[list[Tensor], list[tuple[int, int]]]:
    """The box and the picture's size, as the heads take them."""
    views = _VIEWS[: len(features["0"])]
    return [_turned_box(box, side, *view)[None] for view in views], [(side, side)] * len(views)


def _chips(level: Tensor, height: int, corners: list[tuple[int, int]]) -> Tensor:
    """Cut from one level [channels, rows, columns] of the features of a picture that high."""
    stride = height // level.shape[1]
    side = CHIP_PX // stride
    return torch.stack(
        [level[:, y // stride :, x // stride :][:, :side, :side] for x, y in corners]
    )


def _sightings(found: Features) -> list[Sighting]:
    shapes = map(_outline, found["masks"][:, 0], found["boxes"])
    seen = map(Sighting, shapes, (found["labels"] - 1).tolist(), found["scores"].tolist())
    return [one for one in seen if one.shape.area]


def _turned(picture: Tensor, swap: bool, half_turn: bool) -> Tensor:
    picture = picture.transpose(0, 1) if swap else picture
    return picture.flip(0, 1) if half_turn else picture


def _turned_box(box: Tensor, side: int, swap: bool, half_turn: bool) -> Tensor:
    box = box[[1, 0, 3, 2]] if swap else box
    return side - box[[2, 3, 0, 1]] if half_turn else box


def _outline(mask: Tensor, box: Tensor) -> shapely.Geometry:
    """The largest patch of a box's mask. Empty if it has none."""
    left, top, right, bottom = box.tolist()
    inside = interpolate(mask[None, None], _MASK_PX, mode="bilinear")[0, 0].cpu().numpy() > 0.5
    to_box = Affine.translation(left, top) @ Affine.scale(right - left, bottom - top)
    patches = rasterio.features.shapes(
        inside.view(np.uint8), inside, transform=to_box @ Affine.scale(1 / _MASK_PX)
    )
    shapes = [shapely.polygons(patch["coordinates"][0]) for patch, _ in patches]
    largest = max(shapes, key=shapely.area, default=shapely.Polygon())
    return largest.simplify(1.2 * max(right - left, bottom - top) / _MASK_PX).buffer(0)


def detector_for(path: Path, digest: str) -> Detector:
    """Loaded once in each process, and shared by its threads."""
    with _loading:
        return _load(path, digest)


@lru_cache(maxsize=2)
def _load(path: Path, digest: str) -> Detector:
    return Detector(path)
