"""Pinning, excluding and narrowing the comparables."""

import json
import shlex
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from towns import ROLES, TINY, ask, haversine_m

import comps
from comps.report.repeating import repeating_command

PARCEL = "P000007"


def ids(answer):
    return [comp["sale_id"] for comp in answer.comps]


def pinned(answer):
    return {comp["sale_id"]: comp["breaks"] for comp in answer.comps if comp["pinned"]}


def adds_up(answer):
    weights = [comp["weight"] for comp in answer.comps]
    assert answer.status == "ok" and answer.low < answer.value < answer.high
    assert sum(weights) == pytest.approx(1) and weights == sorted(weights, reverse=True)
    total = sum(comp["weight"] * comp["adjusted_price"] for comp in answer.comps)
    assert total == pytest.approx(answer.value, abs=0.02)
    for comp in answer.comps:
        adjusted = comp["price"] + sum(comp["adjustments"].values())
        assert adjusted == pytest.approx(comp["adjusted_price"], rel=1e-5)
    assert len({comp["parcel_id"] for comp in answer.comps}) == len(answer.comps)
    return answer


@pytest.fixture(scope="module")
def usual(index):
    return index.query(parcel=PARCEL)


@pytest.fixture(scope="module")
def around(index, usual):
    """Each sale, with its distance from the usual subject, and whether it is its parcel's last."""
    here, sales = (usual.subject["lat"], usual.subject["lon"]), index.sql("FROM sales")
    metres = [haversine_m(*here, *point) for point in sales["lat", "lon"].rows()]
    last = pl.col("date") == pl.max("date").over("parcel_id")
    return sales.with_columns(metres=pl.Series(metres), last=last).sort("metres")


@pytest.fixture(scope="module")
def sound(around):
    return around.filter("last", pl.col("suspect").is_null(), pl.col("parcel_id") != PARCEL)


@pytest.fixture(scope="module")
def kept_apart(town, tmp_path_factory):
    path, settings = tmp_path_factory.mktemp("apart") / "index", replace(TINY, keep_apart="wall")
    comps.build_index(town.sales.head(300), index=path, settings=settings)
    return comps.Index(path)


def test_a_type_that_never_sold_is_not_valued_as_another(kept_apart, town):
    subjects = town.parcels.head(2).with_columns(wall=pl.Series(["glass", "BRICK"]))
    valued = kept_apart.value(subjects, store=False)
    assert valued["status"].to_list() == ["no_comparables", "ok"]
    assert valued["value"][0] is None and "new_category" in valued["flags"][0]
    assert kept_apart.value(subjects.head(1), store=False)["n_comps"].item() == 0


def test_an_excluded_sale_gives_way_to_the_next(index, usual):
    answer = adds_up(index.query(parcel=PARCEL, exclude=ids(usual)[:2]))
    assert len(answer.comps) == 10 and set(ids(answer)) >= set(ids(usual)[2:])
    assert not set(ids(answer)) & set(ids(usual)[:2])
    assert answer.overrides == [f"Excluded: {ids(usual)[0]}, {ids(usual)[1]}."]
    assert usual.overrides == []


def test_pinning_the_heaviest_comparable_changes_nothing(index, usual):
    answer = adds_up(index.query(parcel=PARCEL, pin=ids(usual)[0]))
    assert pinned(answer) == {ids(usual)[0]: []}
    assert ids(answer) == ids(usual) and answer.value == pytest.approx(usual.value, rel=1e-4)


def test_a_pinned_sale_counts_however_poor_it_is(index, sound):
    far = sound.filter(pl.col("metres") < 2900).row(-1, named=True)
    answer = adds_up(index.query(parcel=PARCEL, pin=[far["sale_id"]]))
    comp = next(comp for comp in answer.comps if comp["pinned"])
    assert len(answer.comps) == 10 and comp["weight"] >= 1 / 11 and comp["breaks"] == []
    assert comp["distance_m"] == pytest.approx(far["metres"], abs=0.1)


