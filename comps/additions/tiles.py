"""The training blocks as pictures with their outlines, read once and kept in a scratch file."""

from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.features import geometry_mask

from comps.additions.labels import Labels
from comps.additions.split import BLOCK_PX, Block
from comps.rasters.mosaic import Mosaic

MARGIN_PX = 96
TILE_PX = BLOCK_PX + 2 * MARGIN_PX


class Tile(NamedTuple):
    """A block and its margin, in its own pixels. Classes count from 1.

    `own` marks the outlines centred in the block, as against those of its neighbours.
    """

    pixels: np.ndarray
    shapes: np.ndarray
    classes: np.ndarray
    own: np.ndarray


def read_tiles(
    mosaic: Mosaic, blocks: list[Block], labels: Labels, classes: list[str], scratch: str
) -> list[Tile]:
    """Unsure labels, other parts' labels and other parts' ground are blacked out.

    So they are learned neither as objects nor as background.
    """
    with TemporaryFile(dir=scratch) as file:
        store = np.memmap(file, np.uint8, "w+", shape=(len(blocks), TILE_PX, TILE_PX, 3))
    taught = np.zeros(len(labels), bool)
    taught[np.concatenate([block.labels for block in blocks])] = True
    taught &= labels.sure
    numbers = np.array([classes.index(c) + 1 if c in classes else 0 for c in labels.classes])
    label_tree = shapely.STRtree(labels.shapes)
    tiles: list[Tile] = []
    for grid in dict.fromkeys(block.grid for block in blocks):
        here = sorted((b for b in blocks if b.grid == grid), key=lambda b: (b.top, b.left))
        ground = shapely.STRtree([block.ground for block in here])
        for block in here:
            left, top = block.left - MARGIN_PX, block.top - MARGIN_PX
            frame = shapely.box(left, top, left + TILE_PX, top + TILE_PX)
            rows = np.sort(label_tree.query(grid.to_degrees(frame)))
            shapes = grid.to_pixels(labels.shapes[rows])
            shown = shapely.union_all(ground.geometries[ground.query(frame)]) & frame
            shown -= shapely.union_all(shapely.buffer(shapes[~taught[rows]], 2))
            pixels, valid = grid.read(mosaic, left, top, TILE_PX, TILE_PX)
            if not valid.any() or not shown.area:
                continue
            shown = shapely.affinity.translate(shown.buffer(0), -left, -top)
            pixels[geometry_mask([shown], valid.shape, (1, 0, 0, 0, 1, 0))] = 0
            store[len(tiles)] = pixels
            shapes = shapely.transform(shapes, lambda xy, by=(left, top): xy - by)
            shapes = shapely.buffer(shapely.intersection(shapely.make_valid(shapes), shown), 0)
            kept = taught[rows] & (shapely.area(shapes) > 0)
            own = np.isin(rows[kept], block.labels)
            tiles.append(Tile(store[len(tiles)], shapes[kept], numbers[rows[kept]], own))
    return tiles
