"""Evaluating and tuning on the user's own sales."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from comps.errors import CompsError
from comps.evaluation.evaluate import evaluate_market
from comps.evaluation.plan import Plan
from comps.evaluation.tuning import Tuned, search
from comps.features.frames import frame_to_sales
from comps.inputs.market import read_market
from comps.inputs.schema import Reading
from comps.inputs.tables import Source
from comps.settings import Settings
from comps.store.door import refresh_door
from comps.store.layout import new_id
from comps.store.results import result_writer


class Evaluation(NamedTuple):
    """The rows that one run added to `evaluations`, `evaluation_values` and `evaluation_curves`."""

    run: str
    scores: pl.DataFrame
    values: pl.DataFrame
    curves: pl.DataFrame


def evaluate(
    sales: Source,
    *,
    parcels: Source | None = None,
    index: str | Path = "index",
    settings: Settings | None = None,
    reading: Reading | None = None,
    plan: Plan | None = None,
) -> Evaluation:
    """Train afresh on some sales and value the rest, beside the baselines.

    The results are stored in the index folder. Its builds and models are neither used nor changed.
    """
    root, settings, run = Path(index), settings or Settings(), new_id()
    market = read_market(sales, parcels, reading or Reading(), settings)
    with result_writer(root, run) as write:
        arrays = frame_to_sales(market.sales, market.schema)
        tables = evaluate_market(market, arrays, settings, plan or Plan())
        stamped = [table.select(pl.lit(run).alias("run"), pl.all()) for table in tables]
        for name, rows in zip(
            ("evaluations", "evaluation_values", "evaluation_curves"), stamped, strict=True
        ):
            write(name, rows)
    refresh_door(root, force=True)
    return Evaluation(run, *stamped)


def tune(
    sales: Source,
    *,
    parcels: Source | None = None,
    index: str | Path = "index",
    settings: Settings | None = None,
    reading: Reading | None = None,
    minutes: float = 10,
    test_share: float = 0.2,
) -> Tuned:
    """Search from `settings` for better ones. At least one trial runs, and a second call resumes.

    The latest `test_share` of the sales is left unread, for `evaluate` to judge the result on.
    """
    if not (minutes >= 0 and 0 <= test_share <= 0.8):
        raise CompsError("--minutes must not be negative, and --test-share must be from 0 to 0.8.")
    root, settings = Path(index), settings or Settings()
    market = read_market(sales, parcels, reading or Reading(), settings)
    root.mkdir(parents=True, exist_ok=True)
    arrays = frame_to_sales(market.sales, market.schema)
    return search(arrays, market.schema, settings, root / "tuning.jsonl", minutes, test_share)
