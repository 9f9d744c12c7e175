"""The peer: comparables by the share of LightGBM leaves in common, by brute force on all cores."""

import time

import lightgbm
import numba
import numpy as np
import polars as pl

TREES, COMPARABLES, SUBJECTS = 1500, 10, 200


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


class LeafMatching:
    """`most_sales` bounds the sales that the trees learn from, to save time."""

    def __init__(self, sales: pl.DataFrame, most_sales: int | None = None) -> None:
        sample = sales.sample(min(most_sales or sales.height, sales.height), shuffle=True, seed=0)
        codes = sample.drop("price", "sale_id", "parcel_id", strict=False)
        codes = codes.with_columns(pl.col(pl.String).rank("dense")).select(pl.all().to_physical())
        self.x, self.sales, start = codes.to_numpy(), sales.height, time.perf_counter()
        data = lightgbm.Dataset(self.x, sample["price"].log().to_numpy())
        self.trees = lightgbm.train({"verbose": -1}, data, TREES)
        self.fitting_s = time.perf_counter() - start

    def leaves(self, rows: int) -> np.ndarray:
        return self.trees.predict(self.x[:rows], pred_leaf=True).astype(np.uint8)

    def subjects_per_second(self) -> float:
        """Matching costs the same whatever the sales' leaves are, so a sample's are repeated."""
        every_sale = np.resize(self.leaves(2000), (self.sales, TREES))
        assert 0 in best_matches(every_sale[:1], every_sale[:2000])[0]  # This also compiles it.
        start = time.perf_counter()
        best_matches(self.leaves(SUBJECTS), every_sale)
        return SUBJECTS / (time.perf_counter() - start)