def test_a_pinned_sale_is_marked_with_each_rule_that_it_breaks(index, usual, around, sound):
    near = sound.filter(pl.col("metres").is_between(200, 2900))
    first, last = near.sort("date")[[0, -1]].iter_rows(named=True)
    unlike = near.filter(pl.col("wall") != usual.subject["attributes"]["wall"])["sale_id"][0]
    resold = around.filter(~pl.col("last"), pl.col("metres") > 1).row(0, named=True)
    cases = [
        ("outside the radius", first["sale_id"], {"radius_m": 150}),
        ("older than the limit", first["sale_id"], {"max_age_days": 200}),
        ("not sold before the valuation date", last["sale_id"], {"as_of": last["date"]}),
        ("does not match in wall", unlike, {"match": ["wall"]}),
        ("its parcel sold again since", resold["sale_id"], {}),
        ("the subject's own parcel", first["sale_id"], {"parcel": first["parcel_id"]}),
    ]
    for rule, sale, question in cases:
        answer = adds_up(index.query(**{"parcel": PARCEL} | question, pin=[sale]))
        assert pinned(answer) == {sale: [rule]}


def test_a_pinned_sale_gives_a_value_where_none_is_in_reach(index, usual):
    question = {"lat": 41.5, "lon": -96.6, "attributes": usual.subject["attributes"]}
    assert index.query(**question).status == "no_comparables"
    answer = adds_up(index.query(**question, pin=ids(usual)[:1]))
    assert pinned(answer) == {ids(usual)[0]: ["outside the radius"]} and len(answer.comps) == 1


def test_more_pins_than_places_are_all_used(index, sound):
    sales = sound["sale_id"][100:104].to_list()
    assert set(ids(adds_up(index.query(parcel=PARCEL, pin=sales, comparables=2)))) == set(sales)


def test_an_own_list_is_used_alone_and_scored_against_ours(index, usual, sound):
    own = [ids(usual)[0], *sound["sale_id"][300:302]]
    answer = adds_up(index.query(parcel=PARCEL, own=own))
    assert set(ids(answer)) == set(own) and "few_comparables" not in answer.flags
    theirs, ours, shared = answer.comparison.values()
    assert (ours["value"], ours["sale_ids"]) == (usual.value, ids(usual))
    assert theirs["value"] == answer.value and shared == own[:1]
    assert theirs["mean_distance_m"] > ours["mean_distance_m"]


@pytest.mark.parametrize(
    "limits",
    [
        {"max_age_days": 12},
        {"match": ["wall", "bedrooms", "condition"], "max_age_days": 250},
        {"match": ["year_built"]},
        {"radius_m": 400, "match": ["condition"], "max_age_days": 400},
    ],
    ids=str,
)
def test_narrowing_finds_every_sale_that_brute_force_does(index, known, limits):
    """With room for all that are eligible, the comparables must be exactly those."""
    sales, found = known.to_dicts(), 0
    for subject in sales[900::160]:
        earlier = [sale for sale in sales if sale["date"] < subject["date"]]
        eligible = [
            sale["sale_id"]
            for sale in {sale["parcel_id"]: sale for sale in earlier}.values()
            if sale["parcel_id"] != subject["parcel_id"]
            and (subject["date"] - sale["date"]).days <= limits.get("max_age_days", np.inf)
            and all(sale[name] == subject[name] for name in limits.get("match", ()))
            and haversine_m(sale["lat"], sale["lon"], subject["lat"], subject["lon"])
            <= limits.get("radius_m", 3000)
        ]
        answer = ask(index, subject, comparables=100, exclude=eligible[:1], **limits)
        assert sorted(ids(answer)) == sorted(eligible[1:])
        found += len(answer.comps)
    assert found > 15


def test_a_sale_exactly_as_old_as_the_limit_counts(index, usual):
    comp = max(usual.comps, key=lambda comp: comp["date"])
    age = (date.fromisoformat(usual.date) - date.fromisoformat(comp["date"])).days
    assert comp["sale_id"] in ids(index.query(parcel=PARCEL, max_age_days=age))
    assert comp["sale_id"] not in ids(index.query(parcel=PARCEL, max_age_days=age - 1))


def test_limits_are_never_relaxed_to_get_a_value(index, usual):
    later = date.fromisoformat(usual.date) + timedelta(30)
    answer = index.query(parcel=PARCEL, as_of=later, max_age_days=20)
    assert (answer.status, answer.value) == ("no_comparables", None)
    assert "too old" in answer.notes[1] and "20 days" in answer.overrides[0]


def test_a_batch_narrows_as_single_queries_do(index, unseen, usual):
    limits = {"match": ["wall"], "max_age_days": 300, "exclude": ids(usual), "radius_m": 900}
    valued = index.value(unseen.head(8), store=False, **limits)
    singly = [ask(index, sale, **limits).value for sale in unseen.head(8).to_dicts()]
    assert valued["value"].to_list() == pytest.approx(singly, rel=1e-5)


