"""Subjects with their candidates, as the pair head reads them in training and in answering."""

from typing import NamedTuple

import numpy as np

from comps.features.market_index import YEAR_DAYS
from comps.features.properties import Properties
from comps.model.tower import Estimate, Tower, log_area
from comps.retrieval.candidates import Candidates
from comps.valuation.pool import Pool, side_of


class Pairs(NamedTuple):
    """`log_value` is the model's for each subject on its day, before any comparable has spoken.

    `features` is float32 [subjects, candidates, features]. `gross` is the estimated gross
    adjustment, as a share of the price.
    """

    estimate: Estimate
    log_value: np.ndarray
    candidates: Candidates
    features: np.ndarray
    residual: np.ndarray
    gross: np.ndarray


def find_pairs(
    subjects: Properties,
    before_day: np.ndarray,
    parcel_key: np.ndarray,
    fold: np.ndarray,
    tower: Tower,
    pool: Pool,
    radius_m: float,
    count: int,
) -> Pairs:
    estimate = tower.members(subjects).of_members(fold)
    before_day = np.minimum(before_day, pool.last_day + 1)
    # A far-off valuation date must not let recency outweigh everything else.
    searched = subjects._replace(day=np.minimum(subjects.day, before_day))
    side = side_of(subjects, before_day, parcel_key, tower)
    vectors = tower.embed(searched, estimate.likeness)
    candidates = pool.retriever(tower).find(side, vectors, radius_m, count)

    row = candidates.row
    log_value = tower.log_value(estimate, subjects.day) + pool.market.level_on(subjects.day)
    residual = pool.residual[row].astype(np.float32)
    apart = pool.estimate.likeness[row] - estimate.likeness[:, None]
    unlikeness = np.sqrt(np.einsum("scd,scd->sc", apart, apart))
    gross = unlikeness + np.float32(tower.gross_per_year / YEAR_DAYS) * candidates.days_apart
    dearer = (pool.estimate.level[row] - estimate.level[:, None]).astype(np.float32)
    surprise = np.tanh(2 * residual)
    columns = [
        np.log(candidates.distance_m.astype(np.float32) + 20),
        np.log(candidates.days_apart + 60),
        np.sqrt(unlikeness),
        np.clip(dearer, -2, 2),
        np.minimum(np.abs(dearer), 2),
        surprise,
        np.abs(surprise),
        np.minimum(np.abs(residual), 3),
        np.minimum(np.abs(pool.estimate.disagreement[row]), 1),
        np.minimum(np.abs(estimate.disagreement), 1)[:, None],
        (estimate.level - log_area(subjects.attributes, tower.area_column))[:, None],
    ]
    differences = candidates.differences
    features = np.empty((*row.shape, len(columns) + differences.shape[2]), np.float32)
    for number, column in enumerate(columns):
        features[:, :, number] = column
    # Against a gap, a difference counts as middling.
    features[:, :, len(columns) :] = np.sqrt(
        np.where(np.isnan(differences), 0.5, differences.clip(0, 6))
    )
    return Pairs(estimate, log_value, candidates, features, residual, gross)
