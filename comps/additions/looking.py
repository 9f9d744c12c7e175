"""The two tasks of detection: sweep a block chip by chip, then look again at what was found."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
import torch
from shapely.affinity import translate

from comps.additions.coverage import CELL_PX, block_coverage, seen_cells
from comps.additions.detector import Detector, Sighting, detector_for
from comps.additions.grid import Grid
from comps.additions.ground import iou
from comps.additions.merging import CHIP_PX
from comps.rasters.mosaic import Mosaic

STRIDE_PX = 192
SWEEP_PX = 8 * STRIDE_PX
_SHARED_PX = 4 * STRIDE_PX  # The chips that start in such a square go to the network together.
LARGEST_LOOK_PX = 512
_WHITE, _SATURATED_SHARE = 245, 0.25


class Setting(NamedTuple):
    """What a task needs. A cluster's workers must see the model and sheets at the same paths."""

    model: Path
    digest: str
    grid: Grid
    mosaic: Mosaic

    @property
    def key(self) -> object:
        return self.digest, self.grid, self.mosaic.sheets, self.mosaic.white


class Sweep(NamedTuple):
    """A block, and the left and top of those of its chips that are worth a look."""

    setting: Setting
    left: int
    top: int
    chips: list[tuple[int, int]]

    @property
    def key(self) -> object:
        return self.setting.key, self[1:]


class Review(NamedTuple):
    setting: Setting
    crop_px: int
    candidates: list[Sighting]

    @property
    def key(self) -> object:
        return self.setting.key, self.crop_px, [(c.shape.wkb_hex, *c[1:]) for c in self.candidates]


def sweep(task: Sweep) -> dict[str, Any]:
    """The block's coverage, and the pieces of objects that its chips show."""
    (model, digest, grid, mosaic), left, top, wanted = task
    torch.set_num_threads(1)  # Tasks fill the cores.
    found: dict[tuple[int, int], list[Sighting]] = {}
    seen = None
    if wanted:
        side = SWEEP_PX + CHIP_PX - STRIDE_PX
        colours, _ = grid.read(mosaic, left, top, side, side)
        cells = np.s_[CELL_PX // 2 : SWEEP_PX : CELL_PX]
        seen = seen_cells(colours[cells, cells])
        found = _search(detector_for(model, digest), colours, np.array(wanted) - (left, top))
    coverage = block_coverage(mosaic, grid, left, top, SWEEP_PX, seen)
    return {
        "chips": len(found),
        "coverage": [(day and day.isoformat(), shape.wkb_hex) for day, shape in coverage.items()],
        "pieces": [
            (translate(shape, left + x, top + y).wkb_hex, kind, score, left + x, top + y)
            for (x, y), sightings in found.items()
            for shape, kind, score in sightings
        ],
    }


def _search(
    detector: Detector, colours: np.ndarray, corners: np.ndarray
) -> dict[tuple[int, int], list[Sighting]]:
    """By the left and top of each chip that is not of one colour."""
    chips = (colours[y : y + CHIP_PX : 4, x : x + CHIP_PX : 4] for x, y in corners)
    corners = corners[[(chip != chip[0, 0]).any() for chip in chips]]
    found: dict[tuple[int, int], list[Sighting]] = {}
    squares = corners // _SHARED_PX
    for square in np.unique(squares, axis=0):
        own = corners[(squares == square).all(axis=1)]
        (left, top), (right, bottom) = own.min(axis=0), own.max(axis=0) + CHIP_PX
        sightings = detector.find(colours[top:bottom, left:right], (own - (left, top)).tolist())
        found.update(zip(map(tuple, own.tolist()), sightings, strict=True))
    return found


def review(task: Review) -> list[tuple[str, int, float, bool]]:
    """Each candidate's outline, kind, score and saturation, from a picture centred on it.

    So an object is judged whole, and alike wherever the chips' edges fell.
    """
    model, digest, grid, mosaic = task.setting
    torch.set_num_threads(1)
    detector, verdicts = detector_for(model, digest), []
    for first in task.candidates:
        low, high = np.reshape(first.shape.bounds, (2, 2))
        span = (high - low).max()
        side = int(np.clip(32 * np.ceil(span / 32 + 1), task.crop_px, LARGEST_LOOK_PX))
        left, top = np.round((low + high - side) / 2).astype(int).tolist()
        picture, _ = grid.read(mosaic, left, top, side, side)
        shape, kind, score = first._replace(shape=translate(first.shape, -left, -top))
        if span < side:
            outline, kind, score = detector.judge(picture, Sighting(shape, kind, score))
            # The network redraws well only what is no larger than the crops that it learned from.
            if span < task.crop_px and iou(outline, shape) > 0.5:
                shape = outline
        y, x = np.nonzero(picture.min(axis=2) >= _WHITE)
        saturated = (
            shapely.contains_xy(shape, x + 0.5, y + 0.5).sum() > _SATURATED_SHARE * shape.area
        )
        verdicts.append((translate(shape, left, top).wkb_hex, kind, score, bool(saturated)))
    return verdicts
