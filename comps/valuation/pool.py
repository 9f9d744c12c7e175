"""The sales that comparables are drawn from, with all that the model has to say about each."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from comps.features.geo import latlon_to_cells, latlon_to_xyz
from comps.features.market_index import MarketIndex, fit_market_index
from comps.features.properties import (
    NEVER,
    NO_FOLD,
    Properties,
    Record,
    Sales,
    by_key_and_day,
    concatenate,
    matching_rows,
    row_keys,
    take,
)
from comps.features.suspects import find_suspects
from comps.model.tower import Estimate, Tower, log_area
from comps.retrieval.candidates import Retriever, Side
from comps.retrieval.shards import CELL_RESOLUTION, Grid, Shards, build_shards
from comps.tasks import at_once, run_tasks

_ROWS_PER_TASK = 16_384


class Judged(NamedTuple):
    """What the tower says of each sale alone, which a later build with that tower can reuse.

    `content` identifies all that the tower read. `estimate` is the mean of its members, as subjects
    get it. `log_value` is each member's value on the day, and last their mean, before the market.
    `imagery` is the part of each member's value that the picture gives.
    """

    content: np.ndarray
    cell: np.ndarray
    estimate: Estimate
    log_value: np.ndarray
    imagery: np.ndarray


class Pool(NamedTuple):
    """Sales in order of H3 cell and day.

    `residual` is how far each log price lies above what the model expected of it, judged by the
    member that never saw that price. `member_residual` has the same for each member, and last for
    their mean. `log_paid` is the log price on the market's basis: the total, or per unit of area.
    """

    sales: Sales
    judged: Judged
    side: Side
    log_paid: np.ndarray
    residual: np.ndarray
    member_residual: np.ndarray
    suspect: np.ndarray
    market: MarketIndex
    last_day: int
    grid: Grid
    shards: Shards

    @property
    def estimate(self) -> Estimate:
        return self.judged.estimate

    def around(self, lat: float, lon: float, metres: float) -> np.ndarray:
        """The rows of the sales in every cell that has one within that distance, at least."""
        lists, point = self.grid.lists, latlon_to_xyz(np.array([lat]), np.array([lon]))
        cells = np.unique(lists.cell[lists.gaps_m(point, slice(None))[0] <= metres])
        ends = (np.searchsorted(self.judged.cell, cells, side) for side in ("left", "right"))
        return np.concatenate([np.zeros(0, int), *map(np.arange, *ends)])

    def retriever(self, tower: Tower) -> Retriever:
        kinds = (False,) * tower.colours + tuple(tower.scaling.is_category[tower.compared].tolist())
        return Retriever(self.grid, self.shards, self.side, kinds, placed=True)


def side_of(properties: Properties, limit_day: np.ndarray, key: np.ndarray, tower: Tower) -> Side:
    compared = tower.scaling.standardise(properties.attributes)[:, tower.compared]
    compared = np.hstack([properties.image[:, : tower.colours], compared], dtype=np.float32)
    point = latlon_to_xyz(properties.lat, properties.lon)
    return Side(point, properties.day, limit_day, key, compared)


def redo_changed(
    work: Callable[[Properties], Record],
    properties: Properties,
    content: np.ndarray,
    earlier: Record | None,
) -> Record:
    """`work`'s row for each property, or the row of `earlier` that starts with its content."""
    row = np.full(len(content), -1) if earlier is None else matching_rows(content, earlier[0])
    new = np.flatnonzero(row < 0)
    blocks = np.split(new, range(_ROWS_PER_TASK, len(new), _ROWS_PER_TASK))
    parts = list(run_tasks(work, [take(properties, block) for block in blocks]))
    if earlier is None:
        return concatenate(parts)
    row[new] = len(earlier[0]) + np.arange(len(new))
    return take(concatenate([earlier, *parts]), row)


def _judge(tower: Tower, properties: Properties) -> Judged:
    members = tower.members(properties)
    value = members.level + np.einsum("sme,se->sm", members.drift, tower.eras(properties.day))
    return Judged(
        content=row_keys(*properties),
        cell=latlon_to_cells(properties.lat, properties.lon, CELL_RESOLUTION),
        estimate=members.of_members(np.full(len(value), NO_FOLD)),
        log_value=np.column_stack([value, value.mean(axis=1)]),
        imagery=members.imagery,
    )


def judge_sales(sales: Sales, tower: Tower, earlier: Judged | None = None) -> tuple[Sales, Judged]:
    """Both in the pool's order. `earlier` must come from the same tower."""
    content = row_keys(*sales.properties)
    judged = redo_changed(partial(_judge, tower), sales.properties, content, earlier)
    order = by_key_and_day(judged.cell, sales.properties.day)
    sales, judged = at_once(partial(take, sales, order), partial(take, judged, order))
    return sales, judged


def build_pool(sales: Sales, tower: Tower, earlier: Judged | None = None) -> Pool:
    return pool_of(*judge_sales(sales, tower, earlier), tower)


def pool_of(sales: Sales, judged: Judged, tower: Tower) -> Pool:
    properties, own = sales.properties, (np.arange(len(sales.fold)), sales.fold)

    def residuals() -> tuple[MarketIndex, np.ndarray, np.ndarray]:
        excess = np.log(sales.price)[:, None] - judged.log_value
        # A picture may be years newer than its sale, so it has no say in how the market moved.
        market = fit_market_index(properties.day, excess[own] + judged.imagery[own])
        residual = excess - market.level_on(properties.day)[:, None]
        return market, residual, find_suspects(sales, residual[own])

    def indexes() -> tuple[Side, Grid, Shards]:
        vectors = tower.embed(properties, judged.estimate.likeness, sold=True)
        side = side_of(properties, _next_sale_day(sales), sales.parcel_key, tower)
        return side, *build_shards(properties, judged.cell, vectors)

    (market, residual, suspect), (side, grid, shards) = at_once(residuals, indexes)
    return Pool(
        sales=sales,
        judged=judged,
        side=side,
        log_paid=np.log(sales.price) - log_area(properties.attributes, tower.area_column),
        residual=residual[own],
        member_residual=residual.astype(np.float32),
        suspect=suspect,
        market=market,
        last_day=int(properties.day.max()),
        grid=grid,
        shards=shards,
    )


def _next_sale_day(sales: Sales) -> np.ndarray:
    day, key = sales.properties.day, sales.parcel_key
    order = by_key_and_day(key, day)
    resold = key[order[1:]] == key[order[:-1]]
    next_day = np.full(len(day), NEVER, np.int32)
    next_day[order[:-1][resold]] = day[order[1:][resold]]
    return next_day
