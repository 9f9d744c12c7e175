"""Scores files of detections by area and class, with and without the footprint filter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from comps.additions.coverage import extent
from comps.additions.detections import Detections
from comps.additions.footprints import by_footprints, read_footprints
from comps.additions.ground import in_degrees, repaired
from comps.additions.labels import UNNAMED, Labels
from comps.additions.scoring import ALL, Outcomes, compare
from comps.errors import CompsError
from comps.inputs.vectors import read_features
from comps.progress import log


def outcomes_by_area(
    surveys: dict[str, Detections],
    labels: Labels,
    areas: Path | None,
    footprints: Path | None,
    within_m: float,
) -> dict[tuple[str, bool], Outcomes]:
    """By area and by whether filtered. Without `areas`, each survey is one. The last is all.

    The filter takes no label away, so what it costs shows as lost recall.
    """
    found: dict[tuple[str, bool], Outcomes] = {}
    for name, survey in surveys.items():
        found[name, survey.within_m is not None] = compare(survey, _named_for(labels, survey))
        if footprints and survey.within_m is not None:
            log.warning(f"{name} was filtered already. To compare, detect without --footprints.")
        elif footprints:
            near = read_footprints(footprints, list(survey.coverage.values()), within_m)
            kept = by_footprints(survey, near, within_m)
            found[name, True] = compare(kept, _named_for(labels, survey))
    if not any(one.labelled.any() for one in found.values()):
        raise CompsError(
            "No label lies on the ground that was seen. Check the files and their CRS."
        )
    totals = {
        filtered: _together([one for key, one in found.items() if key[1] == filtered])
        for filtered in sorted({key[1] for key in found})
    }
    if areas:
        seen = shapely.union_all([extent(survey.coverage) for survey in surveys.values()])
        named = {n: shape for n, shape in _read_areas(areas).items() if shape.intersects(seen)}
        if not named:
            raise CompsError(f"No area of {areas.name} lies on the ground that was seen.")
        found = {(n, f): totals[f].inside(shape) for n, shape in named.items() for f in totals}
        everywhere = shapely.union_all(list(named.values()))
        totals = {filtered: total.inside(everywhere) for filtered, total in totals.items()}
    if len({name for name, _ in found}) > 1:
        found |= {(ALL, filtered): total for filtered, total in totals.items()}
    return found


def _named_for(labels: Labels, survey: Detections) -> Labels:
    """Labels with no class are taken to be of a one-class model's class."""
    if len(survey.classes) == 1 and set(labels.classes) == {UNNAMED}:
        return replace(labels, classes=np.full(len(labels), survey.classes[0], object))
    if len(labels) and not set(labels.classes) & set(survey.classes):
        raise CompsError(
            f"The labels are of {', '.join(sorted(set(labels.classes)))}, and the model looked for "
            f"{', '.join(survey.classes)}. Rename the classes, or give --class-column."
        )
    return labels


def _together(outcomes: list[Outcomes]) -> Outcomes:
    return Outcomes(*map(np.concatenate, zip(*outcomes, strict=True)))


def _read_areas(path: Path) -> dict[str, shapely.Geometry]:
    """Polygons by their `name` column, or else all as one."""
    features = read_features(path)
    shapes = repaired(in_degrees(features, path.name))
    named = (column for column in features.columns if column.name.casefold() == "name")
    names = np.array([str(name) for name in next(named, [path.stem] * len(shapes))])
    if not (shapely.area(shapes) > 0).any():
        raise CompsError(f"{path.name} has no polygons. Draw the areas in it.")
    return {
        name: shapely.union_all(shapes[names == name]) for name in dict.fromkeys(names.tolist())
    }
