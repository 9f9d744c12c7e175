"""Forms of a whole column, or of a row, that are easily misread."""

from datetime import date

import polars as pl
import pyproj
import pytest

from comps import CompsError
from comps.features.frames import frame_to_sales
from comps.inputs.cells import parse_date
from comps.inputs.roles import find_roles

ROW = pl.int_range(pl.len())


def respelled(sales, column, spell):
    return sales.with_columns(pl.Series(column, [spell(cell) for cell in sales[column]]))


def by_id(market, column):
    return market.sales.sort("sale_id")[column].to_list()


@pytest.mark.parametrize(
    "text",
    [
        *("5 มี.ค. 2567", "5 มี.ค. 67", "๕ มีนาคม พ.ศ. ๒๕๖๗", "2567-03-05", "25670305"),
        *("5 mars 2024", "5. März 2024", "5 de marzo de 2024", "1709596800000", "20240305101500"),
    ],
)
def test_dates_from_other_lands_and_systems(text):
    assert parse_date(text, day_first=True) == date(2024, 3, 5)


@pytest.mark.parametrize(
    "pattern",
    [
        "%y-%m-%d",
        "%d%m%Y",
        "%m%d%Y",
        "%Y年%m月%d日",
        "%d/%m/%Y 10.30 น.",
        "%a %b %d 00:00:00 EST %Y",
    ],
)
def test_dates_that_the_whole_column_explains(pattern, sales, read):
    frame = sales.with_columns(pl.col("date").dt.to_string(pattern))
    assert by_id(read(frame), "date") == sales["date"].to_list()


def test_a_year_and_a_month_in_columns_of_their_own(sales, read):
    day = pl.col("date").dt
    market = read(sales.with_columns(MoSold=day.month(), YrSold=day.year()).drop("date"))
    assert by_id(market, "date") == [sold.replace(day=15) for sold in sales["date"]]
    assert by_id(read(sales.with_columns(day.to_string("%m/%y"))), "date") == by_id(market, "date")
    with pytest.raises(CompsError, match="year holds dates"):
        read(sales.with_columns(year=day.year()).drop("date"))


def test_points_among_hundreds_are_asked_about(sales, read):
    lots = sales.with_columns(pl.col("lot_m2") * 2)
    frame = respelled(lots, "lot_m2", lambda m2: f"{m2:_}".replace("_", "."))
    with pytest.raises(CompsError, match="lot_m2 could be thousands"):
        read(frame)
    assert by_id(read(frame, decimal_mark="comma"), "lot_m2") == lots["lot_m2"].to_list()
    assert by_id(read(respelled(sales, "lot_m2", lambda _: "1.250")), "lot_m2") == [1.25] * 80


@pytest.mark.parametrize("slip", [0, -1])
def test_a_lost_sign_or_a_lone_zero_is_rejected(slip, sales, read):
    frame = sales.with_columns(lon=pl.col("lon") * pl.when(ROW == 3).then(slip).otherwise(1))
    assert read(frame).rejected["reason"].to_list() == ["longitude is 0 or has the wrong sign"]


def test_a_file_with_no_header_or_of_html_is_named_as_that(sales, read, save):
    with pytest.raises(CompsError, match="has no header"):
        read(save(sales.write_csv(include_header=False)))
    with pytest.raises(CompsError, match="is HTML"):
        read(save("<html><table></table></html>", "sales.xls"))


def test_a_quarter_is_its_middle():
    assert {parse_date(t, day_first=True) for t in ("2024Q2", "Q2 2024")} == {date(2024, 5, 15)}


def test_buddhist_years_in_two_digits_or_in_a_date_column(sales, read):
    short = respelled(sales, "date", lambda d: f"{d.day}/{d.month}/{(d.year + 543) % 100}")
    assert by_id(read(short.rename({"date": "วันที่ขาย"})), "date") == sales["date"].to_list()
    with pytest.raises(CompsError, match="Buddhist era"):
        read(short)
    sales = sales.filter(pl.col("date").dt.day() < 29)
    typed = respelled(sales, "date", lambda d: d.replace(year=d.year + 543))
    assert by_id(read(typed), "date") == sales["date"].to_list()


def test_an_empty_date_column_means_no_dates(sales, read, capsys):
    assert not read(sales.with_columns(date=pl.lit("N/A"))).schema.dated
    assert "not adjusted for market time" in capsys.readouterr().err


@pytest.mark.parametrize(
    "spell",
    [
        lambda price: f"{price / 1e6}M",
        lambda price: f"${price / 1e3}K" if price < 400_000 else str(price),
        lambda price: f"{price / 1e6} ล้านบาท",
        lambda price: f"{price:,}.-",
        lambda price: f"{price:,} €".replace(",", " "),
        lambda price: f" ${price:,.2f} ",
    ],
)
def test_prices_in_short_and_in_full(spell, sales, read):
    assert by_id(read(respelled(sales, "price", spell)), "price") == sales["price"].to_list()


