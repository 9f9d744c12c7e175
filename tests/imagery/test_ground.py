"""Chips land on the right ground, at the right size, whatever the raster."""

import sqlite3
from contextlib import closing
from io import BytesIO

import numpy as np
import pyproj
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from PIL import Image

from comps import CompsError
from comps.imagery.chips import Place, colour_features
from comps.imagery.surveys import find_imagery, in_order_for, open_source
from comps.inputs.cells import day_number

GROUND = pyproj.Geod(ellps="WGS84")
SIDE = 600


def paint(lat, lon, lats, lons):
    """Speckled grey, with a red mark 10 m east of the point and a blue one 15 m north."""
    pixels = np.random.default_rng(0).integers(80, 140, (*lats.shape, 3)).astype(np.uint8)
    for bearing, metres, colour in ((90, 10, (255, 0, 0)), (0, 15, (0, 0, 255))):
        mark = [np.full(lats.shape, at) for at in GROUND.fwd(lon, lat, bearing, metres)[:2]]
        pixels[GROUND.inv(lons, lats, *mark)[2] < 2] = colour
    return pixels


def write_raster(path, lat, lon, crs, pixel, deep=False, columns=slice(0, SIDE)):
    project = pyproj.Transformer.from_crs(4326, crs, always_xy=True)
    x, y = project.transform(lon, lat)
    grid = Affine(pixel, 0, x - 0.47 * SIDE * pixel, 0, -pixel, y + 0.54 * SIDE * pixel)
    centres = grid @ tuple(np.meshgrid(np.arange(SIDE) + 0.5, np.arange(SIDE) + 0.5))
    lons, lats = project.transform(*centres, direction="INVERSE")
    bands = paint(lat, lon, lats, lons)[:, columns].transpose(2, 0, 1)
    if deep:  # Eleven bits in sixteen, and infrared as a fourth band.
        bands = np.concatenate([bands, bands[:1]]).astype(np.uint16) * 8
    grid @= Affine.translation(columns.start, 0)
    form = {"count": len(bands), "dtype": bands.dtype, "crs": crs, "transform": grid}
    with rasterio.open(path, "w", "GTiff", bands.shape[2], SIDE, **form) as raster:
        raster.write(bands)
    return path


def source_of(path):
    return open_source(find_imagery(path, (), None).photos[0], False, 50, path, "")


def marks_m(chip, ground_m=50):
    """Metres east and north of the chip's centre, of the red mark and of the blue."""
    found = []
    for band in (0, 2):
        rows, columns = np.nonzero(chip[..., band].astype(int) - chip[..., 1] > 100)
        middle, metres = (len(chip) - 1) / 2, ground_m / len(chip)
        found += [(columns.mean() - middle) * metres, (middle - rows.mean()) * metres]
    return found


MARKS = pytest.approx([10, 0, 0, 15], abs=0.3)


@pytest.mark.parametrize(
    ("lat", "lon", "crs", "pixel", "deep"),
    [
        (13.75, 100.5, "EPSG:32647", 0.2, False),
        (47.6, -122.3, "EPSG:2926", 0.6, True),  # US survey feet.
        (69.6, 18.9, "EPSG:3857", 0.5, False),
        (-33.9, 151.2, "EPSG:4326", 2e-6, False),
        (66.0, 25.0, "EPSG:3035", 0.2, False),  # Grid north is 13 degrees off true north.
    ],
)
def test_marked_pixels_land_on_their_ground(lat, lon, crs, pixel, deep, tmp_path):
    source = source_of(write_raster(tmp_path / "sheet.tif", lat, lon, crs, pixel, deep))
    assert marks_m(source.chip(Place(lat, lon, None, 0), 50, 128)) == MARKS
    assert source.stamp(Place(lat + 0.01, lon, None, 0), 50) is None


