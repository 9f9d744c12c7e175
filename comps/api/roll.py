"""Values every parcel into the result tables, in tasks that each write their own part."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from comps.api.valuing import value_block
from comps.inputs.schema import Reading
from comps.inputs.subject_tables import read_subjects
from comps.inputs.tables import read_table
from comps.progress import log
from comps.store.builds import PARCELS, load_build
from comps.store.layout import BUILDS, RESULTS
from comps.store.results import WritePart, result_writer
from comps.tasks import run_tasks
from comps.valuation.batch import Options, stored_images

_PARCELS_PER_TASK = 16_000
_loaded = lru_cache(maxsize=1)(load_build)


class Task(NamedTuple):
    root: Path
    build: str
    run: str
    first: int
    parcels: pl.DataFrame
    write: WritePart


def _value_parcels(task: Task) -> int:
    build = _loaded(task.root, task.build)
    asked, _ = read_subjects(read_table(task.parcels, "parcels"), build.model.schema, Reading())
    value_block(
        asked, pl.DataFrame(), task.first, task.run, build, Options(), task.write, stored_images
    )
    return task.first + len(asked) - 1


def value_the_roll(root: Path, build: str) -> str:
    """Returns the run, which is `roll-` and the build's id. A build's roll is valued only once."""
    if (root / RESULTS / (run := f"roll-{build}")).exists():
        return run
    table = root / BUILDS / build / f"{PARCELS}.parquet"
    parcels = pl.read_parquet(table, columns=["parcel_id", "h3_cell"], glob=False)
    parcels = parcels.sort("h3_cell", "parcel_id").select("parcel_id")
    log.info(f"Valuing the roll of {parcels.height:,} parcels.")
    with result_writer(root, run, owner="build") as write:
        starts = range(0, parcels.height, _PARCELS_PER_TASK)
        tasks = (
            Task(root.resolve(), build, run, at + 1, parcels.slice(at, _PARCELS_PER_TASK), write)
            for at in starts
        )
        for number, done in enumerate(run_tasks(_value_parcels, tasks), 1):
            if number % 10 == 0:
                log.info(f"  {done:,} valued")
    return run