def test_matching_an_assumed_attribute_says_so(index):
    answer = adds_up(index.query(41.2, -96.6, parcel="new", match="wall"))
    assert answer.overrides == ["Comparables must match the subject's wall, which is assumed."]
    assert {c["attributes"]["wall"] for c in answer.comps} == {answer.subject["attributes"]["wall"]}


def test_kinds_that_are_kept_apart_never_meet_unless_pinned(kept_apart, town):
    for sale in town.sales[300:310].to_dicts():
        answer = adds_up(ask(kept_apart, sale))
        assert {comp["attributes"]["wall"] for comp in answer.comps} == {sale["wall"]}
        assert answer.overrides == []
    other = town.sales[:300].filter(pl.col("wall") != sale["wall"])["sale_id"][-1]
    assert "does not match in wall" in pinned(ask(kept_apart, sale, pin=[other]))[other]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"pin": ["S999999"]}, "no sale S999999"),
        ({"exclude": [""]}, "has no sale"),
        ({"pin": ["S000005"], "exclude": ["S000005"]}, "both pinned and excluded"),
        ({"match": ["wal"]}, "Did you mean wall"),
        ({"match": ["address"]}, "only carried for display"),
        ({"max_age_days": 0}, "whole number from 1"),
        ({"max_age_days": "a year"}, "whole number from 1"),
        ({"comparables": 0}, "from 1 to 100"),
        ({"radius_m": -1}, "from 1 to"),
        ({"exclude": [f"S{n:06}" for n in range(1, 102)]}, "At most 100"),
    ],
)
def test_a_mistaken_judgement_is_explained(index, question, message):
    with pytest.raises(comps.CompsError, match=message):
        index.query(parcel=PARCEL, **question)


def test_two_sales_of_one_parcel_cannot_both_be_pinned(index, known):
    first, second = known.filter(pl.len().over("parcel_id") == 2).sort("parcel_id")["sale_id"][:2]
    with pytest.raises(comps.CompsError, match=f"{first} and {second} are sales of one parcel"):
        index.query(parcel=PARCEL, pin=[first, second])


def test_the_command_line_shows_each_override(cli, index_path, usual, sound):
    far, best = sound["sale_id"][-1], ids(usual)[0]
    words = f"--pin {far} --exclude {best} --radius-m 800 --comparables 4 --max-age-days 900"
    text = cli("query", "--parcel", PARCEL, *words.split(), "--index", index_path).stdout
    for line in (
        f"Pinned: {far}.",
        f"Excluded: {best}.",
        "The radius is 800 m, where the build has 3,000 m.",
        "The number of comparables is 4, where the build has 10.",
        f"{far} is pinned against a rule: outside the radius",
    ):
        assert f"* {line}" in text
    text = cli(
        "query", "--parcel", PARCEL, "--own", far, "--own", best, "--index", index_path
    ).stdout
    assert "In both lists: 1" in text and f"{usual.value:,.0f}" in text


def test_an_answer_carries_the_question_that_repeats_it(cli, index, unseen, usual):
    sale = unseen.row(3, named=True)
    limits = {"pin": ids(usual)[1], "match": ("wall",), "radius_m": np.float32(950.5)}
    answer = ask(index, sale, later_sales=True, exclude=ids(usual)[2:4], **limits)
    assert set(answer.question["attributes"]) == sale.keys() - set(ROLES)
    assert index.query(**json.loads(json.dumps(answer.question))) == answer
    words = shlex.split(" ".join(repeating_command(answer.question, answer.build)))[1:]
    again = cli(*words, "--format", "json", "--index", index.path).stdout
    assert json.loads(again) == answer.to_dict()


def test_the_source_method_takes_a_pinned_sale_however_dissimilar(awkward):
    sale, other = awkward.sql("FROM sales ORDER BY price")[[100, -1]].iter_rows(named=True)
    question = {"parcel": sale["parcel_id"], "pin": [other["sale_id"]]}
    assert len(adds_up(awkward.query(**question, min_similarity=1)).comps) == 1
    answer = adds_up(awkward.query(**question, min_similarity=0))
    assert len(answer.comps) == 10 and other["sale_id"] in pinned(answer)


def test_undated_sales_have_no_age(awkward):
    with pytest.raises(comps.CompsError, match="no dates"):
        awkward.query(13.6, 100.7, max_age_days=30)
