"""A file or a frame as a table of cells, with its header found and nothing interpreted yet."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import chardet
import polars as pl

from comps.errors import CompsError
from comps.inputs.cells import decimal_mark, parse_number
from comps.inputs.roles import usual_role
from comps.progress import log

# A path, a polars frame or a pandas frame.
Source: TypeAlias = Any

MAX_COLUMNS = 2000
_SEPARATORS = ",;\t|"
_ROWS_SEARCHED_FOR_HEADER = 60
# What Excel and county systems write. Rarer ones would only make detection less sure.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp874", "cp932", "cp949", "gb18030", "big5"),
)


@dataclass(frozen=True)
class Table:
    """`rows` numbers the rows as a spreadsheet would. `overflowing` marks surplus cells."""

    name: str
    cells: pl.DataFrame
    rows: pl.Series
    overflowing: pl.Series

    @cached_property
    def decimal(self) -> str:
        """The decimal mark that most cells prove. It settles numbers such as `1,500`."""
        sample = self.cells.gather_every(self.cells.height // 40 + 1)
        texts = (c for row in sample.iter_rows() for c in row if isinstance(c, str))
        marks = Counter(decimal_mark(text) for text in texts if "." in text or "," in text)
        return "," if marks[","] > marks["."] else "."


def read_table(source: Source, name: str, encoding: str | None = None) -> Table:
    """Read CSV, Parquet or a frame. `name` stands for a frame in messages."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if isinstance(source, pl.DataFrame):
        return _from_frame(name, source)
    if type(source).__module__.startswith("pandas"):
        source = source.reset_index() if any(source.index.names) else source
        return _from_frame(name, pl.DataFrame([_from_pandas(*item) for item in source.items()]))
    if not isinstance(source, str | Path):
        raise CompsError(f"{name} must be a path, or a polars or pandas frame.")
    path = Path(source)
    try:
        content = path.read_bytes()
        if content.startswith(b"PAR1") or path.suffix.lower() == ".parquet":
            return _from_frame(path.name, pl.read_parquet(content))
        return _from_text(path.name, _decode(path.name, content, encoding))
    except OSError as error:
        raise CompsError(f"{path}: {error.strerror or error}. Check the path.") from None
    except (pl.exceptions.PolarsError, csv.Error) as error:
        reason = str(error).splitlines()[0]
        raise CompsError(
            f"{path.name}: damaged or cut short ({reason}). Export it again."
        ) from None


def _from_pandas(header: object, column: Any) -> pl.Series:
    if column.dtype.kind in "iuf":
        whole = column.dtype.kind != "f" and not column.hasnans
        return pl.Series(str(header), column.to_numpy("int64" if whole else "float64"))
    texts = [None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)]
    return pl.Series(str(header), texts, dtype=pl.String)


def _decode(name: str, content: bytes, encoding: str | None) -> str:
    encoding = (
        encoding
        or (
            chardet.detect(
                content,
                max_bytes=len(content) + 1,
                prefer_superset=True,
                include_encodings=_ENCODINGS,
            )["encoding"]
        )
    )
    if encoding is None:
        raise CompsError(f"{name}: not a table that comps reads. If it is text, name --encoding.")
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeDecodeError) as error:
        raise CompsError(f"{name}: {error}. Name the right --encoding.") from None


def _from_frame(name: str, frame: pl.DataFrame) -> Table:
    flat = []
    for column in frame:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
            log.warning(f"{name}: {column.name} holds no plain numbers or text, and is left out.")
        else:
            flat.append(column.dt.total_days() if column.dtype == pl.Duration else column)
    headers = _clean_headers(name, [column.name for column in flat])
    cells = pl.DataFrame([column.alias(h) for column, h in zip(flat, headers, strict=True)])
    rows = pl.int_range(1, cells.height + 1, eager=True)
    return Table(name, cells, rows, pl.repeat(False, cells.height, eager=True))


def _clean_headers(name: str, headers: list[str]) -> list[str]:
    if len(headers) > MAX_COLUMNS:
        raise CompsError(f"{name}: {len(headers):,} columns; the limit is {MAX_COLUMNS:,}.")
    # polars reads a name in ^...$, or a lone *, as a pattern.
    clean = [" ".join(h.split()).lstrip("^*") or f"column_{i}" for i, h in enumerate(headers, 1)]
    for header, count in Counter(header.casefold() for header in clean).items():
        if count > 1:
            raise CompsError(f"{name}: {count} columns are called {header}. Rename or remove one.")
    return clean


