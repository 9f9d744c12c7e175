"""A build is given imagery afterwards here: the report needs no encoder."""

import base64
import io
import re
from datetime import date

import numpy as np
import polars as pl
import pytest
import rasterio
import shapely
from PIL import Image

import comps
from comps.imagery.surveys import find_imagery
from comps.imagery.web import Downloads
from comps.rasters.mosaic import ground_grid
from comps.report.appraisal import appraisal_page
from comps.store.results import result_writer

PX, SIDE_M = 1000, 2000
# A pool of 8 by 4 metres, north-east of the subject, in the photo's columns and rows.
POOL = (504, 494, 508, 496)


@pytest.fixture(scope="module")
def answer(index):
    return index.query(parcel="P000007", radius_m=900)


@pytest.fixture(scope="module")
def grid(answer):
    return ground_grid(answer.subject["lat"], answer.subject["lon"], SIDE_M, PX)


@pytest.fixture
def photo(grid, tmp_path):
    pixels = np.random.default_rng(0).integers(60, 120, (3, PX, PX), np.uint8)
    pixels[2, POOL[1] : POOL[3], POOL[0] : POOL[2]] = 255
    shape = {"width": PX, "height": PX, "count": 3, "dtype": "uint8"}
    with rasterio.open(tmp_path / "a.tif", "w", crs=4326, transform=grid, **shape) as file:
        file.write(pixels)
    return tmp_path / "a.tif"


def page_with(images, answer, path):
    build = comps.Index(path).build_of(answer)
    return appraisal_page(answer.to_dict(), build._replace(imagery=find_imagery(images, (), None)))


def decoded(uri):
    return np.array(Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2]))))


def store(path, run, captured, grid, corners=POOL, kind="pool"):
    shape = shapely.box(*(grid @ corners[:2]), *(grid @ corners[2:]))
    row = {"run": run, "class": kind, "area_m2": 32.0, "capture_date": captured}
    row |= {"lat": shape.centroid.y, "lon": shape.centroid.x, "geometry": shape.wkb}
    with result_writer(path, run) as write:
        write("additions", pl.DataFrame([row], schema_overrides={"capture_date": pl.Date}))


def test_an_outline_lies_on_what_the_photo_shows(show, answer, grid, photo, own_index):
    store(own_index, "1", date(2022, 5, 1), grid, (495, 503, 498, 506))
    store(own_index, "2", date(2022, 5, 1), grid)
    store(own_index, "3", date(2025, 5, 1), grid, (492, 492, 495, 495))
    store(own_index, "4", date(2025, 5, 1), grid, kind="shed")
    page = show(page_with(f"2022-05-01={photo}", answer, own_index))
    assert page.locator("svg.chip").count() == 12 and page.locator(".map image").count() == 1
    chip = page.locator("svg.chip").first
    # Of the four runs, only the later one on this survey counts.
    (outline,) = chip.locator(".outline").all()
    box = outline.evaluate("o => (b => [b.x, b.y, b.x + b.width, b.y + b.height])(o.getBBox())")
    rows, columns = np.nonzero(decoded(chip.locator("image").get_attribute("href"))[..., 2] > 175)
    assert box == pytest.approx([columns.min(), rows.min(), columns.max(), rows.max()], abs=4)
    assert "50 m, 2022-05-01" in page.inner_text(".chips")


def test_undated_detections_are_drawn_on_an_undated_photo(answer, grid, photo, own_index):
    store(own_index, "1", None, grid)
    assert "<title>pool, 32 m²</title>" in page_with(photo, answer, own_index)


def test_a_given_picture_shows_the_subject_without_outlines(answer, grid, photo, own_index):
    store(own_index, "1", None, grid)
    red = np.random.default_rng(0).integers((200, 0, 0), (255, 40, 40), (64, 64, 3), np.uint8)
    Image.fromarray(red).save(given := photo.with_name("given.png"))
    answer = answer._replace(subject=answer.subject | {"image": str(given)})
    chip = re.search(r'<svg class="chip".*?</svg>', page_with(photo, answer, own_index), re.S)[0]
    assert decoded(re.search(r'href="(.*?)"', chip)[1])[..., 0].mean() > 200
    assert "outline" not in chip


@pytest.mark.parametrize("fate", ["gone", "cut short", "not a raster"])
def test_the_report_survives_imagery_that_cannot_be_read(index, answer, photo, fate, capsys):
    build = index.build_of(answer)._replace(imagery=find_imagery(photo, (), None))
    content = photo.read_bytes()
    photo.unlink()
    if fate != "gone":
        photo.write_bytes(content[:9000] if fate == "cut short" else b"text")
    html = appraisal_page(answer.to_dict(), build)
    assert "could not be read" in html and "Adjustment grid" in html and "<image" not in html
    assert capsys.readouterr().err.count("lacks some pictures") == 1


@pytest.mark.parametrize("source", ["google", "http://127.0.0.1/{z}/{x}/{y}.png"])
def test_a_report_downloads_nothing(index, answer, source, monkeypatch):
    monkeypatch.setattr(Downloads, "_download", lambda _, url: pytest.fail(url))
    html = page_with(source, answer, index.path)
    assert "Adjustment grid" in html and "<image" not in html
