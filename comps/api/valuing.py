"""Values a table of subjects, a block at a time so that memory stays bounded."""

from contextlib import nullcontext
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl

from comps.errors import CompsError
from comps.files import require_writable
from comps.inputs.schema import Reading
from comps.inputs.subject_tables import read_subjects
from comps.inputs.subjects import NO_DAY, Subjects, typed_day
from comps.inputs.tables import Source, read_table
from comps.progress import log
from comps.store.builds import Build
from comps.store.layout import new_id
from comps.store.results import (
    VALUATION_COLUMNS,
    WritePart,
    comparable_rows,
    result_writer,
    valuation_rows,
)
from comps.valuation.batch import Look, Options, value_batch

_BLOCK = 100_000


def value_block(
    asked: Subjects,
    others: pl.DataFrame,
    first: int,
    run: str,
    build: Build,
    options: Options,
    write: WritePart | None,
    look: Look,
) -> pl.DataFrame:
    """`first` is the number, in the run, of the block's first subject."""
    batch = value_batch(asked, build.model, build.pool, build.register, options, look)
    rows = valuation_rows(asked, batch, others, first, run, build)
    if write:
        write("valuations", rows, first)
        write("comparables", comparable_rows(batch, first, run, build), first)
    return rows


def value_table(
    source: Source,
    build: Build,
    options: Options,
    as_of: date | str | None,
    reading: Reading,
    store_in: Path | None,
    look: Look,
) -> pl.DataFrame:
    if store_in:
        require_writable(store_in, "Give --no-store to value without storing the results.")
    table = read_table(source, "subjects", reading.encoding)
    subjects, other_headers = read_subjects(table, build.model.schema, reading)
    if not len(subjects):
        raise CompsError(f"{table.name} has a header but no subjects.")
    if as_of is not None:
        subjects = replace(
            subjects, day=np.where(subjects.day == NO_DAY, typed_day(as_of), subjects.day)
        )
    others, run, parts = table.cells.select(other_headers), new_id(), []
    with result_writer(store_in, run) if store_in else nullcontext() as write:
        for start in range(0, len(subjects), _BLOCK):
            if len(subjects) > _BLOCK // 10:
                log.info(
                    f"Valuing subjects {start + 1:,} to {min(start + _BLOCK, len(subjects)):,}"
                )
            asked = subjects.block(start, start + _BLOCK)
            passed = others.slice(start, _BLOCK)
            rows = value_block(asked, passed, start + 1, run, build, options, write, look)
            parts.append(rows.drop("other_columns"))
    valuations = pl.concat(parts)
    counts = valuations["status"].value_counts(sort=True).iter_rows()
    log.info(f"Subjects: {', '.join(f'{n:,} {status}' for status, n in counts)}.")
    if build.imagery is not None:
        log.info(f"{valuations['has_image'].sum():,} of them had an image.")
    taken = {name.lower() for name in (*VALUATION_COLUMNS, *other_headers)}
    for header in (header for header in other_headers if header.lower() in VALUATION_COLUMNS):
        names = (header + "_given" * times for times in range(1, len(taken)))
        others = others.rename({header: next(n for n in names if n.lower() not in taken)})
    return valuations.hstack(others)
