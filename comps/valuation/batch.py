"""A batch from question to answer, including the subjects that cannot be valued."""

from typing import NamedTuple

import numpy as np

from comps.features.properties import Record, take
from comps.inputs.subjects import Subjects
from comps.model.model import Model
from comps.settings import Settings
from comps.valuation import flags
from comps.valuation.completion import Completed, complete
from comps.valuation.pool import Pool
from comps.valuation.register import Register
from comps.valuation.valuer import Limits, Valuations, value_subjects


class Options(NamedTuple):
    """What a question may vary. None leaves a limit as the build has it."""

    radius_m: float | None = None
    comparables: int | None = None
    later_sales: bool = False

    def limits(self, settings: Settings) -> Limits:
        radius_m = settings.radius_m if self.radius_m is None else self.radius_m
        comparables = settings.comparables if self.comparables is None else self.comparables
        Settings(radius_m=radius_m, comparables=comparables, candidates=500)  # Checks their ranges.
        return Limits(float(radius_m), comparables)


class Batch(NamedTuple):
    """One row a subject, in the order asked. `valued` marks those with the status ok."""

    subjects: Completed
    valuations: Valuations
    status: np.ndarray
    valued: np.ndarray
    decimals: int


def value_batch(
    subjects: Subjects, model: Model, pool: Pool, register: Register, options: Options
) -> Batch:
    limits = options.limits(model.settings)
    completed = complete(subjects, model, register, pool.last_day, later_sales=options.later_sales)
    status = np.full(len(subjects), flags.OK, object)
    status[np.isnan(completed.properties.lat)] = flags.NO_POSITION
    status[list(subjects.problems)] = flags.BAD_INPUT
    usable = status == flags.OK
    found = value_subjects(take(completed, usable), model, pool, limits)
    valuations = _spread_over(found, usable)
    status[usable & np.isnan(valuations.value)] = flags.NO_COMPARABLES
    valuations = valuations._replace(flags=np.where(usable, valuations.flags, completed.flags))
    # Cents are enough, unless prices are written in thousands or millions.
    decimals = 2 if pool.sales.price[0] >= 5000 else 6
    return Batch(completed, valuations, status, status == flags.OK, decimals)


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
