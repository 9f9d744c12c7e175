"""What narrows the eligible sales beyond the radius and the date, and what overrides all that."""

from typing import NamedTuple

import numpy as np

from comps.errors import CompsError
from comps.features.properties import NEVER, Properties, Seekers
from comps.inputs.schema import Schema
from comps.settings import Settings
from comps.valuation.pool import Pool


class Judgement(NamedTuple):
    """`matched` are attribute columns. `excluded` and `pinned` are rows of the pool.

    With `only_pinned`, no other sale is looked for.
    """

    matched: tuple[int, ...] = ()
    max_age_days: int | None = None
    excluded: tuple[int, ...] = ()
    pinned: tuple[int, ...] = ()
    only_pinned: bool = False

    @classmethod
    def of(cls, settings: Settings, schema: Schema) -> "Judgement":
        return cls(matched_columns([settings.keep_apart] if settings.keep_apart else [], schema))

    def objections(self, own: Properties, row: np.ndarray, pool: Pool) -> dict[str, np.ndarray]:
        """For `row` [subjects, sales], which fall to each rule. An unknown subject matches all."""
        sold, found = pool.sales.properties, {}
        if self.max_age_days is not None:
            found["older than the limit"] = own.day[:, None] - sold.day[row] > self.max_age_days
        for column in self.matched:
            wanted = own.attributes[:, column, None]
            differs = (sold.attributes[row, column] != wanted) & ~np.isnan(wanted)
            found["does not match"] = found.get("does not match", False) | differs
        return found

    def allows(self, own: Properties, row: np.ndarray, pool: Pool) -> np.ndarray:
        """A pinned parcel is passed over here, since it joins the candidates afterwards."""
        keys = pool.sales.parcel_key
        passed_over = np.isin(row, self.excluded) | np.isin(keys[row], keys[list(self.pinned)])
        return ~np.any([passed_over, *self.objections(own, row, pool).values()], axis=0)


def matched_columns(names: list[str], schema: Schema) -> tuple[int, ...]:
    attributes = [schema.require(name) for name in names]
    for attribute in (a for a in attributes if a not in schema.modelled):
        raise CompsError(f"{attribute.name} is only carried for display, so it cannot be matched.")
    return tuple(schema.modelled.index(attribute) for attribute in attributes)


def broken_rules(
    judgement: Judgement, subject: Seekers, row: int, distance_m: float, radius_m: float, pool: Pool
) -> list[str]:
    """Why one subject's pinned sale would not have been eligible."""
    before_day, next_day = subject.before_day[0], pool.side.limit_day[row]
    rules = {
        "outside the radius": distance_m > radius_m,
        "not sold before the valuation date": pool.side.day[row] >= before_day,
        "the subject's own parcel": pool.side.parcel_key[row] == subject.parcel_key[0],
        "its parcel sold again since": next_day != NEVER and next_day < before_day,
        "a suspect price": pool.suspect[row] > 0,
    }
    rules |= judgement.objections(subject.properties, np.array([[row]]), pool)
    return [rule for rule, broken in rules.items() if np.any(broken)]
