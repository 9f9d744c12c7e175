"""Rows as a table, CSV, JSON or GeoJSON. Users' text stays text in each."""

import json
import math
import os
import re
import stat
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from comps.errors import CompsError
from comps.files import replacing

if TYPE_CHECKING:
    import polars as pl

TABLE_SUFFIXES = (".csv", ".parquet", ".json", ".geojson")
_FOR_EXCEL = "utf-8-sig"  # It takes a CSV for UTF-8 only if that starts with a byte-order mark.


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return "" if cell is None else printable(_as_text(cell))


def _as_text(cell: Any) -> str:
    """Bytes, such as a geometry, in hexadecimal. Lists and records as JSON."""
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=_as_text)
    return cell.hex() if isinstance(cell, bytes) else str(cell)


def shortened(cell: Any, width: int) -> str:
    text = cell_text(cell)
    return text if len(text) <= width else text[: width - 3] + "..."


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in visible)


def aligned(rows: Sequence[Sequence[str]], right: Sequence[bool]) -> str:
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]

    def padded(text: str, width: int, to_right: bool) -> str:
        gap = " " * (width - _width(text))
        return gap + text if to_right else text + gap

    return "\n".join("  ".join(map(padded, row, widths, right)).rstrip() for row in rows)


def _json_cell(cell: Any) -> Any:
    if isinstance(cell, Decimal):
        return int(cell) if cell == int(cell) else float(cell)
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def geojson(rows: Iterable[dict[str, Any]]) -> str:
    def feature(row: dict[str, Any]) -> dict[str, Any]:
        if not {"lat", "lon"} <= row.keys():
            raise CompsError("GeoJSON needs columns called lat and lon. Select them too.")
        point = {"type": "Point", "coordinates": [row["lon"], row["lat"]]}
        placed = None not in (row["lon"], row["lat"])
        return {"type": "Feature", "geometry": point if placed else None, "properties": row}

    collection = {"type": "FeatureCollection", "features": [feature(row) for row in rows]}
    return json.dumps(collection, ensure_ascii=False, default=_as_text)


def _csv_cells(column: "pl.Series") -> "pl.Series":
    """Numbers and dates as they are. An apostrophe stops a spreadsheet from running any text."""
    import polars as pl

    if column.dtype.is_numeric() or column.dtype in (pl.Date, pl.Boolean):
        return column
    if column.dtype != pl.String:
        column = pl.Series(
            column.name, [c if c is None else _as_text(c) for c in column.to_list()], pl.String
        )
    text = pl.first().str.replace_all(r"\r\n?", "\n").replace("", None)
    formula = text.str.contains(r"^(\s*[=+\-@]|[\t\n])") & ~text.str.contains(
        r"^[+-]\d+([.,]\d+)?$"
    )
    inert = pl.when(formula).then("'" + text).otherwise(text)
    return column.to_frame().select(inert.alias(column.name)).to_series()


def csv_text(frame: "pl.DataFrame") -> str:
    import polars as pl

    header = _csv_cells(pl.Series(frame.columns, dtype=pl.String)).to_frame().transpose()
    body = pl.DataFrame(list(map(_csv_cells, frame)))
    gap = '""' if frame.width == 1 else ""  # Readers pass over an empty line.
    return "".join(part.write_csv(include_header=False, null_value=gap) for part in (header, body))


def _starts_a_file(stream: TextIO) -> bool:
    try:
        status = os.fstat(stream.fileno())
    except (OSError, ValueError):
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0


def table_text(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    numbers = int | float | Decimal
    right = [any(isinstance(row[at], numbers) for row in rows) for at in range(len(columns))]
    return aligned([list(map(cell_text, row)) for row in (columns, *rows)], right)


def frame_text(frame: "pl.DataFrame", form: str) -> str:
    if form == "csv":
        return csv_text(frame) if frame.width else ""
    if form == "table":
        return table_text(frame.columns, frame.rows()) + "\n"
    records = [dict(zip(frame.columns, map(_json_cell, r), strict=True)) for r in frame.iter_rows()]
    if form == "geojson":
        return geojson(records) + "\n"
    return json.dumps(records, ensure_ascii=False, default=_as_text) + "\n"


def print_frame(frame: "pl.DataFrame", form: str) -> None:
    text = frame_text(frame, form)
    if form == "csv" and not text.isascii() and _starts_a_file(sys.stdout):
        # `> values.csv` is meant for a spreadsheet too.
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode(_FOR_EXCEL))
    else:
        sys.stdout.write(text)


def save_frame(frame: "pl.DataFrame", out: Path) -> None:
    """Write in the format that the name ends in."""
    from comps.parquet import write_parquet

    form = out.suffix.lower()[1:]
    with replacing(out) as draft:
        if form == "parquet":
            write_parquet(frame, draft)
        else:
            draft.write_bytes(
                frame_text(frame, form).encode(_FOR_EXCEL if form == "csv" else "utf-8")
            )


def save_page(html: str, out: Path) -> None:
    with replacing(out) as draft:
        draft.write_text(html, encoding="utf-8")
