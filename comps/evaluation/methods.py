"""Runs every method on held-out sales. Nothing here is given their prices."""

from dataclasses import dataclass

import numpy as np

from comps.evaluation.metrics import THRESHOLDS, Outcome
from comps.evaluation.pair_baseline import PairBaseline
from comps.evaluation.regression import Regression
from comps.features.properties import concatenate, take
from comps.model.model import Model
from comps.model.tower import log_area
from comps.training.source.ensemble import Ensemble
from comps.training.source.examples import PairSampler
from comps.valuation.completion import Completed
from comps.valuation.pairs import Pairs, find_pairs
from comps.valuation.pool import Pool, build_pool
from comps.valuation.valuer import Limits, similarity_to, value_subjects
from comps.valuation.weighing import source_similarity, weigh_by_similarity

COMPS, SOURCE, DISTILLED = "comps", "source ensemble", "source, distilled"
BLIND = "comps without imagery"
NEAREST, LIGHTGBM, INDEXED_LIGHTGBM = "nearest sales", "lightgbm", "lightgbm + market index"

_CHUNK = 2000


@dataclass(frozen=True)
class Contest:
    """All that has been learned from the known sales."""

    model: Model
    pool: Pool
    ensemble: Ensemble | None
    baseline_name: str
    baseline: PairBaseline
    regression: Regression
    blind: Model | None

    def run(self, subjects: Completed, pair_count: int) -> tuple[dict[str, Outcome], np.ndarray]:
        """Each method's outcome, and the log prices of the random partners that they all scored."""
        model, pool = self.model, self.pool
        sampler = PairSampler(model.tower, pool, model.settings.radius_m, model.settings.seed + 2)
        by_distance = build_pool(pool.sales, model.tower._replace(likeness_km=0), pool.judged)
        engines = {COMPS: (model, pool)}
        if self.blind is not None:
            engines[BLIND] = (self.blind, build_pool(pool.sales, self.blind.tower))
        chunks = [
            self._chunk(
                take(subjects, slice(at, at + _CHUNK)), engines, sampler, by_distance, pair_count
            )
            for at in range(0, len(subjects.fold), _CHUNK)
        ]
        outcomes = {
            name: concatenate([chunk[name] for chunk, _ in chunks]) for name in chunks[0][0]
        }
        plain, indexed = self.regression.values(pool.sales, subjects.properties)
        outcomes[LIGHTGBM] = Outcome.of(plain)
        if model.schema.dated:
            outcomes[INDEXED_LIGHTGBM] = Outcome.of(indexed)
        return outcomes, np.concatenate([paid for _, paid in chunks])

    def _chunk(
        self,
        subjects: Completed,
        engines: dict[str, tuple[Model, Pool]],
        sampler: PairSampler,
        by_distance: Pool,
        pair_count: int,
    ) -> tuple[dict[str, Outcome], np.ndarray]:
        model, pool, own = self.model, self.pool, subjects.properties
        limits, size = (
            Limits.of(model),
            np.exp(log_area(own.attributes, model.tower.area_column)),
        )
        draw = sampler.draw(subjects.seekers(), pair_count)
        row, sound = draw.pairs.candidates.row, draw.pairs.trust == 1
        prices = np.exp(pool.log_paid[row]) * size[:, None]

        outcomes = {}
        for name, (engine, its_pool) in engines.items():
            ours = value_subjects(subjects, engine, its_pool, limits._replace(method="adjusted"))
            similarity = similarity_to(row, ours.value, ours.spread, own.attributes, engine, pool)
            pair_score = np.where(sound, similarity, np.nan)
            outcomes[name] = Outcome.of(
                ours.value, low=ours.low, high=ours.high, doubt=ours.fsd, pair_score=pair_score
            )
        if self.ensemble is not None and model.source_head is not None:
            scores = draw.scattered(self.ensemble.similarity(own, pool, draw.examples))
            outcomes[SOURCE] = _mean_of_similar(scores, prices, limits.min_similarity)
            outcomes[DISTILLED] = self._as_served(subjects, model.source_head, draw.pairs, size)
        scores = draw.scattered(self.baseline.similarity(draw.examples.differences))
        outcomes[f"{self.baseline_name} baseline"] = _mean_of_similar(
            scores, prices, limits.min_similarity
        )
        outcomes[NEAREST] = self._nearest(subjects, by_distance, size)
        return outcomes, pool.log_paid[row]

    def _as_served(
        self, subjects: Completed, head: bytes, random_pairs: Pairs, size: np.ndarray
    ) -> Outcome:
        """The source method as an index answers: the best few of the embedding's candidates."""
        model, pool, settings = self.model, self.pool, self.model.settings
        served = value_subjects(subjects, model, pool, Limits.of(model))
        pairs = find_pairs(
            subjects.seekers(),
            model.tower,
            pool,
            settings.radius_m,
            settings.candidates,
            Limits.of(model).judgement,
        )
        similarity = source_similarity(pairs, head)
        best = weigh_by_similarity(pairs, similarity, 0, settings.comparables)
        prices = np.exp(pool.log_paid[best.of(pairs.candidates.row)]) * size[:, None]
        return _mean_of_similar(
            np.where(best.used, best.of(similarity), np.nan), prices, 0
        )._replace(
            value=served.value,
            low=served.low,
            high=served.high,
            pair_score=np.where(
                random_pairs.trust == 1, source_similarity(random_pairs, head), np.nan
            ),
        )

    def _nearest(self, subjects: Completed, pool: Pool, size: np.ndarray) -> Outcome:
        """The median price of the nearest eligible sales, doubted as much as they differ."""
        settings, tower = self.model.settings, self.model.tower._replace(likeness_km=0)
        pairs = find_pairs(
            subjects.seekers(),
            tower,
            pool,
            settings.radius_m,
            settings.comparables,
            Limits.of(self.model).judgement,
        )
        row = pairs.candidates.row
        paid, some = np.where(row >= 0, pool.log_paid[row], np.nan), row[:, 0] >= 0
        value, doubt = np.full((2, len(row)), np.nan)
        value[some] = np.exp(np.nanmedian(paid[some], axis=1)) * size[some]
        doubt[some] = np.nanstd(paid[some], axis=1) + 0.3 / (row[some] >= 0).sum(axis=1)
        return Outcome.of(value, doubt=doubt)


def _mean_of_similar(scores: np.ndarray, prices: np.ndarray, least: float) -> Outcome:
    """The source method's value: the score-weighted mean of the prices scored high enough."""

    def value_above(threshold: float) -> np.ndarray:
        weight = np.where(scores >= threshold, scores, 0)
        total = weight.sum(axis=1)
        return (weight * prices).sum(axis=1) / np.where(total > 0, total, np.nan)

    by_threshold = np.column_stack([value_above(threshold) for threshold in THRESHOLDS])
    return Outcome.of(value_above(least), by_threshold=by_threshold, pair_score=scores)
