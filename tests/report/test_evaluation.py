"""The outcomes are made up, so that what the page should show is known."""

import numpy as np
import polars as pl
import pytest
from awkward import MARKUP, THAI

import comps
from comps.evaluation.breakdown import tabulate
from comps.evaluation.metrics import Outcome
from comps.report.error_map import error_map


def evaluation(sales, factor):
    random, price = np.random.default_rng(0), sales["price"].to_numpy().astype(float)
    doubt = random.uniform(0.03, 0.15, len(price))
    value = factor * price * np.exp(doubt * random.normal(size=len(price)))
    similar = random.random((len(price), 4)) < 0.4
    ours = Outcome.of(
        value,
        low=value / np.exp(1.28 * doubt),
        high=value * np.exp(1.28 * doubt),
        doubt=doubt,
        pair_score=similar + random.normal(size=similar.shape),
    )
    outcomes = {"comps": ours, "lightgbm": Outcome.of(price * 1.3)}
    regions = sales.select(region=pl.col("wall").replace({"timber": THAI, "brick": MARKUP}))
    tables = tabulate(sales, regions, outcomes, similar, 20)
    tables = tables._replace(
        scores=tables.scores.with_columns(run=pl.lit("r"), split=pl.lit("time"))
    )
    return comps.Evaluation("r", *tables, [MARKUP])


def test_the_page_has_each_chart_and_the_baselines(show, printed, unseen):
    found = evaluation(unseen, 1)
    page = show(found.report())
    for title in ("ROC", "Coverage against MAPE", "Median ratio by", "Calibration", THAI):
        assert page.locator(f'svg.chart[aria-label^="{title}"] .s0 .line').get_attribute("d")
    assert page.locator("#regions figure").count() == 4 and page.locator(".hexagon").count() > 10
    for row in found.scores.filter(grouping="all").iter_rows(named=True):
        shown = page.locator("#baselines tr", has_text=row["method"]).inner_text()
        assert f"{row['mape']:.2f}" in shown
    assert "! 1.300" in page.inner_text("#ratio-study")
    assert page.inner_text("#notes") == MARKUP and page.locator("img").count() == 0
    assert len(printed(page, "A4")) <= 4


def test_the_map_shades_the_places_that_are_overvalued(unseen):
    north = pl.col("lat") > pl.median("lat")
    valued = unseen.with_columns(value=pl.col("price") * pl.when(north).then(1.3).otherwise(1))
    sign = error_map(valued).layers[1]
    rows = {name: [] for name in sign.key.values()}
    for hexagon in sign.hexagons:
        rows[sign.key[hexagon.colour]].append(float(hexagon.path.split(" ")[1].split("L")[0]))
    assert np.mean(rows["over 10"]) < np.mean(rows["-3 to 3"]) and not rows["under -10"]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("count", "factor"), [(3, 1), (40, np.nan)], ids=["three", "none valued"])
def test_too_little_to_draw_is_said(show, unseen, count, factor):
    page = show(evaluation(unseen.head(count), factor).report())
    assert "Too few sales" in page.inner_text("main")
