"""Fills a subject's gaps with what is typical nearby, given what is known about it."""

from typing import NamedTuple

import numpy as np

from comps.features.geo import squared_distances
from comps.features.properties import Properties
from comps.features.scaling import Scaling

_NEIGHBOURS = 40
_MOST_PLACES = 4096
_QUANTILES = np.linspace(0, 1, 101)


class Typical(NamedTuple):
    """A normal model of how attributes, and the log value as a last variable, vary about places.

    A category enters as the mean log value of its level (`effects`, from `effect_start`).
    `usual` holds each place's median or commonest attributes, and `observed` real values to round
    to. Where `gaps_are_known`, the sales lack the attribute often enough to have priced a gap.
    """

    places: np.ndarray
    usual: np.ndarray
    value_variance: np.ndarray
    precision: np.ndarray
    effects: np.ndarray
    effect_start: np.ndarray
    observed: np.ndarray
    gaps_are_known: np.ndarray

    @property
    def varies(self) -> np.ndarray:
        """Where every sale has one and the same value, taking that value is no guess."""
        return (self.observed[0] != self.observed[-1]) | self.gaps_are_known

    def fill(self, properties: Properties, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
        """The completed attributes, and the variance that guessing adds to each log value."""
        attributes = properties.attributes.copy()
        variance = np.zeros(len(attributes))
        gaps = np.isnan(attributes)
        wanted = gaps & (~self.gaps_are_known | gaps.all(axis=1, keepdims=True))
        rows = np.flatnonzero(wanted.any(axis=1))
        if not len(rows):
            return attributes, variance
        place = _nearest(scaling.place_km(properties.lat[rows], properties.lon[rows]), self.places)
        usual = self.variables(self.usual[place], scaling)
        offsets = np.nan_to_num(self.variables(attributes[rows], scaling) - usual)
        patterns, pattern_of = np.unique(wanted[rows], axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            alike, unknown = np.flatnonzero(pattern_of == number), np.append(pattern, True)
            covariance = np.linalg.inv(self.precision[np.ix_(unknown, unknown)])
            pull = self.precision[np.ix_(~unknown, unknown)] @ covariance[:, :-1]
            offsets[np.ix_(alike, pattern)] = -offsets[np.ix_(alike, ~pattern)] @ pull
            variance[rows[alike]] = covariance[-1, -1] - 1 / self.precision[-1, -1]
        guess = self._rounded(usual + offsets, self.usual[place], scaling)
        attributes[rows] = np.where(wanted[rows], guess, attributes[rows])
        variance[rows] *= self.value_variance[place]
        return attributes, np.maximum(variance, 0)

    def variables(self, attributes: np.ndarray, scaling: Scaling) -> np.ndarray:
        values = np.clip(scaling.standardise(attributes), -6, 6)
        for column in np.flatnonzero(scaling.is_category):
            effects = self.effects[self.effect_start[column] : self.effect_start[column + 1]]
            code = np.nan_to_num(attributes[:, column], nan=len(effects)).astype(int)
            values[:, column] = np.append(effects, np.nan)[np.minimum(code, len(effects))]
        return values

    def linear_effects(self, start: np.ndarray, end: np.ndarray, scaling: Scaling) -> np.ndarray:
        """What the change in each attribute would add to a log value, were the market linear."""
        before, after = (np.nan_to_num(self.variables(side, scaling)) for side in (start, end))
        return (before - after) * self.precision[-1, :-1] / self.precision[-1, -1]

    def _rounded(self, variables: np.ndarray, usual: np.ndarray, scaling: Scaling) -> np.ndarray:
        guess, steps = usual.copy(), scaling.standardise(self.observed)
        moved = ~scaling.is_category & (np.abs(variables - scaling.standardise(usual)) > 1e-6)
        for column in np.flatnonzero(moved.any(axis=0)):
            between = (steps[1:, column] + steps[:-1, column]) / 2
            rounded = self.observed[np.searchsorted(between, variables[:, column]), column]
            guess[:, column] = np.where(moved[:, column], rounded, usual[:, column])
        return guess


def _nearest(points: np.ndarray, places: np.ndarray) -> np.ndarray:
    blocks = np.split(points, range(512, len(points), 512))
    return np.concatenate([squared_distances(block, places).argmin(axis=1) for block in blocks])


def _middle(values: np.ndarray, is_category: bool, otherwise: np.ndarray) -> np.ndarray:
    """For each row of `values`, its commonest code or its median, passing over gaps."""
    ordered, rows = np.sort(values, axis=1), np.arange(len(values))
    known = np.isfinite(ordered).sum(axis=1)
    pick = np.maximum(known - 1, 0) // 2
    if is_category:
        pick = (ordered[:, :, None] == ordered[:, None, :]).sum(axis=2).argmax(axis=1)
    return np.where(known > 0, ordered[rows, pick], otherwise)


def fit_typical(sales: Properties, log_value: np.ndarray, scaling: Scaling, seed: int) -> Typical:
    from sklearn.neighbors import KDTree

    count, width = sales.attributes.shape
    points = scaling.place_km(sales.lat, sales.lon)
    places = np.random.default_rng(seed).permutation(points)[: min(_MOST_PLACES, count // 10 + 1)]
    near = KDTree(points).query(places, min(_NEIGHBOURS, count // 4 + 1))[1]
    place = KDTree(places).query(points)[1][:, 0]
    usual, observed = np.zeros((len(places), width), "f4"), np.zeros((len(_QUANTILES), width), "f4")
    effects = [np.zeros(0)]
    for column, values in enumerate(sales.attributes.T):
        known, is_category = np.isfinite(values), scaling.is_category[column]
        if known.any():
            observed[:, column] = np.quantile(values[known], _QUANTILES, method="nearest")
        usual[:, column] = _middle(
            values[near], is_category, observed[0 if is_category else 50, column]
        )
        codes = values[known].astype(int) if is_category else np.zeros(0, int)
        above = (log_value[known] - log_value.mean())[: len(codes)]
        effects.append(np.bincount(codes, above) / (np.bincount(codes) + 5))
    gaps = np.isnan(sales.attributes).sum(axis=0)
    local_variance = log_value[near].var(axis=1)
    typical = Typical(
        places=places,
        usual=usual,
        value_variance=(1 + local_variance / max(local_variance.mean(), 1e-9)) / 2,
        precision=np.eye(width + 1),
        effects=np.concatenate(effects),
        effect_start=np.cumsum([len(part) for part in effects]),
        observed=observed,
        gaps_are_known=gaps >= max(30, 0.05 * count),
    )
    offsets = (
        typical.variables(sales.attributes, scaling) - typical.variables(usual, scaling)[place]
    )
    value_offset = log_value - np.median(log_value[near], axis=1)[place]
    offsets = np.column_stack([np.nan_to_num(offsets), value_offset])
    moments = offsets.T @ offsets / count
    ridge = np.diag(np.diag(moments) * (0.02 + width / count) + 1e-6)
    return typical._replace(precision=np.linalg.inv(moments + ridge))
