import sqlite3

import numpy as np
import pyogrio
import pytest
import shapely
from additions.scenes import NORTH, WEST, box, degrees, survey, write_labels, write_shapes

from comps import CompsError
from comps.additions.detections import write_detections
from comps.additions.ground import area_m2, iou
from comps.additions.labels import read_labels

OBJECTS = [("Pool ", box(0, 0, 5)), ("shed", box(10, 0, 3)), ("shed", box(20, 0, 3))]


@pytest.mark.parametrize(
    ("suffix", "crs"), [("geojson", "EPSG:4326"), ("gpkg", "EPSG:3857"), ("shp", "EPSG:3006")]
)
def test_any_format_and_crs_gives_the_same_labels(tmp_path, suffix, crs):
    path = write_labels(tmp_path / f"l.{suffix}", OBJECTS, crs, Confidence=["High", None, "low"])
    labels = read_labels([path])
    assert labels.classes.tolist() == ["pool", "shed", "shed"]
    assert labels.sure.tolist() == [True, True, False]
    assert (iou(labels.shapes, degrees([shape for _, shape in OBJECTS])) > 0.99).all()


def test_detections_in_geoparquet_serve_as_labels(tmp_path):
    write_detections(survey(OBJECTS), tmp_path / "l.parquet")
    assert read_labels([tmp_path / "l.parquet"]).classes.tolist() == ["pool", "shed", "shed"]


def test_a_bow_tie_is_repaired_and_counted_and_a_point_left_out(tmp_path, capsys):
    bow_tie = shapely.Polygon(
        np.array([(0, 0), (10, 10), (10, 0), (0, 10)]) + np.array([WEST, NORTH])
    )
    shapes = [bow_tie, box(20, 0, 3), box(0, 0, 1).centroid, None]
    labels = read_labels([write_shapes(tmp_path / "l.gpkg", shapes)])
    assert labels.repaired == 1 and labels.classes.tolist() == ["addition"] * 2
    assert area_m2(labels.shapes) == pytest.approx([50, 9], rel=0.01)
    assert "2 features are not polygons" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"class": ["pool", None]}, "1 of its labels have no class"),
        ({"confidence": ["high", "maybe"]}, "feature 2 has the confidence 'maybe'"),
    ],
)
def test_doubtful_cells_are_refused(tmp_path, columns, message):
    with pytest.raises(CompsError, match=message):
        read_labels([write_shapes(tmp_path / "l.gpkg", [box(0, 0, 3), box(9, 0, 3)], **columns)])


def test_a_missing_or_wrong_crs_is_refused(tmp_path):
    path = write_labels(tmp_path / "l.shp", OBJECTS)
    path.with_suffix(".prj").unlink()
    with pytest.raises(CompsError, match="does not say which CRS"):
        read_labels([path])
    (tmp_path / "l.geojson").write_text(shapely.to_geojson(box(0, 0, 3)))
    with pytest.raises(CompsError, match="do not fit its CRS"):
        read_labels([tmp_path / "l.geojson"])


def test_the_template_offers_the_classes_and_is_never_overwritten(cli, tmp_path):
    cli("additions", "template", out := tmp_path / "l.gpkg", "--class", "porch", "--class", "o'hut")
    assert pyogrio.read_info(out)["fields"].tolist() == ["class", "confidence", "note"]
    offered = sqlite3.connect(out).execute("SELECT value FROM gpkg_data_column_constraints")
    assert {word for (word,) in offered} == {"porch", "o'hut", "high", "medium", "low"}
    assert len(read_labels([out])) == 0
    assert "may hold labels" in cli("additions", "template", out, code=1).output
