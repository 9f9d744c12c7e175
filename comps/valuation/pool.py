"""The sales that comparables are drawn from, with all that the model has to say about each."""

from typing import NamedTuple

import numpy as np

from comps.features.geo import latlon_to_cells, latlon_to_xyz
from comps.features.market_index import MarketIndex, fit_market_index
from comps.features.properties import NEVER, NO_FOLD, Properties, Sales, take
from comps.features.suspects import find_suspects
from comps.model.tower import Estimate, Tower, log_area
from comps.retrieval.candidates import Retriever, Side
from comps.retrieval.shards import CELL_RESOLUTION, Grid, Shards, build_shards


class Pool(NamedTuple):
    """Sales in order of H3 cell and day.

    `residual` is how far each log price lies above what the model expected of it, judged by the
    member that never saw that price. `member_residual` has the same for each member, and last for
    their mean. `estimate` is the mean of all members, as subjects get it.
    `log_paid` is the log price on the market's basis: the total, or per unit of area.
    """

    sales: Sales
    cell: np.ndarray
    side: Side
    estimate: Estimate
    log_paid: np.ndarray
    residual: np.ndarray
    member_residual: np.ndarray
    suspect: np.ndarray
    market: MarketIndex
    last_day: int
    grid: Grid
    shards: Shards

    def retriever(self, tower: Tower) -> Retriever:
        kinds = tuple(tower.scaling.is_category[tower.compared].tolist())
        return Retriever(self.grid, self.shards, self.side, kinds)


def side_of(properties: Properties, limit_day: np.ndarray, key: np.ndarray, tower: Tower) -> Side:
    compared = tower.scaling.standardise(properties.attributes)[:, tower.compared]
    point = latlon_to_xyz(properties.lat, properties.lon)
    return Side(point, properties.day, limit_day, key, compared)


def build_pool(sales: Sales, tower: Tower) -> Pool:
    cell = latlon_to_cells(sales.properties.lat, sales.properties.lon, CELL_RESOLUTION)
    order = np.lexsort((sales.properties.day, cell))
    sales, cell = take(sales, order), cell[order]
    properties = sales.properties
    members = tower.members(properties)
    estimate = members.of_members(np.full(len(cell), NO_FOLD))
    excess = np.log(sales.price) - tower.log_value(members.of_members(sales.fold), properties.day)
    market = fit_market_index(properties.day, excess)
    residual = excess - market.level_on(properties.day)
    by_member = members.level + np.einsum("sme,se->sm", members.drift, tower.eras(properties.day))
    by_member = np.column_stack([by_member, by_member.mean(axis=1)])
    timeless = np.log(sales.price) - market.level_on(properties.day)
    grid, shards = build_shards(properties, cell, tower.embed(properties, estimate.likeness))
    return Pool(
        sales=sales,
        cell=cell,
        side=side_of(properties, _next_sale_day(sales), sales.parcel_key, tower),
        estimate=estimate,
        log_paid=np.log(sales.price) - log_area(properties.attributes, tower.area_column),
        residual=residual,
        member_residual=(timeless[:, None] - by_member).astype(np.float32),
        suspect=find_suspects(sales, residual),
        market=market,
        last_day=int(properties.day.max()),
        grid=grid,
        shards=shards,
    )


def _next_sale_day(sales: Sales) -> np.ndarray:
    day, key = sales.properties.day, sales.parcel_key
    order = np.lexsort((sales.frame_row, day, key))
    resold = key[order[1:]] == key[order[:-1]]
    next_day = np.full(len(day), NEVER, np.int32)
    next_day[order[:-1][resold]] = day[order[1:][resold]]
    return next_day
