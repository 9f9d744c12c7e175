"""An index of undated land, whose names are Thai, long, or markup."""

from dataclasses import replace

import polars as pl
import pytest
from towns import TINY

import comps

MARKUP = "</td></style></script><img src=x onerror=alert(1)>\"'{{7*7}}"
THAI = "ตำบลบางพลีใหญ่อำเภอบางพลีจังหวัดสมุทรปราการ"
LONG = "frontage_on_a_public_road_as_measured_by_the_land_office_in_metres"


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    sales = comps.generate_town(220, seed=2, centre=(13.6, 100.7)).sales.select(
        "lat",
        "lon",
        pl.col("price") * 40,
        pl.format("<b>{}</b>", "sale_id").alias("sale_id"),
        pl.format("โฉนด<i>{}", "parcel_id").alias("parcel_id"),
        pl.col("lot_m2").alias("เนื้อที่"),
        pl.col("bedrooms").alias(LONG),
        pl.col("wall").replace({"timber": THAI, "brick": MARKUP}).alias("<u>zone</u>"),
        pl.format(f"{{}} {THAI}", "living_m2").alias("ที่อยู่"),
    )
    reading = comps.Reading(
        columns={"land_area": "เนื้อที่"}, area_unit="m2", price_unit="wa2", ignore=["ที่อยู่"]
    )
    path = tmp_path_factory.mktemp("awkward") / "index"
    comps.build_index(sales, index=path, reading=reading, settings=replace(TINY, method="source"))
    return comps.Index(path)
