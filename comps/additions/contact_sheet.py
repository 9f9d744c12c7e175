"""One picture of the misses and false alarms, to show what to label next."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image, ImageDraw

from comps.additions.grid import Grid, boxes_around
from comps.additions.ground import area_m2, zone_of
from comps.additions.scoring import Outcomes
from comps.errors import CompsError
from comps.files import replacing
from comps.rasters.mosaic import Mosaic

_SIDE_PX, _CAPTION_PX, _ACROSS, _MOST_OF_EACH = 192, 28, 8, 64
_MISS, _FALSE_ALARM = "yellow", "magenta"


def draw_contact_sheet(outcomes: Outcomes, mosaic: Mosaic, out: Path) -> None:
    """The largest misses in yellow, then the surest false alarms in magenta."""
    missed, false = outcomes.labelled & (outcomes.scores == 0), ~outcomes.labelled
    largest, surest = np.argsort(-area_m2(outcomes.shapes)), np.argsort(-outcomes.scores)
    rows = [*largest[missed[largest]][:_MOST_OF_EACH], *surest[false[surest]][:_MOST_OF_EACH]]
    shown = shapely.union_all([box for sheet in mosaic.sheets for box in boxes_around(sheet, 5)])
    if not (inside := shapely.intersects(shown, outcomes.shapes[rows])).all():
        raise CompsError(
            f"{(~inside).sum()} of the {len(rows)} errors to draw lie outside --images. Name the "
            "imagery that they were detected in."
        )
    height = _SIDE_PX + _CAPTION_PX
    sheet = Image.new("RGB", (_ACROSS * _SIDE_PX, _CAPTION_PX + -(-len(rows) // _ACROSS) * height))
    title = f"{missed.sum()} misses and {false.sum()} false alarms; {len(rows)} shown"
    ImageDraw.Draw(sheet).text((4, 8), title)
    for place, row in enumerate(rows):
        what = "miss" if missed[row] else f"false {outcomes.scores[row]:.2f}"
        caption, colour = f"{what} {outcomes.classes[row]}", _MISS if missed[row] else _FALSE_ALARM
        down, across = divmod(place, _ACROSS)
        panel = _panel(mosaic, outcomes.shapes[row], caption, colour)
        sheet.paste(panel, (across * _SIDE_PX, _CAPTION_PX + down * height))
    with replacing(out) as draft:
        sheet.save(draft)


def _panel(mosaic: Mosaic, shape: shapely.Geometry, caption: str, colour: str) -> Image.Image:
    lon, lat = shape.centroid.coords[0]
    radius_m = shapely.minimum_bounding_radius(Grid(zone_of(lon), 1).to_pixels(shape))
    grid = Grid(zone_of(lon), max(20, 3 * radius_m) / _SIDE_PX)
    shape = grid.to_pixels(shape)
    left, top = (round(middle - _SIDE_PX / 2) for middle in shape.centroid.coords[0])
    panel = Image.new("RGB", (_SIDE_PX, _SIDE_PX + _CAPTION_PX))
    panel.paste(Image.fromarray(grid.read(mosaic, left, top, _SIDE_PX - 2, _SIDE_PX)[0]))
    pen = ImageDraw.Draw(panel)
    for ring in shapely.get_rings(shapely.get_parts(shape)):
        pen.line([(x - left, y - top) for x, y in ring.coords], colour)
    pen.text((2, _SIDE_PX), f"{caption}\n{lat:.6f}, {lon:.6f}", colour, spacing=1)
    return panel
