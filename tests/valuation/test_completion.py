"""What a subject is taken to be, when the question leaves something out."""

from datetime import timedelta

import polars as pl
import pytest
from towns import QUICK, ROLES, TINY

import comps


@pytest.fixture(scope="module")
def sale(known):
    return known.filter(pl.col("parcel_id").is_unique()).row(700, named=True)


def test_a_point_near_a_parcel_borrows_its_attributes_and_says_so(index, sale):
    answer = index.query(sale["lat"] + 0.00001, sale["lon"])
    assert answer.subject["parcel_id"] == sale["parcel_id"]
    assert answer.subject["attributes"]["living_m2"] == sale["living_m2"]
    assert answer.flags == ["parcel_attributes", "parcel_by_position"]
    assert answer.value == pytest.approx(
        index.query(parcel=sale["parcel_id"].lower()).value, rel=0.02
    )


def test_given_attributes_win_over_stored_ones(index, sale):
    larger = index.query(parcel=sale["parcel_id"], attributes={"Living M2": 2 * sale["living_m2"]})
    assert (
        "living_m2" not in larger.subject["from_parcel"] and "wall" in larger.subject["from_parcel"]
    )
    assert larger.value > 1.2 * index.query(parcel=sale["parcel_id"]).value


def test_attributes_are_as_last_known_on_the_date(town, known, sale, own_index):
    enlarged = town.parcels.with_columns(pl.col("living_m2") + 50)
    comps.build_index(known, parcels=enlarged, index=own_index, settings=QUICK, force=True)

    def on(day):
        answer = comps.Index(own_index).query(parcel=sale["parcel_id"], as_of=day)
        return answer.subject["attributes"]["living_m2"] - sale[
            "living_m2"
        ], "later_attributes" in answer.flags

    assert on(None) == (50, False)
    assert on(sale["date"] + timedelta(days=9)) == (0, False)
    assert on(sale["date"] - timedelta(days=9)) == (0, True)


def test_parcels_on_one_point_lend_nothing(town, known, sale, own_index):
    flat = town.parcels.filter(parcel_id=sale["parcel_id"]).with_columns(
        parcel_id=pl.lit("upstairs")
    )
    comps.build_index(
        known, parcels=pl.concat([town.parcels, flat]), index=own_index, settings=QUICK
    )
    answer = comps.Index(own_index).query(sale["lat"], sale["lon"])
    assert answer.flags == ["typical_property", "shared_point"]


def test_an_unknown_parcel_is_an_error_only_without_a_point(index):
    assert "unknown_parcel" in index.query(41.2, -96.6, parcel="new").flags
    with pytest.raises(comps.CompsError, match="no parcel new"):
        index.query(parcel="new")


@pytest.mark.parametrize("kept", [[], ["living_m2"]])
def test_the_range_is_honestly_wider_when_attributes_are_unknown(kept, index, unseen):
    strangers = unseen.with_columns(parcel_id=pl.lit("new"))
    whole = index.value(strangers, store=False)
    partial = index.value(strangers.select("parcel_id", "lat", "lon", "date", *kept), store=False)
    assert set(partial["attributes_from"]) == {"partly typical" if kept else "typical"}
    assert (partial["high"] / partial["low"] > whole["high"] / whole["low"]).mean() > 0.95
    assert 0.72 < unseen["price"].is_between(partial["low"], partial["high"]).mean() < 0.9


def test_guesses_follow_what_is_known(index):
    def bedrooms(living_m2):
        answer = index.query(41.2, -96.6, parcel="new", attributes={"living_m2": living_m2})
        return answer.subject["attributes"]["bedrooms"]

    assert bedrooms(80) <= 2 and bedrooms(270) >= 5


def test_a_described_point_beside_a_parcel_is_that_parcel_only_if_it_could_be(index, sale):
    def parcel(**attributes):
        return index.query(sale["lat"] + 0.00003, sale["lon"], attributes=attributes).subject[
            "parcel_id"
        ]

    own = {name: cell for name, cell in sale.items() if name not in (*ROLES, "address")}
    assert parcel(condition=1) == parcel(**own | {"condition": 1}) == sale["parcel_id"]
    assert parcel(**own | {"living_m2": 301, "lot_m2": 1001}) is None


def test_without_parcel_ids_resales_are_one_parcel_and_sale_ids_lend_nothing(known, tmp_path):
    comps.build_index(known.drop("parcel_id"), index=tmp_path, settings=TINY)
    resold = known.filter(pl.len().over("parcel_id") == 2).row(0, named=True)
    answer = comps.Index(tmp_path).query(resold["lat"], resold["lon"])
    assert len(answer.history) == 2 and min(comp["distance_m"] for comp in answer.comps) > 0
    namesake = pl.DataFrame({"sale_id": known["sale_id"][:20], "lat": 41.24, "lon": -96.6})
    assert set(comps.Index(tmp_path).value(namesake)["attributes_from"]) == {"typical"}


def test_without_dates_a_parcel_is_as_listed_whether_or_not_it_sold(tmp_path):
    sales, parcels = comps.generate_town(200)
    parcels = parcels.with_columns(pl.col("living_m2") + 30)
    comps.build_index(sales.drop("date"), parcels=parcels, index=tmp_path, settings=TINY)
    sold = parcels["parcel_id"].is_in(sales["parcel_id"].implode())
    for parcel in (parcels.filter(rows).row(0, named=True) for rows in (sold, ~sold)):
        answer = comps.Index(tmp_path).query(parcel=parcel["parcel_id"])
        assert answer.subject["attributes"]["living_m2"] == pytest.approx(parcel["living_m2"])
        assert "later_attributes" not in answer.flags


def test_a_few_attributes_that_fit_no_neighbour_describe_another_home(index, sale):
    described = {"living_m2": 301, "bedrooms": sale["bedrooms"] + 2}
    answer = index.query(sale["lat"] + 0.00003, sale["lon"], attributes=described)
    assert answer.subject["parcel_id"] is None and not answer.history
    assert "3 m away" in " ".join(index.query(sale["lat"] + 0.00003, sale["lon"]).notes)


def test_notes_name_the_attributes_that_are_strange_or_unknown(index, sale):
    refused = index.query(parcel=sale["parcel_id"], attributes={"year_built": 25})
    assert refused.status == "unlike_any_sale" and "year_built is 25" in refused.notes[0]
    subjects = pl.DataFrame({"parcel_id": sale["parcel_id"], "year_built": 25})
    assert index.value(subjects, store=False)["problem"].item().startswith("year_built is far")
    partly = index.query(41.2, -96.6, parcel="new", attributes={"living_m2": 140})
    assert "Unknown: lot_m2" in " ".join(partly.notes)


def test_a_constant_is_no_guess_and_one_junk_sale_makes_nothing_usual(known, tmp_path):
    junk = pl.when(pl.int_range(pl.len()) > 0).then("living_m2").otherwise(1)
    sales = known.head(300).with_columns(valid=pl.lit("Y"), living_m2=junk)
    comps.build_index(sales, index=tmp_path, settings=TINY)
    index, own = comps.Index(tmp_path), known.drop(*ROLES, "address").row(5, named=True)
    assert index.query(41.2, -96.6, parcel="new", attributes=own).flags == ["unknown_parcel"]
    tiny = index.query(41.2, -96.6, parcel="new", attributes={"living_m2": 14})
    assert "unusual_subject" in tiny.flags
