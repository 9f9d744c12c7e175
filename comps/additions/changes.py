"""What a later survey shows that an earlier one did not."""

from dataclasses import replace

import numpy as np
import polars as pl
import shapely
from shapely.affinity import translate

from comps.additions.coverage import dates_at, extent, share_within
from comps.additions.detections import Detections
from comps.additions.ground import by_zone, iou, one_to_one, widened
from comps.errors import CompsError
from comps.inputs.projections import DEGREES, moved
from comps.progress import log

_SAME_IOU, _SEEN_SHARE = 0.4, 0.9


def new_additions(earlier: Detections, later: Detections, tolerance_m: float) -> Detections:
    """Only on ground that both saw, and of classes that both looked for.

    `absent_on` is the earlier capture date. An object that merely changed class is not new.
    """
    before, classes = extent(earlier.coverage), [c for c in later.classes if c in earlier.classes]
    shared = {day: (ground & before).buffer(0) for day, ground in later.coverage.items()}
    shared = {day: ground for day, ground in shared.items() if ground.area}
    if not shared or not classes:
        raise CompsError(f"The two surveys have no {'class' if shared else 'ground'} in common.")
    old_days, new_days = list(filter(None, earlier.coverage)), list(filter(None, shared))
    if old_days and new_days and min(old_days) > max(new_days):
        raise CompsError(
            f"The first survey, of {min(old_days)}, is later than the second, of {max(new_days)}. "
            "Give the earlier one first."
        )
    if old_days and old_days == new_days:
        log.warning(f"Both surveys are of {old_days[0]}, so what looks new was only missed before.")
    new = later.where(
        np.isin(later.table["class"].to_numpy(), classes)
        & (share_within(before, later.shapes) >= _SEEN_SHARE)
        & ~_stood_before(earlier.shapes, later.shapes, tolerance_m)
    )
    absent_on = pl.Series(dates_at(earlier.coverage, new.shapes), dtype=pl.Date)
    table = new.table.with_columns(absent_on=absent_on)
    return replace(new, table=table, classes=classes, coverage=shared)


def _stood_before(earlier: np.ndarray, later: np.ndarray, tolerance_m: float) -> np.ndarray:
    """Matching is one to one, so an old garage cannot also vouch for the new shed beside it."""
    stood, tree = np.zeros(len(later), bool), shapely.STRtree(earlier)
    for zone, rows in by_zone(later):
        near = tree.query(shapely.box(*widened(shapely.total_bounds(later[rows]), tolerance_m)))
        old, new = moved(earlier[near], DEGREES, zone), moved(later[rows], DEGREES, zone)
        pairs = shapely.STRtree(old).query(new, "dwithin", tolerance_m)
        new, old = new[pairs[0]], old[pairs[1]]
        gaps = np.subtract(*(shapely.get_coordinates(shapely.centroid(s)) for s in (new, old)))
        gaps *= np.minimum(1, tolerance_m / np.maximum(np.hypot(*gaps.T), 1e-9))[:, None]
        aligned = np.array([translate(s, *gap) for s, gap in zip(old, gaps, strict=True)], object)
        fit = iou(new, aligned)
        best_first = np.argsort(-fit)[: (fit >= _SAME_IOU).sum()]
        stood[rows[one_to_one(pairs[:, best_first])[0]]] = True
        # One survey may draw as a single object what the other draws as two.
        covered = shapely.area(shapely.intersection(new, old)) / shapely.area(new)
        stood[rows] |= np.bincount(pairs[0], covered, len(rows)) > 0.6
    return stood
