"""The rules that every answer keeps."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from towns import QUICK, ask, errors, haversine_m

import comps

GENERAL = {"market_time", "sale_specific", "location", "imagery"}


@pytest.fixture(scope="module")
def answers(index, town):
    return [(sale, ask(index, sale)) for sale in town.sales[100::60].iter_rows(named=True)]


def test_comparables_are_near_earlier_and_of_other_parcels(answers):
    for sale, answer in answers:
        parcels = [comp["parcel_id"] for comp in answer.comps]
        assert len(set(parcels)) == 10 and sale["parcel_id"] not in parcels
        for comp in answer.comps:
            metres = haversine_m(sale["lat"], sale["lon"], comp["lat"], comp["lon"])
            assert comp["distance_m"] == pytest.approx(metres, abs=0.06) and metres <= 3000
            assert comp["date"] < answer.date == str(sale["date"])


def test_the_value_is_the_weighted_mean_of_prices_plus_their_lines(answers):
    for _, answer in answers:
        assert sum(comp["weight"] for comp in answer.comps) == pytest.approx(1)
        total = sum(comp["weight"] * comp["adjusted_price"] for comp in answer.comps)
        assert answer.low < answer.value == pytest.approx(total, abs=0.02)
        assert answer.value < answer.high
        for comp in answer.comps:
            lines = sum(comp["adjustments"].values())
            assert comp["adjusted_price"] == pytest.approx(comp["price"] + lines, abs=2)


def test_the_value_rests_on_several_comparables_whose_prices_matter(answers):
    assert np.median([answer.comps[0]["weight"] for _, answer in answers]) < 0.35
    spreads = [np.std([c["adjusted_price"] / a.value for c in a.comps]) for _, a in answers]
    assert np.median(spreads) > 0.005


def test_only_attributes_that_differ_are_adjusted_and_in_the_true_direction(answers):
    right_way = []
    for sale, answer in answers:
        for comp in answer.comps:
            for name in comp["adjustments"].keys() - GENERAL:
                assert comp["attributes"][name] != sale[name]
            if abs(larger := sale["living_m2"] - comp["attributes"]["living_m2"]) > 10:
                right_way.append(larger * comp["adjustments"]["living_m2"] > 0)
    assert np.mean(right_way) > 0.97


def test_market_time_recovers_the_growth_that_was_generated(answers):
    found = [(a.date, comp) for _, a in answers for comp in a.comps]
    years = sum(
        (date.fromisoformat(d) - date.fromisoformat(c["date"])).days / 365 for d, c in found
    )
    growth = sum(np.log1p(c["adjustments"].get("market_time", 0) / c["price"]) for _, c in found)
    assert growth / years == pytest.approx(np.log(1.06), abs=0.015)


def test_a_batch_agrees_with_single_queries_line_by_line(own_index, answers):
    index = comps.Index(own_index)
    valued = index.value(pl.DataFrame([sale for sale, _ in answers]))
    assert valued["value"].to_list() == pytest.approx([a.value for _, a in answers], rel=1e-5)
    assert valued["high"].to_list() == pytest.approx([a.high for _, a in answers], rel=1e-5)
    stored = index.sql("FROM comparables ORDER BY subject, rank").iter_rows(named=True)
    for row, comp in zip(stored, [c for _, a in answers for c in a.comps], strict=True):
        lines = comp["adjustments"]
        assert row["sale_id"] == comp["sale_id"]
        assert row["location"] == pytest.approx(lines.get("location", 0), abs=2)
        assert row["attributes"] == pytest.approx(
            sum(lines[n] for n in lines.keys() - GENERAL), abs=2
        )


def test_the_same_question_gets_the_same_answer(index_path, answers):
    sale, answer = answers[0]
    assert json.dumps(ask(comps.Index(index_path), sale).to_dict()) == json.dumps(answer.to_dict())


def test_limits_are_never_relaxed(index, known):
    sale = known.row(900, named=True)
    for answer in (index.query(42.5, -96.6), ask(index, sale, as_of=known["date"].min())):
        assert (answer.status, answer.value, answer.low, answer.comps) == (
            "no_comparables",
            None,
            None,
            [],
        )
    few = ask(index, sale, radius_m=100)
    assert 0 < len(few.comps) < 10 and "few_comparables" in few.flags
    assert max(comp["distance_m"] for comp in few.comps) <= 100
    assert len(ask(index, sale, comparables=3).comps) == 3


def test_the_default_date_is_the_day_after_the_latest_sale(index, known):
    assert index.query(41.2, -96.6).date == str(known["date"].max() + timedelta(days=1))


def test_a_parcels_own_sales_are_its_history(index, known):
    own = known.filter(pl.col("parcel_id") == known["parcel_id"].mode().min())
    assert own.height > 1
    parcel = own["parcel_id"][0]
    assert [s["sale_id"] for s in index.query(parcel=parcel).history] == own["sale_id"].to_list()
    assert len(index.query(parcel=parcel, as_of=own["date"][-1]).history) == own.height - 1


def test_an_attribute_unknown_on_both_sides_is_not_adjusted(known, unseen, tmp_path):
    number = pl.int_range(pl.len())
    gappy = known.head(600).with_columns(
        pl.when(number % 30 > 0).then("condition"), pl.when(number % 3 > 0).then("lot_m2")
    )
    comps.build_index(gappy, index=tmp_path, settings=QUICK)
    seen = set()
    for sale in unseen.drop("date", "parcel_id").head(30).iter_rows(named=True):
        sale |= {"condition": None, "lot_m2": None, "lat": sale["lat"] + 0.0001, "parcel_id": "new"}
        answer = ask(comps.Index(tmp_path), sale)
        assert answer.subject["assumed"] == ["condition"]
        for comp in answer.comps:
            gaps = {name for name in ("condition", "lot_m2") if comp["attributes"][name] is None}
            lines = comp["adjustments"]
            assert not gaps & lines.keys()
            assert comp["price"] + sum(lines.values()) == pytest.approx(
                comp["adjusted_price"], abs=2
            )
            seen |= gaps
    assert seen == {"condition", "lot_m2"}


def test_undated_land_is_valued_by_area_without_market_time(town, tmp_path):
    area = pl.Series(np.random.default_rng(0).lognormal(7, 1, 900).round())
    per_area = pl.col("price") / pl.col("living_m2") ** 0.6
    land = town.sales.head(900).select("lat", "lon", land_area=area, price=per_area * area)
    comps.build_index(land.head(700), index=tmp_path, settings=QUICK)
    index = comps.Index(tmp_path)
    assert errors(index, land.tail(200)).median() < 0.12
    small, large = (index.query(41.2, -96.6, attributes={"land_area": a}) for a in (800, 1600))
    assert large.value / small.value == pytest.approx(2, rel=0.1)
    assert large.value_per_area == pytest.approx(large.value / 1600)
    assert large.date is None and "undated" in large.flags
    assert not any("market_time" in comp["adjustments"] for comp in large.comps)


def test_attributes_swapped_together_add_up_and_stay_near_their_own_lines(
    answers, index, monkeypatch
):
    monkeypatch.setattr("comps.valuation.itemising._MOST_SWAPS", 1)
    exact, shared = [], []
    for sale, answer in answers:
        for comp, other in zip(answer.comps, ask(index, sale).comps, strict=True):
            lines = other["adjustments"]
            assert other["adjusted_price"] == pytest.approx(
                comp["price"] + sum(lines.values()), abs=2
            )
            assert all(comp["attributes"][name] != sale[name] for name in lines.keys() - GENERAL)
            for name in comp["adjustments"].keys() - GENERAL:
                exact.append(comp["adjustments"][name])
                shared.append(lines.get(name, 0))
    assert exact != shared and np.corrcoef(exact, shared)[0, 1] > 0.95