def _find_header(name: str, text: str) -> tuple[str, int, int, list[str]]:
    """The separator, the header's row and last line, and its cells. Titles are passed over."""
    best: tuple[tuple[int, int], str, int, int, list[str]] | None = None
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text[:100_000]), delimiter=separator, skipinitialspace=True)
        for row, cells in enumerate(islice(reader, _ROWS_SEARCHED_FOR_HEADER), 1):
            known = len({usual_role(cell) for cell in cells} - {None})
            filled = sum(bool(cell.strip()) for cell in cells)
            # One known word in a narrow title ("Date:, 1 May") must not beat the real header.
            words = sum(bool(cell.strip()) and parse_number(cell) is None for cell in cells)
            merit = (known if known > 1 else 0, words)
            if filled and (best is None or merit > best[0]):
                best = (merit, separator, row, reader.line_num, cells)
    if best is None:
        raise CompsError(f"{name} is empty.")
    return best[1:]


def _from_text(name: str, text: str) -> Table:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    separator, header_row, header_line, header = _find_header(name, text)
    headers = _clean_headers(name, header)
    body = text.split("\n", header_line)[header_line:] or [""]
    cells = _split_cells(body[0], separator, len(headers) + 1)
    cells = cells.select(pl.all().str.strip_chars().replace("", None))
    if '"' in body[0]:
        _refuse_swallowed_rows(name, cells, separator, header_row)
    cells = _mark_shifted_rows(cells, body[0], separator)
    repeats_header = pl.all_horizontal(
        pl.nth(i).eq_missing(cell.strip() or None) for i, cell in enumerate(header)
    )
    filled = pl.any_horizontal(pl.all().is_not_null()) & ~repeats_header
    cells = cells.with_columns(row=pl.int_range(pl.len()) + header_row + 1, keep=filled)
    *columns, surplus, rows, _ = cells.filter("keep").get_columns()
    named = [
        column.alias(clean)
        for column, clean, given in zip(columns, headers, header, strict=True)
        if given.strip() or column.null_count() < len(column)
    ]
    return Table(name, pl.DataFrame(named), rows, surplus.is_not_null())


def _refuse_swallowed_rows(name: str, cells: pl.DataFrame, separator: str, header_row: int) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    for column in cells:
        broken = column.str.contains("\n", literal=True)
        if broken.any():
            separators = column.str.count_matches(separator, literal=True)
            for row in (broken & (separators >= max(cells.width - 2, 3))).arg_true().head(1):
                raise CompsError(
                    f"{name}: a quote in row {header_row + 1 + row} is not closed there, so other "
                    "rows fall inside it. Remove that quote."
                )


def _mark_shifted_rows(cells: pl.DataFrame, body: str, separator: str) -> pl.DataFrame:
    """An unquoted separator shifts a row. If the last column was empty, only a count shows it."""
    *_, last, surplus = cells.get_columns()
    if last.null_count() < 0.02 * len(last):
        return cells
    lines = pl.Series([body.removesuffix("\n")]).str.split("\n").explode()
    if len(lines) != cells.height:
        return cells
    fields = 1 + lines.str.replace_all('"[^"]*"', "").str.count_matches(separator, literal=True)
    longer = (fields >= cells.width) & last.is_not_null() & surplus.is_null()
    return (
        cells if longer.sum() > 0.05 * len(longer) else cells.with_columns(surplus.set(longer, ""))
    )


def _split_cells(body: str, separator: str, width: int) -> pl.DataFrame:
    schema = {str(position): pl.String for position in range(width)}
    if f'{separator} "' not in body:
        try:
            return pl.read_csv(
                body.encode(),
                has_header=False,
                separator=separator,
                schema=schema,
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
                raise_if_empty=False,
            )
        except pl.exceptions.ComputeError:
            pass
    # Typed files have inch marks, and spaces before quotes, which only the slower parser takes.
    rows = csv.reader(io.StringIO(body), delimiter=separator, skipinitialspace=True, strict=True)
    return pl.DataFrame([(row + [""] * width)[:width] for row in rows], schema, orient="row")
