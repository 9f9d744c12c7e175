"""Puts numbers and positions on the scales that the models expect."""

from typing import NamedTuple

import numpy as np

from comps.features.geo import latlon_to_xyz
from comps.features.properties import Properties
from comps.inputs.schema import CATEGORY, Schema

PLACE_COLUMNS = 3
_DIRECTIONS = 8  # Trees split on one column, so they get the position along several bearings.


class Scaling(NamedTuple):
    """Per attribute: skewed numbers are divided by `knee` and logged; then all are standardised.

    `origin` and `axes` turn a position into kilometres east, north and up of the market's centre.
    """

    is_category: np.ndarray
    knee: np.ndarray
    centre: np.ndarray
    spread: np.ndarray
    origin: np.ndarray
    axes: np.ndarray

    def standardise(self, attributes: np.ndarray) -> np.ndarray:
        """Category codes and gaps pass through unchanged."""
        return ((_compress(attributes, self.knee) - self.centre) / self.spread).astype(np.float32)

    def place_km(self, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
        return (latlon_to_xyz(lat, lon) - self.origin) @ self.axes.T / 1000

    def model_input(self, properties: Properties) -> np.ndarray:
        """One matrix for the tower and the trees: place, attributes, then bearings."""
        place = self.place_km(properties.lat, properties.lon)
        bearing = np.pi * (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS
        along = place[:, :2] @ np.array([np.cos(bearing), np.sin(bearing)])
        parts = [place, self.standardise(properties.attributes), along]
        return np.concatenate(parts, axis=1, dtype=np.float32)


def _compress(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    return np.where(knee > 0, np.arcsinh(values / np.where(knee > 0, knee, 1)), values)


def fit_scaling(properties: Properties, schema: Schema) -> Scaling:
    is_category = np.array([attribute.kind == CATEGORY for attribute in schema.modelled], bool)
    knee, centre, spread = np.zeros((3, len(is_category)), np.float32)
    for column in np.flatnonzero(~is_category):
        values = properties.attributes[:, column].astype(float)
        values = values[np.isfinite(values)]
        if not len(values):
            continue
        low, middle, high = np.quantile(values, [0.005, 0.5, 0.995])
        if low >= 0 and high - middle > 2 * (middle - low):
            knee[column] = np.quantile(values[values > 0], 0.1) / 2
        values = _compress(values, knee[column])
        # A few typing errors must not set the scale.
        trimmed = np.clip(values, *np.quantile(values, [0.002, 0.998]))
        centre[column], spread[column] = trimmed.mean(), trimmed.std() or values.std()
    origin = np.median(latlon_to_xyz(properties.lat, properties.lon), axis=0)
    lat, lon = np.arctan2(origin[2], np.hypot(*origin[:2])), np.arctan2(origin[1], origin[0])
    east = np.array([-np.sin(lon), np.cos(lon), 0])
    north = np.array([-np.sin(lat) * np.cos(lon), -np.sin(lat) * np.sin(lon), np.cos(lat)])
    axes = np.array([east, north, np.cross(east, north)])
    return Scaling(is_category, knee, centre, np.where(spread > 0, spread, 1), origin, axes)
