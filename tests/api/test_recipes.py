import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pytest
from towns import TINY

import comps
from comps.api.recipes import find_recipe, recipes
from comps.evaluation.ratio_study import ratio_statistics

ODD_HEADER = "loan.amount/'x\""


@pytest.fixture(scope="module")
def stored(town, tmp_path_factory):
    """Two nightly rolls, and then a run over a loan book."""
    path = tmp_path_factory.mktemp("recipes") / "index"
    for count in (295, 300):
        comps.build_index(town.sales.head(count), index=path, settings=TINY, value_roll=True)
    book = town.sales[200:400].with_columns(
        loan_amount=pl.col("price") * 1.2, branch=pl.format("B{}", pl.col("price") % 300)
    )
    index = comps.Index(path)
    return index, book, index.value(book)


def test_the_comparables_of_a_parcel_are_those_of_its_latest_valuation(stored):
    index, _, valued = stored
    latest = valued.row(0, named=True)
    found = index.recipe("comparables_of_parcel", {"parcel": latest["parcel_id"]})
    assert set(found["run"]) == {latest["run"]} and found["rank"].to_list() == list(range(1, 11))
    assert (found["weight"] * found["adjusted_price"]).sum() == pytest.approx(latest["value"])

    roll = f"roll-{index.info()['build']}"
    found = index.recipe("comparables_of_parcel", {"parcel": latest["parcel_id"], "run": roll})
    asked = index.query(parcel=latest["parcel_id"])
    assert found["sale_id"].to_list() == [comp["sale_id"] for comp in asked.comps]


def test_values_by_area_add_up(stored):
    index, _, valued = stored
    found = index.recipe("values_by_area", {"area": "wall", "run": valued["run"][0]})
    parcels = index.sql("SELECT parcel_id, wall FROM parcels")
    expected = valued.join(parcels, "parcel_id", "left").group_by("wall").agg(pl.median("value"))
    assert dict(found["area", "median_value"].rows()) == pytest.approx(dict(expected.rows()))
    by_cell = index.recipe("values_by_area")
    assert set(by_cell["run"]) == {f"roll-{index.info()['build']}"}
    assert by_cell["subjects"].sum() == parcels.height and by_cell["area"].null_count() == 0


def test_the_largest_moves_are_between_the_last_two_rolls(stored):
    index = stored[0]
    rolls = index.sql("FROM valuations WHERE run LIKE 'roll-%' ORDER BY run, parcel_id")
    earlier, later = rolls.partition_by("run")
    moved = later.join(earlier, "parcel_id")
    moved = moved.with_columns(size=(moved["value"] / moved["value_right"]).log().abs())
    found = index.recipe("largest_moves", {"top": "5"})
    assert found["parcel_id"].equals(moved.sort("size", descending=True)["parcel_id"][:5])
    assert found["since", "run"].row(0) == (earlier["run"][0], later["run"][0])


@pytest.mark.parametrize("by", [None, "branch"])
def test_the_ratio_study_agrees_with_the_evaluation(stored, by):
    index, book, valued = stored
    found = index.recipe("ratio_study", {"by": by})
    assert found.height == (3 if by else 1) and found["sales"].sum() == book.height
    for row in found.iter_rows(named=True):
        rows = (book["branch"] == row["label"]).to_numpy() | (by is None)
        truth = ratio_statistics(valued["value"].to_numpy()[rows], book["price"].to_numpy()[rows])
        for name, statistic in truth.items():
            assert row[name] == pytest.approx(statistic, abs=0.0051 if name == "cod" else 0.000051)


def test_the_ratio_study_groups_by_a_parcels_column_and_names_a_missing_one(stored):
    index = stored[0]
    assert set(index.recipe("ratio_study", {"by": "wall"})["label"]) >= {"brick"}
    with pytest.raises(comps.CompsError, match=r"no column Amount.*loan_amount"):
        index.recipe("ratio_study", {"price": "Amount"})


def test_a_roll_that_was_rolled_back_is_passed_over(stored, tmp_path):
    path = shutil.copytree(stored[0].path, tmp_path / "index")
    roll, index = f"roll-{comps.History(path).roll_back()}", comps.Index(path)
    parcel = index.sql("SELECT min(parcel_id) FROM parcels").item()
    assert set(index.recipe("values_by_area")["run"]) == {roll}
    assert set(index.recipe("comparables_of_parcel", {"parcel": parcel})["run"]) == {roll}
    assert index.recipe("largest_moves").is_empty()


def test_loans_above_the_range_come_largest_excess_first(stored):
    index, book, valued = stored
    excess = np.sort((book["loan_amount"] - valued["high"]).to_numpy())[::-1]
    found = index.recipe("loans_above_range")
    assert 0 < found.height < book.height and set(found["finding"]) == {"above the range"}
    assert found["excess"].to_numpy() == pytest.approx(excess[excess > 0], abs=0.01)


