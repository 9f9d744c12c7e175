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

if TYPE_CHECKING:
    import polars as pl

_FILE_FORMATS = ("csv", "parquet", "json", "geojson")
_FORMULA = re.compile(r"(?![+-]\d+([.,]\d+)?$)\s*[=+\-@]|[\t\n]")


def printable(text: str) -> str:
    """Without control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def cell_text(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{cell:.10g}"
    return "" if cell is None else printable(str(cell))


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


def check_destination(out: Path, source: Path) -> None:
    """Fail before the work, not after it."""
    if out.suffix.lower()[1:] not in _FILE_FORMATS:
        raise CompsError(f"{out}: end the name in .{', .'.join(_FILE_FORMATS)}.")
    if not out.parent.is_dir():
        raise CompsError(f"{out}: there is no folder {out.parent}. Create it first.")
    if out.exists() and source.exists() and out.samefile(source):
        raise CompsError(f"{out} is the input file. Choose another name for --out.")


def save_frame(frame: "pl.DataFrame", out: Path) -> None:
    """Write in the format that the name ends in. An existing file is replaced only when done."""
    from tempfile import TemporaryDirectory

    form = out.suffix.lower()[1:]
    with TemporaryDirectory(prefix=".comps-", dir=out.resolve().parent) as folder:
        draft = Path(folder, f"draft.{form}")
        if form == "parquet":
            from comps.parquet import write_parquet

            write_parquet(frame, draft)
        else:
            # Excel takes a CSV for UTF-8 only if it starts with a byte-order mark.
            with draft.open(
                "w", encoding="utf-8-sig" if form == "csv" else "utf-8", newline=""
            ) as file:
                write_rows(frame.columns, frame.iter_rows(), form, file)
        draft.replace(out.resolve())
