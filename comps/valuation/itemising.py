"""Splits a comparable's adjustment for attributes into a line for each."""

import numpy as np

from comps.features.geo import cell_centres, latlon_to_cells
from comps.model.model import Model
from comps.valuation.adjustments import NEIGHBOURHOOD_RESOLUTION, as_compared, differ, priced_at
from comps.valuation.completion import Completed

_MOST_SWAPS = 24  # For one comparable. Each runs the model, whose cost grows with the attributes.


def itemise(subject: Completed, sold: np.ndarray, model: Model) -> np.ndarray:
    """For one subject, each attribute's effect on the log price, as [comparables, attributes].

    The differing attributes are swapped for the subject's in turn, so the lines add up to the total
    and an equal attribute gets none. Where very many differ, the least important go in one last
    swap, and share its effect by their linear ones.
    """
    own, tower = subject.properties, model.tower
    sold = as_compared(sold, own.attributes, subject.guessed)
    alone = differing = differ(sold, own.attributes)
    if differing.sum(axis=1).max() > _MOST_SWAPS:
        linear = model.typical.linear_effects(sold, own.attributes, tower.scaling) * differing
        size = np.abs(linear)
        size[:, tower.compared] = np.inf
        rank = np.argsort(np.argsort(np.where(differing, -size, 1), kind="stable"))
        alone = differing & (rank < _MOST_SWAPS)
    together = differing & ~alone

    comparable, swap = np.nonzero(np.column_stack([alone, together.any(axis=1)]))
    swapped = alone[comparable] & (np.arange(sold.shape[1]) < swap[:, None])
    steps = np.concatenate([np.where(swapped, own.attributes, sold[comparable]), own.attributes])
    centre = cell_centres(latlon_to_cells(own.lat, own.lon, NEIGHBOURHOOD_RESOLUTION))
    centres, days = centre.repeat(len(steps), axis=0), own.day.repeat(len(steps))
    level, drift = priced_at(centres, days, steps, own.image.shape[1], tower)
    value = level + drift @ tower.eras(own.day)[0]
    # A comparable's last swap leads to the subject itself, which is the final step.
    before, after = value[:-1], np.where(np.diff(comparable, append=-1) == 0, value[1:], value[-1])
    effects = np.zeros((len(sold), sold.shape[1] + 1))
    effects[comparable, swap] = after - before
    if not together.any():
        return effects[:, :-1]
    return effects[:, :-1] + _shared(effects[:, -1:], linear * together, together)


def _shared(total: np.ndarray, linear: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The linear effects, each moved in proportion to its size so that they add up to `total`."""
    size = np.abs(linear) + 1e-9 * among
    share = size / np.maximum(size.sum(axis=1, keepdims=True), 1e-9)
    return linear + share * (total - linear.sum(axis=1, keepdims=True))
