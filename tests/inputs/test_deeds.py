from datetime import date

import polars as pl
import pytest

from comps import CompsError
from comps.inputs import deeds

HOUSE = {"parcel_id": "A", "living_m2": 120, "bedrooms": 3, "lot_m2": 500, "wall": "brick"}
GARAGE = {"parcel_id": "A", "bedrooms": 0, "lot_m2": 500, "wall": "none"}
GARDEN = {"parcel_id": "B", "lot_m2": 300, "lat": 41.2003}
FLAT = HOUSE | {"living_m2": 45, "bedrooms": 1}


def with_deed(sales, *parts):
    deed = {"sale_id": "D", "lat": 41.2, "lon": -96.6, "date": date(2024, 5, 2), "price": 345_678}
    return pl.concat([sales, pl.DataFrame([deed | part for part in parts], sales.schema)])


def sold(market):
    return market.sales.filter(price=345_678).select("parcel_id", "living_m2", "lot_m2").rows()


def test_a_house_with_its_garage_and_garden_is_one_sale(sales, read):
    market = read(with_deed(sales, GARDEN, GARAGE, HOUSE | {"lat": None}))
    assert sold(market) == [("A", 120, 800)]
    assert market.rejected["reason"].to_list() == [deeds.COUNTED_ONCE] * 2


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ((HOUSE, FLAT), deeds.SEVERAL_BUILDINGS),
        ((HOUSE, FLAT | {"parcel_id": "B"}), deeds.SEVERAL_PARCELS),
        ((GARDEN, GARDEN | {"parcel_id": "C"}), deeds.SEVERAL_PARCELS),
        ((GARDEN, HOUSE | {"lat": None}, FLAT | {"lat": None}), deeds.SEVERAL_PARCELS),
    ],
)
def test_several_properties_for_one_price_are_no_sale(parts, reason, sales, read):
    market = read(with_deed(sales, *parts))
    assert sold(market) == [] and market.rejected["reason"].to_list() == [reason] * len(parts)


def test_a_condition_does_not_leave_one_part_with_the_whole_price(sales, read):
    assert sold(read(with_deed(sales, HOUSE, FLAT), where="living_m2 <> 45")) == []
    assert sold(read(with_deed(sales, HOUSE, GARDEN), where="bedrooms > 0")) == [("A", 120, 800)]


@pytest.mark.parametrize("without", [["sale_id"], ["sale_id", "parcel_id"]])
def test_with_no_sale_ids_neighbours_sold_together_are_one_deed(without, sales, read):
    market = read(
        with_deed(sales, HOUSE, GARDEN, FLAT | {"parcel_id": "C", "lat": 41.21}).drop(without)
    )
    assert [living for _, living, _ in sold(market)] == [45]
    assert market.rejected["reason"].to_list() == [deeds.SIDE_BY_SIDE] * 2


def test_neighbours_appraised_alike_are_no_deed(sales, read):
    lots = sales.select(
        "date", lon=-96.6, lat=41 + pl.int_range(pl.len()) / 10_000, price=90_000
    ).with_columns(date=pl.date(2024, 1, 1 + pl.int_range(pl.len()) // 20))
    assert read(pl.concat([lots, lots.with_columns(lon=-96.7)])).rejected.is_empty()


@pytest.fixture
def export(sales, save):
    row = pl.int_range(pl.len())
    frame = sales.with_columns(
        pl.col("date").dt.to_string("%d/%m/%Y"),
        pl.format("${}", "price").alias("price"),
        pl.when(row < 5)
        .then(pl.lit(" FORECLOSURE"))
        .when(row > 6)
        .then(pl.lit("open"))
        .alias('Sale "Type"'),
        recorded=pl.col("date").dt.to_string("%b %d, %Y"),
        zip=pl.format("0213{}", row // 10),
    )
    return save(frame.rename({"price": "Sale Price"}).write_csv())


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ('"Sale Price" >= 250000', pl.col("price") >= 250_000),
        (
            "price >= 250000 AND Bedrooms > 1",
            (pl.col("price") >= 250_000) & (pl.col("bedrooms") > 1),
        ),
        ("date >= '2023-01-01'", pl.col("date") >= date(2023, 1, 1)),
        ("year(recorded) > 2022", pl.col("date") >= date(2023, 1, 1)),
        ("zip <> '02130'", pl.int_range(pl.len()) >= 10),
        ('''"Sale ""Type""" IS DISTINCT FROM 'foreclosure' ''', pl.int_range(pl.len()) >= 5),
        ("lot_m2 < max(lot_m2) OVER ()", pl.col("lot_m2") < pl.max("lot_m2")),
    ],
)
def test_a_condition_sees_the_columns_with_their_types(where, kept, sales, read, export):
    market, expected = read(export, where=where), sales.filter(kept)
    assert market.sales["sale_id"].sort().to_list() == expected["sale_id"].to_list()
    assert market.rejected["reason"].to_list() == ["excluded by --where"] * (80 - expected.height)


def test_rows_that_a_condition_cannot_judge_are_told_apart(read, export):
    reasons = read(export, where='''"Sale ""Type""" <> 'foreclosure' ''').rejected["reason"]
    assert reasons.str.contains("is empty").to_list() == [False] * 5 + [True] * 2


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("bedroms > 1", "no column bedroms. Did you mean bedrooms"),
        ("price >", "Write one DuckDB condition"),
        ("true; SELECT 1", "Write one DuckDB condition"),
        ("wall > 3", "Write one DuckDB condition"),
        ("price", "write a condition"),
        ("max(price) > 0", "--where max"),
        ("wall IN (FROM read_csv('walls.csv'))", "disabled"),
    ],
)
def test_a_bad_condition_gets_a_message(where, message, read, export):
    with pytest.raises(CompsError, match=message):
        read(export, where=where)
