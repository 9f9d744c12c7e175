"""What stands on each lot, and on the open land around the lots."""

from typing import NamedTuple

import numpy as np
import shapely

from comps.demo.streets import LOT_DEPTH_M, STREET_M, Lots, Plan, rectangles

MARGIN_M = 90.0
_DRIVE_M = 3.0
_ONE_STOREY_M2 = 135
_DECOY_CLEARANCE_M = 32.0
_DECOYS_PER_LOT = 0.08


class Kind(NamedTuple):
    """`share` of the lots have one. One of the middle size adds `worth` to the log price."""

    share: float
    worth: float
    width_m: tuple[float, float]
    depth_m: tuple[float, float]

    @property
    def usual_m2(self) -> float:
        return sum(self.width_m) * sum(self.depth_m) / 4


KINDS = {
    "extension": Kind(0.25, 0.07, (4.0, 6.5), (3.0, 4.2)),
    "garage": Kind(0.35, 0.06, (4.0, 6.0), (5.5, 7.0)),
    "pool": Kind(0.2, 0.09, (5.5, 8.0), (3.2, 4.4)),
    "shed": Kind(0.35, 0.02, (2.8, 4.0), (2.4, 3.0)),
}


class Structures(NamedTuple):
    """Rectangles of the KINDS. `lot` is -1 for a decoy, which stands on none."""

    rings: np.ndarray
    kind: np.ndarray
    lot: np.ndarray


class Grounds(NamedTuple):
    """`garden` is standard normal, and shows only as greener lawn and more trees.

    `frame` is the south-west and north-east corner of all the land.
    """

    houses: np.ndarray
    drives: np.ndarray
    garden: np.ndarray
    additions: Structures
    decoys: Structures
    trees: np.ndarray
    crown_m: np.ndarray
    frame: tuple[complex, complex]


def polygons(rings: np.ndarray) -> np.ndarray:
    return shapely.polygons(np.stack([rings.real, rings.imag], axis=-1))


def _clear_of(rings: np.ndarray, places: np.ndarray, metres: np.ndarray | float) -> np.ndarray:
    points = shapely.points(places.real, places.imag)
    near = shapely.STRtree(polygons(rings)).query(points, "dwithin", metres)[0]
    return np.isin(np.arange(len(places)), near, invert=True)


def draw_grounds(
    plan: Plan, lots: Lots, living_m2: np.ndarray, random: np.random.Generator
) -> Grounds:
    count = len(living_m2)
    hand = random.choice([-1, 1], count)  # The side that the drive is on.
    edge = lots.width_m / 2 - 0.8

    def placed(
        across: np.ndarray, front: np.ndarray | float, width: np.ndarray | float, depth: np.ndarray
    ) -> np.ndarray:
        middle = lots.at((hand * across)[:, None], (front + depth / 2)[:, None])[:, 0]
        return rectangles(middle, width, depth, lots.inward)

    roof_m2 = living_m2 * np.where(living_m2 > _ONE_STOREY_M2, 0.62, 1.05)
    width = np.minimum(roof_m2 / random.uniform(7.5, 9.5, count), 2 * edge - _DRIVE_M - 1.2)
    depth, setback = np.minimum(roof_m2 / width, 11), random.uniform(4.5, 6.5, count)
    middle, rear = edge - _DRIVE_M - 0.6 - width / 2, setback + depth

    rings, has = {}, {}
    for name, kind in KINDS.items():
        w, d = random.uniform(*kind.width_m, count), random.uniform(*kind.depth_m, count)
        spot = {
            "extension": (middle - (width - w) / 2, rear),
            "garage": (edge - w / 2, rear + 1.5),
            "pool": (1 - edge + w / 2, random.uniform(24, 26, count)),
            "shed": (edge - w / 2, LOT_DEPTH_M - 1 - d),
        }[name]
        rings[name], has[name] = placed(*spot, w, d), random.random(count) < kind.share
    has["extension"] &= width > 9  # On a narrower house it could run into the garage.
    has["pool"] &= lots.width_m > 17
    additions = Structures(
        np.concatenate([rings[name][has[name]] for name in KINDS]),
        np.repeat(list(KINDS), [chosen.sum() for chosen in has.values()]),
        np.concatenate([np.flatnonzero(chosen) for chosen in has.values()]),
    )
    houses = placed(middle, setback, width, depth)
    drive_m = np.where(has["garage"], rear + 1.5, setback + depth / 2) + 2.5
    drives = placed(edge - _DRIVE_M / 2, -2.5, _DRIVE_M, drive_m)

    corners = plan.blocks(-MARGIN_M)
    frame = (
        complex(corners.real.min(), corners.imag.min()),
        complex(corners.real.max(), corners.imag.max()),
    )
    garden, decoys = random.normal(size=count), _decoys(plan, lots, frame, random)
    trees = np.concatenate([_planted(lots, garden, random), _wild(plan, frame, count, random)])
    crown_m = random.uniform(1.8, 3.8, len(trees))
    built = np.concatenate([houses, drives, additions.rings, decoys.rings])
    room = _clear_of(built, trees, 0.7 * crown_m)  # A crown may overhang a roof a little.
    return Grounds(houses, drives, garden, additions, decoys, trees[room], crown_m[room], frame)


def _scattered(
    frame: tuple[complex, complex], count: int, random: np.random.Generator
) -> np.ndarray:
    low, high = frame[0] + 10 + 10j, frame[1] - 10 - 10j
    return random.uniform(low.real, high.real, count) + 1j * random.uniform(
        low.imag, high.imag, count
    )


def _planted(lots: Lots, garden: np.ndarray, random: np.random.Generator) -> np.ndarray:
    shape = (len(garden), 14)
    across = random.uniform(-0.42, 0.42, shape) * lots.width_m[:, None]
    places = lots.at(across, random.uniform(0.5, LOT_DEPTH_M - 1.5, shape))
    return places[np.arange(shape[1]) < 5.5 + 3.2 * garden[:, None]]


def _off_the_streets(plan: Plan, places: np.ndarray) -> np.ndarray:
    """Those in a park or outside the town."""
    in_park = ~_clear_of(plan.blocks(STREET_M)[plan.is_park], places, 0)
    return places[in_park | _clear_of(plan.blocks(0), places, STREET_M)]


def _wild(
    plan: Plan, frame: tuple[complex, complex], lots: int, random: np.random.Generator
) -> np.ndarray:
    copses = _scattered(frame, lots // 2, random)[:, None]
    spread = random.normal(0, 9, (len(copses), 12, 2)) @ np.array([1, 1j])
    return _off_the_streets(plan, (copses + spread).ravel())


def _decoys(
    plan: Plan, lots: Lots, frame: tuple[complex, complex], random: np.random.Generator
) -> Structures:
    """Tanks and field shelters. They look just like pools and sheds, but are far from any lot."""
    places = _off_the_streets(plan, _scattered(frame, len(lots.gate), random))
    places = places[_clear_of(lots.rings, places, _DECOY_CLEARANCE_M)]
    places = places[: round(_DECOYS_PER_LOT * len(lots.gate))]
    kind = random.choice(["pool", "shed", "garage"], len(places))
    sizes = np.array([KINDS[name][2:] for name in kind]).reshape(-1, 2, 2)
    width, depth = random.uniform(sizes[:, :, 0], sizes[:, :, 1]).T
    facing = np.exp(2j * np.pi * random.random(len(places)))
    return Structures(rectangles(places, width, depth, facing), kind, np.full(len(places), -1))
