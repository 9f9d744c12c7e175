import json
from datetime import date

import duckdb
import numpy as np
import polars as pl
import pyogrio
import pytest
import rasterio.shutil
import shapely
from additions.scenes import (
    DAY,
    PaintDetector,
    box,
    degrees,
    survey,
    write_labels,
    write_shapes,
    write_sheet,
)
from rasterio.vrt import WarpedVRT

from comps import CompsError
from comps.additions import looking
from comps.additions.coverage import extent
from comps.additions.detections import read_detections, write_detections
from comps.additions.footprints import by_footprints, read_footprints
from comps.additions.ground import area_m2, iou
from comps.additions.merging import Pieces, distinct, merge
from comps.additions.model import ModelCard, save_model
from comps.additions.scan import Scan
from comps.api import additions
from comps.rasters.mosaic import Mosaic


@pytest.fixture
def paint(monkeypatch):
    detector = PaintDetector()
    monkeypatch.setattr(looking, "detector_for", lambda *_: detector)
    return detector


@pytest.fixture
def model(tmp_path, paint):
    save_model(tmp_path / "model", ModelCard("light", ["pool", "shed"], 0.25, 96), {})
    return tmp_path / "model"


def test_detections_replace_earlier_ones_but_never_labels(model, tmp_path):
    sheet = write_sheet(tmp_path / "s.tif", objects := [("pool", box(10, 10, 8))])
    labels = write_labels(tmp_path / "labels.gpkg", objects)
    drawn = labels.read_bytes()
    with pytest.raises(CompsError, match="other than detections"):
        additions.detect(sheet, model, labels)
    assert labels.read_bytes() == drawn
    assert [len(additions.detect(sheet, model, tmp_path / "a.gpkg")) for _ in range(2)] == [1, 1]


def assert_each_once_and_whole(found, objects):
    assert len(found) == len(objects)
    for kind, shape in objects:
        fit = iou(found.shapes, degrees([shape]))
        assert fit.max() > 0.9
        assert found.table["class"][int(fit.argmax())] == kind


AWKWARD = [
    ("pool", box(40, 10, 30, 8)),  # On a seam, and wider than the overlap.
    ("pool", box(84, 84, 36)),  # On the corner of four chips.
    ("shed", box(120, 100, 3)),  # Leaning on that.
    ("pool", box(120.5, 90, 3)),  # A small neighbour of the same class.
    ("shed", box(140, 30, 20, 6)),  # On the border of two sheets.
    ("shed", box(-20, -12, 40, 20)),  # On the corner of four blocks.
    ("pool", box(-10, 130, 150, 5)),  # Longer than two chips.
    ("shed", box(196, 146, 4)),  # In the last pixels.
]


@pytest.fixture
def sheets(tmp_path):
    (folder := tmp_path / "sheets").mkdir()
    write_sheet(folder / "west.tif", AWKWARD, -30, -30, (180, 180), day=DAY)
    write_sheet(folder / "east.tif", AWKWARD, 150, -30, (50, 180), 0.125, day=date(2023, 5, 1))
    return folder


@pytest.mark.parametrize("shift_px", [0, 64, 136])
def test_objects_on_seams_corners_and_borders_come_out_once_and_whole(sheets, model, shift_px):
    scan = Scan(Mosaic([sheets]), model, model.with_name("journal"), shift_px=shift_px)
    assert_each_once_and_whole(scan.run(0.5), AWKWARD)


def test_each_addition_has_the_date_of_its_sheet(sheets, model, tmp_path):
    dates = additions.detect(sheets, model, tmp_path / "a.gpkg").table["capture_date"]
    assert dates.to_list().count(DAY) >= 6 and date(2023, 5, 1) in dates
    told = additions.detect(sheets, model, tmp_path / "a.gpkg", capture_date="2020-02-03")
    assert set(told.table["capture_date"]) == set(told.coverage) == {date(2020, 2, 3)}


def test_a_sloppy_mask_does_not_swallow_its_small_neighbour():
    large, small = shapely.box(200, 50, 240, 90), shapely.box(237, 60, 247, 70)
    shapes, chips = np.array([large, small] * 2), np.array([[0, 0], [0, 0], [192, 0], [192, 0]])
    merged = merge(Pieces(shapes, np.zeros(4, int), np.array([0.9, 0.6, 0.8, 0.7]), chips))
    assert sorted(shapely.area(merged[0][distinct(*merged)])) == [100, 1600]


def test_a_part_gives_way_to_the_whole_but_a_deck_may_hold_a_pool():
    shapes = shapely.box(0, 0, [40, 15, 20], [40, 40, 20])
    assert distinct(shapes, np.array([0, 0, 1]), np.array([0.9, 0.92, 0.8])).tolist() == [0, 2]


def test_areas_are_true_in_web_mercator_at_another_resolution(model, tmp_path):
    objects = [("pool", box(30, 30, 10, 8)), ("glare", box(60, 60, 6))]
    with (
        rasterio.open(write_sheet(tmp_path / "utm.tif", objects, pixel_m=0.1)) as source,
        WarpedVRT(source, crs="EPSG:3857") as warped,
    ):
        rasterio.shutil.copy(warped, tmp_path / "web.tif", driver="GTiff")
    table = additions.detect(tmp_path / "web.tif", model, tmp_path / "a.parquet").table
    assert table.sort("class")["area_m2"].to_list() == pytest.approx([80, 36], rel=0.06)
    assert table.sort("class")["saturated"].to_list() == [False, True]


