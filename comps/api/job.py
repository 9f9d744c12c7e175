"""What building, training, evaluating and tuning all start from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypedDict

import polars as pl

from comps.features.properties import matching_rows
from comps.imagery.allowance import Allowance
from comps.imagery.surveys import Imagery, Named, find_imagery
from comps.inputs.additions import credit_additions
from comps.inputs.market import Market, read_market
from comps.inputs.schema import Reading
from comps.inputs.sorting import one_order
from comps.inputs.tables import Source
from comps.progress import log
from comps.settings import Settings


class Inputs(TypedDict, total=False):
    """`images` and `map_images` are each a source of imagery, or several with dates."""

    parcels: Source | None
    images: Named
    map_images: Named
    max_requests: int | None
    additions: Source | Sequence[Source]
    index: str | Path
    settings: Settings | None
    reading: Reading | None


@dataclass(frozen=True)
class Job:
    """The market's parcels include those known only from their sales, as last sold."""

    root: Path
    settings: Settings
    market: Market
    imagery: Imagery | None
    additions: pl.DataFrame
    notes: list[str]
    allowance: Allowance = field(default_factory=Allowance)

    @classmethod
    def read(cls, sales: Source, inputs: Inputs) -> "Job":
        for name in inputs.keys() - Inputs.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {name!r}")
        settings, tables = inputs.get("settings") or Settings(), inputs.get("additions", ())
        named = (inputs.get("images") or (), inputs.get("map_images") or ())
        imagery = find_imagery(*named, inputs.get("max_requests"))
        reading = inputs.get("reading") or Reading()
        market = read_market(sales, inputs.get("parcels"), reading, settings)
        tables = tables if isinstance(tables, list | tuple) else [] if tables is None else [tables]
        market, additions, notes = credit_additions(
            _with_sold_parcels(market), tables, reading, settings.additions_window_days
        )
        for note in notes:
            log.warning(f"  {note}")
        return cls(Path(inputs.get("index", "index")), settings, market, imagery, additions, notes)


def _with_sold_parcels(market: Market) -> Market:
    sold, listed = (rows["parcel_id"].hash() for rows in (market.sales, market.parcels))
    is_listed = matching_rows(sold.to_numpy(), listed.to_numpy()) >= 0
    unlisted = market.sales.filter(~is_listed).drop_nulls("parcel_id")
    last_sold = unlisted[one_order(unlisted)].unique("parcel_id", keep="last", maintain_order=True)
    parts = {True: market.parcels, False: last_sold.select(market.parcels.columns)}
    parcels = pl.concat(rows.with_columns(in_parcels_file=mark) for mark, rows in parts.items())
    return replace(market, parcels=parcels)
