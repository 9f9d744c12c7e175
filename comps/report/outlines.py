"""The outlines of detected additions, as they lie on chips."""

from collections import defaultdict
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np

from comps.database import connect, literal_path, read_sql
from comps.features.geo import EARTH_RADIUS_M
from comps.report.charts import line_path
from comps.report.maps import Frame
from comps.store.layout import RESULTS

# A survey and its detections may be dated apart: one by a folder's year, the other by a tag.
_SAME_SURVEY_DAYS = 366
_FILES = f"{RESULTS}/*/additions-*.parquet"


class Detected(NamedTuple):
    run: str
    kind: str
    captured: date | None
    area_m2: float
    geometry: bytes


class Outline(NamedTuple):
    kind: str
    area_m2: float
    path: str


def detected_in(frames: list[Frame], root: Path) -> dict[int, list[Detected]]:
    """By position among the frames, which are of one size. The latest run comes first."""
    found = defaultdict(list)
    if frames and any(root.glob(_FILES)):
        wanted = {
            "additions": f"{literal_path(root)}/{_FILES}",
            "lat": [frame.lat for frame in frames],
            "lon": [frame.lon for frame in frames],
            "reach_deg": float(np.degrees(frames[0].side_m / 2 / EARTH_RADIUS_M)),
        }
        with connect() as database:
            for number, *row in database.execute(read_sql("additions_near"), wanted).fetchall():
                found[number].append(Detected(*row))
    return found


def outlines(detected: list[Detected], frame: Frame, photographed: date | None) -> list[Outline]:
    """Only what was detected in this photo, and for each class only by the latest run there."""

    def days_off(one: Detected) -> int:
        if one.captured is None:
            return _SAME_SURVEY_DAYS - 1
        return (
            abs((one.captured - photographed).days) if photographed else -one.captured.toordinal()
        )

    kept = []
    for kind in sorted({one.kind for one in detected}):
        alike = [one for one in detected if one.kind == kind]
        if days_off(best := min(alike, key=days_off)) < _SAME_SURVEY_DAYS:
            kept += [one for one in alike if (one.run, one.captured) == (best.run, best.captured)]
    return [Outline(one.kind, one.area_m2, _path(one.geometry, frame)) for one in kept]


def _path(geometry: bytes, frame: Frame) -> str:
    import shapely

    rings = shapely.get_rings(shapely.get_parts(shapely.from_wkb(geometry)))
    corners = (shapely.get_coordinates(ring) for ring in rings)
    return "".join(line_path(*frame.place(xy[:, 1], xy[:, 0])) + "Z" for xy in corners)
