"""The plan of a town: curved streets, the blocks between them, and lots along both sides.

A position is a complex number, metres east + 1j * metres north of the town's centre, so that a
product turns it. A ring is the corners of a polygon, along an array's last axis.
"""

from typing import NamedTuple

import numpy as np

LOT_DEPTH_M = 34.0
STREET_M = 12.0
_BAND_M = 2 * LOT_DEPTH_M + STREET_M
_BLOCK_M = 170.0
_FRONTAGE_M = 20.0
_GROUND_PER_LOT_M2 = 940
_PARK_SHARE = 0.07
_BACK_FENCE_M = 0.1  # A straight back edge would otherwise cut into the curve's other side.


class Lots(NamedTuple):
    """`gate` is the middle of each frontage, and `inward` the unit step away from the street."""

    rings: np.ndarray
    gate: np.ndarray
    inward: np.ndarray
    width_m: np.ndarray

    def at(self, across: np.ndarray | float, back: np.ndarray | float) -> np.ndarray:
        """[lots, points], from metres to the right of the gate and back from the street."""
        return self.gate[:, None] + self.inward[:, None] * (back - 1j * across)


class Plan(NamedTuple):
    """Streets are arcs about `hub` and rays from it. A block has its `radius` at its middle.

    `angles` [blocks, 2] are those of the streets at its ends, clockwise from north.
    """

    hub: complex
    radius: np.ndarray
    angles: np.ndarray
    is_park: np.ndarray

    def at(self, radius: np.ndarray, angle: np.ndarray) -> np.ndarray:
        return self.hub + 1j * radius * np.exp(-1j * angle)

    def blocks(self, inset_m: float) -> np.ndarray:
        """Rings that lie so far in from the middles of the streets around each block."""
        sides = []
        for sign in (-1, 1):
            radius = self.radius + sign * (_BAND_M / 2 - inset_m)
            start, end = self.angles.T + np.outer([1, -1], inset_m / radius)
            sides.append(self.at(radius, np.linspace(start, end, 17)[::sign]).T)
        return np.concatenate(sides, axis=1)

    def sites(self) -> tuple[np.ndarray, np.ndarray]:
        """For each lot, its block, and its side of that: -1 is towards the hub."""
        length = np.diff(self.angles)[:, 0] * self.radius - STREET_M
        each = (length // _FRONTAGE_M * ~self.is_park).astype(int).repeat(2)
        face = np.arange(len(each)).repeat(each)
        return face // 2, face % 2 * 2 - 1

    def lots(self, shares: np.ndarray) -> Lots:
        """The lots of one side of a block divide it in proportion to their shares."""
        block, side = self.sites()
        face = 2 * block + (side > 0)
        totals, after = np.bincount(face, shares), np.cumsum(shares)
        edges = np.column_stack([np.append(0, after[:-1]), after])
        edges = (edges - (np.cumsum(totals) - totals)[face, None]) / totals[face, None]
        radius, (start, end) = self.radius[block], self.angles[block].T
        kerb = STREET_M / 2 / (radius - LOT_DEPTH_M)
        angles = (start + kerb)[:, None] + edges * (end - start - 2 * kerb)[:, None]
        front, back = radius + side * LOT_DEPTH_M, radius + side * _BACK_FENCE_M
        corners = [self.at(front[:, None], angles), self.at(back[:, None], angles[:, ::-1])]
        gate = corners[0].mean(axis=1)
        inward = -side * (gate - self.hub) / abs(gate - self.hub)
        width_m = np.diff(angles)[:, 0] * np.minimum(front, back)
        return Lots(np.concatenate(corners, axis=1), gate, inward, width_m)


def draw_plan(lots: int, random: np.random.Generator) -> Plan:
    """A fan of blocks with room for about so many lots."""
    side_m = (lots * _GROUND_PER_LOT_M2) ** 0.5
    across = max(1, round(side_m / _BLOCK_M))
    bands = max(1, round(side_m**2 / (across * _BLOCK_M * _BAND_M)))
    middle_m = max(3 * side_m, 1500)
    band, column = np.divmod(np.arange(bands * across), across)
    return Plan(
        hub=-1j * middle_m,
        radius=middle_m + (band - (bands - 1) / 2) * _BAND_M,
        angles=(column[:, None] + np.array([0, 1]) - across / 2) * _BLOCK_M / middle_m,
        is_park=random.permutation(len(band)) < round(_PARK_SHARE * len(band)),
    )


def rectangles(
    middle: np.ndarray, width: np.ndarray | float, depth: np.ndarray | float, inward: np.ndarray
) -> np.ndarray:
    """Rings whose first side is the front: its `width` lies across `inward`."""
    back, right = np.array([[-1, -1, 1, 1], [-1, 1, 1, -1]]) / 2
    corners = np.multiply.outer(depth, back) - 1j * np.multiply.outer(width, right)
    return middle[:, None] + inward[:, None] * corners
