import json
import shutil
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from towns import TINY

import comps
from comps.api import building
from comps.imagery.surveys import Imagery, Survey
from comps.model.tower import Tower


@pytest.fixture
def no_training(monkeypatch):
    def stop(*_):
        raise InterruptedError

    monkeypatch.setattr("comps.training.train.train_model", stop)


@pytest.fixture
def tonight(known, unseen):
    """Forty new sales, one corrected and one withdrawn."""
    new = unseen.head(40).with_columns(address=pl.lit("New Street"))
    sales = pl.concat([known, new]).filter(pl.col("sale_id") != "S001500")
    return sales.with_columns(pl.col("living_m2") + 20 * (pl.col("sale_id") == "S001900"))


def test_a_night_redoes_only_what_changed_and_equals_a_full_build(
    town, tonight, rebuild, own_index, tmp_path, monkeypatch, no_training
):
    parcels = town.parcels.with_columns(pl.col("bedrooms") + (pl.col("parcel_id") == "P000007"))
    full = shutil.copytree(own_index, tmp_path / "full", ignore=shutil.ignore_patterns("builds"))
    rebuild(tonight, parcels=parcels, index=full)
    before, judged, members = comps.Index(own_index).sql("FROM market_index"), [], Tower.members
    monkeypatch.setattr(Tower, "members", lambda t, p: judged.append(len(p.lat)) or members(t, p))
    monkeypatch.setattr(building.gate, "check_values", lambda *_, **__: {})
    assert rebuild(tonight, parcels=parcels)["trained"] is None
    assert sum(judged) == 40 + 1 + 1
    night, full = comps.Index(own_index), comps.Index(full)
    for table in ("sales", "parcels", "market_index"):
        assert_frame_equal(night.sql(f"FROM {table}"), full.sql(f"FROM {table}"))
    values = (index.value(parcels, store=False).drop("run", "build") for index in (night, full))
    assert_frame_equal(*values)
    assert not night.sql("FROM market_index").equals(before)


def test_an_unchanged_night_publishes_nothing(rebuild, own_index):
    assert rebuild()["status"] == "unchanged"
    assert comps.History(own_index).builds().height == 1


def test_a_month_old_model_is_replaced(tonight, rebuild, monkeypatch, no_training, capsys):
    monkeypatch.setattr(building, "id_time", lambda _: time.time() - 31 * 86400)
    with pytest.raises(InterruptedError):
        rebuild(tonight)
    assert "a month old" in capsys.readouterr().err


def test_a_model_that_errs_more_on_new_sales_is_replaced(
    known, unseen, rebuild, no_training, capsys
):
    erratic = np.random.default_rng(0).lognormal(0, 0.25, 150)
    new = unseen.head(150).with_columns(
        (pl.col("price") * erratic).cast(int), address=pl.lit("New")
    )
    with pytest.raises(InterruptedError):
        rebuild(pl.concat([known, new]))
    assert "median error on new sales" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda sales: sales.tail(1200), "there are 1,200 sales, and there were 2,000"),
        (lambda sales: sales.with_columns(pl.col("price") * 100), "the median value moved"),
        (lambda sales: sales.with_columns(-pl.col("lon")), "the same sales now lie elsewhere"),
        (lambda sales: sales.with_columns(pl.col("price").shuffle(0)), "moved|median error"),
    ],
)
def test_a_build_that_looks_wrong_is_held_back(spoil, reason, known, rebuild, own_index):
    before = comps.Index(own_index).query(41.2, -96.6)
    with pytest.raises(comps.RefusedError, match=reason):
        rebuild(spoil(known))
    assert comps.Index(own_index).query(41.2, -96.6) == before


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda rows: rows.head(4400), "4,400 rows of the parcels file|there were 5,000"),
        (lambda rows: rows.with_columns(living_m2=None), "parcels with living_m2 fell"),
        (lambda rows: rows.rename({"living_m2": "floor_m2"}), "parcels with living_m2 fell"),
        (lambda rows: rows.with_columns(pl.col("parcel_id") + "-0"), "ids are in the parcels file"),
    ],
)
def test_a_parcels_file_that_looks_wrong_is_held_back(spoil, reason, town, rebuild):
    with pytest.raises(comps.RefusedError, match=reason):
        rebuild(parcels=spoil(town.parcels))


