"""Time building, a cold and a warm query, and a batch, through the command line and Python.

python benchmarks/speed.py [SALES.csv] [--generated SALES] [--subjects 100000]
"""

import argparse
import logging
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from measuring import COMPS, query_arguments, read_sales, run

import comps

FLOOR = "import click, numpy, duckdb, faiss, h3, onnxruntime"


def make_subjects(sales: pl.DataFrame, count: int) -> pl.DataFrame:
    """Distinct, unknown properties: sales' attributes, moved about 100 m at random."""
    drawn = sales.sample(count, with_replacement=True, seed=0)
    north, east = np.random.default_rng(0).normal(0, 0.001, (2, count))
    moved = drawn.with_columns(pl.col("lat") + north, pl.col("lon") + east)
    return moved.drop("sale_id", "parcel_id", "price", "date", strict=False)


def time_cold_queries(subjects: pl.DataFrame, index: Path) -> None:
    times = {"floor": [], "table": [], "json": []}
    for subject in subjects.head(15).iter_rows(named=True):
        flags = [
            f"--{n}={v}" if n in ("lat", "lon") else f"--set={n}={v}" for n, v in subject.items()
        ]
        times["floor"].append(run(sys.executable, "-c", FLOOR).seconds)
        for form in ("table", "json"):
            times[form].append(
                run(COMPS, "query", *flags, "--index", index, "--format", form).seconds
            )
    floor = median(times.pop("floor"))
    for form, seconds in times.items():
        cold = median(seconds)
        print(
            f"cold query, {form}: {cold:.3f} s, {cold / floor:.2f} times the imports' {floor:.3f} s"
        )


def time_warm_queries(subjects: pl.DataFrame, index: comps.Index) -> None:
    for label, columns in (("described", subjects.columns), ("bare point", ["lat", "lon"])):
        times = []
        for subject in subjects.select(columns).head(300).iter_rows(named=True):
            start = time.perf_counter()
            index.query(**query_arguments(subject))
            times.append(1000 * (time.perf_counter() - start))
        usual, slow = np.quantile(times[1:], [0.5, 0.95])
        print(f"warm query, {label}: median {usual:.1f} ms, 95th percentile {slow:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sales", type=Path, nargs="?")
    parser.add_argument("--generated", type=int, default=20_000, help="sales, without a file")
    parser.add_argument("--subjects", type=int, default=100_000)
    parser.add_argument("--index", type=Path, help="keep the index here, to reuse its model")
    given = parser.parse_args()
    logging.getLogger("comps").setLevel(logging.ERROR)
    sales = read_sales(given.sales) if given.sales else comps.generate_town(given.generated).sales
    subjects = make_subjects(sales, given.subjects)
    print(f"{given.sales.name if given.sales else 'generated town'}: {sales.height:,} sales")
    with tempfile.TemporaryDirectory() as scratch:
        sales_file, subjects_file = Path(scratch, "sales.csv"), Path(scratch, "subjects.csv")
        index = given.index or Path(scratch, "index")
        sales.write_csv(sales_file)
        subjects.write_csv(subjects_file)
        for label in ("train and build", "build again"):
            took = run(COMPS, "build-index", sales_file, "--index", index)
            print(f"{label}: {took.seconds:.1f} s, {took.peak_mb:,.0f} MB")
        time_cold_queries(subjects, index)
        time_warm_queries(subjects, comps.Index(index))
        took = run(COMPS, "value", subjects_file, "--index", index, "--out", Path(scratch, "v.csv"))
        print(
            f"comps value: {given.subjects / took.seconds:,.0f} subjects/s, {took.peak_mb:,.0f} MB"
        )
        start = time.perf_counter()
        comps.Index(index).value(subjects)
        print(f"Index.value: {given.subjects / (time.perf_counter() - start):,.0f} subjects/s")
        took = run(
            COMPS,
            "sql",
            "SELECT run, avg(distance_m) FROM comparables GROUP BY run",
            "--index",
            index,
        )
        print(f"comps sql over those comparables: {took.seconds:.2f} s")


if __name__ == "__main__":
    main()
