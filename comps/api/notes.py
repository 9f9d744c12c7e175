"""An answer's status and flags in sentences, with the names and figures that they concern."""

import numpy as np

from comps.features.geo import latlon_to_xyz
from comps.inputs.cells import day_date
from comps.store.builds import Build
from comps.valuation.batch import Batch
from comps.valuation.flags import MEANINGS, REFUSALS, Flag, Status
from comps.valuation.judgement import Judgement

_MOST_NAMED = 6


def answer_notes(batch: Batch, build: Build) -> list[str]:
    """For a batch of one."""
    status, own = Status(int(batch.valuations.status[0])), batch.subjects.properties
    if status == Status.OK:
        flags = Flag(int(batch.valuations.flags[0]))
        notes = [MEANINGS[flag] + _particulars(flag, batch, build) for flag in flags]
        return [*notes, *build.manifest["notes"]]
    if status == Status.UNLIKE_ANY_SALE:
        return [REFUSALS[status] + _particulars(Flag.UNUSUAL_SUBJECT, batch, build)]
    notes = [REFUSALS.get(status) or _why_none(build, batch.limits.radius_m, int(own.day[0]))]
    if status == Status.NO_COMPARABLES and batch.limits.judgement != Judgement():
        notes.append("Sales that were excluded, too old or of another kind do not count.")
    return notes


def _particulars(flag: Flag, batch: Batch, build: Build) -> str:
    subject, model = batch.subjects, build.model
    own, names = subject.properties, list(model.schema.columns)
    if flag == Flag.UNUSUAL_SUBJECT:
        (column,) = model.familiar.strangest(own.attributes, model.tower.scaling)
        low, high = model.typical.observed[[1, -2], column]
        return (
            f" Its {names[column]} is {own.attributes[0, column]:g}, and most sales have "
            f"{low:g} to {high:g}."
        )
    if flag == Flag.TYPICAL_ATTRIBUTES:
        unknown = [names[column] for column in np.flatnonzero(subject.guessed[0])]
        more = f" and {len(unknown) - _MOST_NAMED} more" * (len(unknown) > _MOST_NAMED)
        return f" Unknown: {', '.join(unknown[:_MOST_NAMED])}{more}."
    if flag == Flag.PARCEL_BY_POSITION:
        (apart_m,) = build.register.occupants(latlon_to_xyz(own.lat, own.lon)).apart_m
        return f" Its own point is {apart_m:.0f} m away." * bool(apart_m >= 1)
    return ""


def _why_none(build: Build, radius_m: float, day: int) -> str:
    centres = build.pool.grid.lists.centre
    lat = np.degrees(np.arctan2(centres[:, 2], np.hypot(centres[:, 0], centres[:, 1])))
    lon = np.degrees(np.arctan2(centres[:, 1], centres[:, 0]))
    when, since = "", ""
    if build.model.schema.dated:
        when, since = f" before {day_date(day)}", f", from {build.manifest['first_sale']} on"
    return (
        f"No other parcel sold within {radius_m:,.0f} m{when}. The sales lie around latitude "
        f"{lat.min():.2f} to {lat.max():.2f} and longitude {lon.min():.2f} to {lon.max():.2f}"
        f"{since}. Check the date and the point, whose signs or order may be wrong, or widen "
        "the search with --radius-m."
    )
