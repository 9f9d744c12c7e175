"""Rows as a table, CSV, JSON or GeoJSON. Users' text stays text in each."""

import csv
import io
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
_FORMULA = re.compile(r"(?![+-]\d+([.,]\d+)?$)\s*[=+\-@]|[\t\n]")


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return "" if cell is None else printable(str(cell))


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
    return json.dumps(collection, ensure_ascii=False, default=str)


def _spreadsheet_safe(row: Sequence[Any]) -> list[Any]:
    return [_inert(cell) if type(cell) is str else cell for cell in row]


def _inert(text: str) -> str:
    """An apostrophe stops a spreadsheet from running a cell as a formula."""
    # The csv module leaves a lone carriage return unquoted, and it would start a row.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) else text


def _starts_a_file(stream: TextIO) -> bool:
    try:
        status = os.fstat(stream.fileno())
    except (OSError, ValueError):
        return False
    return stat.S_ISREG(status.st_mode) and status.st_size == 0


def write_rows(
    columns: Sequence[str], rows: Iterable[Sequence[Any]], form: str, file: TextIO | None = None
) -> None:
    if file is None and form == "csv" and _starts_a_file(sys.stdout):
        # `> values.csv` is meant for a spreadsheet too, which needs the mark for all but ASCII.
        write_rows(columns, rows, form, held := io.StringIO())
        text = held.getvalue()
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode("ascii" if text.isascii() else "utf-8-sig"))
        return
    file = file or sys.stdout
    if form == "csv":
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(_spreadsheet_safe(columns))
        writer.writerows(map(_spreadsheet_safe, rows))
    elif form == "table":
        cells = list(rows)
        right = [
            any(isinstance(r[i], int | float | Decimal) for r in cells) for i in range(len(columns))
        ]
        print(aligned([list(map(cell_text, row)) for row in (columns, *cells)], right), file=file)
    else:
        records = [dict(zip(columns, map(_json_cell, row), strict=True)) for row in rows]
        text = (
            geojson(records)
            if form == "geojson"
            else json.dumps(records, ensure_ascii=False, default=str)
        )
        print(text, file=file)


def save_frame(frame: "pl.DataFrame", out: Path) -> None:
    """Write in the format that the name ends in."""
    form = out.suffix.lower()[1:]
    with replacing(out) as draft:
        if form == "parquet":
            from comps.parquet import write_parquet

            write_parquet(frame, draft)
            return
        # Excel takes a CSV for UTF-8 only if it starts with a byte-order mark.
        with draft.open(
            "w", encoding="utf-8-sig" if form == "csv" else "utf-8", newline=""
        ) as file:
            write_rows(frame.columns, frame.iter_rows(), form, file)


def save_page(html: str, out: Path) -> None:
    with replacing(out) as draft:
        draft.write_text(html, encoding="utf-8")