def test_the_roll_is_the_parcels_file_on_the_lien_date(town, known, rebuild, own_index):
    listed = town.parcels.filter(pl.col("parcel_id") != known["parcel_id"][0])
    run = rebuild(parcels=listed, value_roll=True, roll_date="2025-01-01")["roll_run"]
    roll = comps.Index(own_index).sql("FROM valuations WHERE run = ?", [run])
    assert set(roll["parcel_id"]) == set(listed["parcel_id"])
    assert roll["date"].cast(str).unique().to_list() == ["2025-01-01"]


def test_the_gate_goes_by_the_last_sound_build(known, rebuild, own_index):
    build = rebuild(known.tail(1990))["build"]
    (own_index / "builds" / build / "arrays.bin").write_bytes(b"")
    with pytest.raises(comps.RefusedError, match="there were 2,000"):
        rebuild(known.tail(1200))
    assert rebuild()["status"] == "published"
    assert comps.Index(own_index).query(41.2, -96.6).status == "ok"


def test_a_night_of_new_sales_shares_the_listed_parcels(tonight, rebuild, own_index):
    build = own_index / "builds" / rebuild(tonight)["build"]
    assert {file.stat().st_nlink for file in build.glob("parcels*/*")} == {2}
    assert set(comps.History(own_index).verify().values()) == {None}


def test_a_timer_needs_no_flags_and_monitoring_reads_the_summary(cli, known, tmp_path, monkeypatch):
    known.head(300).write_csv(tmp_path / "export.csv")
    (tmp_path / "comps.toml").write_text(
        'sales = "export.csv"\nindex = "county"\nsummary = "last.json"\nvalue_roll = true\n'
        f'ignore = "wall"\nepochs = {TINY.epochs}\n[columns]\nprice = "price"\n'
    )

    def summary():
        return json.loads((tmp_path / "last.json").read_text())

    cli("build-index", "--config", tmp_path / "comps.toml")
    assert summary()["status"] == "published" and summary()["sales"] == 300
    monkeypatch.chdir(tmp_path)
    roll = cli("sql", "SELECT count(*) = (SELECT count(*) FROM parcels) FROM valuations")
    assert "True" in roll.stdout
    known.head(200).write_csv("export.csv")
    assert "--force" in cli("build-index", code=1).stderr and summary()["status"] == "refused"
    cli("build-index", "--force")
    assert summary()["sales"] == 200
    Path("comps.toml").write_text('sales = "export.csv"\nradius = 2000\nsummary = "last.json"')
    assert "Did you mean radius_m?" in cli("build-index", code=1).stderr
    assert summary()["status"] == "failed" and "radius" in summary()["message"]


def test_the_roll_is_valued_once_as_value_would(town, rebuild, own_index, monkeypatch):
    monkeypatch.setattr("comps.api.roll._PARCELS_PER_TASK", 1800)
    run = rebuild(value_roll=True)["roll_run"]
    assert rebuild(value_roll=True)["roll_run"] == run
    index = comps.Index(own_index)
    roll = index.sql("SELECT parcel_id, value FROM valuations ORDER BY parcel_id")
    asked = index.value(town.parcels.select("parcel_id"), store=False)
    assert (roll["value"] / asked["value"] - 1).abs().quantile(0.999) < 1e-5
    assert index.sql("SELECT count(DISTINCT subject) FROM comparables").item() == 5000


def test_a_halved_error_suggests_a_leak_unless_imagery_is_new(index, monkeypatch):
    earlier = index.build_of()
    better = earlier._replace(pool=earlier.pool._replace(residual=earlier.pool.residual / 5))
    monkeypatch.setattr(building.gate, "_values", lambda *_: np.ones(100))
    with pytest.raises(comps.RefusedError, match="median error"):
        building.gate.check_values(earlier, better, force=False)
    seeing = better._replace(imagery=Imagery([Survey("/chips", "chips", 0)], [], 0))
    assert building.gate.check_values(earlier, seeing, force=False)["value_shift"] == 0


def test_another_market_replaces_the_last_however_small(rebuild):
    elsewhere = comps.generate_town(100, centre=(52.0, 5.0), seed=3).sales
    assert rebuild(elsewhere, parcels=None, settings=TINY)["sales"] == 100
