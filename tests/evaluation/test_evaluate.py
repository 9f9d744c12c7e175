import tomllib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from towns import TINY, ask

import comps
from comps.evaluation.splits import make_rounds
from comps.features.frames import days
from comps.features.properties import Properties

SALES = comps.generate_town(500, seed=2).sales
SOURCE = comps.Settings(epochs=8, method="source")
PLAN = comps.Plan(lightgbm_trials=1, by=["wall"])


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluated")
    return path, comps.evaluate(SALES, index=path, settings=SOURCE, plan=PLAN)


def test_changing_the_held_out_prices_changes_no_value(evaluated, tmp_path):
    first = evaluated[1].values
    late = pl.col("sale_id").is_in(first["sale_id"].implode())
    shuffled = pl.when(late).then(pl.col("price").reverse() * 3).otherwise("price")
    second = comps.evaluate(
        SALES.with_columns(price=shuffled), index=tmp_path, settings=SOURCE, plan=PLAN
    )
    assert_frame_equal(
        first.drop("run", "price"), second.values.drop("run", "price"), check_exact=True
    )
    assert first["method"].n_unique() == 7 and first["value"].count() > 600


def test_every_method_is_scored_by_every_grouping_and_stored(evaluated):
    path, evaluation = evaluated
    stored = comps.Index(path).sql("FROM evaluations")
    assert_frame_equal(stored, evaluation.scores)
    assert set(stored["grouping"]) == {"all", "region", "price decile", "by wall"}
    assert set(stored.group_by("grouping", "method").agg(pl.sum("sales"))["sales"]) == {100}
    overall = stored.filter(grouping="all").rows_by_key("method", named=True, unique=True)
    assert overall["comps"]["mape"] < overall["nearest sales"]["mape"] / 2
    auc = [overall[m]["pair_auc"] for m in ("extra-trees baseline", "source ensemble", "comps")]
    assert 0.6 < auc[0] < auc[1] < auc[2]


def test_the_source_method_averages_prices_as_paid_or_declines(tmp_path):
    comps.build_index(SALES.head(400), index=tmp_path, settings=SOURCE)
    index, sale = comps.Index(tmp_path), SALES.row(450, named=True)
    answer = ask(index, sale, min_similarity=0.3)
    scores, prices = np.array([(c["similarity"], c["price"]) for c in answer.comps]).T
    assert answer.value == pytest.approx(scores @ prices / scores.sum(), rel=1e-3)
    assert scores.min() >= 0.3 and not any(c["adjustments"] for c in answer.comps)
    assert ask(index, sale, min_similarity=1.0).status == "none_similar"
    assert ask(index, sale, method="adjusted").comps[0]["adjustments"]


def rounds(split, **plan):
    lat, lon, none = SALES["lat"].to_numpy(), SALES["lon"].to_numpy(), np.zeros((500, 0))
    sales = Properties(lat, lon, days(SALES), none, none)
    return make_rounds(split, comps.Plan(**plan), sales, SALES["sale_id"], (lat > 41.2) * 1, 0)


def test_splits_keep_their_promises():
    day, north = days(SALES), SALES["lat"].to_numpy() > 41.2
    for known, held_out in (*rounds("time"), *rounds("rolling")):
        assert day[known].max() < day[held_out].min()
    assert (sum(r.held_out for r in rounds("rolling")) == rounds("time")[0].held_out).all()
    ((known, held_out),) = rounds("region")
    for side in (north, ~north):
        assert day[known & side].max() < day[held_out & side].min()
        assert held_out[side].mean() == pytest.approx(0.2, abs=0.02)
    ((known, held_out),) = rounds("location")
    assert not set(SALES["parcel_id"].filter(known)) & set(SALES["parcel_id"].filter(held_out))
    given = SALES.select("sale_id", Split=pl.Series(["Train", "val", "TEST", None] * 125))
    assert [mask.sum() for mask in rounds("given", split_file=given)[0]] == [250, 125]


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        (("--split", "rolling", "--step-days", 150, "--baseline", "logistic"), SALES.columns),
        (("--baseline", "knn"), ["lat", "lon", "price", "living_m2"]),
        (("--baseline", "svm", "--region", "wall"), SALES.columns),
    ],
)
def test_the_command_prints_each_method(options, columns, cli, tmp_path):
    SALES.head(150).select(columns).write_csv(tmp_path / "sales.csv")
    quick = ("--epochs", 2, "--lightgbm-trials", 1, "--index", tmp_path / "index")
    shown = cli("evaluate", tmp_path / "sales.csv", *options, *quick).stdout
    assert all(text in shown for text in ("nearest sales", "lightgbm", "PRB", "price decile"))


def test_tuning_resumes_and_writes_a_config_that_train_takes(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SALES.head(150).write_csv("sales.csv")
    for trials in (1, 2):
        assert (
            f"After {trials} trials"
            in cli("tune", "sales.csv", "--minutes", 0, "--epochs", 3, "--layers", 8).stdout
        )
    tuned = comps.Settings(**tomllib.loads((tmp_path / "tuned.toml").read_text()))
    searched = ("learning_rate", "schedule", "optimiser", "dropout", "layers", "candidates")
    assert replace(tuned, **{name: getattr(TINY, name) for name in searched}) == TINY
    cli("train", "sales.csv", "--config", "tuned.toml")
