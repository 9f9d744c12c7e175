"""What the columns of a market mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from comps.errors import CompsError, suggest
from comps.inputs.areas import require_unit
from comps.inputs.cells import category_key, header_key

ROLES = ("sale_id", "parcel_id", "lat", "lon", "date", "price", "land_area")
NUMBER, CATEGORY, TEXT = "number", "category", "text"
# Adjustment lines and table columns of our own, which an attribute must not shadow.
RESERVED = (
    *("market_time", "location", "imagery", "sale_specific"),
    *("sale_id", "parcel_id", "lat", "lon", "date", "price", "source_row", "file_row_number"),
    *("h3_cell", "embedding", "model_value", "suspect", "has_image", "in_parcels_file"),
)


@dataclass(frozen=True)
class Attribute:
    """A column that describes a property. Text is carried for display and never modelled.

    `unit` is the unit of area that it is stored in, if it is the land area or its cells named one.
    """

    name: str
    kind: str
    levels: list[str] = field(default_factory=list)
    unit: str | None = None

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

    def today(self, last_sale_day: int) -> int:
        """The default valuation date. In an undated market every day is 0."""
        return last_sale_day + self.dated

    @cached_property
    def modelled(self) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.kind != TEXT]

    @cached_property
    def columns(self) -> dict[str, int]:
        """Where each modelled attribute stands among them."""
        return {attribute.name: at for at, attribute in enumerate(self.modelled)}

    @cached_property
    def addition_columns(self) -> list[tuple[int, int]]:
        """Those of the count and the area of each class of addition."""
        areas = {name: self.columns.get(f"{name[:-6]}_m2") for name in self.columns}
        counts = (name for name in self.columns if name.endswith("_count"))
        return [(self.columns[n], area) for n in counts if (area := areas[n]) is not None]

    @property
    def area_column(self) -> int | None:
        """The land area's, if prices are compared by it."""
        return self.columns[self.headers["land_area"]] if self.per_area else None

    @cached_property
    def _by_name(self) -> dict[str, Attribute]:
        return {attribute.name: attribute for attribute in self.attributes}

    @cached_property
    def _by_key(self) -> dict[str, Attribute]:
        return {header_key(attribute.name): attribute for attribute in reversed(self.attributes)}

    def find(self, header: str) -> Attribute | None:
        """The attribute that a header in any spelling names."""
        if (key := header_key(header)) == "landarea":
            key = header_key(header := self.headers.get("land_area", header))
        return (
            self._by_name.get(header)
            or self._by_key.get(key)
            or self._by_key.get(f"{key}attribute")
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
    names columns that are carried for display but never modelled. `where` is a SQL condition that
    a sale must meet. `area_unit` is the unit of the land areas that name none, `quoted_per` the
    unit that the price column is per, and `price_unit` the one to show prices per.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    crs: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    ignore: Sequence[str] = ()
    where: str | None = None
    decimal_mark: str | None = None
    area_unit: str | None = None
    quoted_per: str | None = None
    price_unit: str | None = None

    def __post_init__(self) -> None:
        if self.date_order not in (None, "day-first", "month-first"):
            raise CompsError(f"date_order is day-first or month-first, not {self.date_order!r}.")
        if self.decimal_mark not in (None, "point", "comma"):
            raise CompsError(f"decimal_mark is point or comma, not {self.decimal_mark!r}.")
        if isinstance(self.ignore, str):
            object.__setattr__(self, "ignore", (self.ignore,))
        for name in ("area_unit", "quoted_per", "price_unit"):
            if (spelling := getattr(self, name)) is not None:
                unit = require_unit(spelling, "--" + name.replace("_", "-"))
                object.__setattr__(self, name, unit)

    @property
    def decimal(self) -> str | None:
        return {"point": ".", "comma": ","}.get(self.decimal_mark or "")
