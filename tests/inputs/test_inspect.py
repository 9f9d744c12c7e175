import csv
import json
import subprocess
import sys
import tomllib
from pathlib import Path

import polars as pl
import pytest
from pyproj import Transformer
from towns import TINY

import comps
from comps.api.inspecting import inspect
from comps.cli.output import save_frame


def test_each_column_and_each_rejection_is_shown(sales, save, cli):
    frame = sales.with_columns(
        sales["price"].clone().scatter([4, 9], None), rate=pl.col("price") / pl.col("living_m2")
    )
    path = save(frame.rename({"price": "Sale Price"}).write_csv())
    lines = [" ".join(line.split()) for line in cli("inspect", path).stdout.splitlines()]
    assert lines[0].startswith("sales.csv: 80 rows, 78 usable sales.")
    assert f"Sale Price price 78 {sales['price'][0]} {sales['price'][0]}" in lines
    assert "2 no price sales.csv, row 6, 11" in lines
    found = json.loads(cli("inspect", path, "--ignore", "wall", "--format", "json").stdout)
    notes = {column["column"]: column["note"] for column in found["columns"] if column["note"]}
    assert notes == {
        "wall": "ignored",
        "rate": "left out, since living_m2 times rate gives the price",
    }
    assert found["ready"]


@pytest.mark.parametrize(
    ("change", "usable", "advice"),
    [
        (lambda sales: sales.head(20), 20, ["At least 50"]),
        (lambda sales: sales.clear(), 0, ["At least 50"]),
        (lambda sales: sales.with_columns(date=pl.lit("03/04/2024")), None, ["--date-order"]),
        (
            lambda sales: sales.rename({"price": "Amount"}).with_columns(Latitude="lat"),
            None,
            ['--column "lat=lat"', "--column price=HEADER"],
        ),
    ],
)
def test_what_can_be_shown_is_shown_beside_what_to_do(change, usable, advice, sales):
    found = inspect(change(sales))
    assert (found.ready, found.usable_sales) == (False, usable)
    assert all(words in question for words, question in zip(advice, found.questions, strict=True))
    assert found.columns.filter(column="lon")["use"].item() == "lon"


def test_saving_keeps_the_rest_of_the_file(sales, save, cli, tmp_path):
    path = save(sales.rename({"price": "Amount"}).write_csv())
    (tmp_path / "project").mkdir()
    config = save('# Ours\nradius_m = 2000\n\n[columns]\nprice = "old"\n', "project/comps.toml")
    options = ("--column", "price=Amount", "--ignore", "wall", "--where", "wall <> 'stone'")
    cli("inspect", path, *options, "--save", "--config", config)
    roles = {role: role for role in ("sale_id", "parcel_id", "lat", "lon", "date")}
    assert config.read_text().startswith("# Ours\n")
    assert tomllib.loads(config.read_text()) == {
        "radius_m": 2000,
        "sales": "../sales.csv",
        "ignore": ["wall"],
        "where": "wall <> 'stone'",
        "columns": roles | {"price": "Amount"},
    }
    assert "not a readable TOML" in cli("inspect", path, "--save", "--config", path, code=1).stderr


def test_options_are_saved_one_at_a_time_and_then_need_no_flags(sales, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    east, north = Transformer.from_crs(4326, 32614).transform(sales["lat"], sales["lon"])
    projected = sales.with_columns(lat=north, lon=east)
    projected.rename({"price": "Amount", "date": "When"}).write_csv("monday.csv")
    Path("latest.csv").symlink_to("monday.csv")
    cli("inspect", "latest.csv", "--column", "price=Amount", "--ignore", "wall", "--save")
    cli("inspect", "--column", "date=When", "--ignore", "condition", "--crs=EPSG:32614", "--save")
    saved = tomllib.loads(Path("comps.toml").read_text())
    assert (saved["sales"], saved["ignore"]) == ("latest.csv", ["wall", "condition"])
    assert (saved["columns"]["price"], saved["columns"]["date"]) == ("Amount", "When")
    assert "80 usable sales" in cli("inspect").stdout
    cli("build-index", "--epochs", 3, "--ignore", "bedrooms")
    kinds = comps.Index().info()["attributes"]
    assert {name for name in kinds if kinds[name] == "text"} == {"wall", "condition", "bedrooms"}
    for subjects in (sales, projected):
        subjects.tail(2).drop("price").write_csv("subjects.csv")
        valued = json.loads(cli("value", "subjects.csv", "--format", "json").stdout)
        assert [row["lat"] for row in valued] == pytest.approx(sales["lat"].tail(2).to_list())
    assert "80 usable" not in cli("inspect", "monday.csv", "--config", "other.toml").stdout


def test_any_column_name_or_value_is_harmless(sales, tmp_path):
    name, value = "wall\"; DROP TABLE sales; -- {x} $1 '", "=1+1'); --\r@SUM(A1)"
    frame = sales.with_columns(pl.col("wall").replace("timber", value)).rename({"wall": name})
    frame = frame.with_columns(
        pl.lit("ไทย").alias("^note$"), location="bedrooms", location_attribute="condition"
    )
    comps.build_index(frame, index=tmp_path / "index", settings=TINY)
    index = comps.Index(tmp_path / "index")
    assert (index.value(frame.head(3).drop("date"))["status"] == "ok").all()
    save_frame(index.sql("FROM sales").drop("embedding"), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 80 and "'" + value.replace("\r", "\n") in {row[name] for row in rows}


@pytest.mark.parametrize(("text", "mark"), [("ไทย", b"\xef\xbb\xbf"), ("plain", b"")])
def test_csv_redirected_to_a_file_opens_in_a_spreadsheet(text, mark, tmp_path):
    frame = f"polars.DataFrame({{'a': [{text!a}]}})"
    script = f"import polars, comps.cli.output as output; output.print_frame({frame}, 'csv')"
    with (tmp_path / "out.csv").open("wb") as file:
        subprocess.run([sys.executable, "-c", script], stdout=file, check=True)
    assert (tmp_path / "out.csv").read_bytes() == mark + f"a\n{text}\n".encode()
