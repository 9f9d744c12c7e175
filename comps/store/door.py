"""comps.duckdb, through which any DuckDB client sees the current build and all results."""

import json
import os
from contextlib import suppress
from pathlib import Path

import duckdb

from comps.database import NO_DOWNLOADS, literal_path, read_sql, sql_text
from comps.errors import unwritten
from comps.progress import log
from comps.store.layout import BUILDS, DOOR, RESULTS, current, new_id, staged

_BUILD_TABLES = ("sales", "parcels", "rejected_rows", "market_index", "parcel_additions")
_RESULT_TABLES = (
    "valuations",
    "comparables",
    "evaluations",
    "evaluation_values",
    "evaluation_curves",
    "additions",
)
_STAMP = ".door.json"


def create_views(database: duckdb.DuckDBPyConnection, root: Path, build: str | None) -> None:
    """Create each view that has files to show: an index may hold a build, results, or both."""
    patterns = {table: f"{BUILDS}/{build}/{table}.parquet" for table in _BUILD_TABLES}
    patterns |= {table: f"{RESULTS}/*/{table}-*.parquet" for table in _RESULT_TABLES}
    patterns["builds"] = f"{BUILDS}/*/build.parquet"
    base = literal_path(root)
    texts = {
        name: sql_text(f"{base}/{files}")
        for name, files in patterns.items()
        if any(root.glob(files))
    }
    texts["current_build"] = sql_text(build)
    for statement in read_sql("schema").split(";"):
        with suppress(KeyError):
            database.execute(statement.format_map(texts))


def refresh_door(root: Path, *, force: bool = False) -> None:
    """Replace the door if it shows another build, or the index has moved."""
    while True:
        wanted = {"root": str(root.resolve()), "build": current(root, BUILDS)}
        stamp = {}
        with suppress(OSError, ValueError):
            stamp = json.loads((root / _STAMP).read_bytes())
        if not force and wanted.items() <= stamp.items() and (root / DOOR).exists():
            return
        with staged(root, root / DOOR, owner="door") as draft:
            _write_door(draft, root, wanted["build"])
            wanted["digest"] = _digest(draft)
            _keep_if_edited(root, stamp.get("digest"))
        with staged(root, root / _STAMP, owner="door") as draft:
            draft.write_text(json.dumps(wanted), encoding="utf-8")
        # If a build was published meanwhile, this door may have replaced the one that it stamped.
        force = wanted["build"] != current(root, BUILDS)


def _write_door(path: Path, root: Path, build: str | None) -> None:
    try:
        with duckdb.connect(config=dict(NO_DOWNLOADS)) as database:
            # The oldest storage format opens in the most clients.
            database.execute(f"ATTACH {sql_text(path)} AS door (STORAGE_VERSION 'v1.0.0')")
            create_views(database.execute("USE door"), root, build)
            # Closing would do this too, but would keep quiet about a full disk.
            database.execute("CHECKPOINT door")
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise unwritten(root / DOOR, error) from None


def _digest(path: Path) -> str:
    from hashlib import file_digest

    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


def _keep_if_edited(root: Path, digest: str | None) -> None:
    """A client that opened the door for writing may have saved tables of its own there."""
    door, journal = root / DOOR, root / f"{DOOR}.wal"
    if door.exists() and (journal.exists() or _digest(door) != digest):
        kept = root / f"comps-edited-{new_id()}.duckdb"
        try:
            os.link(door, kept)
        except OSError:  # Not every file system has hard links.
            import shutil

            shutil.copyfile(door, kept)
        if journal.exists():
            journal.replace(f"{kept}.wal")
        log.warning(f"{door} had been written to. That version is kept as {kept.name}.")
