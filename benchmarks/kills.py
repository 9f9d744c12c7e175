"""Kill nightly builds at random moments while a reader asks on. The tests run a short version.

python benchmarks/kills.py [KILLS]
"""

import logging
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
from measuring import COMPS

import comps

SALES = (590, 595, 600)  # Each night has one of these numbers, which identifies its build.


def start_build(folder: Path, sales: int, *flags: str) -> subprocess.Popen:
    """Returns once the input is read. Nothing is written before then."""
    command = [COMPS, "build-index", f"{sales}.csv", "--parcels=parcels.csv", "--epochs=3"]
    child = subprocess.Popen(
        [*command, "--value-roll", *flags],
        cwd=folder,
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
    )
    child.stderr.readline()
    return child


def finish(child: subprocess.Popen) -> None:
    assert child.wait() == 0, child.stderr.read()


def answer_of(index: comps.Index) -> tuple[str, tuple]:
    answer = index.query(41.2, -96.6, comparables=40)
    return answer.build, (answer.value, [comp["sale_id"] for comp in answer.comps])


def read_until(done: threading.Event, path: Path, expected: dict[int, tuple]) -> Counter:
    """Asks a warm index, a fresh one, and the door. Any failure is raised."""
    warm, counts = comps.Index(path), Counter()
    while not done.wait(0.05):
        for index in (warm, comps.Index(path)):
            build, answer = answer_of(index)
            sales = comps.Index(path, build=build).info()["sales"]
            counts.update(answers=1, mixed=answer != expected[sales])
        with duckdb.connect() as client:
            client.execute(f"ATTACH '{path / 'comps.duckdb'}' AS door (READ_ONLY); USE door")
            listed = "SELECT sales = (SELECT count(*) FROM sales) FROM builds WHERE is_current"
            counts.update(answers=1, mixed=client.execute(listed).fetchall() != [(True,)])
    return counts


def kill_builds(folder: Path, kills: int, seed: int = 0) -> Counter:
    """Counts `answers`, `mixed` ones, builds `killed`, and what is `lost`, `damaged` or `left`."""
    town, path, expected = comps.generate_town(SALES[-1]), folder / "index", {}
    town.parcels.write_csv(folder / "parcels.csv")
    for sales in SALES:
        town.sales.head(sales).write_csv(folder / f"{sales}.csv")
        child, started = start_build(folder, sales), time.monotonic()
        finish(child)
        whole_s, expected[sales] = time.monotonic() - started, answer_of(comps.Index(path))[1]
    run = comps.Index(path).value(town.parcels.head(50))["run"][0]
    draw, done, counts = random.Random(seed), threading.Event(), Counter()
    with ThreadPoolExecutor(1) as beside:
        reader = beside.submit(read_until, done, path, expected)
        try:
            while counts["killed"] < kills:
                live = comps.Index(path).info()["sales"]
                child = start_build(folder, draw.choice([n for n in SALES if n != live]))
                time.sleep(draw.uniform(0, 1.1 * whole_s))
                child.kill()
                assert child.wait() <= 0, child.stderr.read()
                counts.update(killed=child.returncode < 0)
            finish(start_build(folder, SALES[-1]))
        finally:
            done.set()
    counts.update(reader.result())
    stored = comps.Index(path).sql("SELECT run, count(*) FROM valuations GROUP BY run").rows()
    counts["lost"] = sum(
        rows != (50 if name == run else town.parcels.height) for name, rows in stored
    )
    counts["lost"] += run not in dict(stored)
    counts["damaged"] = sum(map(bool, comps.History(path).verify().values()))
    counts["left"] = len(list(path.glob(".staging/build-*")))
    return counts


if __name__ == "__main__":
    logging.getLogger("comps").setLevel(logging.ERROR)
    with TemporaryDirectory() as scratch:
        print(dict(kill_builds(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 100)))
