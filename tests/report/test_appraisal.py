import subprocess
import sys

import numpy as np
import pytest
from awkward import LONG, MARKUP, THAI

from comps.report.maps import Frame, markers

PARCEL = "P000007"


def number(text):
    return float(text.replace(",", "") or 0)


def centre(locator):
    box = locator.bounding_box()
    return complex(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


@pytest.fixture(scope="module")
def resold(known):
    return known.filter(known["parcel_id"].is_duplicated())["parcel_id"][0]


def test_the_page_shows_the_answer_and_its_grid_adds_up(show, index, resold):
    answer = index.query(parcel=resold)
    page = show(index.report(answer))
    text = page.inner_text("main")
    for fact in (answer.date, answer.build, answer.model, resold, *answer.notes):
        assert fact in text
    assert f"{answer.low:,.0f} to {answer.high:,.0f}" in text
    assert number(page.inner_text("#value")) == round(answer.value)
    shares = page.locator(".summary tbody td:last-child").all_inner_texts()
    assert sum(map(number, shares[:-1])) == pytest.approx(number(shares[-1]), abs=5)
    for at, comp in enumerate(answer.comps):
        grid, column = page.locator(".grid").nth(at // 5), f"td:nth-child({at % 5 + 3})"
        price, adjusted = map(number, grid.locator(f".total {column}").all_inner_texts())
        lines = grid.locator(f".adjustment {column} b").all_inner_texts()
        assert price == comp["price"] and adjusted == pytest.approx(comp["adjusted_price"], abs=0.5)
        assert price + sum(map(number, lines)) == pytest.approx(adjusted, abs=6)
    assert page.locator("#history tbody tr").count() == len(answer.history) > 1
    assert page.locator("#market svg.chart").count() == 1
    assert page.locator("script, button, .chip").count() == 0


def test_the_map_is_true_to_its_scale_and_to_north(show, index):
    answer = index.query(parcel=PARCEL, radius_m=500)
    page = show(index.report(answer))
    close = page.locator(".map").first
    # The bar's box is measured without its stroke.
    bar = close.locator(".bar").evaluate("bar => bar.getBBox().width * bar.getScreenCTM().a")
    per_px = number(close.locator(".bar + text").text_content().removesuffix(" m")) / bar
    for comp, dot in zip(answer.comps, close.locator(".halo ~ circle").all(), strict=True):
        offset = (centre(dot) - centre(close)) * per_px
        truth = comp["distance_m"] * np.exp(1j * np.radians(comp["bearing_deg"] - 90))
        assert abs(offset - truth) < 2 + 0.015 * abs(truth)
    radius = close.locator(".radius").evaluate("one => one.r.baseVal.value * one.getScreenCTM().a")
    assert radius * per_px == pytest.approx(500, rel=0.01)
    assert close.locator(".numbered text").all_text_contents() == [str(n) for n in range(1, 11)]


def test_the_numbers_of_flats_in_one_block_do_not_hide_each_other():
    found = markers(Frame(10, 20, 300, 420), [10] * 30, [20] * 30)
    spots = np.array([210 + 210j, *(complex(at.label_x, at.label_y) for at in found)])
    assert np.sort(np.abs(spots[:, None] - spots), axis=1)[:, 1].min() > 19.5


def test_a_frame_may_straddle_the_antimeridian():
    lat, lon = np.array([-17.0, -17.0]), np.array([179.99, -179.99])
    frame = Frame.around(lat, lon, 100)
    (west, east), _ = frame.place(lat, lon)
    assert frame.side_m < 2500 and 0 < west < 10 and 90 < east < 100


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_first_sheet_holds_the_whole_case(show, printed, index, paper):
    answer = index.query(parcel=PARCEL)
    sheets = printed(show(index.report(answer)), paper)
    assert len(sheets) <= 3 and "Signature" in sheets[-1]
    assert all(comp["sale_id"] in sheets[0] for comp in answer.comps)
    for at, sheet in enumerate(sheets, 1):
        assert f"Page {at} of {len(sheets)}" in sheet and answer.build in sheet
        assert sheet.count("Net / gross") == sheet.count("Market time"), "a grid is cut in two"


def test_each_override_is_recorded(show, index, known):
    old, other = known["sale_id"][:2]
    answer = index.query(parcel=PARCEL, own=[old], exclude=[other], max_age_days=90, match="wall")
    page = show(index.report(answer))
    recorded = page.locator("#overrides li").all_inner_texts()
    assert recorded[:-1] == answer.overrides and len(answer.overrides) == 4
    assert f"({old}) is pinned against a rule" in recorded[-1] and "older" in recorded[-1]
    assert page.locator(".tag.broken").count() == 2
    assert f"{answer.comparison['comps']['value']:,.0f}" in page.inner_text("#comparison")
    assert f"--own {old}" in page.inner_text(".command")


def test_assumed_attributes_and_a_forecast_are_marked(show, index):
    given = {"living_m2": 333, "address": "1 New Road"}
    answer = index.query(41.2, -96.6, parcel="new", attributes=given, as_of="2026-01-01")
    page = show(index.report(answer))
    assert page.locator(".facts .assumed").count() == len(answer.subject["assumed"]) == 6
    assert "1 New Road" in page.inner_text(".facts") and "Forecast" in page.inner_text("#market")


def test_with_no_comparables_the_page_says_why(show, index):
    page = show(index.report(answer := index.query(0, 0)))
    assert page.inner_text("#value") == "No value" and answer.notes[0] in page.inner_text("#notes")
    assert page.locator(".grid, .numbered").count() == 0 and page.locator(".radius").count() == 1


@pytest.mark.parametrize("method", ["adjusted", "source"])
def test_thai_long_names_and_markup_stay_text(show, printed, awkward, method):
    sale = awkward.sql("FROM sales ORDER BY source_row DESC").row(0, named=True)
    least = 0 if method == "source" else None
    question = {"attributes": {"<u>zone</u>": MARKUP}, "method": method, "min_similarity": least}
    answer = awkward.query(parcel=sale["parcel_id"], pin=["<b>S000100</b>"], **question)
    page = show(awkward.report(answer))
    text = page.inner_text("main")
    for fact in (MARKUP, LONG, "<u>zone</u>", "<b>S000100</b>", sale["parcel_id"], sale["ที่อยู่"]):
        assert fact in text
    assert page.locator("img, u, script").count() == 0 and sale["parcel_id"] in page.title()
    assert f"Per {answer.area_unit}" in text and f"{answer.value_per_area:,.2f}" in text
    assert "undated" in text and page.locator("#market").count() == 0
    assert ("Location" in page.inner_text("#grid")) == (method == "adjusted")
    assert THAI[:4] in "".join(printed(page, "A4"))


def test_the_command_writes_it_without_the_training_libraries(index_path, tmp_path):
    script = (
        "import sys, comps.cli; comps.cli.main(standalone_mode=False); "
        "print({'torch', 'sklearn', 'polars', 'fastapi', 'rasterio'} & sys.modules.keys())"
    )
    words = ["query", "--parcel", PARCEL, "--index", index_path, "--report", tmp_path / "r.html"]
    done = subprocess.run([sys.executable, "-c", script, *words], capture_output=True, text=True)
    assert done.stdout.endswith("set()\n"), done.stderr
    assert "Adjustment grid" in (tmp_path / "r.html").read_text(encoding="utf-8")
