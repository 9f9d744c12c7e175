"""Chooses the comparables among the candidates and weighs them, by either method."""

from typing import NamedTuple

import numpy as np

from comps.model.graph import run_graph
from comps.model.head import Head
from comps.valuation.pairs import Pairs


class Choice(NamedTuple):
    """[subjects, comparables], best first. `place` is the position among the candidates."""

    place: np.ndarray
    used: np.ndarray
    weight: np.ndarray

    def of(self, per_candidate: np.ndarray) -> np.ndarray:
        return per_candidate[np.arange(len(self.place))[:, None], self.place]


def _choose(merit: np.ndarray, usable: np.ndarray, count: int, pinned: int) -> Choice:
    """The first `pinned` are always taken, and weigh at least as much as the average choice."""
    order = np.where(usable, -merit, np.inf)
    order[:, :pinned], usable = -np.inf, usable | (np.arange(merit.shape[1]) < pinned)
    place = np.argsort(order, axis=1, kind="stable")[:, : max(count, pinned)]
    if pinned:
        chosen = np.take_along_axis(np.where(usable, merit, np.nan), place, axis=1)
        merit = merit.copy()
        merit[:, :pinned] = np.maximum(merit[:, :pinned], np.nanmean(chosen, axis=1, keepdims=True))
        heaviest = np.argsort(-np.take_along_axis(merit * usable, place, axis=1), kind="stable")
        place = np.take_along_axis(place, heaviest, axis=1)
    used = np.take_along_axis(usable, place, axis=1)
    weight = np.where(used, np.take_along_axis(merit, place, axis=1), 0)
    return Choice(place, used, weight / np.maximum(weight.sum(axis=1, keepdims=True), 1e-300))


def weigh(
    pairs: Pairs, head: Head, count: int, pinned: int
) -> tuple[Choice, np.ndarray, np.ndarray]:
    """The choice, the part of each comparable's residual to keep, and each subject's spread.

    The head first ranks all candidates, then judges the best alone, so that the value rests on
    nothing that is not shown.
    """
    inputs = {"features": pairs.features, "residual": pairs.residual, "trust": pairs.trust}
    score = run_graph(head.ranking, features=pairs.features, trust=pairs.trust)[0].astype(float)
    choice = _choose(
        np.exp(score - score.max(axis=1, keepdims=True)), pairs.trust > 0, count, pinned
    )
    kept, spread = run_graph(head.judging, **{n: choice.of(part) for n, part in inputs.items()})
    return choice, kept.astype(float), spread.astype(float)


def source_similarity(pairs: Pairs, source_head: bytes) -> np.ndarray:
    """[subjects, candidates]: the distilled ensemble's score, which sees neither price."""
    return run_graph(source_head, features=pairs.without_prices())[0].astype(float)


def weigh_by_similarity(
    pairs: Pairs, similarity: np.ndarray, least: float, count: int, pinned: int = 0
) -> Choice:
    return _choose(similarity, (pairs.trust == 1) & (similarity >= least), count, pinned)
