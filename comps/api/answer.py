"""One subject's answer, with every line that an appraiser would check."""

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import polars as pl


_OWN_COLUMNS = (
    *("role", "value", "low", "high", "fsd", "status", "build", "flags"),
    *("distance_m", "similarity", "weight", "adjusted_price"),
    *("bearing_deg", "price_per_area", "pinned", "breaks"),
)


class Answer(NamedTuple):
    """`value` is the sum over `comps` of weight times adjusted price; `low` to `high` holds 80%.

    Unless `status` is ok, the figures are None and `notes` says why. `fsd` is the forecast
    standard deviation, as a share of the value. `date` is the valuation date,
    None in an undated market. `history` lists the subject parcel's own earlier sales.
    `overrides` says where the question departed from the build's rules, and `question` has the
    arguments that repeat it. `comparison` sets the appraiser's own comparables against ours.
    """

    value: float | None
    low: float | None
    high: float | None
    fsd: float | None
    value_per_area: float | None
    area_unit: str | None
    status: str
    date: str | None
    build: str
    model: str
    radius_m: float
    subject: dict[str, Any]
    flags: list[str]
    notes: list[str]
    overrides: list[str]
    question: dict[str, Any]
    comparison: dict[str, Any] | None
    comps: list[dict[str, Any]]
    history: list[dict[str, Any]]

    def to_dict(self) -> dict[str, Any]:
        """The answer as `comps query --format json` prints it."""
        return self._asdict()

    def rows(self) -> list[dict[str, Any]]:
        """The comparables, flat: a column for each attribute, and `adjust_` one for each line."""
        lines = dict.fromkeys(name for comp in self.comps for name in comp["adjustments"])
        return [
            {name: cell for name, cell in comp.items() if not isinstance(cell, dict)}
            | {"breaks": "; ".join(comp["breaks"])}
            | {f"adjust_{name}": comp["adjustments"].get(name, 0.0) for name in lines}
            | as_columns(comp["attributes"])
            for comp in self.comps
        ]

    def to_frame(self) -> "pl.DataFrame":
        """`rows` as a polars frame."""
        import polars as pl

        frame = pl.DataFrame(self.rows(), infer_schema_length=None)
        return (
            frame.with_columns(pl.col("date").cast(pl.String).str.to_date("%F"))
            if self.comps
            else frame
        )


def as_columns(attributes: dict[str, Any]) -> dict[str, Any]:
    """Attributes under names that do not clash with an answer's own columns."""
    return {name + "_attribute" * (name in _OWN_COLUMNS): cell for name, cell in attributes.items()}
