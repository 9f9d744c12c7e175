"""The lines that lead from a comparable's price to its adjusted price.

Market time comes first and the sale's own oddity second, as in an appraiser's grid. Location,
imagery and attributes then share the rest in proportion to their effects on the log price, so
their order does not matter. Attributes are priced at the centre of the subject's neighbourhood,
which lets neighbouring subjects share the model's work on a comparable.
"""

from typing import NamedTuple

import numpy as np

from comps.features.geo import cell_centres
from comps.features.properties import Properties, take
from comps.model.tower import Tower
from comps.valuation.completion import Completed
from comps.valuation.pool import Pool

NEIGHBOURHOOD_RESOLUTION = 8  # H3 cells about a kilometre across.


class Adjustments(NamedTuple):
    """Amounts of money, [subjects, comparables]. `money_per_log` turns an effect into an amount."""

    market_time: np.ndarray
    sale_specific: np.ndarray
    location: np.ndarray
    imagery: np.ndarray
    attributes: np.ndarray
    money_per_log: np.ndarray


def adjust(
    subjects: Completed,
    neighbourhood: np.ndarray,
    row: np.ndarray,
    distance_m: np.ndarray,
    log_value: np.ndarray,
    own_imagery: np.ndarray,
    kept_residual: np.ndarray,
    tower: Tower,
    pool: Pool,
) -> Adjustments:
    """Lines that take each price to the subject's model value plus the residual kept from it."""
    day, sold = subjects.properties.day[:, None], pool.sales.properties.day[row]
    estimate, price = take(pool.estimate, row), pool.sales.price[row]
    value_then = tower.log_value(estimate, sold) + pool.market.level_on(sold)
    value_now = tower.log_value(estimate, day) + pool.market.level_on(day)
    attributes = _attribute_effects(subjects, neighbourhood, row, tower, pool)
    imagery = own_imagery[:, None] - estimate.imagery
    location = np.where(distance_m > 0, log_value[:, None] - value_now - attributes - imagery, 0)

    timely = price * np.exp(value_now - value_then)
    adjusted = np.exp(log_value[:, None] + kept_residual)
    rest = location + imagery + attributes
    usual = adjusted / np.exp(rest)
    per_log = usual * np.divide(np.expm1(rest), rest, out=np.ones_like(rest), where=rest != 0)
    location, imagery, attributes = per_log * location, per_log * imagery, per_log * attributes
    return Adjustments(timely - price, usual - timely, location, imagery, attributes, per_log)


def priced_at(
    centres: np.ndarray, day: np.ndarray, attributes: np.ndarray, image_width: int, tower: Tower
) -> tuple[np.ndarray, np.ndarray]:
    """The members' mean level and drift for attributes placed at the centres, with no image."""
    image = np.zeros((len(attributes), image_width), np.float32)
    members = tower.members(Properties(centres[:, 0], centres[:, 1], day, attributes, image))
    return members.level.mean(axis=1, dtype=float), members.drift.mean(axis=1, dtype=float)


def as_compared(sold: np.ndarray, subject: np.ndarray, guessed: np.ndarray) -> np.ndarray:
    """A comparable's attributes. One that is unknown on both sides counts as equal."""
    return np.where(guessed & np.isnan(sold), subject, sold)


def _attribute_effects(
    subjects: Completed, neighbourhood: np.ndarray, row: np.ndarray, tower: Tower, pool: Pool
) -> np.ndarray:
    own, count = subjects.properties, len(row)
    cells, cell = np.unique(neighbourhood, return_inverse=True)
    sold = pool.sales.properties.attributes[row]
    compared = as_compared(sold, own.attributes[:, None], subjects.guessed[:, None])
    equal = ~differ(compared, own.attributes[:, None]).any(axis=2)
    personal = (np.isnan(sold) & subjects.guessed[:, None]).any(axis=2)
    sharer = np.where(personal, len(cells) + np.arange(count)[:, None], cell[:, None])
    _, first, which = np.unique((sharer << 32) + row, return_index=True, return_inverse=True)
    subject = np.concatenate([np.arange(count), first // row.shape[1]])
    attributes = np.concatenate([own.attributes, compared[np.divmod(first, row.shape[1])]])
    centres = cell_centres(cells)[cell[subject]]
    level, drift = priced_at(centres, own.day[subject], attributes, own.image.shape[1], tower)
    which = count + which.reshape(row.shape)
    drifted = ((drift[:count, None] - drift[which]) * tower.eras(own.day)[:, None]).sum(axis=2)
    return np.where(equal, 0, level[:count, None] - level[which] + drifted)


def differ(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a != b) & ~(np.isnan(a) & np.isnan(b))
