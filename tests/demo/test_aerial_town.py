import numpy as np
import polars as pl
import pytest
import rasterio
import shapely
import timm

import comps
from comps.additions.ground import nearest
from comps.api import additions
from comps.demo.aerial_town import CAPTURED, GARDEN_WORTH, generate_aerial_town, in_degrees
from comps.demo.grounds import KINDS, polygons
from comps.inputs.projections import DEGREES
from comps.rasters.mosaic import Mosaic, ground_grid


@pytest.fixture(scope="module")
def aerial():
    return generate_aerial_town(4000, 1000)


def test_the_plain_town_keeps_its_figures():
    town = comps.generate_town(300, seed=2)
    assert (town.sales["price"].sum(), town.parcels["bedrooms"].sum()) == (65_290_600, 1693)


def overlap_m2(rings):
    shapes = polygons(rings)
    return shapely.area(shapes).sum() - shapely.union_all(shapes).area


def test_nothing_overlaps_and_each_addition_stands_on_its_lot(aerial):
    lots, built = aerial.lots.rings, aerial.grounds.additions
    assert overlap_m2(lots) < 0.01
    assert overlap_m2(np.concatenate([aerial.grounds.houses, built.rings])) < 0.01
    assert shapely.contains(polygons(lots), polygons(aerial.grounds.houses)).all()
    assert shapely.contains(polygons(lots)[built.lot], polygons(built.rings)).all()


def test_the_footprint_filter_parts_additions_from_decoys(aerial):
    houses, decoys = in_degrees(aerial.grounds.houses), in_degrees(aerial.grounds.decoys.rings)
    assert len(decoys) > 20 and (nearest(decoys, houses, 20) < 0).all()
    assert (nearest(aerial.true_detections().shapes, houses, 20) >= 0).all()


def test_gardens_and_standing_additions_move_prices_but_later_ones_do_not(aerial):
    gardens = aerial.parcels.select("parcel_id", garden=aerial.grounds.garden)
    later = pl.col("built") > pl.col("date")
    worth = (aerial.sales.join(aerial.additions, "parcel_id").group_by("sale_id")).agg(
        standing=pl.col("worth").filter(~later).sum(), later=pl.col("worth").filter(later).sum()
    )
    sales = aerial.sales.join(gardens, "parcel_id").join(worth, "sale_id", "left").fill_null(0)
    x = sales.select(
        *("garden", "standing", "later", "condition", "year_built", "bathrooms", "lat", "lon"),
        pl.col("living_m2").log(),
        pl.col("date").to_physical(),
    ).to_numpy()
    slopes = np.linalg.lstsq(x - x.mean(axis=0), np.log(sales["price"].to_numpy()))[0]
    assert slopes[0] == pytest.approx(GARDEN_WORTH, abs=0.01)
    assert slopes[1:3] == pytest.approx([1, 0], abs=0.3)


def test_the_orthophoto_shows_pools_and_gardens_where_the_maps_put_them(tmp_path):
    town = generate_aerial_town(60)
    town.write_orthophoto(photo := tmp_path / "photo.tif")
    with rasterio.open(photo) as raster:
        assert raster.profile["tiled"] and raster.compression and raster.overviews(1)
    mosaic, found = Mosaic([photo]), town.true_detections()
    assert mosaic.sheets[0].captured == CAPTURED

    def colours(rows, ground_m):
        grids = (
            ground_grid(lat, lon, ground_m, 8) for lat, lon in rows.select("lat", "lon").rows()
        )
        return np.array([mosaic.read(DEGREES, g, 8, 8)[0].mean(axis=(0, 1)) for g in grids]).T

    red, _, blue = colours(found.with_positions(), 1)
    assert ((blue > red + 80) == (found.table["class"] == "pool").to_numpy()).all()
    red, green, _ = colours(town.parcels, 18)
    assert np.corrcoef(green - red, town.grounds.garden)[0, 1] > 0.6

    town.write_maps(tmp_path)
    scores = additions.attributes(found, tmp_path / "lots.gpkg")
    assert {k: scores[f"{k}_count"].sum() for k in KINDS} == dict(
        town.additions["class"].value_counts().rows()
    )


def test_without_the_encoder_the_demo_says_why_and_goes_on(cli, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise OSError("The hub cannot be reached.")

    monkeypatch.setattr(timm, "create_model", offline)
    done = cli("demo", "--folder", tmp_path, "--sales", 300)
    assert "cannot be reached. Going on without imagery." in done.stderr
    assert "garage_count" in done.stdout and not (tmp_path / "orthophoto.tif").exists()
    outlines = comps.Index(tmp_path / "index").sql("FROM additions")
    assert set(outlines["class"]) == set(KINDS)
