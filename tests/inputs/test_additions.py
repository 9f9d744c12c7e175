"""A table of additions, through to the lines of an answer."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from towns import QUICK

import comps
from comps.api.job import Job

SURVEY = date(2025, 6, 1)
POOL_WORTH, GROWTH = 0.15, 0.2


def pools(parcel_ids, counts, captured=SURVEY):
    return pl.DataFrame({"parcel_id": parcel_ids, "pool_count": counts}).with_columns(
        capture_date=captured, pool_m2=30.0 * pl.col("pool_count")
    )


@pytest.fixture(scope="module")
def surveyed(tmp_path_factory):
    """A fast-rising market, one late survey, and a pool on every third parcel."""
    town, folder = comps.generate_town(1500, yearly_growth=GROWTH), tmp_path_factory.mktemp("s")
    table = pools(town.parcels["parcel_id"], (np.arange(town.parcels.height) % 3 == 0).astype(int))
    has_pool = pl.col("parcel_id").is_in(table.filter(pool_count=1)["parcel_id"].implode())
    sales = town.sales.with_columns(pl.col("price") * (POOL_WORTH * has_pool).exp())
    # The first parcel has a pool, but is not in the table.
    inputs = {"parcels": town.parcels, "additions": table[1:], "settings": QUICK}
    comps.build_index(sales, index=folder, **inputs)
    return comps.Index(folder), town.parcels


def pool_effect(comp):
    lines = sum(comp["adjustments"].get(name, 0) for name in ("pool_count", "pool_m2"))
    return lines / np.sqrt(comp["adjusted_price"] * (comp["adjusted_price"] - lines))


@pytest.fixture(scope="module")
def comparables(surveyed):
    """Those of subjects that have a pool."""
    index, parcels = surveyed
    return [c for p in parcels["parcel_id"][3:123:3] for c in index.query(parcel=p).comps]


def test_one_late_survey_teaches_the_worth_of_a_pool(comparables):
    effects = {
        count: [pool_effect(c) for c in comparables if c["attributes"]["pool_count"] == count]
        for count in (0, 1)
    }
    assert np.mean(effects[0]) == pytest.approx(POOL_WORTH, abs=0.035)
    assert set(effects[1]) == {0}


def test_an_unknown_counts_as_the_usual_and_not_as_market_time(comparables):
    unknown = [c for c in comparables if c["attributes"]["pool_count"] is None]
    assert np.mean(list(map(pool_effect, unknown))) == pytest.approx(POOL_WORTH * 2 / 3, abs=0.035)
    years = [(date(2025, 7, 1) - date.fromisoformat(c["date"])).days / 365 for c in unknown]
    moves = [np.log1p(c["adjustments"]["market_time"] / c["price"]) for c in unknown]
    assert np.mean(moves) == pytest.approx(np.log1p(GROWTH) * np.mean(years), abs=0.035)


def test_setting_the_count_of_an_addition_settles_its_area(surveyed):
    index, _ = surveyed

    def area(stored, asked):
        parcel = index.sql("SELECT min(parcel_id) FROM parcels WHERE pool_count = ?", [stored])
        answer = index.query(parcel=parcel.item(), attributes={"pool_count": asked})
        return answer.subject["attributes"]["pool_m2"]

    assert area(1, 0) == 0 and area(0, 1) != 0


def test_not_observed_is_valued_between_none_and_one(surveyed):
    index, _ = surveyed
    unseen = index.query(parcel="P000001")
    none, one = (
        index.query(parcel="P000001", attributes={"pool_count": n, "pool_m2": 30 * n})
        for n in (0, 1)
    )
    assert unseen.subject["attributes"]["pool_count"] is None
    assert index.query(parcel="P000002").subject["attributes"]["pool_count"] == 0
    assert none.value < unseen.value < one.value
    assert any("within 365 days of a survey" in note for note in unseen.notes)


@pytest.fixture(scope="module")
def small():
    return comps.generate_town(120)


def test_too_few_sales_give_no_adjustment_and_a_new_table_a_new_build(cli, small, tmp_path):
    small.sales.write_csv(sales := tmp_path / "sales.csv")
    ids, table = small.sales["parcel_id"].unique(maintain_order=True), tmp_path / "additions.csv"
    words = "build-index", sales, "--additions", table, "--index", tmp_path / "i", "--epochs", 2
    pools(ids, [int(n % 10 == 0) for n in range(len(ids))]).write_csv(table)
    assert "No adjustment is made for pool (" in cli(*words).stderr
    first = comps.Index(tmp_path / "i").query(parcel=ids[0])
    assert any(note.startswith("No adjustment is made for pool") for note in first.notes)
    assert not any(name.startswith("pool") for c in first.comps for name in c["adjustments"])
    assert any(c["attributes"]["pool_count"] is not None for c in first.comps)
    assert "Nothing has changed" in cli(*words).stdout

    pools(ids, [0] * len(ids)).write_csv(table)
    assert "Published" in cli(*words).stdout
    stored = comps.Index(tmp_path / "i").sql("SELECT count(*), sum(count) FROM parcel_additions")
    assert stored.row(0) == (len(ids), 0)


def credited(small, sold_on, surveys, **settings):
    """The pools of one parcel at each of its sales, and today."""
    own = pl.concat(small.sales[:1].with_columns(date=day) for day in sold_on).with_columns(
        parcel_id=pl.lit("007a"), sale_id=pl.format("own {}", "date")
    )
    tables = [pools(["7A"], [count], day) for day, count in surveys.items()]
    inputs = {"additions": tables, "settings": comps.Settings(**settings)}
    market = Job.read(pl.concat([own, small.sales[1:]]), inputs).market
    sales, parcels = (rows.filter(parcel_id="007a") for rows in (market.sales, market.parcels))
    return sales.sort("date")["pool_count"].to_list(), parcels["pool_count"].item()


def test_only_sales_within_the_window_are_credited(small):
    days = [date(2024, 2, 29), date(2024, 3, 2), date(2024, 5, 1), date(2024, 5, 3)]
    found = credited(small, days, {date(2024, 4, 1): 1}, additions_window_days=30)
    assert found == ([None, 1, 1, None], 1)


def test_an_addition_known_to_be_newer_than_a_sale_is_not_credited(small):
    days = [date(2024, 1, 1), date(2024, 8, 1), date(2025, 1, 1)]
    surveys = {date(2024, 10, 1): 1, date(2024, 4, 1): 0}
    assert credited(small, days, surveys) == ([0, 0, 1], 1)


def test_a_survey_that_missed_a_parcel_leaves_it_to_the_other(small):
    surveys = {date(2024, 4, 1): 1, date(2024, 10, 1): None}
    assert credited(small, [date(2024, 11, 1)], surveys) == ([1], 1)


def test_undated_sales_take_an_undated_survey(small):
    table = pools(small.parcels["parcel_id"], np.arange(small.parcels.height) % 2, None)
    job = Job.read(small.sales.drop("date").unique("parcel_id"), {"additions": table})
    assert job.notes == [] and job.market.sales["pool_count"].null_count() == 0
    assert "pool_m2" in [attribute.name for attribute in job.market.schema.modelled]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop("pool_m2"), "CLASS_count and CLASS_m2"),
        (lambda t: t.with_columns(capture_date=None), "row 1 has no capture_date"),
        (lambda t: t.with_columns(pool_count=pl.lit("many")), "has many as its pool_count"),
        (lambda t: t.with_columns(pool_m2=-3), "has -3 as its pool_m2"),
        (lambda t: t.with_columns(parcel_id=pl.lit("other")), "use the same ids"),
        (lambda t: t.rename({"pool_count": "lot_count", "pool_m2": "lot_m2"}), "--ignore"),
    ],
)
def test_an_unusable_table_is_refused_with_the_reason(small, change, message):
    table = change(pools(small.sales["parcel_id"][:2], [0, 1]))
    with pytest.raises(comps.CompsError, match=message):
        Job.read(small.sales, {"additions": table})


def test_a_table_saved_by_a_spreadsheet_is_read_as_the_sales_are(sales, save):
    ours = sales.rename({"parcel_id": "Lot Ref"}).with_columns(pool_count=pl.col("bedrooms"))
    rows = "".join(f'="{parcel}";01/06/2025;1;30,5\n' for parcel in sales["parcel_id"].unique())
    table = save("Lot Ref;Capture Date;Pool Count;Pool M2\n" + rows, "additions.csv")
    reading = comps.Reading({"parcel_id": "Lot Ref"}, date_order="day-first", ignore="pool_count")
    job = Job.read(ours, {"additions": table, "reading": reading})
    assert job.additions.drop("parcel_id").unique().rows() == [(SURVEY, "pool", 1, 30.5)]
    assert job.market.parcels["pool_count"].unique().to_list() == [1]


def test_a_decimal_comma_that_splits_a_cell_is_refused(sales, save):
    text = pools(sales["parcel_id"], [1] * sales.height).write_csv().replace("30.0", "30,5", 1)
    with pytest.raises(comps.CompsError, match="row 2 has more cells"):
        Job.read(sales, {"additions": save(text, "additions.csv")})
