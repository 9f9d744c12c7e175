"""Absurd prices, strange subjects, small and falling markets."""

from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from towns import QUICK, ask, errors

import comps


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    sales, path = comps.generate_town(400, seed=5).sales, tmp_path_factory.mktemp("small")
    comps.build_index(sales.head(300), index=path)
    return sales, comps.Index(path)


def test_a_market_of_300_sales_works(small):
    sales, index = small
    assert errors(index, sales.tail(100)).median() < 0.075


def test_absurd_prices_are_listed_and_leave_their_neighbours_alone(small, tmp_path):
    sales, clean = small
    known, price, day = sales.head(300), sales["price"].head(300), sales["date"].head(300)
    deed = [290, 291, 292]
    price = price.scatter([280, 285], [price[280] * 10, price[285] // 8]).scatter(
        deed, price[deed].sum()
    )
    comps.build_index(known.with_columns(price, day.scatter(deed, day[290])), index=tmp_path)
    spoiled = comps.Index(tmp_path)
    reasons = dict(spoiled.sql("SELECT sale_id, reason FROM suspect_sales").rows())
    assert [reasons.get(known["sale_id"][row], "")[:9] for row in (280, 285, *deed)] == [
        *("far above", "far below"),
        *["one price"] * 3,
    ]
    next_door = (
        known[[280, 285, *deed]]
        .drop("sale_id", "date", "price")
        .with_columns(pl.col("lat") + 0.0003, parcel_id=pl.lit("new"))
    )
    before, after = (index.value(next_door, store=False)["value"] for index in (clean, spoiled))
    assert (after / before - 1).abs().max() < 0.05


def test_a_market_that_turns_and_falls_is_followed(town, tmp_path):
    years = (pl.col("date") - pl.date(2024, 1, 1)).dt.total_days().clip(0) / 365
    sales = town.sales.with_columns(pl.col("price") * (-0.22 * years).exp())
    comps.build_index(sales.head(2000), index=tmp_path, settings=QUICK)
    unseen = sales.tail(500)
    ratio = comps.Index(tmp_path).value(unseen.drop("price"))["value"] / unseen["price"]
    assert ratio.median() == pytest.approx(1, abs=0.035)


@pytest.mark.parametrize("strange", [{"living_m2": -140}, {"condition": 55}, {"year_built": 19}])
def test_a_subject_unlike_any_sale_gets_no_number(strange, index):
    answer = index.query(parcel="P000002", attributes=strange)
    assert (answer.status, answer.value, answer.comps) == ("unlike_any_sale", None, [])


def test_doubt_grows_with_every_reason_for_it(index, unseen):
    sale = unseen.row(0, named=True)
    usual = ask(index, sale)
    odd = ask(index, sale | {"bedrooms": 8, "living_m2": 60})
    late = ask(index, sale, as_of=sale["date"] + timedelta(days=900))
    few, far = ask(index, sale, comparables=1), ask(index, sale | {"lat": sale["lat"] + 0.03})
    assert "unusual_subject" in odd.flags and "far_ahead" in late.flags
    for answer in (odd, late, few, far):
        assert answer.fsd > 1.05 * usual.fsd
    assert np.log(usual.high / usual.value) == pytest.approx(1.28 * usual.fsd, rel=0.15)


def test_dates_far_ahead_are_refused_and_past_ones_say_so(index, known):
    assert index.query(parcel="P000002", as_of="2035-01-01").status == "too_far_ahead"
    day = known["date"][300]
    earlier, either = (
        index.query(parcel="P000002", as_of=day, later_sales=b) for b in (False, True)
    )
    assert "retrospective" in earlier.flags and "later_sales" in either.flags
    assert max(c["date"] for c in earlier.comps) < str(day) < max(c["date"] for c in either.comps)
