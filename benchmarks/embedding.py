"""Compare candidates from the embedding with the same number of nearest sales.

python benchmarks/embedding.py SALES.csv...

Each arm is trained on the earliest 80% of sales, with its own pair head, and values the rest.
"""

import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from measuring import query_arguments, read_sales, split_by_date

import comps

ITEMISED_SUBJECTS = 1000


def measure(known: pl.DataFrame, held_out: pl.DataFrame, settings: comps.Settings) -> str:
    with tempfile.TemporaryDirectory() as folder:
        comps.build_index(known, index=folder, settings=settings)
        index = comps.Index(folder)
        values = index.value(held_out.drop("sale_id", "price"), store=False)["value"]
        sample = held_out.sample(min(ITEMISED_SUBJECTS, held_out.height), seed=0)
        found = [
            c for s in sample.iter_rows(named=True) for c in index.query(**query_arguments(s)).comps
        ]
    error = 100 * (values / held_out["price"] - 1).abs()
    gross = [100 * sum(map(abs, c["adjustments"].values())) / c["price"] for c in found]
    metres = np.median([c["distance_m"] for c in found])
    return (
        f"MAPE {error.mean():.2f}, median error {error.median():.2f}; gross adjustment: mean "
        f"{np.mean(gross):.1f}%, median {np.median(gross):.1f}%; median distance {metres:.0f} m"
    )


if __name__ == "__main__":
    logging.getLogger("comps").setLevel(logging.ERROR)
    for path in map(Path, sys.argv[1:]):
        known, held_out = split_by_date(read_sales(path))
        for arm, settings in (
            ("embedding", comps.Settings()),
            ("nearest", comps.Settings(likeness=0)),
        ):
            print(f"{path.stem}, {arm}: {measure(known, held_out, settings)}", flush=True)
