"""Scores overall, by region, by price decile and by any column, as tables."""

from typing import NamedTuple

import numpy as np
import polars as pl

from comps.errors import CompsError
from comps.evaluation.metrics import Outcome, coverage_at, coverage_curve, roc_points, score
from comps.evaluation.plan import Plan
from comps.features.geo import latlon_to_cells
from comps.features.properties import groups, take
from comps.inputs.cells import parse_number
from comps.inputs.market import Market
from comps.inputs.schema import header_key

OVERALL, PRICE_DECILE = "all", "price decile"

_REGION_RESOLUTION = 5
_MOST_NUMBER_GROUPS = 12
_MOST_GROUPS = 2000


class Tables(NamedTuple):
    scores: pl.DataFrame
    values: pl.DataFrame
    curves: pl.DataFrame
    roc: pl.DataFrame


def groupings(market: Market, plan: Plan) -> pl.DataFrame:
    """Each sale's label under `region` and under each column of `plan.by`."""
    sales = market.sales
    if plan.region is None:
        cells = latlon_to_cells(
            sales["lat"].to_numpy(), sales["lon"].to_numpy(), _REGION_RESOLUTION
        )
        region = pl.Series([f"{cell:x}" for cell in cells.tolist()])
    else:
        region = _labels(market, plan.region, banded=False)
    by = (_labels(market, name, banded=True) for name in plan.by)
    return pl.DataFrame({"region": region} | {f"by {column.name}": column for column in by})


def _labels(market: Market, name: str, *, banded: bool) -> pl.Series:
    if header_key(name) == "date":
        return market.sales["date"].dt.to_string("%Y-%m").fill_null("unknown")
    column = market.sales[market.schema.require(name).name]
    if banded and column.dtype.is_numeric() and column.n_unique() > _MOST_NUMBER_GROUPS:
        fifths = pl.DataFrame(
            {"x": column, "fifth": (column.rank("min") - 1) * 5 // column.count()}
        )
        span = pl.format("{} to {}", pl.min("x").over("fifth"), pl.max("x").over("fifth"))
        column = fifths.select(span).to_series().alias(column.name)
    if column.n_unique() > _MOST_GROUPS:
        raise CompsError(f"{name} has over {_MOST_GROUPS:,} values. Choose a coarser column.")
    return column.cast(pl.String).str.replace_all(r"(\d)\.0( |$)", "$1$2").fill_null("unknown")


def tabulate(
    sales: pl.DataFrame,
    labels: pl.DataFrame,
    outcomes: dict[str, Outcome],
    similar: np.ndarray,
    at_mape: float,
) -> Tables:
    price = sales["price"].to_numpy()
    decile = (sales["price"].rank("ordinal").cast(pl.Int64) - 1) * 10 // sales.height + 1
    everyone = pl.repeat(OVERALL, sales.height, eager=True)
    scores, curves = [], []
    for label in (everyone.alias(OVERALL), decile.alias(PRICE_DECILE), *labels):
        for rows in sorted(
            groups(label.rank("dense").to_numpy()), key=lambda r: _order(label[int(r[0])])
        ):
            for method, outcome in outcomes.items():
                part = take(outcome, rows)
                curve = coverage_curve(part, price[rows])
                where = {
                    "method": method,
                    "grouping": label.name,
                    "label": str(label[int(rows[0])]),
                }
                covered = {
                    "at_mape": float(at_mape),
                    "coverage_at_mape": coverage_at(curve, at_mape),
                }
                figures = score(part, price[rows], similar[rows])
                if label.name == PRICE_DECILE:  # Slicing by price makes nonsense of these two.
                    figures |= {name: None for name in figures if name[:3] in ("prd", "prb")}
                scores.append(where | figures | covered)
                curves += [where | {"coverage": c, "mape": mape} for c, mape in curve.tolist()]
    identity = sales.select(
        "sale_id", "parcel_id", "lat", "lon", "date", "price", region=labels["region"]
    )
    values = [
        identity.with_columns(method=pl.lit(method), value=o.value, low=o.low, high=o.high)
        for method, o in outcomes.items()
    ]
    place = dict.fromkeys(("method", "grouping", "label"), pl.String)
    kinds = {n: pl.Boolean if n.endswith("_passes") else pl.Float64 for n in scores[0]}
    return Tables(
        scores=pl.DataFrame(scores, kinds | place | {"sales": pl.Int64}),
        values=pl.concat(values).fill_nan(None),
        curves=pl.DataFrame(curves, place | {"coverage": pl.Float64, "mape": pl.Float64}),
        roc=pl.DataFrame(
            [
                (m, *point)
                for m, o in outcomes.items()
                for point in roc_points(o.pair_score, similar)
            ],
            {"method": pl.String, "false_positive": pl.Float64, "true_positive": pl.Float64},
            orient="row",
        ),
    )


def _order(label: object) -> tuple[float, str]:
    """Labels that start with a number go in its order, before the others."""
    return (np.inf if (number := parse_number(str(label).split(" ")[0])) is None else number), str(
        label
    )