def test_nodata_is_skipped_and_is_not_coverage(model, paint, tmp_path):
    sheet = write_sheet(tmp_path / "s.tif", [], size=(190, 94), blank=box(96, 0, 100))
    additions.detect(sheet, model, tmp_path / "a.geojson")
    found = read_detections(tmp_path / "a.geojson")
    assert (len(found), found.classes) == (0, ["pool", "shed"])
    assert paint.chips <= 9
    assert area_m2(extent(found.coverage)) == pytest.approx(96 * 94, rel=0.03)


def test_a_killed_run_resumes_without_repeating_blocks(sheets, model, paint, tmp_path, monkeypatch):
    additions.detect(sheets, model, tmp_path / "whole.geojson")
    chips, paint.chips = paint.chips, 0
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(paint, "judge", lambda *_: 1 / 0)
        additions.detect(sheets, model, tmp_path / "a.geojson")
    assert not (tmp_path / "a.geojson").exists()
    max((tmp_path / "a.geojson.partial").iterdir(), key=lambda p: p.stat().st_size).write_text("{")
    paint.chips = 0
    additions.detect(sheets, model, tmp_path / "a.geojson")
    assert 0 < paint.chips < chips
    assert (tmp_path / "a.geojson").read_text() == (tmp_path / "whole.geojson").read_text()
    assert not (tmp_path / "a.geojson.partial").exists()


def test_footprints_filter_detections_and_spare_far_chips(model, paint, tmp_path):
    objects = [("pool", box(34, 20, 30, 6)), ("shed", box(20, 36, 4)), ("pool", box(250, 250, 8))]
    sheet = write_sheet(tmp_path / "s.tif", objects, size=(300, 300))
    houses = write_shapes(tmp_path / "houses.shp", [box(20, 20, 10)], "EPSG:3857")
    found = additions.detect(sheet, model, tmp_path / "a.gpkg", footprints=houses, within_m=5)
    assert_each_once_and_whole(found, objects[:1])
    assert paint.chips <= 6
    assert area_m2(extent(found.coverage)) == pytest.approx(300**2, rel=0.02)


@pytest.mark.parametrize(("within_m", "kept"), [(0, 1), (9.9, 1), (10.1, 3)])
def test_the_distance_is_in_true_metres_both_east_and_south(within_m, kept):
    found = survey([("shed", box(9, 0, 3)), ("shed", box(20, 0, 3)), ("shed", box(0, 20, 3))])
    assert len(by_footprints(found, degrees([box(0, 0, 10)]), within_m)) == kept


def test_overture_is_read_by_bounding_box(tmp_path):
    shapes = degrees([box(0, 0, 10), box(50, 0, 10), box(9000, 0, 10)])
    boxes = pl.DataFrame(shapely.bounds(shapes), ["xmin", "ymin", "xmax", "ymax"], orient="row")
    # A reader that ignored the boxes would choke on the far row.
    rows = pl.DataFrame(
        {"geometry": [*shapely.to_wkb(shapes[:2]), b"?"], "bbox": boxes.to_struct()}
    )
    column = {"encoding": "WKB", "geometry_types": ["Polygon"]}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    (folder := tmp_path / "theme=buildings [1]").mkdir()
    rows.write_parquet(folder / "part-0.parquet", metadata={"geo": json.dumps(geo)})
    assert list(read_footprints(folder, degrees([box(0, 0, 100)]), 20)) == list(shapes[:2])
    with pytest.raises(CompsError, match="no footprint by this imagery"):
        read_footprints(folder, degrees([box(0, 5000, 100)]), 20)


@pytest.mark.parametrize("suffix", ["geojson", "gpkg", "parquet"])
@pytest.mark.parametrize("day", [DAY, None])
@pytest.mark.parametrize("count", [0, 2])
def test_each_format_keeps_the_rows_and_the_survey(tmp_path, suffix, day, count):
    found = survey([("pool", box(5, 5, 4)), ("shed", box(20, 5, 3))][:count], day=day)
    write_detections(found, out := tmp_path / f"a.{suffix}")
    again = read_detections(out)
    assert again.table.equals(found.table) and again.table.schema == found.table.schema
    assert (iou(again.shapes, found.shapes) > 0.999).all()
    assert again.classes == found.classes and iou(again.coverage[day], found.coverage[day]) > 0.999
    if suffix != "parquet":
        assert pyogrio.read_info(out)["crs"] == "EPSG:4326"


def test_the_command_fills_the_duckdb_table(cli, sheets, model, tmp_path):
    options = "--model", model, "--out", tmp_path / "a.gpkg", "--index", tmp_path / "index"
    cli("additions", "detect", sheets, *options)
    with duckdb.connect(tmp_path / "index" / "comps.duckdb", read_only=True) as door:
        rows = door.sql("SELECT class, count(*), max(area_m2) FROM additions GROUP BY 1 ORDER BY 1")
        assert rows.fetchall() == [
            ("pool", 4, pytest.approx(36**2, rel=0.01)),
            ("shed", 4, pytest.approx(800, rel=0.01)),
        ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"images": "coarse.tif"}, "pixels of 50 cm"),
        ({"images": "absent.tif"}, "no raster is there"),
        ({"model": "s.tif"}, "is not a model"),
        ({"out": "a.shp"}, "end the name in"),
        ({"out": "houses.gpkg", "footprints": "houses.gpkg"}, "is one of the inputs"),
        ({"capture_date": "01/02/2024"}, "not a capture date"),
        ({"threshold": 50}, "from 0 to 1"),
    ],
)
def test_bad_input_is_refused_with_the_reason(model, tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    write_sheet("s.tif", [], size=(20, 20))
    write_sheet("coarse.tif", [], pixel_m=0.5)
    write_shapes("houses.gpkg", [box(0, 0, 5)])
    with pytest.raises(CompsError, match=message):
        additions.detect(**{"images": "s.tif", "model": model, "out": "a.gpkg"} | change)
