"""An index's tables. SQL loads no model, so it imports none of what answering needs."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from comps.database import NO_DOWNLOADS, quoted
from comps.errors import CompsError
from comps.store.door import create_views, refresh_door
from comps.store.layout import BUILDS, DOOR, current, current_build, find_build

if TYPE_CHECKING:
    import polars as pl


class Tables:
    """Those of the current build, or of `build`, and all stored results."""

    def __init__(self, path: str | Path = "index", *, build: str | None = None) -> None:
        self.path = Path(path).absolute()
        if not (self.path / DOOR).exists():  # An evaluation makes one before there is a build.
            current_build(Path(path))
        self._fixed = None if build is None else find_build(self.path, build)
        # Someone who may only read the index, or whose disk is full, can still ask.
        with suppress(OSError, CompsError, duckdb.Error):
            if self._fixed:
                os.utime(self.path / BUILDS / self._fixed)  # Pruning counts its grace from now.
            refresh_door(self.path)

    def sql(
        self, statement: str, parameters: Sequence[Any] | Mapping[str, Any] = ()
    ) -> "pl.DataFrame":
        """Run SQL over the index's tables. It cannot change them."""
        bound = dict(parameters) if isinstance(parameters, Mapping) else list(parameters)
        return self._run(statement, bound, {})

    def recipe(self, name: str, parameters: Mapping[str, Any] | None = None) -> "pl.DataFrame":
        """Run one of the statements in sql/recipes."""
        from comps.api.recipes import find_recipe

        (recipe := find_recipe(name)).check(parameters or {})
        return self._run(recipe.statement, None, parameters or {})

    def _run(self, statement: str, bound: object, variables: Mapping[str, Any]) -> "pl.DataFrame":
        import tempfile

        import polars as pl

        with (
            tempfile.TemporaryDirectory() as spill,
            duckdb.connect(config={**NO_DOWNLOADS, "temp_directory": spill}) as database,
        ):
            try:
                create_views(database, self.path, self._fixed or current(self.path, BUILDS))
                for name, value in variables.items():
                    database.execute(f"SET VARIABLE {quoted(name)} = ?", [value])
                return _as_frame(database.sql(statement, params=bound or None))
            except (duckdb.Error, pl.exceptions.PolarsError) as error:
                raise CompsError(str(error)) from None


def _as_frame(result: duckdb.DuckDBPyRelation | None) -> "pl.DataFrame":
    import polars as pl

    if result is None:
        return pl.DataFrame()
    if len(set(result.columns)) < len(result.columns):
        result = result.select("*")  # This numbers repeated names, which polars refuses.
    for name, kind in zip(result.columns, result.types, strict=True):
        if "INTERVAL" in str(kind) or "UNION(" in str(kind):  # polars has no such types.
            result = result.select(f"* REPLACE ({quoted(name)}::VARCHAR AS {quoted(name)})")
    return pl.DataFrame(result)
