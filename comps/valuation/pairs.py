"""Subjects with their candidates, as the pair heads read them in training and in answering."""

from typing import NamedTuple

import numpy as np

from comps.features.market_index import YEAR_DAYS
from comps.features.properties import Seekers, take
from comps.model.tower import Estimate, Tower, log_area
from comps.retrieval.candidates import Candidates
from comps.valuation.judgement import Judgement
from comps.valuation.pool import Pool, side_of

# The first columns of the features, which the pair head's priors refer to.
LOG_DISTANCE, LOG_DAYS, ROOT_UNLIKENESS = range(3)
# The last columns, which alone depend on the candidate's price.
PRICE_FEATURES = 3


class Pairs(NamedTuple):
    """`log_value` is the model's for each subject on its day, before any comparable has spoken.

    `features` is float32 [subjects, candidates, features]. `gross` is the estimated gross
    adjustment, as a share of the price. `value_gap` is the log of the candidate's expected price
    over the subject's value, on the market's basis. `trust` is 1 for a sound sale, ½ for a suspect
    one, whose `residual` is zero, and 0 where there is no candidate.
    """

    estimate: Estimate
    log_value: np.ndarray
    candidates: Candidates
    features: np.ndarray
    residual: np.ndarray
    trust: np.ndarray
    gross: np.ndarray
    value_gap: np.ndarray

    def without_prices(self) -> np.ndarray:
        """The features that the source method may see."""
        gap = np.clip(self.value_gap, -2, 2)[:, :, None].astype(np.float32)
        return np.concatenate([self.features[:, :, :-PRICE_FEATURES], gap, np.abs(gap)], axis=2)


def find_pairs(
    subjects: Seekers, tower: Tower, pool: Pool, radius_m: float, count: int, judgement: Judgement
) -> Pairs:
    """Pinned sales take the first places among the candidates."""
    own = subjects.properties
    estimate = tower.members(own).of_members(subjects.fold)
    before_day = np.minimum(subjects.before_day, pool.last_day + 1)
    # A far-off valuation date must not let recency outweigh everything else.
    vectors = tower.embed(own._replace(day=np.minimum(own.day, before_day)), estimate.likeness)
    side = side_of(own, before_day, subjects.parcel_key, tower)

    def allows(block: np.ndarray, row: np.ndarray) -> np.ndarray:
        return judgement.allows(take(own, block), row, pool)

    retriever, narrowed = pool.retriever(tower), judgement != Judgement()
    candidates = retriever.find(side, vectors, radius_m, count, allows if narrowed else None)
    if judgement.only_pinned:
        candidates.row[:] = -1
    if judgement.pinned:
        pinned = retriever.regardless(side, np.tile(judgement.pinned, (len(vectors), 1)))
        candidates = Candidates(*map(np.hstack, zip(pinned, candidates, strict=True)))
    return describe_pairs(subjects, estimate, candidates, tower, pool)


def describe_pairs(
    seekers: Seekers, estimate: Estimate, candidates: Candidates, tower: Tower, pool: Pool
) -> Pairs:
    subjects, row = seekers.properties, candidates.row
    log_value = tower.log_value(estimate, subjects.day) + pool.market.level_on(subjects.day)
    own_area = log_area(subjects.attributes, tower.area_column)
    sound = pool.suspect[row] == 0
    # One member prices both sides of a pair, so whatever it gets wrong about both cancels.
    residual = np.where(sound, pool.member_residual[row, seekers.fold[:, None]], 0)
    apart = pool.estimate.likeness[row] - estimate.likeness[:, None]
    unlikeness = np.sqrt(np.einsum("scd,scd->sc", apart, apart))
    dearer = (pool.estimate.level[row] - estimate.level[:, None]).astype(np.float32)
    surprise = np.tanh(2 * residual)
    columns = [
        np.log(candidates.distance_m.astype(np.float32) + 20),
        np.log(candidates.days_apart + 60),
        np.sqrt(unlikeness),
        np.clip(dearer, -2, 2),
        np.minimum(np.abs(dearer), 2),
        np.minimum(np.abs(pool.estimate.disagreement[row]), 1),
        np.minimum(np.abs(estimate.disagreement), 1)[:, None],
        (estimate.level - own_area)[:, None],
        *middling_gaps(
            candidates.differences[:, :, : tower.colours + len(tower.compared)]
        ).transpose(2, 0, 1),
        surprise,
        np.abs(surprise),
        np.minimum(np.abs(residual), 3),
    ]
    return Pairs(
        estimate=estimate,
        log_value=log_value,
        candidates=candidates,
        features=np.stack(np.broadcast_arrays(*columns), axis=2, dtype=np.float32),
        residual=residual,
        trust=np.where(sound, np.float32(1), np.float32(0.5)) * (row >= 0),
        gross=unlikeness + np.float32(tower.gross_per_year / YEAR_DAYS) * candidates.days_apart,
        value_gap=pool.log_paid[row] - pool.residual[row] - (log_value - own_area)[:, None],
    )


def middling_gaps(differences: np.ndarray) -> np.ndarray:
    """Differences on a gentler scale. Against a gap, one counts as middling."""
    return np.sqrt(np.where(np.isnan(differences), 0.5, differences.clip(0, 6)))
