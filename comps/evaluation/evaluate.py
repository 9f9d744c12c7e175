"""A whole evaluation: split, learn from the known sales, value the others, and score."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from comps.evaluation.breakdown import Tables, groupings, tabulate
from comps.evaluation.methods import Contest
from comps.evaluation.metrics import Outcome
from comps.evaluation.pair_baseline import PairBaseline
from comps.evaluation.plan import Plan
from comps.evaluation.regression import Regression
from comps.evaluation.splits import Round, make_rounds, split_name
from comps.evaluation.tuning import See
from comps.features.frames import frame_to_sales
from comps.features.properties import Sales, concatenate, take
from comps.inputs.market import Market
from comps.inputs.schema import Schema
from comps.model.model import Model, misfit
from comps.model.tower import log_area
from comps.progress import log
from comps.settings import Settings
from comps.training.source.examples import are_similar
from comps.training.train import train_model
from comps.valuation.completion import held_out
from comps.valuation.pool import build_pool

_RANDOM_PAIRS = 500_000
_PAIRS_PER_SALE = (10, 100)


class Played(NamedTuple):
    rows: np.ndarray
    outcomes: dict[str, Outcome]
    partner_log_paid: np.ndarray


def evaluate_market(market: Market, see: See, settings: Settings, plan: Plan) -> Tables:
    sales = frame_to_sales(market.sales, market.schema)
    market = replace(market, sales=market.sales[sales.frame_row])
    labels, split = groupings(market, plan), split_name(plan, market.schema.dated)
    region = labels["region"].rank("dense").to_numpy()
    rounds = make_rounds(
        split, plan, sales.properties, market.sales["sale_id"], region, settings.seed
    )
    sales = see(sales, rounds[0].known, settings)
    rows, outcomes, partner_log_paid = _play(rounds, sales, market.schema, settings, plan)

    log.info("Scoring.")
    log_paid = np.log(sales.price) - log_area(
        sales.properties.attributes, market.schema.area_column
    )
    similar = are_similar(log_paid[rows, None], partner_log_paid, settings.similarity_threshold)
    tables = tabulate(market.sales[rows], labels[rows], outcomes, similar, plan.at_mape)
    return tables._replace(scores=tables.scores.select(pl.lit(split).alias("split"), pl.all()))


def _without_imagery(sales: Sales, schema: Schema, settings: Settings) -> Model:
    log.info("  Training again without imagery")
    blind = sales._replace(
        properties=sales.properties._replace(image=sales.properties.image[:, :0])
    )
    return train_model(blind, schema, replace(settings, method="adjusted")).model


def _play(
    rounds: list[Round], sales: Sales, schema: Schema, settings: Settings, plan: Plan
) -> Played:
    """Each round rebuilds the pool, and retrains when a nightly build would have."""
    total = sum(int(part.held_out.sum()) for part in rounds)
    pair_count = int(np.clip(_RANDOM_PAIRS // total, *_PAIRS_PER_SALE))
    contest, played = None, []
    for number, part in enumerate(rounds, 1):
        known, unseen = take(sales, part.known), take(sales, part.held_out)
        log.info(
            f"Round {number} of {len(rounds)}: {len(known.price):,} sales known, "
            f"{len(unseen.price):,} held out."
        )
        if contest is None or misfit(contest.model, schema, settings, known.properties):
            model, pool, ensemble = train_model(known, schema, settings)
            log.info("  Fitting the baselines")
            baseline = PairBaseline(plan.baseline, model.tower, pool, settings)
            regression = Regression(known, schema, plan.lightgbm_trials, settings.seed)
            blind = _without_imagery(known, schema, settings) if model.tower.colours else None
            contest = Contest(model, pool, ensemble, plan.baseline, baseline, regression, blind)
        else:
            contest = replace(
                contest, pool=build_pool(known, contest.model.tower, contest.pool.judged)
            )
        subjects = held_out(unseen, contest.model, later_sales=plan.later_sales)
        played.append(Played(np.flatnonzero(part.held_out), *contest.run(subjects, pair_count)))
    return Played(
        np.concatenate([part.rows for part in played]),
        {
            name: concatenate([part.outcomes[name] for part in played])
            for name in played[0].outcomes
        },
        np.concatenate([part.partner_log_paid for part in played]),
    )
