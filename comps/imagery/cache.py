"""Embeddings by content and encoder, and which content each request for a chip last gave."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

NO_IMAGE, CORRUPT = b"none", b"corrupt"
REQUESTS, VECTORS = "requests", "vectors"


def digest(*parts: object) -> bytes:
    hasher = blake2b(digest_size=16)
    for part in parts:
        hasher.update(part if isinstance(part, bytes) else f"{part}\0".encode())
    return hasher.digest()


class Cache:
    """It only saves work, so one that is read-only is simply of no help, and a damaged one goes."""

    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=20)) as database, database:
                yield database
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                with suppress(OSError):
                    self.path.unlink()
            raise

    def get(self, table: str, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with suppress(sqlite3.Error), self._open() as database:
            for at in range(0, len(keys), 500):
                some = keys[at : at + 500]
                marks = ",".join("?" * len(some))
                found.update(
                    database.execute(f"SELECT * FROM {table} WHERE key IN ({marks})", some)
                )
        return found

    def put(self, **tables: Iterable[tuple[bytes, bytes]]) -> None:
        with suppress(sqlite3.Error, OSError):
            self.path.parent.mkdir(exist_ok=True)
            with self._open() as database:
                for table, rows in tables.items():
                    database.execute(
                        f"CREATE TABLE IF NOT EXISTS {table} (key PRIMARY KEY, content)"
                    )
                    database.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", rows)
