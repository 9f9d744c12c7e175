"""Subjects as arrays, and one subject from what a user typed."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any

import numpy as np

from comps.errors import CompsError, suggest
from comps.inputs import areas, cells
from comps.inputs.schema import CATEGORY, TEXT, Attribute, Schema

NO_DAY = np.iinfo(np.int32).min


@dataclass(frozen=True)
class Subjects:
    """What was asked, before anything is filled in. NaN, NO_DAY and None mean not given.

    `attributes` is [subjects, modelled attributes]. `problems` says, by position, why a subject
    cannot be valued. `new_category` marks the attributes whose category no sale or parcel has.
    """

    lat: np.ndarray
    lon: np.ndarray
    day: np.ndarray
    parcel_id: list[str | None]
    sale_id: list[str | None]
    attributes: np.ndarray
    new_category: np.ndarray
    problems: dict[int, str]

    def __len__(self) -> int:
        return len(self.lat)

    def block(self, start: int, end: int) -> "Subjects":
        columns = {name: part[start:end] for name, part in vars(self).items() if name != "problems"}
        problems = {at - start: why for at, why in self.problems.items() if start <= at < end}
        return Subjects(**columns, problems=problems)


def one_subject(
    schema: Schema,
    lat: float | None,
    lon: float | None,
    parcel_id: str | None,
    as_of: date | str | None,
    attributes: Mapping[str, Any],
) -> Subjects:
    """A batch of one. Anything mistyped is an error, since the user is there to correct it."""
    if (lat is None) != (lon is None) or (lat is None and parcel_id is None):
        raise CompsError("Say where the subject is: give both --lat and --lon, or --parcel.")
    lat, lon = _degrees("Latitude", lat), _degrees("Longitude", lon)
    if lat is not None and not -90 <= lat <= 90:
        raise CompsError(f"Latitude {lat} is not from -90 to 90. Are --lat and --lon swapped?")
    if lon is not None and not -180 <= lon <= 180:
        raise CompsError(f"Longitude {lon} is not from -180 to 180. Give --lon in degrees.")
    values = np.full((1, len(schema.modelled)), np.nan, np.float32)
    for name, value in attributes.items():
        if (attribute := schema.require(name)).kind != TEXT:
            values[0, schema.columns[attribute.name]] = _typed_value(attribute, value)
    if schema.area_column is not None and values[0, schema.area_column] <= 0:
        raise CompsError(f"{schema.headers['land_area']} must be above zero.")
    return Subjects(
        lat=np.array([lat], float),
        lon=np.array([lon], float),
        day=np.array([NO_DAY if as_of is None else typed_day(as_of)], np.int32),
        parcel_id=[None if parcel_id is None else str(parcel_id).strip()],
        sale_id=[None],
        attributes=values,
        new_category=np.zeros(values.shape, bool),
        problems={},
    )


def _degrees(name: str, given: Any) -> float | None:
    try:
        return None if given is None else float(given)
    except (TypeError, ValueError):
        raise CompsError(f"{name} {given!r} is not a number. Give it in degrees.") from None


def typed_day(as_of: date | str) -> int:
    if isinstance(as_of, date):
        return cells.day_number(as_of.date() if isinstance(as_of, datetime) else as_of)
    if cells.fold(str(as_of)) == "today":
        return cells.day_number(date.today())
    readings = {cells.parse_date(str(as_of), day_first=first) for first in (True, False)}
    match [reading for reading in readings if reading is not None]:
        case [only]:
            return cells.day_number(only)
        case []:
            raise CompsError(f"{as_of!r} is not a date. Write it as YYYY-MM-DD.")
    raise CompsError(f"{as_of} could have the day or the month first. Write it as YYYY-MM-DD.")


def _typed_value(attribute: Attribute, value: Any) -> float:
    text = "" if value is None else str(value)
    if attribute.kind == CATEGORY and cells.category_key(text) in attribute.codes:
        return attribute.codes[cells.category_key(text)]
    if cells.is_empty(text):
        return math.nan
    if attribute.kind == CATEGORY:
        raise CompsError(
            f"No sale has {attribute.name} {text!r}. {suggest(text, attribute.levels)} "
            "Leave it out if it is really new."
        )
    number, unit = cells.parse_number(text), attribute.unit or areas.unit_in_header(attribute.name)
    if number is None and areas.area_parts(text):
        if unit is None:
            raise CompsError(
                f"The unit of {attribute.name} is not known, so {text!r} cannot be converted. "
                "Give a bare number, in the unit of the sales."
            )
        number = areas.parse_area(text, unit)
    if number is None or abs(number) >= cells.LARGEST:
        raise CompsError(f"{attribute.name} is a number, and {text!r} is not. Write it in digits.")
    return number
