"""`--where`: a SQL condition over the file's own columns."""

from collections.abc import Mapping

import duckdb
import polars as pl

from comps.database import NO_DOWNLOADS
from comps.errors import CompsError, suggest
from comps.inputs.attributes import infer_kind
from comps.inputs.columns import holds_dates, to_dates, to_numbers, to_text, unreadable
from comps.inputs.databases import ArrowStream, first_line
from comps.inputs.grids import Table
from comps.inputs.schema import NUMBER

_SEALED = {**NO_DOWNLOADS, "autoload_known_extensions": False, "enable_external_access": False}
_ROW = "\x01row"


def meets(
    condition: str, table: Table, read: Mapping[str, pl.Series], date_order: str | None
) -> pl.Series:
    """True, false or null for each row. `read` has the columns that are typed already."""
    lowered = condition.lower()
    known = {name.lower(): name for name in (*read, *table.cells.columns)}
    columns = [
        (read[name] if name in read else _typed(table, name, date_order)).alias(name)
        for key, name in known.items()
        if key.replace('"', '""') in lowered
    ]
    frame = pl.DataFrame([table.rows.alias(_ROW), *columns])
    try:
        with duckdb.connect(config={**_SEALED, "temp_directory": ""}) as database:
            database.execute("SET default_collation = 'nocase'")
            database.register("sales", ArrowStream(frame))
            verdict = duckdb.SQLExpression(condition).alias("verdict")
            query = database.table("sales").select(duckdb.SQLExpression(f'"{_ROW}"'), verdict)
            result = pl.DataFrame(ArrowStream(query))
    except (duckdb.Error, pl.exceptions.PolarsError) as error:
        raise CompsError(f"--where {condition}: {_explained(error, table)}") from None
    if result.shape != (frame.height, 2) or result.dtypes[1] != pl.Boolean:
        raise CompsError(f"--where {condition}: write a condition, such as price > 1000.")
    return result.sort(pl.nth(0)).to_series(1)


def _typed(table: Table, header: str, date_order: str | None) -> pl.Series:
    column = table.cells[header]
    if column.dtype != pl.String:
        return column
    if holds_dates(column):
        return to_dates(column, date_order, table.name)
    numbers = to_numbers(column, table.decimal)
    plain = numbers.count() and not unreadable(column, numbers).any()
    if plain and not column.str.contains(r"^0\d+$|^\d{16}").any():
        # Whole numbers stay whole, so that casting a postcode to text gives no `.0`.
        whole = numbers.cast(pl.Int64)
        return whole if whole.eq_missing(numbers).all() else numbers
    return numbers if infer_kind(column, table.decimal) == NUMBER else to_text(column)


def _explained(error: Exception, table: Table) -> str:
    reason = first_line(error)
    if reason.startswith("Referenced column"):
        missing = reason.split('"')[1]
        return (
            f"{table.name} has no column {missing}. {suggest(missing, table.cells.columns)} Put "
            "a name with spaces in double quotes, and text in single quotes."
        )
    return f"{reason}. Write one DuckDB condition, such as \"Sale Type\" = 'open market'."