def test_points_that_could_be_thousands_are_asked_about(sales, read):
    sales = sales.filter(pl.col("price") < 1e6)
    frame = respelled(sales, "price", lambda price: f"{price:_}".replace("_", ".")).cast(pl.String)
    with pytest.raises(CompsError, match="--decimal-mark comma for thousands"):
        read(frame)
    market = read(frame, decimal_mark="comma")
    assert all(by_id(market, name) == sales[name].to_list() for name in ("price", "lat"))


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ("ListingKey ListingId ListPrice ClosePrice CloseDate", "ListingId CloseDate ClosePrice"),
        ("X Y Latitude Longitude Price_(USD)", "Latitude Longitude Price_(USD)"),
        ("POINT_X POINT_Y SaleYear Asking_Price", "POINT_Y POINT_X SaleYear Asking_Price"),
        ("ราคา(บาท) ราคาต่อตารางวา ราคาประเมิน", "ราคา(บาท)"),
    ],
)
def test_a_lesser_header_serves_only_without_a_usual_one(headers, expected):
    assert list(find_roles("a.csv", headers.split(), {}).values()) == expected.split()


def test_what_is_carried_and_what_is_a_label(sales, read):
    extra = {
        "ListPrice": pl.col("price") + ROW % 7 * 9000,
        "PublicRemarks": pl.lit("Charming"),
        "page": pl.format("https://example.com/{}", ROW % 5),
        "district_code": 100 + ROW % 4,
        "Zip": pl.format("9810{}-{}", ROW % 4, 1000 + ROW),
        "lot_no": pl.format("2-{}-35", ROW % 4),
    }
    schema = read(sales.with_columns(**extra)).schema
    assert [schema.require(name).kind for name in extra] == ["text"] * 3 + ["category"] * 3
    assert len(schema.require("Zip").levels) == 4


def test_ignoring_one_of_two_candidates_settles_the_question(sales, read):
    market = read(sales.with_columns(SoldPrice=pl.col("price") + 1), ignore=["price"])
    assert by_id(market, "price") == (sales["price"] + 1).to_list()


def test_a_notice_is_passed_over_and_a_lone_id_is_not(sales, read, subjects_of, save, capsys):
    header, *lines = sales.write_csv().splitlines()
    notice = '"Some listings are not included, under local rules"'
    market = read(save("\n".join([header, notice, *lines, "", "Source: county recorder"])))
    assert market.sales.height == 80 and market.rejected.is_empty()
    assert "passed over as notices: 2" in capsys.readouterr().err
    path = save("parcel_id,lat,lon,bedrooms\n12 34 567 890,,,\nP1,41.2,-96.6,3\n")
    assert subjects_of(path, market.schema).parcel_id == ["12 34 567 890", "P1"]


def test_ids_as_spreadsheets_guard_or_spoil_them(sales, read, capsys):
    guarded = respelled(sales, "parcel_id", lambda text: f'="{text[1:]}"')
    assert by_id(read(guarded), "parcel_id") == sales["parcel_id"].str.slice(1).to_list()
    assert read(sales.with_columns(sale_id=pl.lit("1.23457E+11"))).sales.height == 80
    assert "a spreadsheet has rounded" in capsys.readouterr().err


def test_a_row_with_its_coordinates_swapped_is_rejected(sales, read):
    north, east = pl.col("lat") + 4, pl.col("lon") + 99
    frame = sales.with_columns(
        lat=pl.when(ROW == 3).then(east).otherwise(north),
        lon=pl.when(ROW == 3).then(north).otherwise(east),
    )
    assert read(frame).rejected["reason"].to_list() == ["latitude and longitude swapped"]


def test_swapped_eastings_and_northings_are_caught(sales, read):
    to_utm = pyproj.Transformer.from_crs(4326, 32614, always_xy=True)
    east, north = to_utm.transform(sales["lon"], sales["lat"])
    with pytest.raises(CompsError, match=r"outside the region.*--column lat=lon"):
        read(sales.with_columns(lat=pl.Series(east), lon=pl.Series(north)), crs="EPSG:32614")


def test_the_mapping_of_the_sales_serves_for_subjects(sales, read, subjects_of):
    columns = {"price": "Amount", "lat": "N"}
    frame = sales.rename({"price": "Amount", "lat": "N"})
    schema = read(frame, columns=columns).schema
    assert subjects_of(frame.drop("Amount"), schema, columns=columns).lat[0] == sales["lat"][0]


def test_sales_come_in_one_order(sales, read):
    crowded = sales.with_columns(date=pl.date(2024, 1, 1 + ROW % 3), lat=pl.col("lat").round(2))
    market = read(crowded.sample(fraction=1, shuffle=True, seed=0))
    found = market.sales[frame_to_sales(market.sales, market.schema).frame_row]
    assert found.equals(found.sort("date", "lat", "lon", "price", "sale_id"))
