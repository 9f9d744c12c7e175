"""Exact retrieval: the same candidates as brute force over the eligible sales."""

import threading
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import duckdb
import numpy as np

from comps.database import connect, read_sql
from comps.features.geo import EARTH_RADIUS_M
from comps.features.properties import take
from comps.retrieval.shards import Asked, Grid, Shards, search

_MOST_PAIRS = 500_000  # In one round of searching, which bounds its memory.

# Given subjects by position and sales as [subjects, sales], which pairs may go on to the SQL.
Allows = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Side(NamedTuple):
    """One side of the pairs, as the SQL reads it.

    `limit_day` is, for a subject, the first day too late for a comparable; for a sale, the day of
    its parcel's next sale. `compared` is [rows, attributes], standardised.
    """

    point: np.ndarray
    day: np.ndarray
    limit_day: np.ndarray
    parcel_key: np.ndarray
    compared: np.ndarray


class Candidates(NamedTuple):
    """[subjects, candidates], nearest in the embedding first. `row` is -1 past the last one."""

    row: np.ndarray
    distance_m: np.ndarray
    days_apart: np.ndarray
    differences: np.ndarray


class Retriever(NamedTuple):
    """`is_category` gives the kind of each column of `compared`.

    `placed` says that the vectors hold the position in kilometres, so that two are never nearer
    than their points are.
    """

    grid: Grid
    shards: Shards
    sales: Side
    is_category: tuple[bool, ...]
    placed: bool

    def find(
        self,
        subjects: Side,
        vectors: np.ndarray,
        radius_m: float,
        count: int,
        allows: Allows | None = None,
    ) -> Candidates:
        """The `count` eligible sales nearest each vector; among equals, the newest.

        FAISS knows cells and dates, but not the exact radius or the parcels. So it is asked for a
        few more than needed, and again for many more wherever too few proved eligible.
        """
        shape = (len(vectors), count)
        found = Candidates(
            row=np.full(shape, -1),
            distance_m=np.zeros(shape),
            days_apart=np.zeros(shape, np.float32),
            differences=np.zeros((*shape, len(self.is_category)), np.float32),
        )
        pending, depth = np.arange(len(vectors)), count + count // 4 + 2
        while len(pending):
            step = max(1, _MOST_PAIRS // depth)
            blocks = np.split(pending, range(step, len(pending), step))
            rounds = (
                self._round(subjects, vectors, b, radius_m, depth, found, allows) for b in blocks
            )
            pending, depth = np.concatenate(list(rounds)), depth * 4
        return found

    def _round(
        self,
        subjects: Side,
        vectors: np.ndarray,
        block: np.ndarray,
        radius_m: float,
        depth: int,
        found: Candidates,
        allows: Allows | None,
    ) -> np.ndarray:
        """Fill in `found` for the block, and return its subjects that need a deeper search."""
        side = take(subjects, block)
        asked = Asked(side.point, vectors[block], side.limit_day)
        nearness, rows = search(self.grid, self.shards, asked, radius_m, depth, placed=self.placed)
        allowed = rows if allows is None else np.where(allows(block, rows), rows, -1)
        pair, distance_m, days_apart, differences = self.compare(side, allowed, radius_m)
        eligible = np.zeros(rows.shape, bool)
        eligible.flat[pair] = True
        # A sale as far as the last one fetched may tie with others that were not.
        certain = eligible & (nearness < nearness[:, -1:])
        rank = np.cumsum(certain, axis=1) - 1
        count = found.row.shape[1]
        kept = (certain & (rank < count)).ravel()[pair]
        pair = pair[kept]
        target = (block[pair // depth], rank.ravel()[pair])
        found.row[target] = rows.ravel()[pair]
        found.distance_m[target], found.days_apart[target] = distance_m[kept], days_apart[kept]
        found.differences[target] = differences[kept]
        return block[(rank[:, -1] + 1 < count) & (rows[:, -1] >= 0)]

    def regardless(self, subjects: Side, rows: np.ndarray) -> Candidates:
        """These very sales as candidates, eligible or not."""
        pair, *found = self.compare(subjects, rows, None)
        order = np.argsort(pair).reshape(rows.shape)
        return Candidates(rows, found[0][order], found[1][order].astype("f4"), found[2][order])

    def compare(self, subjects: Side, rows: np.ndarray, radius_m: float | None) -> list[np.ndarray]:
        """For the eligible pairs in `rows` [subjects, sales]: flat position, and differences.

        Without a radius, no rule applies.
        """
        pair = np.flatnonzero(rows >= 0)
        # The statement finds this by its name. Registering it would bind its columns twice.
        proposed = {  # noqa: F841
            "pair": pair,
            **_columns(take(subjects, pair // rows.shape[1]), "subject", "before_day"),
            **_columns(take(self.sales, rows.ravel()[pair]), "sale", "next_day"),
        }
        if not hasattr(_per_thread, "database"):
            # Planning would take longer than a query's few pairs do, and a plain scan needs none.
            _per_thread.database = connect().execute("PRAGMA disable_optimizer")
        limits = {"radius_m": radius_m, "earth_radius_m": EARTH_RADIUS_M}
        result = _per_thread.database.execute(_statement(self.is_category), limits).fetchnumpy()
        pair, distance_m, days_apart, *columns = result.values()
        differences = np.empty((len(columns), len(pair)), np.float32)
        for number, column in enumerate(columns):
            differences[number] = column.filled(np.nan) if hasattr(column, "mask") else column
        return [pair, distance_m, days_apart, differences.T]


_per_thread = threading.local()


def _columns(side: Side, prefix: str, limit: str) -> dict[str, np.ndarray]:
    columns = {limit: side.limit_day, "day": side.day, "parcel_key": side.parcel_key}
    columns |= dict(zip("xyz", side.point.T.copy(), strict=True))
    columns |= {f"a{i}": values for i, values in enumerate(side.compared.T.copy())}
    return {f"{prefix}_{name}": values for name, values in columns.items()}


@cache
def _statement(is_category: tuple[bool, ...]) -> duckdb.Statement:
    number, category = read_sql("differences").splitlines()[-2:]
    differences = (
        (category if flag else number).replace("_category", f"_a{i}").replace("_number", f"_a{i}")
        + f" AS difference_{i}"
        for i, flag in enumerate(is_category)
    )
    text = read_sql("eligible").replace("{differences}", ", ".join(differences))
    return connect().extract_statements(text)[0]
