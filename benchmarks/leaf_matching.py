"""The peer: comparables by the share of LightGBM leaves in common, by brute force on all cores."""

import time
from pathlib import Path

import lightgbm
import numba
import numpy as np
import polars as pl

TREES, COMPARABLES, SUBJECTS = 1500, 10, 200
_DISTINCT_SALES = 10_000


@numba.njit(parallel=True)
def best_matches(subjects: np.ndarray, sales: np.ndarray) -> np.ndarray:
    best = np.zeros((len(subjects), COMPARABLES), np.int64)
    for subject in numba.prange(len(subjects)):
        own, most = subjects[subject], np.full(COMPARABLES, -1)
        weakest = 0
        for sale in range(len(sales)):
            other, shared = sales[sale], 0
            for tree in range(len(own)):
                shared += own[tree] == other[tree]
            if shared > most[weakest]:
                most[weakest], best[subject, weakest] = shared, sale
                weakest = most.argmin()
    return best


def subjects_per_second(path: Path) -> float:
    """Only the matching is timed. It costs the same whatever the leaves, so a sample's repeat."""
    sales = pl.read_csv(path)
    sample = sales.sample(_DISTINCT_SALES, seed=0)
    x = sample.select(pl.selectors.numeric()).drop("price").to_numpy()
    trees = lightgbm.train(
        {"verbose": -1}, lightgbm.Dataset(x, sample["price"].log().to_numpy()), TREES
    )
    leaves = trees.predict(x, pred_leaf=True).astype(np.uint8)
    every_sale = np.resize(leaves, (sales.height, TREES))
    assert 0 in best_matches(leaves[:1], leaves)[0]  # This also compiles it.
    start = time.perf_counter()
    best_matches(leaves[:SUBJECTS], every_sale)
    return SUBJECTS / (time.perf_counter() - start)