def test_a_chip_spans_adjoining_sheets_and_a_vrt_reads_alike(tmp_path):
    (tmp_path / "sheets").mkdir()
    for number, columns in enumerate([slice(0, 310), slice(310, SIDE)]):
        write_raster(tmp_path / f"sheets/{number}.tif", 50, 9, "EPSG:32632", 0.2, columns=columns)
    whole = write_raster(tmp_path / "whole.tif", 50, 9, "EPSG:32632", 0.2)
    rasterio.shutil.copy(whole, tmp_path / "whole.vrt", driver="VRT")
    for name in ("sheets", "whole.vrt"):
        assert marks_m(source_of(tmp_path / name).chip(Place(50, 9, None, 0), 50, 128)) == MARKS


def test_nodata_is_not_an_image(tmp_path):
    path = write_raster(tmp_path / "sheet.tif", 50, 9, "EPSG:32632", 0.2)
    with rasterio.open(path, "r+") as raster:
        raster.nodata = 7
        raster.write(np.full((3, SIDE, 300), 7, np.uint8), window=((0, SIDE), (0, 300)))
    assert source_of(path).chip(Place(50, 9, None, 0), 50, 64) is None
    assert source_of(path).chip(Place(50, 9.0004, None, 0), 50, 64) is not None


@pytest.mark.parametrize("lat", [1.3, 61.2])
def test_tiles_cover_the_same_ground_at_every_latitude(lat, tmp_path):
    lon, zoom = 103.8, 19
    to_degrees = pyproj.Transformer.from_crs(3857, 4326, always_xy=True)
    world = 40_075_016.686
    x, y = (
        (at / world + 0.5) * 2**zoom for at in to_degrees.transform(lon, lat, direction="INVERSE")
    )
    with closing(sqlite3.connect(tmp_path / "a.mbtiles")) as database, database:
        database.execute("CREATE TABLE tiles (zoom_level, tile_column, tile_row, tile_data)")
        for column, row in np.ndindex(3, 3):
            column, row, inside = (
                int(x) - 1 + column,
                int(y) - 1 + row,
                (np.arange(256) + 0.5) / 256,
            )
            grid = np.meshgrid(column + inside, row + inside[::-1])
            lons, lats = to_degrees.transform(*((at / 2**zoom - 0.5) * world for at in grid))
            Image.fromarray(paint(lat, lon, lats, lons)).save(file := BytesIO(), "PNG")
            database.execute(
                "INSERT INTO tiles VALUES (19, ?, ?, ?)", (column, row, file.getvalue())
            )
    assert (
        marks_m(source_of(tmp_path / "a.mbtiles").chip(Place(lat, lon, None, 0), 50, 128)) == MARKS
    )


def test_a_sale_gets_the_survey_before_it_or_else_the_earliest(tmp_path):
    for name in ("2018-06-01", "2022-06-01"):
        (tmp_path / name).mkdir()
        Image.new("RGB", (8, 8)).save(tmp_path / name / "P1.png")
    surveys = find_imagery(tmp_path, (), None).photos
    for year, chosen in {2015: "2018", 2020: "2018", 2024: "2022"}.items():
        day = day_number(np.datetime64(f"{year}-01-01").item())
        assert in_order_for(surveys, day)[0].where.endswith(f"{chosen}-06-01")
    (tmp_path / "north").mkdir()
    with pytest.raises(CompsError, match="named by date, and others such as north"):
        find_imagery(tmp_path, (), None)


def test_what_is_no_imagery_is_named(tmp_path):
    with pytest.raises(CompsError, match="no such imagery"):
        find_imagery(tmp_path / "missing", (), None)
    with pytest.raises(CompsError, match="neither georeferenced imagery nor a folder of chips"):
        find_imagery(tmp_path, (), None)


def test_colours_tell_lawn_water_and_asphalt_apart():
    chips = (np.full((8, 8, 3), c, np.uint8) for c in [(90, 170, 90), (90, 150, 220), (40, 40, 40)])
    assert np.array([colour_features(chip) for chip in chips]).argmax(axis=0).tolist() == [0, 1, 2]
