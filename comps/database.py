"""The process's in-memory DuckDB, and the statements in sql/ that it runs."""

import threading
from functools import cache
from pathlib import Path

import duckdb

_PACKAGE = Path(__file__).parent
# A wheel carries sql/ inside the package; a checkout has it alongside.
_SQL_FOLDER = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parent / "sql"
NO_DOWNLOADS = {"autoinstall_known_extensions": False}


@cache
def read_sql(name: str) -> str:
    return (_SQL_FOLDER / f"{name}.sql").read_text(encoding="utf-8")


def sql_names(folder: str) -> list[str]:
    return sorted(path.stem for path in (_SQL_FOLDER / folder).glob("*.sql"))


def sql_text(text: object) -> str:
    """A string literal, for the few places where DuckDB takes no bound parameter."""
    return "'" + str(text).replace("'", "''") + "'"


def quoted(identifier: str) -> str:
    return '"' + identifier.replace('"', '""') + '"'


def literal_path(path: Path) -> str:
    """A path as DuckDB's file readers need it: absolute, with its wildcards made plain."""
    return "".join(f"[{c}]" if c in "[*?" else c for c in path.resolve().as_posix())


_opening = threading.Lock()


@cache
def _database() -> duckdb.DuckDBPyConnection:
    # Each caller brings a thread of its own, and nothing here is large enough to spill.
    database = duckdb.connect(config={**NO_DOWNLOADS, "threads": 1, "temp_directory": ""})
    database.execute("SET GLOBAL parquet_metadata_cache = true")
    return database


def connect() -> duckdb.DuckDBPyConnection:
    """A connection for one thread, with its own registered tables."""
    with _opening:
        return _database().cursor()


def open_early() -> None:
    """Start DuckDB on another core, while the caller imports and loads the rest."""
    threading.Thread(target=connect).start()
