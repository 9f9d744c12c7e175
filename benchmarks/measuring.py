"""What the benchmarks share: running the command, and splitting a market by date."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import polars as pl

COMPS = Path(sys.executable).with_name("comps")


class Run(NamedTuple):
    seconds: float
    peak_mb: float


def run(*command: object) -> Run:
    start = time.perf_counter()
    child = subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    messages = child.stderr.read()
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(messages)
    return Run(time.perf_counter() - start, usage.ru_maxrss / 1024)


def read_sales(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)


def split_by_date(sales: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The earliest 80% and the rest. The day on which the cut falls is held out."""
    cutoff = sales["date"].sort()[int(0.8 * sales.height)]
    return sales.filter(pl.col("date") < cutoff), sales.filter(pl.col("date") >= cutoff)


def query_arguments(sale: dict) -> dict:
    """A sale, less its price, as arguments of Index.query."""
    roles = ("sale_id", "parcel_id", "lat", "lon", "date", "price")
    return {
        "lat": sale["lat"],
        "lon": sale["lon"],
        "parcel": sale.get("parcel_id"),
        "as_of": sale.get("date"),
        "attributes": {name: cell for name, cell in sale.items() if name not in roles},
    }
