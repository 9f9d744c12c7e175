"""One training crop: moved, turned, flipped, scaled and lit differently each time."""

import numpy as np
import shapely
import torch
from affine import Affine
from PIL import Image

from comps.additions.tiles import Tile

_SLIVER_SHARE, _SLIVER_PX = 0.25, 400


def crop(
    tile: Tile, x: float, y: float, side: int, random: np.random.Generator
) -> tuple[np.ndarray, dict[str, torch.Tensor]]:
    """A picture that shows the point somewhere, and its targets as torchvision takes them."""
    scale = np.exp(random.uniform(-0.3, 0.3) + random.uniform(-0.08, 0.08, 2))
    to_tile = (
        Affine.translation(x, y)
        @ Affine.rotation(random.uniform(0, 360))
        @ Affine.scale(scale[0] * random.choice([-1, 1]), scale[1])
        @ Affine.translation(*-random.uniform(0.2, 0.8, 2) * side)
    )
    corners = np.array([to_tile @ (u, v) for u in (0, side) for v in (0, side)])
    left, top = np.maximum(corners.min(axis=0) - 1, 0).astype(int)
    right, bottom = (corners.max(axis=0) + 2).astype(int)
    picture = Image.fromarray(tile.pixels[top:bottom, left:right]).transform(
        (side, side),
        Image.Transform.AFFINE,
        (Affine.translation(-left, -top) @ to_tile)[:6],
        Image.Resampling.BILINEAR,
    )
    shapes = shapely.transform(tile.shapes, lambda u, v: ~to_tile @ (u, v), interleaved=False)
    targets = _targets(shapes, tile.classes, side)
    return relit(np.asarray(picture), targets["masks"].any(dim=0).numpy(), random), targets


def _targets(shapes: np.ndarray, classes: np.ndarray, side: int) -> dict[str, torch.Tensor]:
    seen = shapely.clip_by_rect(shapes, 0, 0, side, side)
    least = np.clip(_SLIVER_SHARE * shapely.area(shapes), 4, _SLIVER_PX)
    rows = np.flatnonzero(shapely.area(seen) >= least)
    boxes, masks = shapely.bounds(seen[rows]), np.zeros((len(rows), side, side), np.uint8)
    for mask, shape, box in zip(masks, shapes[rows], boxes.astype(int), strict=True):
        window = np.s_[box[1] : min(box[3] + 1, side), box[0] : min(box[2] + 1, side)]
        y, x = np.mgrid[window]
        # Torchvision samples masks with pixel centres on whole numbers.
        mask[window] = shapely.contains_xy(shape, x, y)
    return {
        "boxes": torch.from_numpy(boxes).float(),
        "labels": torch.from_numpy(classes[rows]).long(),
        "masks": torch.from_numpy(masks),
    }


def relit(picture: np.ndarray, objects: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Other brightness, contrast, saturation and tint, and sometimes washed-out roofs."""
    brightness, contrast, saturation = np.exp(random.uniform(-0.25, 0.25, 3))
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    mixing *= brightness * contrast * np.exp(random.uniform(-0.05, 0.05, 3))
    colours = picture.astype(np.float32) @ mixing.astype(np.float32)
    colours += float(brightness * (1 - contrast) * picture.mean())
    if random.random() < 0.12:
        # Glare whitens bright background too, or white alone would come to mean an object.
        glare = np.clip((colours.mean(axis=2) - 130) / 60, 0, 1)
        glare = np.maximum(glare, objects * random.uniform(0, 0.7)) * random.uniform(0.4, 1)
        colours += (255 - colours) * glare[:, :, None]
    return colours.clip(0, 255)
