"""Lays out square, north-up maps in pixels, for the `map` macro to draw."""

from itertools import product
from typing import NamedTuple

import numpy as np

from comps.features.geo import EARTH_RADIUS_M, bearing_deg, latlon_to_xyz
from comps.report.charts import Numbers, dots_path, round_below

_MARKER_PX = 20
_MOST_DOTS = 2500


class Frame(NamedTuple):
    """`side_m` of ground around a centre. Distance and direction from the centre are true."""

    lat: float
    lon: float
    side_m: float
    px: int

    @classmethod
    def around(cls, lat: np.ndarray, lon: np.ndarray, px: int, share: float = 1) -> "Frame":
        """A frame that holds this `share` of the points, wherever on the globe they lie."""
        points = latlon_to_xyz(lat, lon)
        x, y, z = np.quantile(points, [1 - share, share], axis=0).mean(axis=0)
        centre = np.degrees([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)]).tolist()
        reach_m = np.abs(offsets_m(centre[0], centre[1], lat, lon)).max(axis=0)
        return cls(centre[0], centre[1], max(2.15 * float(np.quantile(reach_m, share)), 500), px)

    def place(self, lat: Numbers, lon: Numbers) -> np.ndarray:
        """[2, points]: pixels from the left and from the top."""
        east, north = offsets_m(self.lat, self.lon, lat, lon)
        return np.array([self.pixels(east), self.pixels(-north)]) + self.px / 2

    def pixels(self, metres: np.ndarray | float) -> np.ndarray:
        return np.round(np.multiply(metres, self.px / self.side_m), 1)

    def scale_bar(self) -> tuple[float, str]:
        metres = round_below(self.side_m / 4)
        return float(self.pixels(metres)), distance_text(metres)

    def dots(self, lat: np.ndarray, lon: np.ndarray) -> str:
        """A path of the points that lie inside, thinned if they are too many to tell apart."""
        near = np.abs(lat - self.lat) <= np.degrees(self.side_m / EARTH_RADIUS_M)
        placed = self.place(lat[near], lon[near])
        placed = placed[:, ((placed >= 0) & (placed <= self.px)).all(axis=0)]
        return dots_path(*placed[:, :: placed.shape[1] // _MOST_DOTS + 1])


class Marker(NamedTuple):
    """A point, and where its number is written."""

    x: float
    y: float
    label_x: float
    label_y: float


def offsets_m(lat: float, lon: float, to_lat: Numbers, to_lon: Numbers) -> np.ndarray:
    """[2, points]: metres east and north, in the azimuthal equidistant projection."""
    here, there = (np.array(lat), np.array(lon)), (np.asarray(to_lat), np.asarray(to_lon))
    chord = np.linalg.norm(latlon_to_xyz(*there) - latlon_to_xyz(*here), axis=-1)
    metres = 2 * EARTH_RADIUS_M * np.arcsin(np.minimum(chord / (2 * EARTH_RADIUS_M), 1))
    angle = np.radians(bearing_deg(*here, *there))
    return np.array([metres * np.sin(angle), metres * np.cos(angle)])


def distance_text(metres: float) -> str:
    return f"{metres:.0f} m" if metres < 999.5 else f"{round(metres / 1000, 2):,g} km"


def markers(frame: Frame, lat: Numbers, lon: Numbers) -> list[Marker]:
    """Each number goes to the nearest spot clear of the others, the centre, scale and arrow."""
    turns = np.exp(2j * np.pi * np.arange(16) / 16)
    steps = np.array([0, *(turn * ring * _MARKER_PX for ring, turn in product(range(1, 9), turns))])
    x, y = frame.place(lat, lon)
    centre, edge = frame.px / 2 * (1 + 1j), (frame.px - _MARKER_PX) / 2
    scale_bar = np.arange(12, frame.scale_bar()[0] + 20, 10) + 1j * (frame.px - 17)
    taken, found = [centre, complex(frame.px - 14, 19), *scale_bar], []
    for point in x + 1j * y:
        spots = point + steps
        free = np.abs(spots[:, None] - taken).min(axis=1) >= _MARKER_PX
        free &= np.maximum(*np.abs([(spots - centre).real, (spots - centre).imag])) <= edge
        taken.append(spot := complex(spots[free.argmax()]))
        found.append(Marker(*np.round([point.real, point.imag, spot.real, spot.imag], 1).tolist()))
    return found
