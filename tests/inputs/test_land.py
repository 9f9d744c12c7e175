import polars as pl
import pytest

from comps import CompsError, Reading, Settings
from comps.inputs.areas import area_header, parse_area, quoted_unit, unit_in_header
from comps.inputs.market import with_categories
from comps.inputs.subjects import one_subject

WA = "square wa"


@pytest.fixture
def plots(sales):
    """Bare land, with `wa` to be written in some way."""
    return sales.select("sale_id", "lat", "lon", "date", "price", wa=pl.col("lot_m2") + 35)


def written(plots, header, spell):
    return plots.with_columns(pl.Series(header, [spell(wa) for wa in plots["wa"]])).drop("wa")


def dashed(wa):
    return f"{wa // 400}-{wa % 400 // 100}-{wa % 100}"


def in_words(wa):
    parts = zip(dashed(wa).split("-"), ("ไร่", "งาน", "วา"), strict=True)
    return " ".join(f"{amount} {unit}" for amount, unit in parts if amount != "0")


def areas_of(market):
    return market.sales.sort("sale_id")[market.schema.headers["land_area"]].to_list()


@pytest.mark.parametrize(
    ("text", "wa"),
    [
        *((text, 935) for text in ("2-1-35", "2 - 1 - 35", "๒-๑-๓๕", "2-1-35 ไร่", "3,740 m²")),
        *((text, 935) for text in ("2 ไร่ 1 งาน 35 วา", "2ไร่1งาน35ตร.ว.", "2 rai 1 ngan 35 sq.wa")),
        ("0-0-62.5", 62.5),
        ("1.5 ไร่", 600),
        ("1 ha", 2500),
        ("1 acre", 1011.7141056),
        ("43,560 sq. ft.", 1011.7141056),
        *((text, None) for text in ("935", "2035-01-02", "2-7-35", "2/1/35", "2 ไร่ ครึ่ง", "3 km")),
    ],
)
def test_areas_as_people_write_them(text, wa):
    assert parse_area(text, WA) == pytest.approx(wa)


@pytest.mark.parametrize(
    ("header", "about", "unit"),
    [
        ("area_sqwa", "land", WA),
        ("area_m2", "any", "square metre"),
        ("Lot Size (acres)", "land", "acre"),
        ("LotSizeSquareFeet", "land", "square foot"),
        ("LOTSQFT", "land", "square foot"),
        ("Acreage", "land", "acre"),
        ("เนื้อที่ (ตร.ว.)", "land", WA),
        ("ขนาดที่ดิน (ไร่)", "land", "rai"),
        ("พื้นที่ (ไร่-งาน-วา)", "land", None),
        ("sqft_living", None, "square foot"),
        ("Lot", None, None),
    ],
)
def test_headers_of_areas(header, about, unit):
    assert (area_header(header), unit_in_header(header)) == (about, unit)


def test_headers_of_unit_prices():
    headers = ("price_per_sqwa", "ราคาประเมิน (บาท/ตร.ว.)", "ราคาไร่ละ", "$/Acre", "Sale Price")
    assert [quoted_unit(header) for header in headers] == [WA, WA, "rai", "acre", None]


@pytest.mark.parametrize(
    ("header", "spell"),
    [
        ("area_sqwa", int),
        ("land_area", dashed),
        ("Area", dashed),
        ("เนื้อที่", in_words),
        ("พื้นที่ (ไร่-งาน-วา)", lambda wa: dashed(wa) if wa % 2 else in_words(wa)),
    ],
)
@pytest.mark.parametrize("dated", [True, False])
def test_land_is_compared_per_unit_unasked(header, spell, dated, plots, read, save):
    frame = written(plots if dated else plots.drop("date"), header, spell)
    market = read(save(frame.write_csv()))
    assert (market.schema.per_area, market.schema.price_unit) == (True, WA)
    assert (market.schema.dated, areas_of(market)) == (dated, plots["wa"].to_list())


