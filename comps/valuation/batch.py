"""A batch from question to answer, including the subjects that cannot be valued."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from comps.errors import CompsError
from comps.features.properties import Record, take
from comps.inputs.subjects import Subjects
from comps.model.model import Model
from comps.settings import MAX_CANDIDATES
from comps.valuation.completion import Completed, complete
from comps.valuation.flags import Status
from comps.valuation.judgement import Judgement, matched_columns
from comps.valuation.pool import Pool
from comps.valuation.register import Register
from comps.valuation.valuer import Limits, Valuations, value_subjects

_MOST_NAMED_SALES = 100
# Image features for subjects, from what was asked and what the index has filled in.
Look = Callable[[Subjects, Completed], np.ndarray]


def stored_images(_: Subjects, completed: Completed) -> np.ndarray:
    """The look for subjects that the index knows."""
    return completed.properties.image


class Options(NamedTuple):
    """What a question may vary. None leaves a limit as the build has it.

    `match` names attributes. `pin`, `exclude` and `own` hold sale ids.
    """

    radius_m: float | None = None
    comparables: int | None = None
    method: str | None = None
    min_similarity: float | None = None
    later_sales: bool = False
    max_age_days: int | None = None
    match: Sequence[str] = ()
    exclude: Sequence[str] = ()
    pin: Sequence[str] = ()
    own: Sequence[str] = ()

    def limits(self, model: Model, pool: Pool) -> Limits:
        given = {n: getattr(self, n) for n in Limits._fields[:-1] if getattr(self, n) is not None}
        settings = replace(model.settings, candidates=MAX_CANDIDATES, **given)
        limits = Limits.of(model._replace(settings=settings))
        if limits.method == "source" and model.source_head is None:
            raise CompsError("This index lacks the source method. Build it with --method source.")
        if self.min_similarity is not None and limits.method != "source":
            raise CompsError("--min-similarity applies only with --method source.")
        if self.max_age_days is not None:
            if not model.schema.dated:
                raise CompsError("These sales have no dates. Leave out --max-age-days.")
            if not isinstance(self.max_age_days, int | np.integer) or self.max_age_days < 1:
                raise CompsError(
                    f"--max-age-days must be a whole number from 1 up, not {self.max_age_days!r}."
                )
        matched = limits.judgement.matched + matched_columns(listed(self.match), model.schema)
        judgement = Judgement(
            matched=tuple(dict.fromkeys(matched)),
            max_age_days=self.max_age_days,
            excluded=_rows(self.exclude, pool),
            pinned=_rows([*listed(self.pin), *listed(self.own)], pool),
            only_pinned=bool(listed(self.own)),
        )
        for row in set(judgement.pinned) & set(judgement.excluded):
            name = pool.sales.sale_id[row].decode()
            raise CompsError(f"{name} is both pinned and excluded. Choose one or the other.")
        first_of: dict[int, int] = {}
        for row in judgement.pinned:
            if (first := first_of.setdefault(pool.sales.parcel_key[row], row)) != row:
                both = b" and ".join(pool.sales.sale_id[[first, row]]).decode()
                raise CompsError(f"{both} are sales of one parcel. Pin only one of them.")
        return limits._replace(judgement=judgement)


def listed(names: Sequence[str]) -> list[str]:
    """Each name once. A lone string is one name, not its letters."""
    return [names] if isinstance(names, str) else list(dict.fromkeys(map(str, names)))


def _rows(sale_ids: Sequence[str], pool: Pool) -> tuple[int, ...]:
    if len(wanted := listed(sale_ids)) > _MOST_NAMED_SALES:
        raise CompsError(f"At most {_MOST_NAMED_SALES} sales can be pinned, or excluded.")
    rows = [np.flatnonzero(pool.sales.sale_id == name.strip().encode())[:1] for name in wanted]
    for name in (name for name, row in zip(wanted, rows, strict=True) if not len(row)):
        raise CompsError(
            f"The index has no sale {name}. Give one id at a time, spelt as in the sale column of "
            "an answer. A row that was not usable is in the rejected_rows table."
        )
    return tuple(dict.fromkeys(int(row[0]) for row in rows))


class Batch(NamedTuple):
    """One row a subject, in the order asked. Amounts of money are shown to `decimals`."""

    subjects: Completed
    valuations: Valuations
    limits: Limits
    decimals: int


def value_batch(
    subjects: Subjects, model: Model, pool: Pool, register: Register, options: Options, look: Look
) -> Batch:
    limits = options.limits(model, pool)
    completed = complete(subjects, model, register, later_sales=options.later_sales)
    if model.looks is not None:
        completed.properties.image[:] = look(subjects, completed)
    # A new category otherwise counts as unknown, and a flat would be matched with typical fields.
    unmatched = subjects.new_category[:, list(limits.judgement.matched)].any(axis=1)
    status = np.where(unmatched, Status.NO_COMPARABLES, Status.OK)
    status[np.isnan(completed.properties.lat)] = Status.NO_POSITION
    status[list(subjects.problems)] = Status.BAD_INPUT
    usable = status == Status.OK
    found = value_subjects(take(completed, usable), model, pool, limits)
    found = _spread_over(found, usable)
    found.status[~usable], found.flags[~usable] = status[~usable], completed.flags[~usable]
    # Cents are enough, unless prices are written in thousands or millions.
    return Batch(completed, found, limits, 2 if pool.sales.price[0] >= 5000 else 6)


def _spread_over(record: Record, usable: np.ndarray) -> Record:
    """Give the other subjects rows too, of NaN or -1."""
    if usable.all():
        return record

    def widen(part: np.ndarray) -> np.ndarray:
        whole = np.full((len(usable), *part.shape[1:]), np.nan if part.dtype.kind == "f" else -1)
        whole[usable] = part
        return whole

    parts = (_spread_over(p, usable) if isinstance(p, tuple) else widen(p) for p in record)
    return type(record)(*parts)
