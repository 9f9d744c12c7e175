"""An evaluation as the page that a model validator files."""

import numpy as np
import polars as pl

from comps.evaluation.breakdown import OVERALL, PRICE_DECILE
from comps.evaluation.methods import COMPS
from comps.evaluation.ratio_study import PASS_BANDS
from comps.report import scores as columns
from comps.report.charts import Axis, Chart, Series, chart, number_axis
from comps.report.error_map import FEWEST_SALES, error_map
from comps.report.pages import render

_MOST_REGION_CHARTS = 12
_MOST_ROWS = 60
_STYLES = 7
_PROMISED = 80
_Z = 1.96

Styles = dict[str, str]


def evaluation_page(
    scores: pl.DataFrame,
    values: pl.DataFrame,
    curves: pl.DataFrame,
    roc: pl.DataFrame,
    notes: list[str],
) -> str:
    """The frames are those of an `Evaluation`."""
    overall, ours = scores.filter(grouping=OVERALL), scores.filter(method=COMPS)
    methods = dict.fromkeys([COMPS, *overall["method"]])
    styles = {method: f"s{at % _STYLES}" for at, method in enumerate(methods)}
    valued = values.filter(pl.col("value").is_not_null(), method=COMPS)
    regions = _largest(ours.filter(grouping="region"), _MOST_REGION_CHARTS)
    in_regions = curves.filter(pl.col("label").is_in(regions["label"].implode()), grouping="region")
    breakdowns = ours.filter(pl.col("grouping") != OVERALL).partition_by("grouping")
    facts = {
        "ours": ours.filter(grouping=OVERALL).row(0, named=True),
        "overall": overall.to_dicts(),
        "dates": (values["date"].min(), values["date"].max()),
        "notes": notes,
        "columns": columns,
        "by_price": PRICE_DECILE,
        "roc": _roc(roc, styles),
        "coverage": _coverage(curves.filter(grouping=OVERALL), None, styles, (340, 230)),
        "regions": [
            (row, _coverage(in_regions.filter(label=row["label"]), in_regions, styles, (230, 150)))
            for row in (regions.to_dicts() if regions.height > 1 else ())
        ],
        "ratios": _ratios(scores.filter(grouping=PRICE_DECILE), styles),
        "calibration": _calibration(valued.drop_nulls("low")),
        "error_map": error_map(valued) if valued.height else None,
        "fewest_sales": FEWEST_SALES,
        "breakdowns": [(rows.height, _largest(rows, _MOST_ROWS).to_dicts()) for rows in breakdowns],
    }
    return render("evaluation.html", facts)


def _largest(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    return rows.filter(pl.col("sales").rank("ordinal", descending=True) <= most)


def _by_method(rows: pl.DataFrame, x: str, y: str, styles: Styles) -> list[Series]:
    """Ours comes last, to be drawn on top. A method with a single point shows as a dot."""
    parts = ((method, rows.filter(method=method)) for method in reversed(styles))
    return [
        Series(
            method, part[x].to_numpy(), part[y].to_numpy(), styles[method], dots=part.height == 1
        )
        for method, part in parts
    ]


def _roc(roc: pl.DataFrame, styles: Styles) -> Chart | None:
    if roc.is_empty():
        return None
    lines = _by_method(roc, "false_positive", "true_positive", styles)
    axes = (number_axis(f"{kind} positive rate", [0, 1]) for kind in ("False", "True"))
    return chart(next(axes), next(axes), [Series("", [0, 1], [0, 1], "guide"), *lines])


def _coverage(
    curves: pl.DataFrame, beside: pl.DataFrame | None, styles: Styles, size: tuple[int, int]
) -> Chart | None:
    """Charts with the same `beside` share its scale."""
    if curves.is_empty():
        return None
    mape = number_axis("MAPE, %", [0, *(curves if beside is None else beside)["mape"]])
    lines = _by_method(curves, "coverage", "mape", styles)
    return chart(number_axis("Sales valued, %", [0, 100]), mape, lines, size)


def _ratios(deciles: pl.DataFrame, styles: Styles) -> Chart | None:
    deciles = deciles.drop_nulls("median_ratio").cast({"label": pl.Int64})
    if deciles.is_empty():
        return None
    *others, ours = _by_method(deciles, "label", "median_ratio", styles)
    intervals = deciles.filter(method=COMPS).select("median_ratio_low", "median_ratio_high").rows()
    band = PASS_BANDS["median_ratio"]
    ratio = number_axis("Value / price", [*band, *deciles["median_ratio"], *np.ravel(intervals)])
    decile = Axis("Price decile", 0.5, 10.5, {at: str(at) for at in range(1, 11)})
    return chart(decile, ratio, [*others, ours._replace(dots=True, intervals=intervals)], band=band)


def _calibration(ranged: pl.DataFrame) -> Chart | None:
    """A range that is honest holds its 80% both where it is narrow and where it is wide."""
    if (parts := min(10, ranged.height // 20)) < 1:
        return None
    width = 100 * (pl.col("high") - pl.col("low")) / pl.col("value")
    part = (width.rank("ordinal").cast(pl.Int64) - 1) * parts // ranged.height
    inside = pl.col("price").is_between("low", "high").sum()
    found = ranged.group_by(part).agg(width=width.median(), inside=inside, sales=pl.len())
    widths, held, sales = found.sort("width").select("width", "inside", "sales").to_numpy().T
    # Wilson's interval, which stays within 0 to 100.
    middle, reach = held + _Z**2 / 2, _Z * np.sqrt(held * (sales - held) / sales + _Z**2 / 4)
    intervals = (100 * np.array([middle - reach, middle + reach]) / (sales + _Z**2)).T.tolist()
    x = number_axis("Width of the range, % of the value", [0.98 * widths[0], 1.02 * widths[-1]])
    y = number_axis("Prices in the range, %", [60, 100, *np.ravel(intervals)])
    promised = Series(f"{_PROMISED}%, as stated", [x.low, x.high], [_PROMISED] * 2, "guide")
    seen = Series(COMPS, widths, 100 * held / sales, "s0", False, True, intervals)
    return chart(x, y, [promised, seen])
