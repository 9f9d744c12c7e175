"""Time a report on a cold query, the endpoint against Python, and 8 clients across a rebuild.

python benchmarks/serving.py [--generated 5000] [--index DIR]

Each comparison alternates its two sides, so that load on the machine falls on both. With --index,
such as that of comps demo, which has imagery, that index is only read and there is no rebuild.
"""

import argparse
import json
import logging
import re
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from statistics import median

import numpy as np
from measuring import COMPS, run

import comps

CLIENTS = 8


@contextmanager
def serving(index: Path) -> Iterator[tuple[str, int]]:
    """The server's address and process id."""
    command = [COMPS, "serve", "--port", "0", "--index", index]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://(.*?)/", server.stderr.readline())[1], server.pid
        finally:
            server.terminate()


def post(connection: HTTPConnection, **question: object) -> tuple[int, dict]:
    body = json.dumps(question, default=str).encode()
    connection.request("POST", "/query", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    return reply.status, json.load(reply)


def time_reports(index: Path, parcels: list[str], report: Path) -> None:
    plain, added = [], []
    for parcel in parcels:
        query = (COMPS, "query", "--parcel", parcel, "--index", index)
        plain.append(run(*query).seconds)
        added.append(run(*query, "--report", report).seconds - plain[-1])
    print(
        f"cold query: {median(plain):.2f} s. A report adds a median of {median(added):.2f} s, "
        f"at most {max(added):.2f} s, and takes {report.stat().st_size / 1000:,.0f} kB"
    )


def time_endpoint(index: Path, address: str, parcels: list[str]) -> None:
    engine, times = comps.Index(index), []
    with closing(HTTPConnection(address)) as connection:
        for parcel in parcels:
            start = time.perf_counter()
            answer = engine.query(parcel=parcel)
            between = time.perf_counter()
            served = post(connection, parcel=parcel)
            times.append((between - start, time.perf_counter() - between))
            assert served == (200, answer.to_dict())
    python, endpoint = 1000 * np.median(times[10:], axis=0)
    print(f"warm: Python {python:.1f} ms, endpoint {endpoint:.1f} ms ({endpoint - python:+.1f})")


def ask_across_a_rebuild(index: Path, address: str, parcels: list[str], sales: Path) -> None:
    done = threading.Event()

    def client(number: int) -> list[tuple[object, str | None, float]]:
        replies, asking, last = [], cycle(parcels[number::CLIENTS]), False
        with closing(HTTPConnection(address)) as connection:
            while not last:
                last, start = done.is_set(), time.perf_counter()
                status, answer = post(connection, parcel=next(asking))
                replies.append((status, answer.get("build"), time.perf_counter() - start))
        return replies

    with ThreadPoolExecutor(CLIENTS) as clients:
        work = clients.map(client, range(CLIENTS))
        try:
            seconds = run(COMPS, "build-index", sales, "--index", index).seconds
            time.sleep(2)
        finally:
            done.set()
    statuses, builds, waits = zip(*(reply for replies in work for reply in replies), strict=True)
    print(
        f"{CLIENTS} clients across a rebuild of {seconds:.0f} s: {len(statuses):,} requests, "
        f"{sum(status != 200 for status in statuses)} errors, "
        f"{list(Counter(builds).values())} by build, "
        f"median {1000 * median(waits):.0f} ms, slowest {1000 * max(waits):.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--generated", type=int, default=5000, help="sales, without --index")
    parser.add_argument("--index", type=Path)
    given = parser.parse_args()
    logging.getLogger("comps").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        index, sales_file = given.index or Path(scratch, "index"), Path(scratch, "sales.csv")
        if given.index is None:
            sales = comps.generate_town(given.generated).sales
            sales.head(-given.generated // 100).write_csv(sales_file)
            run(COMPS, "build-index", sales_file, "--index", index)
            sales.write_csv(sales_file)
        drawn = comps.Index(index).sql(
            "SELECT parcel_id FROM parcels ORDER BY hash(parcel_id) LIMIT 400"
        )
        parcels = drawn.to_series().to_list()
        time_reports(index, parcels[:9], Path(scratch, "report.html"))
        with serving(index) as (address, _):
            time_endpoint(index, address, parcels)
            if given.index is None:
                ask_across_a_rebuild(index, address, parcels, sales_file)


if __name__ == "__main__":
    main()
