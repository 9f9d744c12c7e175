"""Everything that training produces."""

from typing import NamedTuple

import numpy as np

from comps.features.familiar import Familiar
from comps.features.geo import latlon_to_cells
from comps.features.properties import Properties
from comps.features.typical import Typical
from comps.imagery.looks import Looks
from comps.inputs.schema import Schema
from comps.model.errors import ErrorCurve
from comps.model.head import Head
from comps.model.tower import Tower
from comps.settings import Settings

_TERRITORY_RESOLUTION = 5  # Cells about 20 km across.
_MOST_OUTSIDE_TERRITORY = 0.02
_MOST_GROWTH = 0.1
_MOST_DRIFT = 1.15
_FEWEST_TO_JUDGE = 50
_MOST_SHIFT = 0.4  # Of an attribute's mean, in standard deviations: its unit must have changed.


class Model(NamedTuple):
    """`sales` and `last_day` describe what it was trained on; `territory` is where."""

    schema: Schema
    settings: Settings
    tower: Tower
    head: Head
    source_head: bytes | None
    typical: Typical
    familiar: Familiar
    errors: ErrorCurve
    sales: int
    last_day: int
    territory: np.ndarray
    looks: Looks | None = None


def territory_cells(properties: Properties) -> np.ndarray:
    step = len(properties.lat) // 20_000 + 1
    return latlon_to_cells(properties.lat[::step], properties.lon[::step], _TERRITORY_RESOLUTION)


def misfit(model: Model, schema: Schema, settings: Settings, sales: Properties) -> str | None:
    """Why the model cannot serve these sales, or None when it can.

    Their attributes must be in the order of the model's schema.
    """

    def columns(of: Schema) -> set[tuple[str, object]]:
        return {("date", of.dated), *((a.name, a.kind) for a in of.modelled)}

    def area(of: Schema) -> str | None:
        return of.headers["land_area"] if of.per_area else None

    if changed_columns := columns(model.schema) ^ columns(schema):
        return (
            f"the columns have changed ({', '.join(sorted({c[0] for c in changed_columns})[:8])})"
        )
    if area(model.schema) != area(schema):
        return "the price basis has changed"
    if changed := settings.retraining_changes(model.settings):
        return f"settings have changed ({', '.join(changed)})"
    if (
        np.isin(territory_cells(sales), model.territory, invert=True).mean()
        > _MOST_OUTSIDE_TERRITORY
    ):
        return "the sales cover other territory"
    numbers = model.tower.scaling.standardise(sales.attributes[:: len(sales.day) // 20_000 + 1])
    drift = np.abs(np.nan_to_num(numbers).clip(-4, 4).mean(axis=0))
    for column in np.flatnonzero((drift > _MOST_SHIFT) & ~model.tower.scaling.is_category):
        return f"{model.schema.modelled[column].name} has another scale than before"
    if abs(len(sales.day) / model.sales - 1) > _MOST_GROWTH:
        return "the number of sales has changed by more than a tenth"
    if sales.day.max() < model.last_day:
        return "it has seen later sales than these"
    return None


def drifted(model: Model, day: np.ndarray, residual: np.ndarray) -> str | None:
    """Why the model is stale, if it errs on newer sales by more than chance and age explain."""
    new = day > model.last_day
    recent = ~new & (day >= np.quantile(day, 0.7))
    if min(new.sum(), recent.sum()) < _FEWEST_TO_JUDGE:
        return None
    now, before = (float(np.median(np.abs(residual[rows]))) for rows in (new, recent))
    if now <= before * (_MOST_DRIFT + 3 / np.sqrt(new.sum())):
        return None
    return f"its median error on new sales is {now:.1%}, against {before:.1%} on earlier ones"
