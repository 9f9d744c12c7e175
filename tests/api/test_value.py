import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import comps
from comps.api import valuing


def test_every_subject_gets_a_row_in_order_whatever_is_wrong_with_it(own_index, tmp_path):
    (tmp_path / "subjects.csv").write_text(
        "Loan,Parcel ID,Latitude,Longitude,Date,LIVING_M2,wall,status\n"
        "a,,41.2,-96.6,2024-10-01,140,BRICK,open\n"
        "b,,12,100,,140,,\n"
        "c,P000002,,,,,,\n"
        "d,nowhere,,,,,,\n"
        "e,,41.2,-96.6,last week,140,,\n"
        "f,,41.2,-96.6,,large,,\n"
        "g,,141.2,-96.6,,140,,\n"
        "h,,41.2,-96.6,,140,straw,\n"
    )
    index = comps.Index(own_index)
    valued = index.value(tmp_path / "subjects.csv", as_of="2024-11-05")
    assert valued.select("Loan", "status", "problem", "n_comps").rows() == [
        ("a", "ok", None, 10),
        ("b", "no_comparables", None, 0),
        ("c", "ok", None, 10),
        ("d", "no_position", None, 0),
        ("e", "bad_input", "bad date", 0),
        ("f", "bad_input", "living_m2 is not a number", 0),
        ("g", "bad_input", "bad position", 0),
        ("h", "ok", None, 10),
    ]
    assert (valued["value"].is_null() == (valued["status"] != "ok")).all()
    assert valued["date"][:2].to_list() == [date(2024, 10, 1), date(2024, 11, 5)]
    assert "new_category" in valued["flags"][-1] and "new_category" not in valued["flags"][0]
    stored = index.sql("FROM valuations WHERE run = ? ORDER BY subject", [valued["run"][0]])
    assert json.loads(stored["other_columns"][0]) == {"Loan": "a", "status": "open"}
    assert_frame_equal(stored.drop("other_columns"), valued.drop("Loan", "status_given"))
    assert index.sql("SELECT DISTINCT subject FROM comparables ORDER BY 1").rows() == [
        (1,),
        (3,),
        (8,),
    ]


def test_a_batch_with_nothing_to_value_is_still_a_result(own_index):
    valued = comps.Index(own_index).value(pl.DataFrame({"parcel_id": ["nowhere"]}))
    assert valued["status"].to_list() == ["no_position"]


def test_blocks_threads_and_pandas_change_nothing(index, town, own_index, monkeypatch):
    whole = index.value(town.parcels, store=False).drop("run")
    monkeypatch.setattr(valuing, "_BLOCK", 1700)
    in_blocks = comps.Index(own_index).value(town.parcels.to_pandas()).drop("run")
    assert (in_blocks["value"] / whole["value"] - 1).abs().quantile(0.999) < 1e-5
    assert in_blocks["subject"].to_list() == list(range(1, 5001))
    assert (
        comps.Index(own_index).sql("SELECT count(DISTINCT subject) FROM comparables").item() == 5000
    )
    with ThreadPoolExecutor(4) as threads:
        single = list(threads.map(lambda p: index.query(parcel=p).value, whole["parcel_id"][:40]))
    assert single == pytest.approx(whole["value"][:40].to_list(), rel=1e-5)


def test_a_price_among_the_subjects_changes_nothing(index, unseen):
    values = [index.value(s, store=False)["value"] for s in (unseen, unseen.drop("price"))]
    assert values[0].equals(values[1])


def test_a_mistyped_column_stops_the_batch(index, unseen):
    with pytest.raises(comps.CompsError, match=r"livng_m2\. Did you mean living_m2"):
        index.value(unseen.rename({"living_m2": "livng_m2"}), store=False)


def test_sql_returns_awkward_results_and_cannot_change_the_tables(index):
    assert index.sql("SELECT 1 AS a, 2 AS a, INTERVAL 2 DAY AS b").row(0) == (1, 2, "2 days")
    assert index.sql("SELECT union_value(n := 2)").item() == "2"
    with pytest.raises(comps.CompsError):
        index.sql("DELETE FROM sales")
    index.sql("DROP VIEW sales")
    assert index.sql("SELECT count(embedding) FROM sales").item() == 2000


def test_an_answer_gives_its_comparables_as_a_frame(index):
    answer = index.query(parcel="P000002")
    frame = answer.to_frame()
    lines = frame.select(pl.sum_horizontal(pl.col("^adjust_.*$"))).to_series()
    assert (frame["price"] + lines - frame["adjusted_price"]).abs().max() < 2
    assert frame["date"].dtype == pl.Date and frame.height == 10


def test_awkward_python_values_are_taken(index):
    assert index.query("41.2", "-96.6", comparables=np.int64(3)) == index.query(
        41.2, -96.6, comparables=3
    )
    subjects = pl.DataFrame(
        {"lat": 41.2, "lon": -96.6, "value": 1, "value_given": 2, "wait": timedelta(3)}
    )
    assert index.value(subjects, store=False).row(0)[-3:] == (1, 2, 3)
