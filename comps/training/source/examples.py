"""Pairs within the radius, drawn at random or by the embedding, as the ensemble reads them."""

from typing import NamedTuple

import numpy as np

from comps.features.properties import Properties, Seekers, take
from comps.model.tower import Tower
from comps.retrieval.shards import build_shards
from comps.valuation.pairs import Pairs, describe_pairs, middling_gaps
from comps.valuation.pool import Pool, side_of

PLACE_AND_TIME = 2  # The first columns of `differences`; any colours and the attributes follow.
_RANDOM_WIDTH = 8


class Examples(NamedTuple):
    """One row a pair. `subject` and `sale` are its positions among the subjects and in the pool.

    `differences` is all that the tabular models see. `latent` compares the two in the tower.
    """

    subject: np.ndarray
    sale: np.ndarray
    differences: np.ndarray
    latent: np.ndarray


class PairDraw(NamedTuple):
    """`examples` has the filled places of `pairs`, row by row."""

    subjects: Properties
    pairs: Pairs
    examples: Examples

    def scattered(self, per_example: np.ndarray) -> np.ndarray:
        """Back to [subjects, candidates], with NaN where there is no sound candidate."""
        whole = np.full(self.pairs.trust.shape, np.nan)
        whole[self.pairs.trust == 1] = per_example
        return whole


class PairSampler:
    """Draws pairs through the usual retrieval. Over random vectors, that is a random sample."""

    def __init__(self, tower: Tower, pool: Pool, radius_m: float, seed: int) -> None:
        self.tower, self.pool, self.radius_m = tower, pool, radius_m
        self.random = np.random.default_rng(seed)
        self.comparing_all = tower._replace(compared=tower.by_importance())
        sold, side = pool.sales.properties, pool.side
        side = side_of(sold, side.limit_day, side.parcel_key, self.comparing_all)
        self.by_embedding = pool._replace(side=side).retriever(self.comparing_all)
        _, shards = build_shards(sold, pool.judged.cell, self._directions(len(sold.day)))
        self.at_random = self.by_embedding._replace(shards=shards, placed=False)

    def _directions(self, count: int) -> np.ndarray:
        vectors = self.random.normal(size=(count, _RANDOM_WIDTH)).astype(np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def draw(self, subjects: Seekers, count: int, *, at_random: bool = True) -> PairDraw:
        own, tower, pool = subjects.properties, self.tower, self.pool
        estimate = tower.members(own).of_members(subjects.fold)
        before_day = np.minimum(subjects.before_day, pool.last_day + 1)
        side = side_of(own, before_day, subjects.parcel_key, self.comparing_all)
        vectors = (
            self._directions(len(own.day)) if at_random else tower.embed(own, estimate.likeness)
        )
        retriever = self.at_random if at_random else self.by_embedding
        candidates = retriever.find(side, vectors, self.radius_m, count)
        pairs = describe_pairs(subjects, estimate, candidates, tower, pool)

        filled = np.nonzero(pairs.trust == 1)
        found, subject, gap = take(candidates, filled), filled[0], pairs.value_gap[filled]
        apart = np.abs(pool.estimate.likeness[found.row] - estimate.likeness[subject])
        differences = [
            found.distance_m / 1000,
            found.days_apart / 365,
            middling_gaps(found.differences),
        ]
        latent = [np.abs(gap), gap, pairs.gross[filled], pairs.log_value[subject], apart]
        tables = (np.column_stack(columns).astype(np.float32) for columns in (differences, latent))
        return PairDraw(own, pairs, Examples(subject, found.row, *tables))


def are_similar(log_paid: np.ndarray, other_log_paid: np.ndarray, threshold: float) -> np.ndarray:
    return np.abs(log_paid - other_log_paid) <= np.log1p(threshold) + 1e-9
