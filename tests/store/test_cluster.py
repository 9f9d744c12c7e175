"""A real Dask scheduler and two worker processes, on loopback."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from polars.testing import assert_frame_equal

import comps


def test_losing_a_worker_midway_changes_no_result(known, rebuild, own_index, tmp_path, monkeypatch):
    monkeypatch.setattr("comps.api.roll._PARCELS_PER_TASK", 250)
    spread = shutil.copytree(
        own_index, tmp_path / "spread", ignore=shutil.ignore_patterns("builds")
    )
    rebuild(known.tail(1990), value_roll=True)
    quiet = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 60}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **quiet) as cluster,
        Client(cluster, set_as_default=False) as client,
        ThreadPoolExecutor(1) as beside,
    ):
        victim = min(client.run(os.getpid).values())
        options = {"index": spread, "value_roll": True, "scheduler": cluster.scheduler_address}
        building = beside.submit(rebuild, known.tail(1990), **options)
        while not building.done() and len(list(spread.glob(".staging/*/roll-*/valuations-*"))) < 2:
            time.sleep(0.01)
        assert not building.done(), building.result()
        os.kill(victim, signal.SIGKILL)
        building.result()
    for rows in (
        "FROM sales",
        "SELECT * EXCLUDE (run, build) FROM valuations ORDER BY subject",
        "SELECT * EXCLUDE (run) FROM comparables ORDER BY subject, rank",
    ):
        assert_frame_equal(comps.Index(spread).sql(rows), comps.Index(own_index).sql(rows))


def test_a_bad_scheduler_address_is_named(rebuild):
    with pytest.raises(comps.CompsError, match="No Dask scheduler answers at nonsense://"):
        rebuild(scheduler="nonsense://scheduler")