def test_rai_ngan_and_wa_in_columns_of_their_own(plots, read, subjects_of):
    wa = pl.col("wa")
    parts = {"ไร่": (wa // 400).replace(0, None), "งาน": wa % 400 // 100, "ตารางวา": wa % 100}
    frame = plots.with_columns(**parts).drop("wa")
    market = read(frame)
    assert areas_of(market) == plots["wa"].to_list() and len(market.schema.modelled) == 1
    assert subjects_of(frame, market.schema).attributes[:, 0].tolist() == plots["wa"].to_list()


@pytest.mark.parametrize("header", ["lot_m2", "Lot Size (acres)", "area_sqwa"])
def test_a_house_with_a_lot_size_is_compared_by_total(header, sales, read):
    schema = read(sales.rename({"lot_m2": header})).schema
    assert not schema.per_area and "land_area" not in schema.headers
    schema = read(
        sales.rename({"lot_m2": header}), settings=Settings(price_basis="per-area")
    ).schema
    assert schema.per_area and schema.headers["land_area"] == header


def test_land_with_other_measures_is_still_land(plots, read):
    assert read(
        plots.rename({"wa": "acres"}).with_columns(road_width=pl.col("price") % 7)
    ).schema.per_area


def test_mixed_units_in_a_lot_size_are_converted(sales, read):
    lots = [f"{m2 / 10_000} ha" if m2 > 600 else f"{m2} m2" for m2 in sales["lot_m2"]]
    market = read(sales.drop("lot_m2").with_columns(Lot=pl.Series(lots)))
    assert market.sales.sort("sale_id")["Lot"].to_list() == pytest.approx(sales["lot_m2"].to_list())


def test_the_unit_to_show_and_the_unit_of_bare_numbers(plots, read):
    frame = plots.rename({"wa": "Lot Size"})
    assert (read(frame).schema.per_area, read(frame).schema.price_unit) == (True, None)
    with pytest.raises(CompsError, match="--area-unit"):
        read(frame, price_unit="rai")
    schema = read(frame, area_unit="m2", price_unit="wa").schema
    assert (schema.price_unit, schema.price_units_per_area) == (WA, 0.25)
    with pytest.raises(CompsError, match="furlong is not a unit of area"):
        Reading(area_unit="furlong")


def test_doubtful_areas_are_asked_about(plots, read):
    frame = written(plots, "เนื้อที่", lambda wa: str(wa) if wa % 5 == 0 else dashed(wa))
    with pytest.raises(CompsError, match=r"names none.*--area-unit"):
        read(frame)
    assert areas_of(read(frame, area_unit="wa")) == plots["wa"].to_list()
    with pytest.raises(CompsError, match="says square wa"):
        read(plots.rename({"wa": "area_sqwa"}), area_unit="rai")
    with pytest.raises(CompsError, match="could each be the land_area"):
        read(plots.with_columns(acres=pl.col("wa") / 1012).rename({"wa": "area_sqwa"}))


@pytest.mark.parametrize(
    ("header", "per_wa", "reading"),
    [
        ("ราคาประเมิน (บาท/ตร.ว.)", 1, {}),
        ("Price per rai", 400, {}),
        ("price", 0.25, {"quoted_per": "m2"}),
    ],
)
def test_prices_quoted_per_a_unit_become_totals(header, per_wa, reading, plots, read):
    quoted = plots.with_columns(pl.col("price") / pl.col("wa") * per_wa).rename({"price": header})
    market = read(written(quoted, "เนื้อที่", dashed), **reading)
    assert market.sales.sort("sale_id")["price"].to_list() == pytest.approx(
        plots["price"].to_list()
    )
    assert market.schema.price_units_per_area == pytest.approx(1 / per_wa)


@pytest.mark.parametrize("header", ["price_per_m2", "rate"])
def test_a_unit_price_beside_the_total_leaves_land_as_land(header, plots, read):
    frame = plots.with_columns((pl.col("price") / pl.col("wa")).alias(header))
    market = read(frame.rename({"wa": "area_m2"}))
    assert market.schema.per_area and list(market.leaks) == [header]


def test_a_unit_price_among_houses_asks_for_its_area(sales, read):
    frame = sales.with_columns(price_per_m2=pl.col("price") / pl.col("living_m2"))
    assert list(read(frame.drop("living_m2")).leaks) == ["price_per_m2"]
    with pytest.raises(CompsError, match="of land or of floor"):
        read(frame.drop("price"))


def test_subjects_and_parcels_may_use_any_unit(plots, read, subjects_of):
    plots = plots.rename({"wa": "area_sqwa", "sale_id": "parcel_id"})
    place = plots.head(1).select("parcel_id", "lat", "lon")
    market = read(plots, place.with_columns(land_m2=3740))
    assert market.parcels["area_sqwa"].to_list() == [935]
    for header, cell in {"area_sqwa": "2-1-35", "เนื้อที่": in_words(935), "area_m2": 3740}.items():
        subjects = subjects_of(place.with_columns(pl.lit(cell).alias(header)), market.schema)
        assert subjects.attributes.tolist() == [[935]]
    for cell in ("2-1-35", in_words(935), "0.374 ha", 935):
        assert (
            one_subject(market.schema, 41, -96, None, None, {"land_area": cell}).attributes == 935
        )


def test_an_area_is_not_converted_to_an_unknown_unit(plots, read, subjects_of):
    schema = read(plots.rename({"wa": "land_area"})).schema
    with pytest.raises(CompsError, match="unit of land_area is not known"):
        one_subject(schema, 41, -96, None, None, {"land_area": "2-1-35"})
    with pytest.raises(CompsError, match="--area-unit"):
        subjects_of(plots.select("lat", "lon", land_area=pl.lit("2 acres")), schema)


def test_a_rebuild_takes_the_unit_of_its_own_file(plots, read):
    frame = plots.rename({"wa": "land_area"})
    market = with_categories(read(frame, area_unit="wa"), read(frame).schema)
    assert market.schema.require("land_area").unit == WA
