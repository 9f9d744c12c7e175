"""A town as coats of paint: coloured polygons, from the ground up to the treetops."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from comps.demo.grounds import Grounds, Structures
from comps.demo.streets import STREET_M, Lots, Plan, rectangles

_SUN = np.exp(-2.2j)  # The way to it: south-west.
_FIELD_M = (210.0, 130.0)
_FIELDS = [(150, 164, 98), (176, 174, 112), (128, 152, 88), (190, 178, 128), (140, 160, 104)]
_DRY_LAWN, _LUSH_LAWN = np.array([(184, 174, 120), (92, 146, 74)])
_LEAVES = [(52, 96, 52), (66, 108, 54), (46, 88, 58), (82, 116, 56)]
_TILES = [(176, 98, 74), (150, 84, 68), (104, 108, 118), (132, 130, 128), (128, 104, 88)]
_SHEETS = [(188, 192, 196), (150, 156, 162), (206, 202, 190)]
_TIMBER = [(158, 124, 86), (124, 92, 70), (170, 170, 160), (110, 128, 124)]
_WATER = [(72, 178, 214), (88, 196, 212), (60, 156, 206)]
_CARS = [(236, 236, 238), (40, 44, 52), (168, 44, 44), (52, 88, 150), (160, 166, 172)]


class Coat(NamedTuple):
    """Rings, and for each its red, green, blue and opacity."""

    rings: np.ndarray
    colours: np.ndarray


def _coat(rings: np.ndarray, colours: ArrayLike, opacity: int = 255) -> Coat:
    each = np.broadcast_to(colours, (len(rings), 3)).clip(0, 255)
    return Coat(rings, np.column_stack([each, np.full(len(rings), opacity)]).astype(int))


def _pick(palette: ArrayLike, count: int, random: np.random.Generator) -> np.ndarray:
    return random.choice(np.array(palette), count) * random.uniform(0.92, 1.08, (count, 1))


def _grown(rings: np.ndarray, metres: float) -> np.ndarray:
    """Rectangles with each side moved out."""
    away = [rings - np.roll(rings, step, axis=1) for step in (-1, 1)]
    return rings + metres * sum(side / abs(side) for side in away)


def _shadow(rings: np.ndarray, height_m: float) -> Coat:
    """The corners that face away from the sun are drawn out."""
    lee = ((rings - rings.mean(axis=1, keepdims=True)) / _SUN).real < 0
    steps = np.stack([np.roll(lee, 1, axis=1) & lee, lee, np.roll(lee, -1, axis=1) & lee], axis=2)
    cast = rings[:, :, None] - 0.5 * height_m * _SUN * steps
    return _coat(cast.reshape(len(rings), 3 * rings.shape[1]), (14, 24, 40), 95)


def _roofs(rings: np.ndarray, colours: np.ndarray, hip: np.ndarray | float) -> Iterator[Coat]:
    """The ridge runs along the longer side. `hip` is 0 for gables, and 1 for four slopes."""
    sides = abs(rings - np.roll(rings, -1, axis=1))
    rings = np.where(sides[:, :1] >= sides[:, 1:2], rings, np.roll(rings, 1, axis=1))
    a, b, c, d = rings.T
    inset = 0.48 * hip * abs(d - a) * (b - a) / abs(b - a)
    left, right = (a + d) / 2 + inset, (b + c) / 2 - inset
    yield _coat(_grown(rings, 0.1), 0.6 * colours)
    for slope in ((b, c, right), (d, a, left), (a, b, right, left), (c, d, left, right)):
        facing = (slope[0] + slope[1]) / 2 - rings.mean(axis=1)
        light = 1 + 0.2 * (facing / abs(facing) / _SUN).real
        yield _coat(np.column_stack(slope), colours * light[:, None])


def _land(plan: Plan, lots: Lots, grounds: Grounds, random: np.random.Generator) -> Iterator[Coat]:
    reach = abs(grounds.frame[1] - grounds.frame[0])
    across, along = (np.arange(-reach, reach, side) for side in _FIELD_M)
    tilt = np.exp(0.2j)
    middles = np.add.outer(across, 1j * along).ravel() * tilt
    fields = rectangles(middles, *_FIELD_M[::-1], np.full(len(middles), tilt))
    yield _coat(fields, (88, 116, 70))
    yield _coat(_grown(fields, -1.2), _pick(_FIELDS, len(fields), random))
    yield _coat(plan.blocks(-STREET_M / 2), (124, 152, 92))
    yield _coat(plan.blocks(-3.6), (112, 114, 120))
    yield _coat(plan.blocks(3.6), (202, 198, 188))
    yield _coat(plan.blocks(STREET_M / 2 - 0.8), (116, 152, 86))
    lush = np.clip(0.58 + 0.22 * grounds.garden, 0, 1)[:, None]
    yield _coat(lots.rings, (112, 112, 84))
    yield _coat(_grown(lots.rings, -0.15), _DRY_LAWN + lush * (_LUSH_LAWN - _DRY_LAWN))
    paving = _pick([(196, 192, 182), (168, 166, 162)], len(lots.gate), random)
    door = grounds.houses[:, :2].mean(axis=1)
    setback = ((door - lots.gate) / lots.inward).real + 1
    yield _coat(rectangles(door - lots.inward * setback / 2, 1.1, setback, lots.inward), paving)
    yield _coat(grounds.drives, paving)


def _cars(lots: Lots, grounds: Grounds, random: np.random.Generator) -> Iterator[Coat]:
    home = random.random(len(lots.gate)) < 0.55
    inward = lots.inward[home]
    middle = grounds.drives[home, :2].mean(axis=1) + inward * random.uniform(6, 9, home.sum())
    body, paint = rectangles(middle, 1.8, 4.3, inward), _pick(_CARS, home.sum(), random)
    yield _shadow(body, 1.2)
    yield _coat(body, paint)
    yield _coat(rectangles(middle - 0.2 * inward, 1.5, 2.7, inward), (48, 58, 70))
    yield _coat(rectangles(middle - 0.3 * inward, 1.5, 1.5, inward), 1.05 * paint)


def _structures(all_kinds: Structures, random: np.random.Generator) -> Iterator[Coat]:
    pools, sheds, garages, extensions = (
        all_kinds.rings[all_kinds.kind == name] for name in ("pool", "shed", "garage", "extension")
    )
    water = _pick(_WATER, len(pools), random)
    yield _coat(_grown(pools, 0.9), (222, 214, 196))
    yield _coat(pools, 0.82 * water)
    yield _coat(_grown(pools, -0.3), water)
    for rings, height_m, palette in ((sheds, 2, _TIMBER), (garages, 3, _TILES + _SHEETS)):
        yield _shadow(rings, height_m)
        yield from _roofs(rings, _pick(palette, len(rings), random), 0)
    flat = _pick(_SHEETS, len(extensions), random)
    yield _shadow(extensions, 3)
    yield _coat(extensions, 0.8 * flat)
    yield _coat(_grown(extensions, -0.25), flat)


def _trees(grounds: Grounds, random: np.random.Generator) -> Iterator[Coat]:
    count, around = len(grounds.trees), np.exp(2j * np.pi * np.arange(18) / 18)
    leaves, crown = _pick(_LEAVES, count, random), grounds.crown_m

    def blob(offset: np.ndarray | complex, size: float) -> np.ndarray:
        ragged = around * random.uniform(0.86, 1.1, (count, len(around)))
        return (grounds.trees + crown * offset)[:, None] + size * crown[:, None] * ragged

    yield _coat(blob(-0.55 * _SUN, 1), (14, 24, 40), 85)
    yield _coat(blob(0, 1), 0.85 * leaves)
    yield _coat(blob(0.15 * _SUN, 0.78), leaves)
    for light in (1.12, 1.2, 1.3, 1.42):
        offset = 0.25 * _SUN + 0.36 * np.exp(2j * np.pi * random.random(count))
        yield _coat(blob(offset, 0.46 / light), light * leaves, 190)


def coats(plan: Plan, lots: Lots, grounds: Grounds, random: np.random.Generator) -> Iterator[Coat]:
    yield from _land(plan, lots, grounds, random)
    yield from _cars(lots, grounds, random)
    yield from _structures(grounds.decoys, random)
    yield from _structures(grounds.additions, random)
    count = len(grounds.houses)
    yield _shadow(grounds.houses, 4.5)
    yield from _roofs(grounds.houses, _pick(_TILES, count, random), random.random(count) < 0.65)
    yield from _trees(grounds, random)
