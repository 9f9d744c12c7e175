import json

import numpy as np
import pytest
from additions.scenes import box, survey, write_labels, write_shapes, write_sheet
from PIL import Image

from comps import CompsError
from comps.additions.detections import write_detections
from comps.additions.scoring import Outcomes, best_threshold
from comps.api import additions

LABELS = [
    ("pool", box(10, 10, 9)),
    ("pool", box(30, 10, 9)),
    ("pool", box(50, 10, 9)),
    ("shed", box(10, 40, 4)),
    ("shed", box(30, 40, 4)),  # Of low confidence.
    ("pool", box(500, 10, 9)),  # Never seen.
]
FOUND = [
    ("pool", box(10, 10, 9)),
    ("pool", box(10.5, 10, 9)),  # A second on the same label.
    ("pool", box(32.8, 10, 9)),  # IoU 0.525.
    ("pool", box(53.2, 10, 9)),  # IoU 0.475.
    ("pool", box(10, 40, 4)),  # The wrong class.
    ("shed", box(30, 40, 4)),
    ("shed", box(150, 150, 4)),  # Far from the house.
]


@pytest.fixture
def files(tmp_path):
    write_detections(survey(FOUND), tmp_path / "north.geojson")
    confidence = ["high", "medium", None, None, "low", None]
    labels = write_labels(tmp_path / "l.gpkg", LABELS, confidence=confidence)
    return tmp_path / "north.geojson", labels


def counts(table, *keys):
    return table.select(*keys, "hits", "false_alarms", "misses").rows()


def test_matching_is_one_to_one_within_a_class_at_iou_one_half(files):
    table = additions.evaluate(*files)
    assert counts(table, "class") == [("pool", 2, 3, 1), ("shed", 0, 1, 1), ("(all)", 2, 4, 2)]
    assert table.select("precision", "recall", "f1").row(2) == (0.3333, 0.5, 0.4)


def test_figures_come_by_area_with_and_without_the_filter(files, tmp_path):
    areas = write_shapes(tmp_path / "a.gpkg", [box(0, 0, 100), box(100, 100, 100)], name=["a", "b"])
    houses = write_shapes(tmp_path / "h.gpkg", [box(10, 25, 50, 10)])
    table = additions.evaluate(*files, areas=areas, footprints=houses)
    assert counts(table.filter(**{"class": "(all)"}), "area", "filtered") == [
        ("a", False, 2, 3, 2),
        ("a", True, 2, 3, 2),
        ("b", False, 0, 1, 0),
        ("b", True, 0, 0, 0),
        ("(all)", False, 2, 4, 2),
        ("(all)", True, 2, 3, 2),
    ]


def test_the_command_draws_misses_and_false_alarms(cli, files, tmp_path):
    sheet, picture = write_sheet(tmp_path / "s.tif", LABELS, size=(200, 200)), tmp_path / "c.png"
    options = "--images", sheet, "--contact-sheet", picture, "--format", "json"
    printed = cli("additions", "evaluate", files[0], "--labels", files[1], *options).stdout
    assert json.loads(printed)[-1]["f1"] == 0.4
    panels = np.split(np.array(Image.open(picture)), 8, axis=1)
    for colour, places in [((255, 255, 0), [0, 1]), ((255, 0, 255), [2, 3, 4, 5])]:
        assert [at for at, panel in enumerate(panels) if (panel == colour).all(2).any()] == places


def test_labels_elsewhere_and_foreign_files_are_refused(files, tmp_path):
    with pytest.raises(CompsError, match="No label lies on the ground"):
        additions.evaluate(files[0], write_labels(tmp_path / "far.gpkg", LABELS[-1:]))
    with pytest.raises(CompsError, match="record of the ground seen"):
        additions.evaluate(files[1], files[1])
    with pytest.raises(CompsError, match="labels are of swimming pool"):
        renamed = [("swimming pool", LABELS[0][1])]
        additions.evaluate(files[0], write_labels(tmp_path / "renamed.gpkg", renamed))
    with pytest.raises(CompsError, match="outside --images"):
        elsewhere = write_sheet(tmp_path / "far.tif", [], x=900)
        additions.evaluate(*files, images=elsewhere, contact_sheet=tmp_path / "c.png")


def test_the_threshold_falls_between_false_alarms_and_hits():
    scores = np.r_[np.linspace(0.1, 0.6, 30), np.linspace(0.85, 1, 30)]
    outcomes = Outcomes(np.full(60, None), np.full(60, "pool"), scores, scores > 0.7)
    assert 0.65 < best_threshold(outcomes) < 0.8
