import json
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import comps
from comps import CompsError, Reading, Settings
from comps.inputs.market import read_market

TOWN = comps.generate_town(80, seed=3)
SALES = TOWN.sales
CSV = SALES.write_csv()


def read(sales, parcels=None, settings=None, **reading):
    return read_market(sales, parcels, Reading(**reading), settings or Settings())


def saved(tmp_path, content, name="sales.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def with_cell(frame, row, column, text):
    return frame.with_columns(frame[column].cast(pl.String).scatter(row, text))


def dates_as(pattern):
    return SALES.with_columns(pl.col("date").dt.to_string(pattern)).write_csv()


def prices_as(spell):
    return SALES.with_columns(price=pl.Series([spell(price) for price in SALES["price"]]))


FORMS = {
    "semicolons and decimal commas": SALES.write_csv(separator=";", decimal_comma=True),
    "tabs": SALES.write_csv(separator="\t"),
    "pipes": SALES.write_csv(separator="|"),
    "Windows line ends and a mark": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old Mac line ends": CSV.replace("\n", "\r"),
    "UTF-16": CSV.encode("utf-16"),
    "a title": "Sales, 2022 to 2025\nDate:,1 July\n\n" + CSV,
    "Excel's hint": "sep=,\n" + CSV,
    "empty rows": CSV.replace("\n", "\n\n,,,,,,,,,,,,\n", 5),
    "the header again": CSV + CSV.splitlines()[0],
    "a trailing separator": CSV.replace("\n", ",\n"),
    "spaces and quotes": SALES.write_csv(quote_style="always").replace(",", ", "),
    "usual headers": CSV.replace("lat,lon,date,price", "LATITUDE,Lng,Sold Date,Sale Price", 1),
    "month first": dates_as("%m/%d/%Y"),
    "day first": dates_as("%d.%m.%Y"),
    "month names": dates_as("%B %d, %Y"),
    "times": dates_as("%Y-%m-%d 00:00:00"),
    "dollars": prices_as(lambda price: f"${price:,}").write_csv(),
    "points for thousands": prices_as(lambda price: f"{price:,}".replace(",", ".")).write_csv(
        separator=";", decimal_comma=True
    ),
    "mixed case": CSV.replace("timber", " TIMBER", 3),
    "reversed": SALES.reverse().write_csv(),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(form, tmp_path):
    market = read(saved(tmp_path, FORMS[form]))
    both = (sales.drop("source_row") for sales in (market.sales, read(SALES).sales))
    assert_frame_equal(*both, check_row_order=False)
    assert market.sales.height == 80 and market.rejected.is_empty()


def test_parquet_and_pandas_read_as_polars(tmp_path):
    SALES.write_parquet(tmp_path / "sales.parquet")
    for source in (tmp_path / "sales.parquet", SALES.to_pandas(), SALES.lazy()):
        assert_frame_equal(read(source).sales, read(SALES).sales)


@pytest.mark.parametrize(
    ("column", "text", "reason"),
    [
        ("lat", "", "no position"),
        ("lat", "91", "no position"),
        ("lon", "east", "no position"),
        ("price", "N/A", "no price"),
        ("price", "inf", "no price"),
        ("price", "100", "token price"),
        ("price", "-5", "token price"),
        ("date", "", "bad date"),
        ("date", "2024-02-30", "bad date"),
        ("date", "2124-02-03", "bad date"),
        ("date", "1900-01-01", "bad date"),
        ("sale_id", "S000001", "sale_id of another sale"),
        ("parcel_id", "x" * 101, "id longer than 100 bytes"),
    ],
)
def test_an_unusable_row_is_listed_with_its_reason(column, text, reason, tmp_path, capsys):
    market = read(saved(tmp_path, "Title\n" + with_cell(SALES, 4, column, text).write_csv()))
    assert market.rejected.select("file", "source_row", "reason").rows() == [
        ("sales.csv", 7, reason)
    ]
    assert json.loads(market.rejected["cells"][0])["wall"] == SALES["wall"][4]
    assert market.sales.height == 79
    assert f"1 rejected: {reason}" in capsys.readouterr().err


def test_tokens_are_found_even_when_they_are_most_of_the_file():
    tokens = SALES.with_columns(sale_id="T" + pl.col("sale_id"), price=pl.lit(10, pl.Int64))
    assert read(pl.concat([SALES, tokens, tokens])).sales["price"].min() == SALES["price"].min()


def test_a_repeated_sale_counts_once():
    renumbered = SALES.head(1).with_columns(sale_id=pl.lit("other"))
    for sales in (pl.concat([SALES, SALES.head(1)]), pl.concat([SALES, renumbered])):
        assert read(sales).rejected["reason"].to_list() == ["duplicate"]
    assert read(pl.concat([SALES, SALES]).drop("sale_id", "parcel_id")).sales.height == 80


def test_a_deed_over_several_parcels_is_no_sale_of_either():
    other_parcel = SALES.head(1).with_columns(parcel_id=pl.lit("next door"))
    market = read(pl.concat([SALES, other_parcel]))
    assert market.rejected["reason"].to_list() == ["deed with several parcels"] * 2


def test_a_row_with_shifted_cells_is_rejected_and_inch_marks_are_not(tmp_path):
    lines = CSV.splitlines()
    lines[3] += ",surplus"
    lines[5] += ' 5" thick'
    market = read(saved(tmp_path, "\n".join(lines)))
    assert market.rejected.select("source_row", "reason").rows() == [(4, "more cells than columns")]
    assert market.sales["wall"].str.ends_with('5" thick').sum() == 1


def test_kinds_of_attribute():
    number = pl.int_range(pl.len())
    sales = with_cell(SALES, 0, "bedrooms", "three").with_columns(
        zipcode=98100 + number % 3,
        code=pl.format("0{}", number % 4),
        street=pl.format("{} High Street", number),
        Location=pl.lit("north"),
        counter=number,
    )
    market = read(sales, ignore=["Condition"])
    kinds = {attribute.name: attribute.kind for attribute in market.schema.attributes}
    assert [n for n in kinds if kinds[n] == "text"] == ["condition", "street", "counter"]
    assert [n for n in kinds if kinds[n] == "category"] == [
        "wall",
        "zipcode",
        "code",
        "Location_attribute",
    ]
    assert market.sales["bedrooms"].null_count() == 1


def test_a_sale_keeps_its_attributes_and_borrows_only_columns_that_it_lacks():
    parcels = TOWN.parcels.with_columns(living_m2=999)
    market = read(SALES.drop("lat", "lon", "lot_m2"), parcels)
    columns = ("sale_id", "lat", "living_m2", "lot_m2")
    assert market.sales.select(columns).sort("sale_id").rows() == SALES.select(columns).rows()
    assert set(market.parcels["living_m2"]) == {999}


def test_unusable_parcels_are_listed():
    extra = TOWN.parcels.head(3).with_columns(
        parcel_id=pl.Series(["P000001", None, "new"]), lat=pl.Series([41.0, 41.0, None])
    )
    rejected = read(SALES, pl.concat([TOWN.parcels, extra])).rejected
    assert rejected["reason"].to_list() == ["duplicate", "no parcel id", "no position"]


def test_prices_per_unit_become_totals():
    quoted = SALES.with_columns(pl.col("price") / pl.col("lot_m2"))
    market = read(quoted, settings=Settings(unit_prices=True), columns={"land_area": "lot_m2"})
    assert market.schema.per_area
    assert market.sales.sort("sale_id")["price"].to_list() == pytest.approx(
        SALES["price"].to_list()
    )


def test_houses_with_a_land_area_are_still_compared_by_total():
    houses = SALES.rename({"lot_m2": "land_area"})
    assert not read(houses).schema.per_area
    assert read(houses.select("lat", "lon", "price", "land_area")).schema.per_area


def test_projected_coordinates_need_and_take_a_crs():
    import pyproj

    east, north = pyproj.Transformer.from_crs(4326, 32614, always_xy=True).transform(
        SALES["lon"], SALES["lat"]
    )
    projected = SALES.with_columns(lat=pl.Series(north), lon=pl.Series(east))
    with pytest.raises(CompsError, match="--crs"):
        read(projected)
    found = read(projected, crs="EPSG:32614").sales.sort("sale_id")
    assert found["lon"].to_list() == pytest.approx(SALES["lon"].to_list(), abs=1e-7)


def test_dates_open_to_both_orders_are_asked_about():
    sales = SALES.with_columns(date=pl.lit("03/04/2024"))
    with pytest.raises(CompsError, match=r"03/04/2024 in date.*--date-order"):
        read(sales)
    assert set(read(sales, date_order="day-first").sales["date"]) == {date(2024, 4, 3)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "sales.csv is empty"),
        (CSV.replace("price", "Amount"), r"no price column. Found: .*Amount.*--column price="),
        (CSV.replace("date", "when"), "when holds dates"),
        (CSV.replace("lat,lon", "lon,lat"), "swapped"),
        (CSV.replace("price,living_m2", "Price,Sold Price"), "could each be the price column"),
        (CSV.replace("lot_m2", "Wall"), "2 columns are called wall"),
        (SALES.head(20).write_csv(), "only 20 usable sales. At least 50"),
        (CSV.splitlines()[0], "only 0 usable sales"),
        (CSV.replace("timber", '"timber', 1), "damaged or cut short"),
        (b"PAR1 and no more", "damaged or cut short"),
    ],
    ids=lambda value: value[:25],
)
def test_a_bad_file_gets_a_message_that_names_the_cause(content, message, tmp_path):
    with pytest.raises(CompsError, match=message):
        read(saved(tmp_path, content))


