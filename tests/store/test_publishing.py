import json
import shutil
import subprocess
import sys
from dataclasses import replace

import duckdb
import polars as pl
import pytest
from kills import kill_builds
from towns import QUICK, TINY

import comps
from comps import CompsError
from comps.store import layout, publish

TABLES = {
    "sales",
    "parcels",
    "valuations",
    "comparables",
    "rejected_rows",
    "builds",
    "market_index",
}


def outside(index, statement, read_only=True):
    """Ask through the door from another process and folder, as any DuckDB client would."""
    script = (
        "import duckdb, json, sys;"
        f"door = duckdb.connect(sys.argv[1], read_only={read_only});"
        "print(json.dumps(door.execute(sys.argv[2]).fetchall()))"
    )
    command = [sys.executable, "-c", script, index / "comps.duckdb", statement]
    return json.loads(subprocess.run(command, cwd="/", capture_output=True, check=True).stdout)


def test_any_client_sees_the_tables_and_results_across_builds(own_index, unseen, known, rebuild):
    comps.Index(own_index).value(unseen.head(7))
    with duckdb.connect(own_index / "comps.duckdb", read_only=True) as open_session:
        rebuild(known.tail(1990))
        assert open_session.execute("SELECT count(*) FROM sales").fetchone() == (2000,)
    assert {name for (name,) in outside(own_index, "SHOW TABLES")} >= TABLES
    counts = ", ".join(
        f"(SELECT count(*) FROM {t})" for t in ("sales", "parcels", "valuations", "comparables")
    )
    assert outside(own_index, f"SELECT {counts}") == [[1990, 5000, 7, 70]]
    assert outside(own_index, "SELECT is_current FROM builds ORDER BY build") == [[False], [True]]


def test_a_moved_index_works_even_under_an_awkward_name(own_index, unseen):
    moved = shutil.move(own_index, own_index.parent / "it's [a] *ดัชนี* x=1 {sales}")
    comps.Index(moved).value(unseen.head(2))
    assert outside(moved, "SELECT count(*) FROM valuations") == [[2]]
    assert (
        comps.Index(moved).query(41.2, -96.6).comps[0]["attributes"]["address"].endswith("Street")
    )


def test_tables_that_a_user_saved_in_the_door_are_kept(own_index, known, rebuild):
    comps.Index(own_index)
    outside(own_index, "CREATE TABLE mine AS SELECT 42", read_only=False)
    rebuild(known.tail(1990))
    (kept,) = own_index.glob("comps-edited-*.duckdb")
    with duckdb.connect(kept, read_only=True) as database:
        assert database.execute("FROM mine").fetchall() == [(42,)]


def test_a_failed_build_leaves_the_last_one_answering(own_index, known, rebuild, monkeypatch):
    before = comps.Index(own_index).query(41.2, -96.6)
    files = set(own_index.rglob("*"))
    with pytest.raises(CompsError):
        rebuild(known.head(5))

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(publish, "write_shards", full_disk)
    with pytest.raises(OSError, match="No space"):
        rebuild(known.tail(1990))
    assert comps.Index(own_index).query(41.2, -96.6) == before
    assert set(own_index.rglob("*")) == files


def test_an_open_index_follows_a_new_build(own_index, known, rebuild):
    index = comps.Index(own_index)
    before = index.query(41.2, -96.6)
    name = rebuild(known.tail(1990))["build"]
    assert index.query(41.2, -96.6).build == name != before.build


def test_a_second_builder_is_told_so(own_index, rebuild):
    with layout.build_lock(own_index), pytest.raises(CompsError, match="Another build is running"):
        rebuild()


def test_the_model_is_reused_until_it_no_longer_fits(
    known, rebuild, own_index, monkeypatch, capsys
):
    model = comps.Index(own_index).info()["model"]
    new_category = known.with_columns(known["wall"].clone().scatter(0, "straw"))
    assert rebuild(new_category.select(reversed(known.columns)))["model"] == model
    assert comps.Index(own_index).query(41.2, -96.6, attributes={"wall": "straw"}).status == "ok"

    def stop(*_):
        raise InterruptedError

    monkeypatch.setattr("comps.training.train.train_model", stop)
    for reason, change in {
        "the columns have changed": {"sales": known.with_columns(floors=pl.col("bedrooms") % 2)},
        "the price basis has changed": {"reading": comps.Reading({"land_area": "lot_m2"})},
        "settings have changed (radius_m)": {"settings": replace(QUICK, radius_m=500)},
        "the sales cover other territory": {"sales": known.with_columns(pl.col("lat") + 1)},
        "living_m2 has another scale": {"sales": known.with_columns(pl.col("living_m2") * 10.76)},
        "the number of sales has changed": {"sales": known.tail(1500)},
        "it has seen later sales": {"sales": known.head(1900)},
        "you asked for it": {"retrain": True},
    }.items():
        with pytest.raises(InterruptedError):
            rebuild(force=True, **change)
        assert f"Training, as {reason}" in capsys.readouterr().err


def test_a_cut_file_is_named_and_a_rebuild_mends_it(own_index, rebuild):
    (shard, *_) = own_index.glob("builds/*/shards/*")
    shard.write_bytes(shard.read_bytes()[:100])
    with pytest.raises(CompsError, match=f"{shard.name} is missing or damaged"):
        comps.Index(own_index).query(41.2, -96.6)
    rebuild()
    assert comps.Index(own_index).query(41.2, -96.6).status == "ok"


def test_an_older_format_is_built_afresh(own_index, rebuild):
    for manifest in own_index.glob("*/*/manifest.json"):
        manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 1}))
    with pytest.raises(CompsError, match=r"format 1.*build-index again"):
        comps.Index(own_index).query(41.2, -96.6)
    assert rebuild(settings=TINY)["status"] == "published"


def test_a_newer_format_is_refused(own_index):
    (manifest,) = own_index.glob("builds/*/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(CompsError, match=r"format 99.*Upgrade comps"):
        comps.Index(own_index).query(41.2, -96.6)


def test_a_copy_without_its_results_still_answers(own_index):
    shutil.rmtree(own_index / "results")
    assert comps.Index(own_index).query(41.2, -96.6).status == "ok"


def test_builds_killed_at_random_never_reach_a_reader(tmp_path):
    counts = kill_builds(tmp_path, kills=6)
    assert counts["answers"] > 10
    assert [counts[fault] for fault in ("mixed", "lost", "damaged", "left")] == [0, 0, 0, 0]
