"""Detections against labels, one to one: hits, misses and false alarms, and what they add up to."""

from typing import NamedTuple

import numpy as np
import polars as pl
import shapely

from comps.additions.coverage import extent
from comps.additions.detections import Detections
from comps.additions.ground import iou, one_to_one
from comps.additions.labels import Labels

LEAST_IOU = 0.5
ALL = "(all)"


class Outcomes(NamedTuple):
    """A row for each hit, miss and false alarm. A hit has its label's shape; a miss scores 0."""

    shapes: np.ndarray
    classes: np.ndarray
    scores: np.ndarray
    labelled: np.ndarray

    def inside(self, area: shapely.Geometry) -> "Outcomes":
        shapely.prepare(area)
        rows = shapely.intersects(area, shapely.point_on_surface(self.shapes))
        return Outcomes(*(part[rows] for part in self))

    def counts(self, kind: str = ALL, threshold: float = 0) -> tuple[int, int, int]:
        """Hits, false alarms and misses."""
        chosen = (self.classes == kind) | (kind == ALL)
        found, labelled = (self.scores >= max(threshold, 1e-9))[chosen], self.labelled[chosen]
        hits = int((found & labelled).sum())
        return hits, int(found.sum()) - hits, int(labelled.sum()) - hits


def compare(found: Detections, labels: Labels) -> Outcomes:
    """In order of score, each detection takes the free label of its class that it fits best.

    Labels count as far as the imagery shows them. A detection that lies mostly on a label of low
    confidence is neither a hit nor a false alarm.
    """
    ground = extent(found.coverage)
    labels = labels[shapely.intersects(ground, shapely.point_on_surface(labels.shapes))]
    unsure, labels = labels.shapes[~labels.sure], labels[labels.sure]
    truth, cut = labels.shapes.copy(), ~shapely.covers(ground, labels.shapes)
    truth[cut] = shapely.intersection(truth[cut], ground)
    classes, scores = found.table["class"].to_numpy(), found.table["score"].fill_null(1).to_numpy()

    pairs = shapely.STRtree(truth).query(found.shapes, "intersects")
    fit = iou(found.shapes[pairs[0]], truth[pairs[1]])
    fits = (fit >= LEAST_IOU) & (classes[pairs[0]] == labels.classes[pairs[1]])
    pairs, fit = pairs[:, fits], fit[fits]
    hit, label = one_to_one(pairs[:, np.lexsort((-fit, -scores[pairs[0]]))])
    label_scores, false = np.zeros(len(truth)), np.ones(len(found), bool)
    label_scores[label], false[hit] = scores[hit], False
    on, other = shapely.STRtree(unsure).query(found.shapes, "intersects")
    shared = shapely.area(shapely.intersection(found.shapes[on], unsure[other]))
    false[on[shared > 0.5 * shapely.area(found.shapes[on])]] = False
    return Outcomes(
        np.concatenate([truth, found.shapes[false]]),
        np.concatenate([labels.classes, classes[false]]),
        np.concatenate([label_scores, scores[false]]),
        np.arange(len(truth) + false.sum()) < len(truth),
    )


def figures(hits: int, false_alarms: int, misses: int) -> dict[str, float | None]:
    """A ratio of nothing to nothing is None."""

    def ratio(part: int, rest: int) -> float | None:
        return round(part / (part + rest), 4) if part + rest else None

    return {
        "hits": hits,
        "false_alarms": false_alarms,
        "misses": misses,
        "precision": ratio(hits, false_alarms),
        "recall": ratio(hits, misses),
        "f1": ratio(2 * hits, false_alarms + misses),
    }


def score_table(outcomes: dict[tuple[str, bool], Outcomes]) -> pl.DataFrame:
    """From the outcomes of each area, unfiltered and filtered: a row for each class and for all."""
    classes = sorted({kind for one in outcomes.values() for kind in one.classes})
    rows = [
        {"area": area, "filtered": filtered, "class": kind, **figures(*one.counts(kind))}
        for (area, filtered), one in outcomes.items()
        for kind in (classes if len(classes) == 1 else [*classes, ALL])
    ]
    return pl.DataFrame(
        rows, schema_overrides=dict.fromkeys(("precision", "recall", "f1"), pl.Float64)
    )


def best_threshold(outcomes: Outcomes) -> float:
    """Where F1 is highest after smoothing: with few labels, its sharp peak is luck."""
    trials = np.arange(0.15, 0.99, 0.01)
    f1 = np.array([figures(*outcomes.counts(ALL, trial))["f1"] or 0 for trial in trials])
    weights = np.exp(-0.5 * ((trials[:, None] - trials) / 0.08) ** 2)
    smooth = weights @ f1 / weights.sum(axis=1)
    return round(float(np.median(trials[smooth >= smooth.max() - 0.003])), 2)
