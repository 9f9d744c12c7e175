"""A table or view of a DuckDB file, and frames passed to and from DuckDB."""

from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from comps.database import NO_DOWNLOADS, quoted, sql_text
from comps.errors import CompsError
from comps.inputs.parts import Part, choose_part
from comps.progress import log


class ArrowStream:
    """Shows only the Arrow stream of a frame or a result, since any other way needs pyarrow."""

    def __init__(self, source: Any) -> None:
        self._source = source

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._source.__arrow_c_stream__()


def first_line(error: Exception) -> str:
    return str(error).splitlines()[0].split("Error: ", 1)[-1].rstrip(".!")


def read_database(part: Part) -> tuple[str, pl.DataFrame]:
    """The name for messages, and the rows. A geometry comes as text."""
    try:
        with duckdb.connect(config={**NO_DOWNLOADS, "temp_directory": ""}) as database:
            tables = _attach(database, part.path)
            name = choose_part(part, "table", list(tables), lambda name: tables[name].columns)
            table = tables[name]
            columns = (
                f"{quoted(column)}::VARCHAR AS {quoted(column)}"
                if str(kind).startswith("GEOMETRY")
                else quoted(column)
                for column, kind in zip(table.columns, table.types, strict=True)
            )
            rows = pl.DataFrame(ArrowStream(table.project(", ".join(columns))))
            return part.path.name + f"#{name}" * (len(tables) > 1), rows
    except duckdb.Error as error:
        raise CompsError(
            f"{part.path.name}: {first_line(error)}. If another program has it open, close that."
        ) from None


def _attach(database: duckdb.DuckDBPyConnection, path: Path) -> dict[str, duckdb.DuckDBPyRelation]:
    database.execute(f"ATTACH {sql_text(path.resolve())} AS file (READ_ONLY); USE file")
    # A view may read local files, but not the network.
    database.execute("SET autoload_known_extensions = false")
    listed = database.execute(
        "SELECT table_schema, table_name FROM information_schema.tables "
        "WHERE table_catalog = 'file' ORDER BY ALL"
    ).fetchall()
    tables = {}
    for schema, name in listed:
        shown = name if schema == "main" else f"{schema}.{name}"
        try:
            tables[shown] = database.sql(f"FROM {quoted(schema)}.{quoted(name)}")
        except duckdb.Error as error:
            log.warning(f"{path.name}: the view {shown} cannot be read: {first_line(error)}.")
    return tables
