"""Evaluating and tuning on the user's own sales."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np
import polars as pl

from comps.api.drafting import seer_for
from comps.api.job import Inputs, Job
from comps.errors import CompsError
from comps.evaluation.evaluate import evaluate_market
from comps.evaluation.plan import Plan
from comps.evaluation.tuning import See, Tuned, search
from comps.features.frames import frame_to_sales
from comps.features.properties import Sales, take
from comps.inputs.tables import Source
from comps.settings import Settings
from comps.store.door import refresh_door
from comps.store.layout import new_id
from comps.store.results import result_writer


class Evaluation(NamedTuple):
    """The rows that one run added to `evaluations`, `evaluation_values` and `evaluation_curves`.

    `roc` has each method's ROC curve on the random pairs. `notes` qualify the figures.
    """

    run: str
    scores: pl.DataFrame
    values: pl.DataFrame
    curves: pl.DataFrame
    roc: pl.DataFrame
    notes: list[str]

    def report(self) -> str:
        """One self-contained HTML page."""
        from comps.report.evaluation import evaluation_page

        return evaluation_page(self.scores, self.values, self.curves, self.roc, self.notes)


def _seeing(job: Job, notes: list[str]) -> See:
    def see(sales: Sales, known: np.ndarray, settings: Settings) -> Sales:
        if (seer := seer_for(replace(job, settings=settings))) is None:
            return sales
        seer.download(sales)
        seen = seer.sales(seer.learn(take(sales, known)), sales)
        notes[:] = seer.notes
        return seen

    return see


def evaluate(sales: Source, *, plan: Plan | None = None, **inputs: Unpack[Inputs]) -> Evaluation:
    """Train afresh on some sales and value the rest, beside the baselines.

    The results are stored in the index folder. Its builds and models are neither used nor changed.
    """
    job, run, notes = Job.read(sales, inputs), new_id(), list[str]()
    with result_writer(job.root, run) as write:
        tables = evaluate_market(job.market, _seeing(job, notes), job.settings, plan or Plan())
        scores, values, curves, roc = (t.select(pl.lit(run).alias("run"), pl.all()) for t in tables)
        write("evaluations", scores)
        write("evaluation_values", values)
        write("evaluation_curves", curves)
    refresh_door(job.root, force=True)
    return Evaluation(run, scores, values, curves, roc, notes + job.notes)


def tune(
    sales: Source,
    *,
    minutes: float = 10,
    test_share: float = 0.2,
    encoders: Sequence[str] = (),
    **inputs: Unpack[Inputs],
) -> Tuned:
    """Search from `settings` for better ones. At least one trial runs, and a second call resumes.

    The latest `test_share` of the sales is left unread, for `evaluate` to judge the result on.
    `encoders` are tried beside the one in the settings; with fine-tuning, so is the freezing.
    """
    if not (minutes >= 0 and 0 <= test_share <= 0.8):
        raise CompsError("--minutes must not be negative, and --test-share must be from 0 to 0.8.")
    job = Job.read(sales, inputs)
    if encoders and job.imagery is None:
        raise CompsError("There is no imagery to try encoders on. Give --images.")
    job.root.mkdir(parents=True, exist_ok=True)
    schema, journal = job.market.schema, job.root / "tuning.jsonl"
    arrays, see = frame_to_sales(job.market.sales, schema), _seeing(job, [])
    return search(arrays, schema, job.settings, see, encoders, journal, minutes, test_share)
