"""An index's builds over time."""

from pathlib import Path
from typing import TYPE_CHECKING

from comps.api.index import Index
from comps.store import history
from comps.store.layout import build_lock, current_build, find_build, kept_builds

if TYPE_CHECKING:
    import polars as pl


class History:
    """Wherever a build's id is taken, so is the start of one."""

    def __init__(self, path: str | Path = "index") -> None:
        self.path = Path(path)
        current_build(self.path)

    def builds(self) -> "pl.DataFrame":
        """The `builds` table, oldest first, and whether each is still `kept`."""
        statement = "SELECT *, list_contains(?, build) AS kept FROM builds ORDER BY build"
        return Index(self.path).sql(statement, [kept_builds(self.path)])

    def verify(self, build: str | None = None) -> dict[str, str | None]:
        """Read every file of one build, or of all. Each maps to what is damaged, or to None."""
        names = kept_builds(self.path) if build is None else [find_build(self.path, build)]
        return {name: history.damage(self.path, name) for name in names}

    def roll_back(self, to: str | None = None) -> str:
        """Make a kept build the current one, by default the one before, and return its id."""
        with build_lock(self.path):
            return history.roll_back(self.path, to)

    def prune(self, keep: int, grace_hours: float = history.GRACE_HOURS) -> list[str]:
        """Remove the older builds that stopped being current that long ago. Results stay."""
        with build_lock(self.path):
            return history.prune(self.path, keep, grace_hours)

    def diff(self, old: str, new: str | None = None) -> "pl.DataFrame":
        """Each parcel's value in two builds, each on its own default date, largest move first.

        Without parcel ids, each sale's property stands for a parcel.
        """
        import polars as pl

        indexes = [Index(self.path, build=name) for name in (old, new or current_build(self.path))]
        subjects = pl.concat(index.sql("SELECT parcel_id FROM parcels") for index in indexes)
        if subjects.is_empty():
            subjects = indexes[1].sql("SELECT sale_id, lat, lon FROM sales")
        subjects = subjects.unique(maintain_order=True)
        before, after = (index.value(subjects, store=False) for index in indexes)
        values = subjects.with_columns(
            *(after[name].fill_null(before[name]) for name in ("lat", "lon")),
            old_value=before["value"],
            new_value=after["value"],
            change=after["value"] / before["value"] - 1,
        )
        return values.sort(pl.col("change").abs(), descending=True, nulls_last=True)
