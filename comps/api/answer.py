"""One subject's answer, with every line that an appraiser would check."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from comps.database import connect, literal_path, read_sql
from comps.features.properties import take
from comps.inputs.cells import day_date
from comps.inputs.schema import CATEGORY, TEXT, Schema
from comps.inputs.subjects import Subjects
from comps.store.builds import Build
from comps.valuation import flags
from comps.valuation.adjustments import itemise
from comps.valuation.batch import Batch

if TYPE_CHECKING:
    import polars as pl


_OWN_COLUMNS = (
    *("role", "value", "low", "high", "fsd", "status", "build", "flags"),
    *("distance_m", "similarity", "weight", "adjusted_price"),
)


class Answer(NamedTuple):
    """`value` is the sum over `comps` of weight times adjusted price; `low` to `high` holds 80%.

    Unless `status` is ok, the figures are None and `notes` says why. `fsd` is the forecast
    standard deviation, as a share of the value. `date` is the valuation date,
    None in an undated market. `history` lists the subject parcel's own earlier sales.
    """

    value: float | None
    low: float | None
    high: float | None
    fsd: float | None
    value_per_area: float | None
    status: str
    date: str | None
    build: str
    model: str
    radius_m: float
    subject: dict[str, Any]
    flags: list[str]
    notes: list[str]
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


def make_answer(asked: Subjects, batch: Batch, build: Build, radius_m: float) -> Answer:
    schema, subject, valued = build.model.schema, take(batch.subjects, 0), take(batch.valuations, 0)
    own, status, marks = subject.properties, flags.Status(int(valued.status)), int(valued.flags)
    names = np.array([attribute.name for attribute in schema.modelled], object)
    notes = [flags.MEANINGS[flag] for flag in flags.Flag(marks)]
    if status != flags.Status.OK:
        notes = [flags.REFUSALS.get(status) or _why_none(build, radius_m, int(own.day))]

    def money(amount: Any, decimals: int = batch.decimals) -> float | None:
        return round(float(amount), decimals) if status == flags.Status.OK else None

    area = schema.area_column
    per_area = (
        None if area is None else money(valued.value / own.attributes[area], batch.decimals + 2)
    )
    return Answer(
        value=money(valued.value),
        low=money(valued.low),
        high=money(valued.high),
        fsd=money(valued.fsd, 4),
        value_per_area=per_area,
        status=status.name.lower(),
        date=_date(own.day, schema),
        build=build.name,
        model=build.manifest["model"],
        radius_m=radius_m,
        subject={
            "parcel_id": batch.subjects.parcel_id[0].decode() or asked.parcel_id[0],
            "lat": float(own.lat),
            "lon": float(own.lon),
            "attributes": _attributes(own.attributes, schema),
            "attributes_from": flags.attributes_from(marks),
            "from_parcel": names[subject.lent].tolist(),
            "assumed": names[subject.guessed].tolist(),
        },
        flags=flags.flag_names(marks),
        notes=notes,
        comps=_comparables(batch, build) if status == flags.Status.OK else [],
        history=_history(subject.parcel_key, int(subject.before_day), build),
    )


def _why_none(build: Build, radius_m: float, day: int) -> str:
    centres = build.pool.grid.cells.centre
    lat = np.degrees(np.arctan2(centres[:, 2], np.hypot(centres[:, 0], centres[:, 1])))
    lon = np.degrees(np.arctan2(centres[:, 1], centres[:, 0]))
    when, since = "", ""
    if build.model.schema.dated:
        when, since = f" before {day_date(day)}", f", from {build.manifest['first_sale']} on"
    return (
        f"No other parcel sold within {radius_m:,.0f} m{when}. The sales lie around latitude "
        f"{lat.min():.2f} to {lat.max():.2f} and longitude {lon.min():.2f} to {lon.max():.2f}"
        f"{since}. Check the point and the date, or widen the search with --radius-m."
    )


def _date(day: Any, schema: Schema) -> str | None:
    return day_date(day).isoformat() if schema.dated else None


def _attributes(values: np.ndarray, schema: Schema) -> dict[str, Any]:
    shown: dict[str, Any] = {}
    for attribute, value in zip(schema.modelled, values, strict=True):
        if math.isnan(value):
            shown[attribute.name] = None
        elif attribute.kind == CATEGORY:
            shown[attribute.name] = attribute.levels[int(value)]
        else:
            # Through text, so that a float32 comes out as the short number that was written.
            shown[attribute.name] = float(str(value))
    return shown


def _sale(row: int, build: Build) -> dict[str, Any]:
    sales = build.pool.sales
    return {
        "sale_id": sales.sale_id[row].decode(),
        "parcel_id": sales.parcel_id[row].decode() or None,
        "date": _date(sales.properties.day[row], build.model.schema),
        "price": float(sales.price[row]),
    }


def _comparables(batch: Batch, build: Build) -> list[dict[str, Any]]:
    schema, sold = build.model.schema, build.pool.sales.properties
    found = take(batch.valuations.comparables, 0)
    found = take(found, found.row >= 0)
    lines = found.adjustments._asdict()
    per_log, total = lines.pop("money_per_log"), lines.pop("attributes")
    if batch.valuations.flags[0] & flags.Flag.UNADJUSTED.value:
        itemised = total[:, None] * (np.arange(len(schema.modelled)) == schema.area_column)
    else:
        itemised = itemise(batch.subjects, found.row, per_log, build.model.tower, build.pool)
    lines |= dict(zip((a.name for a in schema.modelled), itemised.T, strict=True))
    amounts = np.column_stack(list(lines.values())).round(batch.decimals).tolist()
    text = _carried_text(found.row.tolist(), build)
    return [
        {
            **_sale(row, build),
            "lat": float(sold.lat[row]),
            "lon": float(sold.lon[row]),
            "distance_m": round(float(found.distance_m[rank]), 1),
            "similarity": round(float(found.similarity[rank]), 4),
            "weight": float(found.weight[rank]),
            "adjusted_price": round(float(found.adjusted_price[rank]), batch.decimals),
            "adjustments": {
                n: amount for n, amount in zip(lines, amounts[rank], strict=True) if amount
            },
            "attributes": _attributes(sold.attributes[row], schema) | text.get(row, {}),
        }
        for rank, row in enumerate(found.row.tolist())
    ]


def _carried_text(rows: list[int], build: Build) -> dict[int, dict[str, Any]]:
    names = [a.name for a in build.model.schema.attributes if a.kind == TEXT]
    if not names:
        return {}
    path = literal_path(build.folder / "sales.parquet")
    wanted = {"sales": path, "names": names, "rows": rows, "first": min(rows), "last": max(rows)}
    with connect() as database:
        found = database.execute(read_sql("sale_text"), wanted).fetchall()
    return {row: dict(zip(names, cells, strict=True)) for row, *cells in found}


def _history(key: np.ndarray, before_day: int, build: Build) -> list[dict[str, Any]]:
    records, own = build.register.records, slice(*build.register.span(key))
    earlier = (records.sale_row[own] >= 0) & (records.properties.day[own] < before_day)
    return [_sale(row, build) for row in records.sale_row[own][earlier].tolist()]
