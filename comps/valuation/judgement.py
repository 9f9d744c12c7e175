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

    def _objections(self, own: Properties, row: np.ndarray, pool: Pool) -> list[np.ndarray]:
        """For `row` [subjects, sales]: which are too old, then which differ in each matched column.

        An assumed attribute is matched like a known one. One that stays unknown matches any sale.
        """
        sold, wanted = pool.sales.properties, own.attributes[:, None]
        return [
            own.day[:, None] - sold.day[row] > (self.max_age_days or NEVER),
            *(
                (sold.attributes[row, column] != wanted[..., column])
                & ~np.isnan(wanted[..., column])
                for column in self.matched
            ),
        ]

    def allows(self, own: Properties, row: np.ndarray, pool: Pool) -> np.ndarray:
        """A pinned parcel is passed over here, since it joins the candidates afterwards."""
        keys = pool.sales.parcel_key
        passed_over = np.isin(row, self.excluded) | np.isin(keys[row], keys[list(self.pinned)])
        return ~np.any([passed_over, *self._objections(own, row, pool)], axis=0)

    def broken_rules(
        self, subject: Seekers, row: int, too_far: bool, pool: Pool, schema: Schema
    ) -> list[str]:
        """Why one subject's pinned sale would not have been eligible."""
        before_day, next_day = subject.before_day[0], pool.side.limit_day[row]
        too_old, *differs = self._objections(subject.properties, np.array([[row]]), pool)
        rules = {
            "outside the radius": too_far,
            "not sold before the valuation date": pool.side.day[row] >= before_day,
            "the subject's own parcel": pool.side.parcel_key[row] == subject.parcel_key[0],
            "its parcel sold again since": next_day != NEVER and next_day < before_day,
            "a suspect price": pool.suspect[row] > 0,
            "older than the limit": too_old,
        }
        for column, broken in zip(self.matched, differs, strict=True):
            rules[f"does not match in {schema.modelled[column].name}"] = broken
        return [rule for rule, broken in rules.items() if np.any(broken)]


def matched_columns(names: list[str], schema: Schema) -> tuple[int, ...]:
    attributes = [schema.require(name) for name in names]
    for attribute in (a for a in attributes if a.name not in schema.columns):
        raise CompsError(f"{attribute.name} is only carried for display, so it cannot be matched.")
    return tuple(schema.columns[attribute.name] for attribute in attributes)