def test_a_loan_that_cannot_be_checked_is_listed_not_dropped(own_index):
    index, amounts = comps.Index(own_index), ["$9,000,000", "10", "ask", "250.000", "10"]
    parcels = ["P000007"] * 4 + ["nowhere"]
    index.value(pl.DataFrame({"parcel_id": parcels, ODD_HEADER: amounts}))
    assert index.recipe("loans_above_range", {"loan": ODD_HEADER})["subject", "finding"].rows() == [
        (1, "above the range"),
        (3, "amount not read"),
        (4, "amount not read"),
        (5, "not valued: no_position"),
    ]


def test_not_observed_differs_from_none_added():
    sold = date(2024, 6, 1)
    # Counts by years from the sale.
    cases = {
        "added after the sale": [{1: 0, 2: 1}, {-1: 1, 1: 1, 2: 2}],
        "added between the surveys around the sale": [{-1: 0, 1: 1}],
        "present, not observed before the sale": [{1: 1}],
        "none added": [{-1: 1, 1: 1}, {1: 0}, {-1: 1, 1: 0}],
        "not observed since the sale": [{-2: 0, -1: 1}, {}],
    }
    expected = {f"{name} {at}": name for name, some in cases.items() for at in range(len(some))}
    seen = [
        (f"{name} {at}", sold + timedelta(365 * years), "pool", count, 30.0 * count)
        for name, some in cases.items()
        for at, counts in enumerate(some)
        for years, count in counts.items()
    ]
    parcels = pl.DataFrame({"parcel_id": list(expected), "lat": 1.0, "lon": 2.0})
    columns = ["parcel_id", "capture_date", "class", "count", "area_m2"]
    statement = find_recipe("additions_since_sale").statement
    with duckdb.connect() as database:
        database.register("parcels", parcels)
        database.register(
            "sales", parcels.join(pl.DataFrame({"date": [date.min, sold]}), how="cross")
        )
        database.register("parcel_additions", pl.DataFrame(seen, columns, orient="row"))
        assert {row[0] for row in database.sql(statement).fetchall()} == set(list(cases)[:3])
        database.execute('SET VARIABLE "all" = true')
        assert {row[1]: row[0] for row in database.sql(statement).fetchall()} == expected


@pytest.mark.parametrize("name", recipes())
def test_any_client_gets_the_same_rows_from_the_printed_sql(stored, cli, name):
    index, parcel = stored[0], stored[1]["parcel_id"][0]
    given = {"parcel": parcel} if "parcel" in recipes()[name].parameters else {}
    with duckdb.connect(index.path / "comps.duckdb", read_only=True) as door:
        door.execute("SET VARIABLE parcel = ?", [parcel])
        rows = door.sql(cli("sql", "--recipe", name, "--show").stdout).fetchall()
    assert rows == index.recipe(name, given).rows()


@pytest.mark.parametrize("name", recipes())
def test_a_recipe_declares_and_documents_what_it_reads(name):
    recipe, page = recipes()[name], Path(__file__).parents[2] / "docs" / "recipes.md"
    read = {part.split("'")[0] for part in recipe.statement.split("getvariable('")[1:]}
    assert read == set(recipe.parameters)
    section = page.read_text().split(f"## {name}\n")[1].split("\n## ")[0]
    assert [parameter for parameter in read if f"`{parameter}`" not in section] == []


def test_parameters_are_bound_and_never_spliced(stored, cli):
    at, odd = ("--index", stored[0].path, "--format", "json"), "x' OR '1' = '1"
    found = cli("sql", "--recipe", "comparables-of-parcel", "--param", f"parcel={odd}", *at)
    assert json.loads(found.stdout) == [] and "No rows" in found.stderr
    found = cli("sql", "SELECT $name AS given", "--param", f"name={odd}", *at)
    assert json.loads(found.stdout) == [{"given": odd}]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--recipe ratio_studdy", "Did you mean ratio_study?"),
        ("--recipe ../schema", "There is no recipe"),
        ("--recipe largest_moves --param tops=3", "Did you mean top?"),
        (
            "--recipe values_by_area --param area=postcode",
            '"postcode" was selected but was not found',
        ),
        ("--recipe comparables_of_parcel", "--param parcel=VALUE"),
    ],
)
def test_a_mistake_is_explained(index_path, cli, words, message):
    assert message in cli("sql", *words.split(), "--index", index_path, code=1).stderr


def test_help_lists_the_recipes(cli):
    assert all(name in cli("sql", "--help").stdout for name in recipes())
    assert "either a statement or --recipe" in cli("sql", code=2).stderr
