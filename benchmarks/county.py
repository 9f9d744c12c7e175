"""Nightly builds at Cook County's size, or a multiple of it, on a generated town.

python benchmarks/county.py [--scale 10] [--first-build-only] [--folder KEEP]
"""

import argparse
import logging
import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from leaf_matching import LeafMatching
from measuring import COMPS, Run, read_sales, run
from speed import queries, show

import comps

SALES, PARCELS = 400_000, 1_100_000


def write_town(folder: Path, scale: float) -> None:
    sales, parcels = comps.generate_town(int(SALES * scale), int(PARCELS * scale))
    sales.head(int(0.995 * sales.height)).write_csv(folder / "yesterday.csv")
    sales.write_csv(folder / "today.csv")
    parcels.write_csv(folder / "parcels.csv")
    parcels.sample(300, seed=0).drop("parcel_id").write_csv(folder / "subjects.csv")


def apart(work, *arguments):
    """In another process, which gives its memory back."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def measure(folder: Path, scale: float, whole: bool) -> None:
    def build(label: str, sales: str, index: str, *flags: str) -> Run:
        inputs = (folder / f"{sales}.csv", "--parcels", folder / "parcels.csv")
        took = run(COMPS, "build-index", *inputs, "--index", folder / index, *flags)
        print(f"{label}: {took.seconds:.1f} s, {took.peak_mb:,.0f} MB", flush=True)
        return took

    apart(write_town, folder, scale)
    print(f"Generated: {int(SALES * scale):,} sales, {int(PARCELS * scale):,} parcels")
    build("training and a full build", "yesterday", "index")
    size = sum(path.stat().st_size for path in (folder / "index").rglob("*") if path.is_file())
    print(f"on disk: {size / 1e6:,.0f} MB")
    subjects = pl.read_csv(folder / "subjects.csv")
    sales = pl.read_csv(folder / "today.csv", n_rows=SALES)
    show(queries(subjects, sales, folder / "index"))
    if not whole:
        return
    shutil.copytree(folder / "index" / "models", folder / "afresh" / "models")
    full = build("a full build without training", "today", "afresh")
    shutil.rmtree(folder / "afresh")
    night = build("a night with 0.5% new sales", "today", "index")
    print(f"  which is {night.seconds / full.seconds:.2f} of the full build")
    build("an unchanged night", "today", "index")
    rate = PARCELS * scale / build("the roll", "today", "index", "--value-roll").seconds
    peer = LeafMatching(read_sales(folder / "today.csv"), 10_000).subjects_per_second()
    print(f"  {rate:,.0f} subjects/s, {rate / peer:.0f} times leaf matching's {peer:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--first-build-only", action="store_true")
    parser.add_argument("--folder", type=Path, help="an empty folder in which to keep the files")
    given = parser.parse_args()
    logging.getLogger("comps").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch:
        measure(given.folder or Path(scratch), given.scale, not given.first_build_only)
