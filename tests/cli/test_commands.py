import csv
import io
import json
import subprocess
import sys

import polars as pl
import pytest

from comps.cli.output import aligned, frame_text

POINT = ("--lat", 41.2, "--lon", -96.6)


def test_every_format_gives_the_same_answer(cli, index_path):
    def query(form):
        return cli(
            "query", *POINT, "--set", "Wall= BRICK", "--index", index_path, "--format", form
        ).stdout

    answer, table = json.loads(query("json")), query("table")
    ids = [comp["sale_id"] for comp in answer["comps"]]
    subject, *rows = csv.DictReader(io.StringIO(query("csv")))
    point, *features = json.loads(query("geojson"))["features"]
    assert answer["subject"]["attributes"]["wall"] == "brick"
    assert float(subject["value"]) == point["properties"]["value"] == answer["value"]
    assert [row["sale_id"] for row in rows] == [f["properties"]["sale_id"] for f in features] == ids
    assert point["geometry"]["coordinates"] == [-96.6, 41.2]
    assert all(text in table for text in (f"{answer['value']:,.0f}", answer["build"], *ids))
    assert f"{answer['comps'][9]['adjustments']['location']:+,.0f}" in table


def test_train_then_build_then_value_then_sql(cli, known, unseen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spoiled = known.head(300).with_columns(known["price"].head(300).scatter(0, 1))
    spoiled.rename({"price": "Amount"}).write_csv("sales.csv")
    unseen.head(20).write_csv("subjects.csv")
    (tmp_path / "quick.toml").write_text("epochs = 2\ncomparables = 5\n")
    market = ("sales.csv", "--column", "price=Amount", "--config", "quick.toml", "--comparables", 4)
    model = cli("train", *market).stdout.split()[-1].rstrip(".")
    built = cli("build-index", *market)
    assert "1 rejected: token price" in built.stderr and "Training" not in built.stderr
    assert json.loads(cli("info", "--format", "json").stdout)["model"] == model
    assert model in cli("info").stdout
    cli("value", "subjects.csv", "--out", "values.parquet")
    printed = pl.read_csv(io.StringIO(cli("-q", "value", "subjects.csv", "--no-store").stdout))
    assert printed["value"].equals(pl.read_parquet("values.parquet")["value"])
    assert (
        cli("sql", "SELECT count(*) AS n FROM comparables", "--format", "csv").stdout == "n\n80\n"
    )
    assert "token price" in cli("sql", "FROM rejected_rows").stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("query",), "give both --lat and --lon, or --parcel"),
        (("query", "--lat", 141.2, "--lon", 5), "Latitude 141.2 is not from -90 to 90"),
        (("query", "--lat", "nan", "--lon", 5), "Latitude nan"),
        (("query", *POINT, "--set", "bedroms=3"), "Did you mean bedrooms?"),
        (("query", *POINT, "--set", "pool=1"), "Known: living_m2, lot_m2"),
        (("query", *POINT, "--set", "bedrooms=many"), "bedrooms is a number"),
        (("query", *POINT, "--set", "wall=brik"), "Did you mean brick?"),
        (("query", *POINT, "--as-of", "03/04/2024"), "YYYY-MM-DD"),
        (("query", *POINT, "--radius-m", -1), "radius_m must be from 1"),
        (("build-index", "absent.csv"), "absent.csv: No such file"),
        (("build-index", "absent.csv", "--layers", "wide"), "layers must be up to 8 numbers"),
        (("value", "absent.csv", "--out", "values.txt"), "end the name in .csv"),
        (("sql", "FROM nothing"), "nothing does not exist"),
    ],
)
def test_bad_input_gets_one_clear_message(words, message, cli, index_path):
    result = cli(*words, "--index", index_path, code=1)
    assert message in result.stderr and not result.stdout


def test_without_an_index_nothing_is_created(cli, tmp_path):
    for words in (("query", *POINT), ("info",), ("sql", "SELECT 1"), ("value", "subjects.csv")):
        assert "Run comps build-index" in cli(*words, "--index", tmp_path / "none", code=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_point_with_nothing_near_is_a_result_that_says_what_to_do(cli, index_path):
    result = cli("query", "--lat", 10, "--lon", 10, "--index", index_path, "--format", "json")
    assert json.loads(result.stdout)["status"] == "no_comparables"
    assert "around latitude 41." in result.stderr and "--radius-m" in result.stderr


def test_the_output_never_replaces_the_input(cli, index_path, tmp_path):
    (subjects := tmp_path / "subjects.csv").write_text("lat,lon\n41.2,-96.6\n")
    cli("value", subjects, "--out", subjects, "--index", index_path, code=1)
    assert subjects.read_text() == "lat,lon\n41.2,-96.6\n"


def test_text_stays_text_in_a_spreadsheet_and_a_terminal():
    cells = pl.DataFrame({"=a": ["=1+1", "@x", "-2+3", "-2.5", "a=b"], "n": -3})
    written = ["'=a,n", "'=1+1,-3", "'@x,-3", "'-2+3,-3", "-2.5,-3", "a=b,-3"]
    assert frame_text(cells, "csv").split() == written
    assert "\x1b" not in frame_text(pl.DataFrame({"a": ["\x1b[2J"]}), "table")
    assert aligned([["ที่ดิน", "1"], ["abc", "2"]], [False, True]) == "ที่ดิน  1\nabc  2"


def test_answering_imports_no_training_library(own_index, tmp_path):
    (tmp_path / "subjects.csv").write_text("lat,lon\n41.2,-96.6\n")

    def imported(*words):
        script = "import sys, comps.cli; comps.cli.main(standalone_mode=False); print(*sys.modules)"
        command = [sys.executable, "-c", script, *map(str, words), "--index", own_index]
        return set(
            subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
        )

    heavy = {"torch", "sklearn", "lightgbm"}
    assert not imported("query", *POINT) & (heavy | {"polars", "pandas", "pyarrow"})
    assert not imported("value", tmp_path / "subjects.csv") & heavy
    assert not imported("sql", "FROM builds") & (heavy | {"faiss", "onnxruntime"})


def test_the_demo_leaves_other_peoples_folders_alone(cli, tmp_path):
    (tmp_path / "sales.csv").write_text("mine")
    assert "holds other files" in cli("demo", "--folder", tmp_path, code=1).stderr
    assert (tmp_path / "sales.csv").read_text() == "mine"
