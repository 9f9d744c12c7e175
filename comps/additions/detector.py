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

from comps.additions.model import read_card
from comps.additions.network import Network
from comps.devices import device
from comps.errors import CompsError

_loading = threading.Lock()
_MASK_PX = 56
# Each is its own inverse: whether to swap the axes, and whether to turn half way round.
_VIEWS = ((False, False), (False, True), (True, False), (True, True))


class Sighting(NamedTuple):
    """`kind` counts the model's classes from 0."""

    shape: shapely.Geometry
    kind: int
    score: float


class Detector:
    def __init__(self, path: Path) -> None:
        card = read_card(path)
        self.network = Network(card.architecture, len(card.classes)).eval()
        try:
            self.network.load_state_dict(load_file(path))
        except RuntimeError:
            raise CompsError(f"{path}: its weights do not fit its card. Train it again.") from None
        self.network.freeze()
        on_gpu = device().type == "cuda"
        self.batch = 32 if on_gpu else 2
        # A batch from every thread at once would not fit in a small GPU's memory.
        self._turn = threading.Lock() if on_gpu else nullcontext()

    @torch.inference_mode()
    def find(self, chips: list[np.ndarray]) -> list[list[Sighting]]:
        """What each chip [px, px, 3] shows."""
        sightings = []
        for start in range(0, len(chips), self.batch):
            pictures = torch.from_numpy(np.stack(chips[start : start + self.batch]))
            with self._turn:
                batch = self.network(pictures)[0]
            for found in batch:
                shapes = map(_outline, found["masks"][:, 0], found["boxes"])
                seen = map(
                    Sighting, shapes, (found["labels"] - 1).tolist(), found["scores"].tolist()
                )
                sightings.append([one for one in seen if one.shape.area])
        return sightings

    @torch.inference_mode()
    def judge(self, picture: np.ndarray, first: Sighting) -> Sighting:
        """The mean opinion of four views of an object that is centred in a square picture."""
        heads, side = self.network.heads, len(picture)
        pixels, sizes = torch.from_numpy(picture), [(side, side)] * len(_VIEWS)
        features = self.network.features(torch.stack([_turned(pixels, *v) for v in _VIEWS]))

        def in_each_view(box: Tensor) -> list[Tensor]:
            return [_turned_box(box, side, *view)[None] for view in _VIEWS]

        boxes = in_each_view(torch.tensor(first.shape.bounds, device=device()))
        logits, shifts = heads.box_predictor(
            heads.box_head(heads.box_roi_pool(features, boxes, sizes))
        )
        chances = logits.softmax(dim=1).mean(dim=0)
        kind = int(chances[1:].argmax())
        better = heads.box_coder.decode(shifts, boxes)[:, kind + 1]
        box = torch.stack([_turned_box(b, side, *v) for b, v in zip(better, _VIEWS, strict=True)])
        box = box.mean(dim=0)
        masks = heads.mask_head(heads.mask_roi_pool(features, in_each_view(box), sizes))
        mask = torch.stack([_turned(m[kind + 1], *v) for m, v in zip(masks, _VIEWS, strict=True)])
        return Sighting(_outline(mask.sigmoid().mean(dim=0), box), kind, float(chances[kind + 1]))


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
    shapes = [shapely.Polygon(patch["coordinates"][0]) for patch, _ in patches]
    largest = max(shapes, key=shapely.area, default=shapely.Polygon())
    return largest.simplify(1.2 * max(right - left, bottom - top) / _MASK_PX).buffer(0)


def detector_for(path: Path, digest: str) -> Detector:
    """Loaded once in each process, and shared by its threads."""
    with _loading:
        return _load(path, digest)


@lru_cache(maxsize=2)
def _load(path: Path, digest: str) -> Detector:
    return Detector(path)
