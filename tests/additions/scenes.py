"""Generated ground: shapes in metres from a corner, written as sheets, labels and detections."""

from datetime import date

import numpy as np
import polars as pl
import pyogrio.raw
import rasterio
import rasterio.features
import shapely
from affine import Affine

from comps.additions.detections import COLUMNS, Detections
from comps.additions.detector import Sighting
from comps.additions.ground import area_m2
from comps.inputs.projections import moved

CRS = "EPSG:32633"
# At 25 cm this is a corner of a block, so chips start every 48 m from it, and blocks every 384 m.
WEST, NORTH = 384 * 1302, 384 * 17000
PIXEL_M = 0.25
COLOURS = {"pool": (20, 150, 230), "shed": (230, 50, 40), "glare": (255, 255, 255)}
DAY = date(2024, 6, 30)


def box(x, y, width, height=None):
    """Metres east and south of the corner."""
    return shapely.box(WEST + x, NORTH - y - (height or width), WEST + x + width, NORTH - y)


def degrees(shapes):
    return moved(np.array(shapes, object), CRS, "EPSG:4326")


def write_sheet(path, objects, x=0, y=0, size=(100, 100), pixel_m=PIXEL_M, day=None, blank=None):
    """Noisy grass with each (class, shape) painted on it. `blank` is a shape of nodata."""
    shape = (round(size[1] / pixel_m), round(size[0] / pixel_m))
    transform = Affine(pixel_m, 0, WEST + x, 0, -pixel_m, NORTH - y)
    pixels = np.full((*shape, 3), (70, 110, 60), np.uint8)
    for kind, outline in objects:
        pixels[~rasterio.features.geometry_mask([outline], shape, transform)] = COLOURS[kind]
    pixels -= np.random.default_rng(0).integers(0, 9, pixels.shape, np.uint8)
    if blank:
        pixels[~rasterio.features.geometry_mask([blank], shape, transform)] = 1
    profile = {"count": 3, "dtype": "uint8", "crs": CRS, "transform": transform, "nodata": 1}
    with rasterio.open(path, "w", "GTiff", *shape[::-1], **profile) as sheet:
        sheet.write(pixels.transpose(2, 0, 1))
        if day:
            sheet.update_tags(CAPTURE_DATE=str(day))
    return path


def write_shapes(path, shapes, crs=CRS, **columns):
    placed = shapely.to_wkb(moved(np.array(shapes, object), CRS, crs))
    cells = [np.array(column, object) for column in columns.values()]
    pyogrio.raw.write(path, placed, cells, list(columns), geometry_type="Unknown", crs=crs)
    return path


def write_labels(path, objects, crs=CRS, **columns):
    kinds, shapes = zip(*objects, strict=True)
    return write_shapes(path, shapes, crs, **{"class": kinds}, **columns)


def survey(objects, ground=None, day=DAY, scores=None):
    """Detections of exactly these objects."""
    shapes = degrees([shape for _, shape in objects])
    columns = {
        "class": [kind for kind, _ in objects],
        "score": scores or [0.9] * len(objects),
        "area_m2": area_m2(shapes).round(2),
        "capture_date": [day] * len(objects),
        "saturated": [False] * len(objects),
    }
    coverage = {day: degrees([ground or box(0, 0, 200)])[0]}
    return Detections(pl.DataFrame(columns, COLUMNS), shapes, ["pool", "shed"], coverage)


class PaintDetector:
    """Stands in for the network where a test is of the geometry around it. White is a shed."""

    def __init__(self):
        self.chips = 0

    def find(self, picture, corners):
        chips = [picture[y : y + 256, x : x + 256] for x, y in corners]
        self.chips += len(chips)
        return [
            [
                Sighting(shapely.geometry.shape(patch), kind, 0.9)
                for kind, mask in enumerate([(chip[..., 2] > 150) & ~red, red])
                if mask.any()
                for patch, _ in rasterio.features.shapes(mask.view(np.uint8), mask)
            ]
            for chip in chips
            for red in [chip[..., 0] > 150]
        ]

    def judge(self, picture, first):
        return first
