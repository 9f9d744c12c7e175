"""Time to read and check a large CSV, beside a bare `polars.read_csv` of the same file.

python benchmarks/reading.py [--rows 2000000] [--runs 5] [--untidy] [--file SALES.csv]
"""

import argparse
import logging
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import comps
from comps.inputs.market import read_market

TOWN_SALES = 20_000


def write_sales(path: Path, rows: int, *, untidy: bool) -> None:
    """Copies of a generated town, each with its own place and ids, in no order."""
    town = comps.generate_town(TOWN_SALES).sales
    copies = [
        town.with_columns(
            pl.col("sale_id", "parcel_id") + f"{copy:03}",
            (pl.col("lat") + 0.1 * (copy // 10)).round(6),
            (pl.col("lon") + 0.1 * (copy % 10)).round(6),
        )
        for copy in range(-(-rows // TOWN_SALES))
    ]
    sales = pl.concat(copies).sample(rows, shuffle=True, seed=0)
    if not untidy:
        sales.write_csv(path)
        return
    row, price = pl.int_range(pl.len()), pl.col("price").cast(pl.String)
    sales.with_columns(
        date=pl.col("date").dt.to_string("%m/%d/%Y"),
        price=pl.when(row % 100 > 0).then(
            "$" + price.str.replace(r"(\d{3})$", ",$1").str.replace(r"(\d)(\d{3},)", "$1,$2")
        ),
        lot_m2=pl.when(row % 10 > 0).then("lot_m2"),
        address=pl.format("{} Château Street, Springfield", row % 9000),
    ).write_csv(path, line_terminator="\r\n")


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """On the clock, and of processor time."""
    clock, processor = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - clock, time.process_time() - processor


def compare(path: Path, runs: int) -> None:
    readers = {
        "polars.read_csv": lambda: pl.read_csv(path),
        "read_market": lambda: read_market(path, None, comps.Reading(), comps.Settings()),
    }
    # In turns, so that a busy machine slows both alike.
    rounds = [{name: seconds(read) for name, read in readers.items()} for _ in range(runs)]
    medians = {}
    for name in readers:
        clock, processor = zip(*(timings[name] for timings in rounds), strict=True)
        medians[name] = statistics.median(clock)
        print(
            f"{name:16} median {medians[name]:.2f} s ({min(clock):.2f} to {max(clock):.2f}), "
            f"processor {statistics.median(processor):.2f} s"
        )
    print(f"{'allowed':16} {3 * medians['polars.read_csv'] + 1:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--untidy",
        action="store_true",
        help="With dollars, quotes, accents, gaps and rows to reject.",
    )
    parser.add_argument("--file", type=Path, help="Time this file instead of a generated one.")
    options = parser.parse_args()
    logging.getLogger("comps").setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        if options.file is None:
            write_sales(Path(folder, "sales.csv"), options.rows, untidy=options.untidy)
        compare(options.file or Path(folder, "sales.csv"), options.runs)
