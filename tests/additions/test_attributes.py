from dataclasses import replace
from datetime import date

import polars as pl
import pytest
import shapely
from additions.scenes import DAY, box, degrees, survey, write_shapes

from comps import CompsError, Reading
from comps.additions.detections import read_detections, write_detections
from comps.api import additions

FOUND = survey(
    [
        ("pool", box(32, 22, 5, 4)),
        ("shed", box(22, 40, 3)),
        ("shed", box(48, 40, 3)),  # Two thirds of it lies on the first lot.
        ("shed", box(140, 140, 3)),  # On nobody's.
    ]
)
LOTS = {
    "007": box(20, 20, 30),
    "=b": box(50, 20, 30),
    "half seen": box(185, 20, 30),
    "unseen": box(400, 20, 30),
}


def points(**places):
    lon, lat = shapely.get_coordinates(
        degrees([box(*at, 0.01).centroid for at in places.values()])
    ).T
    return pl.DataFrame({"parcel_id": list(places), "lat": lat, "lon": lon})


def test_observed_parcels_get_counts_or_zeros_and_others_no_row(tmp_path):
    lots = write_shapes(tmp_path / "lots.gpkg", list(LOTS.values()), "EPSG:3857", APN=list(LOTS))
    table = additions.attributes(FOUND, lots)
    assert table.columns[:2] == ["parcel_id", "capture_date"]
    assert table.columns[2:] == ["pool_count", "pool_m2", "shed_count", "shed_m2"]
    assert table.rows() == [("007", DAY, 1, 20.0, 2, 18.0), ("=b", DAY, 0, 0.0, 0, 0.0)]


def test_finding_nothing_still_gives_zeros_and_an_unknown_date_stays_unknown():
    table = additions.attributes(survey([], day=None), points(a=(50, 50), edge=(199, 50)))
    assert table.rows() == [("a", None, 0, 0.0, 0, 0.0)]


def test_the_nearest_footprint_outranks_the_nearest_point(tmp_path):
    found, parcels = survey([("pool", box(62, 20, 4))]), points(long=(25, 22), small=(78, 22))
    houses = write_shapes(tmp_path / "h.geojson", [box(20, 18, 40, 8), box(74, 18, 8)])
    assert additions.attributes(found, parcels)["pool_count"].to_list() == [0, 1]
    assert additions.attributes(found, parcels, footprints=houses)["pool_count"].to_list() == [1, 0]


def test_after_the_filter_a_parcel_with_no_footprint_was_not_observed(tmp_path, capsys):
    found = replace(survey([("pool", box(52, 22, 4))]), within_m=20)
    houses = write_shapes(tmp_path / "h.geojson", [box(25, 25, 10)])
    shapes = [box(20, 20, 30), box(50, 20, 30), box(120, 20, 30)]
    lots = write_shapes(tmp_path / "l.gpkg", shapes, parcel_id=["house", "pool", "unmapped"])
    table = additions.attributes(found, lots, footprints=houses)
    assert table.select("parcel_id", "pool_count").rows() == [("house", 0), ("pool", 1)]
    near = additions.attributes(found, points(near=(30, 50), far=(150, 50)), footprints=houses)
    assert near["parcel_id"].to_list() == ["near"]
    assert additions.attributes(found, lots).height == 3
    assert "Give the same --footprints" in capsys.readouterr().err


def test_a_parcel_in_two_pieces_gets_one_row(tmp_path):
    lots = write_shapes(tmp_path / "l.gpkg", [box(20, 20, 30), box(130, 130, 30)], lot=["a", "a"])
    table = additions.attributes(FOUND, lots, reading=Reading(columns={"parcel_id": "lot"}))
    assert table["shed_count"].to_list() == [3]


def test_the_command_reads_a_table_and_spares_its_inputs(cli, tmp_path):
    write_detections(FOUND, found := tmp_path / "found.gpkg")
    points(**{"007": (30, 30), "far": (900, 0)}).write_csv(
        parcels := tmp_path / "p.csv", separator=";"
    )
    words = "additions", "attributes", found, "--parcels", parcels, "--out"
    cli(*words, tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text().splitlines()[1:] == ["007,2024-06-30,1,20.0,2,18.0"]
    assert "one of the inputs" in cli(*words, parcels, code=1).output


def test_parcels_elsewhere_or_without_ids_are_refused():
    with pytest.raises(CompsError, match="No parcel lies on the ground"):
        additions.attributes(FOUND, points(far=(900, 0)))
    with pytest.raises(CompsError, match="no parcel_id column"):
        additions.attributes(FOUND, points(a=(9, 9)).drop("parcel_id"))


BEFORE = date(2020, 1, 1)
OLD = [("shed", box(10, 10, 1.5)), ("shed", box(30, 10, 8)), ("pool", box(60, 10, 12, 6))]


def test_only_what_is_new_on_shared_ground_is_a_change(cli, tmp_path):
    shifted = [("shed", box(10.7, 10.7, 1.5)), ("pool", box(30.7, 10.7, 8))]
    halves = [("pool", box(60.7, 10.7, 6)), ("pool", box(66.7, 10.7, 6))]
    new = [("shed", box(38.7, 11, 2)), ("pool", box(50, 50, 5))]  # The first leans on an old one.
    write_detections(survey(OLD, box(0, 0, 100), BEFORE), earlier := tmp_path / "a.gpkg")
    later = survey([*shifted, *halves, *new, ("pool", box(150, 50, 5))])
    write_detections(later, tmp_path / "b.parquet")
    cli("additions", "changes", earlier, tmp_path / "b.parquet", "--out", tmp_path / "new.geojson")
    changes = read_detections(tmp_path / "new.geojson")
    assert changes.table["area_m2"].to_list() == pytest.approx([4, 25], abs=0.1)
    assert changes.table.select("absent_on", "capture_date").unique().rows() == [(BEFORE, DAY)]
    assert additions.attributes(changes, points(a=(50, 50), b=(150, 50)))["parcel_id"].item() == "a"


def test_either_survey_may_be_empty():
    assert len(additions.changes(survey([], day=BEFORE), survey(OLD))) == 3
    assert len(additions.changes(survey(OLD, day=BEFORE), survey([]))) == 0


def test_surveys_out_of_order_or_apart_are_refused():
    with pytest.raises(CompsError, match="Give the earlier one first"):
        additions.changes(survey(OLD), survey(OLD, day=BEFORE))
    with pytest.raises(CompsError, match="no ground in common"):
        additions.changes(survey([], box(900, 0, 50), BEFORE), survey(OLD))
