"""What the benchmarks share: timing, and splitting a market by date."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import polars as pl

COMPS = Path(sys.executable).with_name("comps")


class Run(NamedTuple):
    seconds: float
    peak_mb: float


# A child's peak memory starts from its parent's, so a small process stands between.
_TIMER = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
sys.exit(code)
"""


def run(*command: object) -> Run:
    timed = [sys.executable, "-c", _TIMER, *map(str, command)]
    done = subprocess.run(timed, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return Run(*map(float, done.stdout.split()))


def call(work: Callable, *arguments: object, **keywords: object) -> Run:
    """In this process, whose memory says nothing of one call."""
    start = time.perf_counter()
    work(*arguments, **keywords)
    return Run(time.perf_counter() - start, math.nan)


def peak_mb(process: int | str) -> float:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


def page_cache(folder: Path, *, hold: bool) -> None:
    """Put the files in the system's cache, or drop them from it, so that chance does not decide."""
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb", buffering=0) as file:
            if not hold:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            while hold and file.read(1 << 24):
                pass


def usual(runs: Iterable[Run]) -> Run:
    return Run(*map(median, zip(*runs, strict=True)))


def read_sales(path: Path) -> "pl.DataFrame":
    import polars as pl

    return pl.read_csv(path, infer_schema_length=None, try_parse_dates=True)


def split_by_date(sales: "pl.DataFrame") -> tuple["pl.DataFrame", "pl.DataFrame"]:
    """The earliest 80% and the rest. The day on which the cut falls is held out."""
    cutoff = sales["date"].sort()[int(0.8 * sales.height)]
    return sales.filter(sales["date"] < cutoff), sales.filter(sales["date"] >= cutoff)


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
