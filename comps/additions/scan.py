"""Detection over a whole mosaic, a block at a time, so that only the outlines pile up."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from hashlib import file_digest
from itertools import groupby, product
from pathlib import Path

import numpy as np
import polars as pl
import shapely
import torch

from comps.additions.coverage import CELL_PX, Coverage, dates_at, joined
from comps.additions.detections import COLUMNS, Detections
from comps.additions.detector import Sighting
from comps.additions.grid import Grid, grids_over, squares_over
from comps.additions.ground import area_m2, repaired
from comps.additions.journal import journalled
from comps.additions.looking import (
    LARGEST_LOOK_PX,
    STRIDE_PX,
    SWEEP_PX,
    Review,
    Setting,
    Sweep,
    review,
    sweep,
)
from comps.additions.merging import CHIP_PX, Pieces, distinct, merge
from comps.additions.model import read_card
from comps.progress import log
from comps.rasters.mosaic import Mosaic
from comps.rasters.sheets import Sheet


@dataclass
class Scan:
    """With `near`, shapes in degrees, only chips within `reach_m` of one of them are looked at.

    With `only_near`, blocks that have no such chip are not even read for their coverage.
    `shift_px` moves the chip grid, in steps of 8. `chips` counts those that the network saw.
    """

    mosaic: Mosaic
    model: Path
    journal: Path
    near: np.ndarray | None = None
    reach_m: float = 0.0
    only_near: bool = False
    most_candidates: int | None = None
    shift_px: int = 0
    chips: int = 0

    def __post_init__(self) -> None:
        self.card = read_card(self.model)
        with self.model.open("rb") as file:
            self._digest = file_digest(file, "sha256").hexdigest()

    def run(self, threshold: float) -> Detections:
        rows: list[tuple[shapely.Geometry, int, float, bool]] = []
        seen: list[tuple[date | None, shapely.Geometry]] = []
        threads = torch.get_num_threads()
        try:
            for grid, sheets in grids_over(self.mosaic, self.card.resolution_m).items():
                pieces, coverage = self._sweep(grid, sheets)
                seen += [(day, _in_degrees(shape, grid)) for day, shape in coverage.items()]
                rows += self._review(grid, pieces, threshold)
        finally:
            torch.set_num_threads(threads)
        shapes, coverage = repaired(np.array([row[0] for row in rows], object)), joined(seen)
        columns = {
            "class": [self.card.classes[row[1]] for row in rows],
            "score": [round(row[2], 4) for row in rows],
            "area_m2": area_m2(shapes).round(2),
            "capture_date": dates_at(coverage, shapes),
            "saturated": [row[3] for row in rows],
        }
        return Detections(pl.DataFrame(columns, COLUMNS), shapes, self.card.classes, coverage)

    def _setting(self, grid: Grid, left: int, top: int, margin: int) -> Setting:
        side = SWEEP_PX + 2 * margin
        sheets = grid.under(self.mosaic, left - margin, top - margin, side, side)
        return Setting(self.model.absolute(), self._digest, grid, sheets)

    def _sweep(self, grid: Grid, sheets: list[Sheet]) -> tuple[Pieces, Coverage]:
        found, seen = [], []
        for result in journalled(sweep, self._blocks(grid, sheets), self.journal):
            self.chips += result["chips"]
            found += [(shapely.from_wkb(shape), *rest) for shape, *rest in result["pieces"]]
            seen += [
                (day and date.fromisoformat(day), shapely.from_wkb(shape))
                for day, shape in result["coverage"]
            ]
        table = np.array(found, object).reshape(-1, 5)
        kinds, scores, chips = table[:, 1].astype(int), table[:, 2].astype(float), table[:, 3:]
        return Pieces(table[:, 0], kinds, scores, chips.astype(int)), joined(seen)

    def _blocks(self, grid: Grid, sheets: list[Sheet]) -> Iterator[Sweep]:
        """A chip is needed if its first `STRIDE_PX` square has ground. The rest is overlap."""
        ground = shapely.union_all([grid.outline(sheet) for sheet in sheets])
        near = None
        if self.near is not None:
            rows = grid.near(self.near, sheets, self.reach_m + 100)
            near = shapely.STRtree(grid.to_pixels(self.near[rows]))
        steps = np.array(list(product(range(0, SWEEP_PX, STRIDE_PX), repeat=2)))
        blocks = squares_over(ground, SWEEP_PX, self.shift_px // CELL_PX * CELL_PX)
        log.info(f"Looking at {len(blocks):,} blocks of {SWEEP_PX * grid.resolution_m:.0f} m.")
        for left, top in blocks:
            chips = steps + np.array([left, top])
            chips = chips[shapely.intersects(ground, shapely.box(*chips.T, *(chips + STRIDE_PX).T))]
            if near is not None:
                frames = shapely.box(*chips.T, *(chips + CHIP_PX).T)
                reach_px = self.reach_m / grid.resolution_m
                chips = chips[np.unique(near.query(frames, "dwithin", reach_px)[0])]
            if len(chips) or not self.only_near:
                setting = self._setting(grid, left, top, CHIP_PX - STRIDE_PX)
                yield Sweep(setting, left, top, [(x, y) for x, y in chips.tolist()])

    def _review(
        self, grid: Grid, pieces: Pieces, threshold: float
    ) -> list[tuple[shapely.Geometry, int, float, bool]]:
        shapes, kinds, scores = merge(pieces)
        # A second look seldom raises a score threefold.
        best_first = np.argsort(-scores, kind="stable")[: self.most_candidates]
        hopeful = best_first[scores[best_first] >= threshold / 3].tolist()
        homes = shapely.get_coordinates(shapely.centroid(shapes)) // SWEEP_PX * SWEEP_PX
        log.info(f"Looking again at {len(hopeful):,} candidates.")

        def home(row: int) -> list[int]:
            return homes[row].astype(int).tolist()

        tasks = (
            Review(
                self._setting(grid, left, top, LARGEST_LOOK_PX),
                self.card.crop_px,
                [Sighting(shapes[row], int(kinds[row]), float(scores[row])) for row in rows],
            )
            for (left, top), rows in groupby(sorted(hopeful, key=home), home)
        )
        verdicts = journalled(review, tasks, self.journal)
        sure = [row for block in verdicts for row in block if row[2] >= threshold]
        table = np.array(sure, object).reshape(-1, 4)
        table[:, 0] = shapely.from_wkb(table[:, 0])
        table = table[distinct(table[:, 0], table[:, 1], table[:, 2].astype(float))]
        table[:, 0] = grid.to_degrees(table[:, 0])
        return table.tolist()


def _in_degrees(ground: shapely.Geometry, grid: Grid) -> shapely.Geometry:
    """Without the stairs of its cells, and with points enough to follow the projection."""
    return grid.to_degrees(shapely.segmentize(ground.simplify(CELL_PX), 4096))