@pytest.mark.parametrize("word", ["Łódź żółć", "ไม้ é 砖", "m²"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_unicode_is_never_taken_for_a_code_page(word, encoding, tmp_path):
    market = read(saved(tmp_path, CSV.replace("timber", word).encode(encoding)))
    assert word in market.sales["wall"]


@pytest.mark.parametrize("pattern", ["%Y%m%d", "%b %d, %Y", "%Y/%m/%d", "%Y-%m"])
def test_dates_under_an_unknown_header_are_asked_about(pattern, tmp_path, capsys):
    path = saved(tmp_path, dates_as(pattern).replace("date", "when"))
    with pytest.raises(CompsError, match="when holds dates"):
        read(path)
    assert not read(path, ignore=["when"]).schema.dated
    assert "no date column" in capsys.readouterr().err


def test_ids_match_across_case_and_lost_zeros():
    def numbered(frame, prefix):
        return frame.with_columns(pl.col("parcel_id").str.replace("P0", prefix) + "a")

    shouting = numbered(SALES.drop("lat", "lon"), "").with_columns(
        pl.col("parcel_id").str.to_uppercase()
    )
    market = read(shouting, numbered(TOWN.parcels, "000"))
    assert market.sales.height == 80 and market.sales["parcel_id"].str.starts_with("000").all()


def test_a_placeholder_is_no_parcel_id(capsys):
    sales = SALES.with_columns(SALES["parcel_id"].clone().scatter(range(30), "0"))
    assert read(sales).sales["parcel_id"].null_count() == 30
    assert "Not taken as parcel ids" in capsys.readouterr().err


def test_two_stray_quotes_do_not_swallow_the_rows_between(tmp_path):
    lines = CSV.splitlines()
    lines[3], lines[9] = lines[3].replace(",P", ',"P'), lines[9].replace(",41.", '",41.')
    with pytest.raises(CompsError, match="a quote in row 4 is not closed"):
        read(saved(tmp_path, "\n".join(lines)))


def test_a_shifted_row_is_found_though_its_last_cell_was_empty(tmp_path):
    lines = (
        SALES.with_columns(view=pl.when(pl.col("condition") > 4).then(1)).write_csv().splitlines()
    )
    row = next(at for at, line in enumerate(lines) if line.endswith(","))
    lines[row] = lines[row].replace("00,", ",00,", 1)
    market = read(saved(tmp_path, "\n".join(lines)))
    assert market.rejected["reason"].to_list() == ["more cells than columns"]


def test_numbers_with_a_unit_or_a_word_for_unknown_stay_numbers():
    lot = (
        pl.when(pl.col("condition") > 3)
        .then(pl.col("lot_m2").cast(str))
        .otherwise(pl.lit("not stated"))
    )
    sales = SALES.with_columns(
        living_m2=pl.format("{} m2", "living_m2"),
        lot_m2=lot,
        tax_ref=pl.col("lot_m2") * 7919 % 100_003,
    )
    market = read(sales)
    assert market.sales["living_m2"].sum() == SALES["living_m2"].sum()
    assert [market.schema.require(n).kind for n in ("lot_m2", "tax_ref")] == ["number", "text"]


def test_one_mistyped_year_does_not_move_the_latest_sale():
    sales = comps.generate_town(900, years=1).sales
    market = read(with_cell(sales, 899, "date", "2026-06-30"))
    assert market.rejected["reason"].to_list() == ["bad date"]


def test_degrees_stay_degrees_under_a_crs_and_a_pandas_index_is_a_column():
    indexed = SALES.to_pandas().set_index("parcel_id")
    assert_frame_equal(read(indexed, crs="EPSG:32614").sales, read(SALES).sales)


def test_the_header_is_found_with_one_known_word(tmp_path):
    text = CSV.replace("sale_id,parcel_id,lat,lon,date", ",key,north,east,day", 1)
    columns = {"lat": "north", "lon": "east", "date": "day"}
    assert read(saved(tmp_path, text), columns=columns).sales.height == 80


@pytest.mark.parametrize(
    "leak",
    [
        (pl.col("price") / pl.col("living_m2")).round(),
        (pl.col("price") * 0.0178).round(2),
        pl.col("price").log(),
        pl.format("band {}", pl.col("price") // 80_000),
    ],
    ids=["per area", "a tax", "a logarithm", "bands"],
)
def test_an_attribute_that_gives_the_price_away_is_left_out(leak, capsys):
    market = read(SALES.with_columns(extra=leak))
    assert [a.name for a in market.schema.attributes if a.kind == "text"] == ["extra"]
    assert "Left out of the model: extra" in capsys.readouterr().err


def test_an_honest_appraisal_is_no_leak():
    noise = pl.Series(np.random.default_rng(0).lognormal(0, 0.08, 80))
    assert (
        read(SALES.with_columns(assessed=pl.col("price") * noise)).schema.modelled[-1].name
        == "assessed"
    )
