"""Writes a table, and says plainly when the disk does not take it."""

from pathlib import Path
from typing import Any

import polars as pl

from comps.errors import unwritten


def write_parquet(rows: pl.DataFrame, path: Path, **options: Any) -> None:
    try:
        with path.open("wb") as file:
            rows.write_parquet(file, **options)
    except pl.exceptions.ComputeError as error:
        raise unwritten(path, error) from None
