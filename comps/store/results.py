"""Valued batches as the rows of the `valuations` and `comparables` tables."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from comps.features.frames import id_texts
from comps.imagery.looks import has_image
from comps.inputs.subjects import Subjects
from comps.model.tower import log_area
from comps.parquet import write_parquet
from comps.store.builds import Build
from comps.store.layout import RESULTS, staged
from comps.valuation.batch import Batch
from comps.valuation.flags import Status, attributes_from, flag_names

Columns = dict[str, type[pl.DataType]]


def _typed(names: str, kind: type[pl.DataType]) -> Columns:
    return dict.fromkeys(names.split(), kind)


VALUATION_COLUMNS: Columns = {
    "subject": pl.Int64,
    **_typed("sale_id parcel_id", pl.String),
    **_typed("lat lon", pl.Float64),
    "date": pl.Date,
    **_typed("value low high fsd value_per_area", pl.Float64),
    "n_comps": pl.Int64,
    "has_image": pl.Boolean,
    **_typed("status problem attributes_from flags run build other_columns", pl.String),
}
COMPARABLE_COLUMNS: Columns = {
    "run": pl.String,
    **_typed("subject rank", pl.Int64),
    **_typed("sale_id parcel_id", pl.String),
    "date": pl.Date,
    **_typed("price lat lon distance_m similarity weight adjusted_price", pl.Float64),
    **_typed("market_time sale_specific location imagery attributes", pl.Float64),
}

# Takes a table's name, rows, and optionally the number of the part that they are.
WritePart = Callable[..., None]


def _write_part(folder: Path, table: str, rows: pl.DataFrame, part: int | None = None) -> None:
    part = len(list(folder.glob(f"{table}-*"))) if part is None else part
    write_parquet(rows, folder / f"{table}-{part:09}.parquet")


@contextmanager
def result_writer(root: Path, run: str, owner: str = "results") -> Iterator[WritePart]:
    """Yield a function that adds rows to a table. They all appear at once, at the end."""
    with staged(root, root / RESULTS / run, owner=owner) as folder:
        folder.mkdir()
        yield partial(_write_part, folder.absolute())


def ensure_result_tables(root: Path) -> None:
    """A view of no files is an error in DuckDB, so each table starts with an empty one."""
    if not (root / RESULTS / "empty").exists():
        with result_writer(root, "empty") as write:
            write("valuations", pl.DataFrame(schema=VALUATION_COLUMNS))
            write("comparables", pl.DataFrame(schema=COMPARABLE_COLUMNS))


def _dates(day: np.ndarray, build: Build) -> pl.Series:
    dates = pl.Series(day, dtype=pl.Int32).cast(pl.Date)
    return dates if build.model.schema.dated else dates.clear(len(dates))


def _frame(columns: dict[str, object], types: Columns) -> pl.DataFrame:
    return (
        pl.DataFrame(columns)
        .select(pl.col(n).cast(kind) for n, kind in types.items())
        .fill_nan(None)
    )


def _unlike_any_sale(batch: Batch, build: Build) -> dict[int, str]:
    rows, model = np.flatnonzero(batch.valuations.status == Status.UNLIKE_ANY_SALE), build.model
    if not len(rows):
        return {}
    blamed = model.familiar.strangest(
        batch.subjects.properties.attributes[rows], model.tower.scaling
    )
    names = (model.schema.modelled[column].name for column in blamed)
    return {
        row: f"{name} is far beyond every sale's"
        for row, name in zip(rows.tolist(), names, strict=True)
    }


def valuation_rows(
    asked: Subjects, batch: Batch, others: pl.DataFrame, first: int, run: str, build: Build
) -> pl.DataFrame:
    """`first` is the number of the batch's first subject, and `others` its passed-through cells."""
    own, valued, area = batch.subjects.properties, batch.valuations, build.model.tower.area_column
    problems = asked.problems | _unlike_any_sale(batch, build)
    kinds, kind = np.unique(valued.flags, return_inverse=True)
    with np.errstate(invalid="ignore", divide="ignore"):
        per_area = valued.value / np.exp(log_area(own.attributes, area))
        per_area /= build.model.schema.price_units_per_area
    columns: dict[str, object] = {
        "subject": first + np.arange(len(asked)),
        "sale_id": pl.Series(asked.sale_id, dtype=pl.String),
        "parcel_id": pl.Series(asked.parcel_id, dtype=pl.String).fill_null(
            id_texts(batch.subjects.parcel_id)
        ),
        "lat": own.lat,
        "lon": own.lon,
        "date": _dates(own.day, build),
        **{name: getattr(valued, name).round(batch.decimals) for name in ("value", "low", "high")},
        "value_per_area": None if area is None else per_area.round(batch.decimals + 2),
        "fsd": valued.fsd.round(4),
        "n_comps": (valued.comparables.row >= 0).sum(axis=1),
        "has_image": has_image(own.image),
        "status": pl.Series([status.name.lower() for status in Status]).gather(valued.status),
        "problem": pl.Series([problems.get(at) for at in range(len(asked))], dtype=pl.String),
        "attributes_from": pl.Series([attributes_from(k) for k in kinds.tolist()]).gather(kind),
        "flags": pl.Series([" ".join(flag_names(k)) for k in kinds.tolist()]).gather(kind),
        "run": run,
        "build": build.name,
        "other_columns": others.to_struct().struct.json_encode() if others.width else None,
    }
    return _frame(columns, VALUATION_COLUMNS)


def comparable_rows(batch: Batch, first: int, run: str, build: Build) -> pl.DataFrame:
    found, sales = batch.valuations.comparables, build.pool.sales
    shown = np.nonzero(found.row >= 0)
    row = found.row[shown]
    distinct, which = np.unique(row, return_inverse=True)
    money = found.adjustments._asdict() | {"adjusted_price": found.adjusted_price}
    columns: dict[str, object] = {
        "run": pl.repeat(run, len(row), eager=True),
        "subject": first + shown[0],
        "rank": 1 + shown[1],
        "sale_id": id_texts(sales.sale_id[distinct]).gather(which),
        "parcel_id": id_texts(sales.parcel_id[distinct]).gather(which),
        "date": _dates(sales.properties.day[row], build),
        "price": sales.price[row],
        "lat": sales.properties.lat[row],
        "lon": sales.properties.lon[row],
        "distance_m": found.distance_m[shown].round(1),
        "similarity": found.similarity[shown].round(4),
        "weight": found.weight[shown],
        **{name: amounts[shown].round(batch.decimals) for name, amounts in money.items()},
    }
    return _frame(columns, COMPARABLE_COLUMNS)
