"""How a file would be read, without building anything."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from comps.errors import CompsError
from comps.inputs.attributes import read_as, unit_of_bare_numbers
from comps.inputs.cells import header_key
from comps.inputs.columns import to_text
from comps.inputs.layout import File, Layout
from comps.inputs.market import Market, check_market, read_layout, too_few_sales
from comps.inputs.rejections import REJECTED_COLUMNS
from comps.inputs.schema import TEXT, Reading, Schema
from comps.inputs.tables import Source
from comps.settings import Settings

_EXAMPLES_PER_REASON = 3
_COLUMNS = dict.fromkeys(("file", "column", "use", "written", "read", "note"), pl.String) | {
    "filled": pl.Int64
}


@dataclass(frozen=True)
class Inspection:
    """`columns` says how each column was understood, and `rejected` lists the unusable rows.

    `questions` are what must be settled before a build. While one of them keeps the rows from
    being read, `usable_sales` is None.
    """

    file: str
    rows: int
    usable_sales: int | None
    schema: Schema
    columns: pl.DataFrame
    rejected: pl.DataFrame
    questions: list[str]

    @property
    def ready(self) -> bool:
        return not self.questions

    def reasons(self) -> pl.DataFrame:
        """For each file and reason, the number of rejected rows and the first few of them."""
        first = pl.col("source_row").sort().head(_EXAMPLES_PER_REASON)
        counted = self.rejected.group_by("file", "reason").agg(rows=pl.len(), first_rows=first)
        return counted.sort("file", "rows", "reason", descending=[False, True, False])

    def to_dict(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "ready": self.ready,
            "rows": self.rows,
            "usable_sales": self.usable_sales,
            "dated": self.schema.dated,
            "price_basis": "per-area" if self.schema.per_area else "total",
            "price_unit": self.schema.price_unit,
            "roles": self.schema.headers,
            "columns": self.columns.to_dicts(),
            "rejected": self.reasons().to_dicts(),
            "questions": self.questions,
        }


def inspect(
    sales: Source,
    *,
    parcels: Source | None = None,
    settings: Settings | None = None,
    reading: Reading | None = None,
    save: str | Path | None = None,
) -> Inspection:
    """Read and check as `build_index` would, and report instead of stopping at a question.

    With `save`, the paths, the options and the settled roles are written into that TOML file.
    """
    reading, settings = reading or Reading(), settings or Settings()
    layout = read_layout(sales, parcels, reading, settings)
    market, questions = None, list(layout.questions)
    if not questions:
        try:
            market = check_market(layout, reading, settings)
            questions += filter(None, [too_few_sales(layout, market, explained=False)])
        except CompsError as question:
            questions.append(str(question))
    schema = market.schema if market else layout.schema
    if save is not None:
        _save(Path(save), {"sales": sales, "parcels": parcels}, schema, reading, settings)
    described = _described(layout.sales, layout, market, reading)
    if layout.parcels:
        described += _described(layout.parcels, layout, market, reading)
    return Inspection(
        file=layout.sales.table.name,
        rows=layout.sales.table.cells.height,
        usable_sales=market.sales.height if market else None,
        schema=schema,
        columns=pl.DataFrame(described, _COLUMNS),
        rejected=market.rejected if market else pl.DataFrame(schema=REJECTED_COLUMNS),
        questions=questions,
    )


def _described(
    file: File, layout: Layout, market: Market | None, reading: Reading
) -> list[dict[str, Any]]:
    """Each column, with one cell as it is written and as it is read."""
    table, schema = file.table, market.schema if market else layout.schema
    checked = None if market is None else market.sales if file is layout.sales else market.parcels
    role_of = {header: role for role, header in file.roles.items()}
    attributes = {c.name: schema.require(name) for name, c in file.columns.items()}
    ignored = {header_key(header) for header in reading.ignore}
    described = []
    for column in table.cells:
        text, attribute = to_text(column), attributes.get(column.name)
        at, read, note = text.is_not_null().arg_max() or 0, None, None
        use = role_of.get(column.name) or (attribute.kind if attribute else TEXT)
        if attribute is None and checked is not None and checked.height and use != TEXT:
            first = checked.row(checked["source_row"].arg_min() or 0, named=True)
            at, read = table.rows.search_sorted(first["source_row"]), first[use]
        elif attribute is not None:
            use = "land_area" if attribute.name == schema.headers.get("land_area") else use
            bare_unit = unit_of_bare_numbers(attribute, schema, reading)
            cells = read_as(column.slice(at, 2000), attribute, table.decimal, bare_unit)
            read = cells[0] if len(cells) and use != TEXT else None
            if market and attribute.name in market.leaks:
                note = f"left out, since {market.leaks[attribute.name]}"
            elif header_key(column.name) in ignored:
                note = "ignored"
            elif use != TEXT and attribute.unit:
                note = f"in {attribute.unit}"
        described.append(
            {
                "file": table.name,
                "column": column.name,
                "use": use,
                "filled": text.count(),
                "written": text[at] if len(text) else None,
                "read": f"{read:.12g}" if isinstance(read, float) else read and str(read),
                "note": note,
            }
        )
    return described


def _save(
    config: Path, sources: dict[str, Source], schema: Schema, reading: Reading, settings: Settings
) -> None:
    from comps.inputs.saving import save_reading

    files = {name: path for name, path in sources.items() if isinstance(path, str | Path)}
    # Naming the land area asks for prices per unit of it, so it is saved only if that holds.
    roles = {r: h for r, h in schema.headers.items() if r != "land_area" or schema.per_area}
    basis = {
        name: getattr(settings, name)
        for name in ("price_basis", "unit_prices")
        if getattr(settings, name) != getattr(Settings(), name)
    }
    save_reading(config, files, replace(reading, columns=roles | dict(reading.columns)), basis)
