"""A batch from question to answer, including the subjects that cannot be valued."""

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
from comps.valuation.pool import Pool
from comps.valuation.register import Register
from comps.valuation.valuer import Limits, Valuations, value_subjects


class Options(NamedTuple):
    """What a question may vary. None leaves a limit as the build has it."""

    radius_m: float | None = None
    comparables: int | None = None
    method: str | None = None
    min_similarity: float | None = None
    later_sales: bool = False

    def limits(self, model: Model) -> Limits:
        given = {
            name: getattr(self, name) for name in Limits._fields if getattr(self, name) is not None
        }
        limits = Limits.of(replace(model.settings, candidates=MAX_CANDIDATES, **given))
        if limits.method == "source" and model.source_head is None:
            raise CompsError("This index lacks the source method. Build it with --method source.")
        if self.min_similarity is not None and limits.method != "source":
            raise CompsError("--min-similarity applies only with --method source.")
        return limits


class Batch(NamedTuple):
    """One row a subject, in the order asked. Amounts of money are shown to `decimals`."""

    subjects: Completed
    valuations: Valuations
    decimals: int


def value_batch(
    subjects: Subjects, model: Model, pool: Pool, register: Register, options: Options
) -> Batch:
    completed = complete(subjects, model, register, pool.last_day, later_sales=options.later_sales)
    status = np.where(np.isnan(completed.properties.lat), Status.NO_POSITION, Status.OK)
    status[list(subjects.problems)] = Status.BAD_INPUT
    usable = status == Status.OK
    found = value_subjects(take(completed, usable), model, pool, options.limits(model))
    found = _spread_over(found, usable)
    found.status[~usable], found.flags[~usable] = status[~usable], completed.flags[~usable]
    # Cents are enough, unless prices are written in thousands or millions.
    return Batch(completed, found, 2 if pool.sales.price[0] >= 5000 else 6)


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
