"""What the columns of a market mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from comps.errors import CompsError, suggest
from comps.inputs.cells import category_key, fold

ROLES = ("sale_id", "parcel_id", "lat", "lon", "date", "price", "land_area")
NUMBER, CATEGORY, TEXT = "number", "category", "text"
# Adjustment lines and table columns of our own, which an attribute must not shadow.
RESERVED = (
    *("market_time", "location", "imagery", "sale_specific"),
    *("sale_id", "parcel_id", "lat", "lon", "date", "price", "source_row", "file_row_number"),
    *("h3_cell", "embedding", "model_value", "suspect"),
)


def header_key(header: str) -> str:
    """Equal for spellings of one header: `Sale Price`, `sale_price`, `SALEPRICE`."""
    return re.sub(r"[\s_\-.:()\[\]\ufeff]", "", fold(header))


@dataclass(frozen=True)
class Attribute:
    """A column that describes a property. Text is carried for display and never modelled."""

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)

    @cached_property
    def codes(self) -> dict[str, int]:
        return {category_key(level): code for code, level in enumerate(self.levels)}


@dataclass(frozen=True)
class Schema:
    """`headers` maps each role that the sales have to its header in their file."""

    headers: dict[str, str]
    attributes: list[Attribute]
    per_area: bool = False
    # Prices are shown per `price_unit`, of which one unit of the land area column holds this many.
    price_unit: str | None = None
    price_units_per_area: float = 1.0

    @property
    def dated(self) -> bool:
        return "date" in self.headers

    @cached_property
    def modelled(self) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.kind != TEXT]

    @cached_property
    def area_column(self) -> int | None:
        """Where among the modelled attributes the area stands, if prices are compared by it."""
        names = [attribute.name for attribute in self.modelled]
        return names.index(self.headers["land_area"]) if self.per_area else None

    def find(self, header: str) -> Attribute | None:
        """The attribute that a header in any spelling names."""
        if header_key(header) == "landarea":
            header = self.headers.get("land_area", header)
        exact = (a for a in self.attributes if a.name == header)
        keys = (header_key(header), header_key(f"{header}_attribute"))
        return next(exact, None) or next(
            (a for a in self.attributes if header_key(a.name) in keys), None
        )

    def require(self, header: str) -> Attribute:
        if attribute := self.find(header):
            return attribute
        names = [attribute.name for attribute in self.modelled]
        raise CompsError(f"The sales have no attribute {header}. {suggest(header, names)}")


@dataclass(frozen=True)
class Reading:
    """What the user has said about how to read their files. Everything is optional.

    `columns` maps a role to a header. `date_order` is `day-first` or `month-first`. `ignore`
    names columns that are carried for display but never modelled.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    crs: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.date_order not in (None, "day-first", "month-first"):
            raise CompsError(f"date_order is day-first or month-first, not {self.date_order!r}.")
