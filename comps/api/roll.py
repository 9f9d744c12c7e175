"""Values every parcel into the result tables, in tasks that each write their own part."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from comps.api.valuing import value_block
from comps.inputs.cells import day_date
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


def value_the_roll(root: Path, build: str, day: int | None) -> str:
    """Returns the run: `roll-`, the build's id, and any date. Each is valued only once."""
    run = f"roll-{build}" + ("" if day is None else f"-{day_date(day)}")
    if (root / RESULTS / run).exists():
        return run
    table = root / BUILDS / build / f"{PARCELS}.parquet"
    parcels = pl.read_parquet(
        table, columns=["parcel_id", "h3_cell", "in_parcels_file"], glob=False
    )
    # A parcel that has sold, but is no longer listed, has been split or merged.
    parcels = parcels.filter(pl.col("in_parcels_file") == pl.col("in_parcels_file").any())
    parcels = parcels.sort("h3_cell", "parcel_id").select("parcel_id")
    if day is not None:
        parcels = parcels.with_columns(date=day_date(day))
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
