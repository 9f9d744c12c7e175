"""CSV and its kin: any usual separator, encoding and line end."""

import codecs
import csv
import io
import re
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import charset_normalizer
import polars as pl

from comps.errors import CompsError
from comps.inputs.grids import (
    MAX_CELL_BYTES,
    ROWS_SEARCHED_FOR_HEADER,
    Table,
    grid_table,
    header_merit,
    refuse_too_wide,
)
from comps.progress import log

_SEPARATORS = ",;\t|"
_LINES_TO_JUDGE_BY = 30
_HEAD_BYTES = 2 * MAX_CELL_BYTES
# With more to choose from, a table's few accents are taken for some other script.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "cp874"]


class _Header(NamedTuple):
    """`row` counts records and `line` counts line ends, which a quoted cell may hold too."""

    separator: str
    row: int
    line: int
    cells: list[str]


def read_delimited(name: str, content: bytes, encoding: str | None) -> Table:
    try:
        return _read_utf8(name, _as_utf8(name, content, encoding))
    except (LookupError, UnicodeError) as error:
        raise CompsError(f"{name}: {error}. Name the right --encoding.") from None


def _read_utf8(name: str, content: bytes) -> Table:
    if re.search(rb"\r[^\n]", content[:_HEAD_BYTES]):
        content = re.sub(rb"\r*\n|\r", b"\n", content)
    head = codecs.getincrementaldecoder("utf-8-sig")().decode(content[:_HEAD_BYTES])
    header = _find_header(name, head)
    refuse_too_wide(name, len(header.cells))
    quoted = b'"' in content
    body = _split_quickly(content, header)
    untidy = [] if body is None else _untidy_columns(body, content, quoted)
    # Typed files have inch marks, and spaces before quotes, which only the slower parser takes.
    if body is None or any(body[column].str.contains('^ +"').any() for column in untidy):
        body = _split_leniently(name, content, header)
        untidy = body.columns
    body = body.with_columns(pl.col(untidy).str.strip_chars().replace("", None))
    if quoted:
        _refuse_swallowed_rows(name, body, header)
    table = grid_table(name, header.cells, header.row, _mark_shifted_rows(body, content, header))
    return replace(table, cut_row=header.row + body.height) if _is_cut(content, header) else table


def _is_cut(content: bytes, header: _Header) -> bool:
    """The last line has no end and too few cells, though the many lines before it have all."""
    *before, last = content[-_HEAD_BYTES:].split(b"\n")[-_LINES_TO_JUDGE_BY:]
    separator, needed = header.separator.encode(), len(header.cells) - 1
    regular = sum(line.count(separator) >= needed for line in before) == _LINES_TO_JUDGE_BY - 1
    return regular and bool(last) and last.count(separator) < needed


def _as_utf8(name: str, content: bytes, encoding: str | None) -> bytes:
    if encoding is None:
        # Tables are not prose, so odd characters rule nothing out, and least of all valid UTF-8,
        # unless its zero bytes show it to be UTF-16.
        matches = charset_normalizer.from_bytes(content, threshold=99, cp_isolation=_ENCODINGS)
        match = min(matches, key=lambda m: m.encoding != "utf_8" or 0 in content[:9], default=None)
        if match is None:
            raise CompsError(
                f"{name}: not a table that comps reads. If it is text, name --encoding."
            )
        if not (encoding := match.encoding).startswith("utf"):
            log.info(f"{name} is read as {encoding}. If its text looks wrong, name --encoding.")
    # polars checks UTF-8 as it parses, which saves two copies of a large file.
    return content if codecs.lookup(encoding).name == "utf-8" else content.decode(encoding).encode()


def _find_header(name: str, head: str) -> _Header:
    """The likeliest of the first rows, under the likeliest separator. Titles are passed over."""
    found = []
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
        # A wrong separator can make one huge cell. A really huge cell is refused later.
        with suppress(csv.Error):
            for row, cells in enumerate(islice(reader, ROWS_SEARCHED_FOR_HEADER), 1):
                found.append(_Header(separator, row, reader.line_num, cells))
                refuse_too_wide(name, len(cells) if row == 1 else 0)
    if not head.strip(_SEPARATORS + " \r\n"):
        raise CompsError(f"{name} is empty.")
    if not found:
        raise CompsError(f"{name}: row 1 is over the limit of {MAX_CELL_BYTES:,} bytes a cell.")
    return max(found, key=lambda header: header_merit(header.cells))


def _text_columns(header: _Header) -> dict[str, type[pl.String]]:
    """One more than the header has, to catch surplus cells."""
    return {str(position): pl.String for position in range(len(header.cells) + 1)}


def _split_quickly(content: bytes, header: _Header) -> pl.DataFrame | None:
    try:
        return pl.read_csv(
            content,
            has_header=False,
            skip_lines=header.line,
            separator=header.separator,
            schema=_text_columns(header),
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except (pl.exceptions.ComputeError, pl.exceptions.NoDataError):
        return None


def _split_leniently(name: str, content: bytes, header: _Header) -> pl.DataFrame:
    width = len(schema := _text_columns(header))
    text = io.StringIO(b"".join(content.split(b"\n", header.line)[header.line :]).decode())
    rows = csv.reader(text, delimiter=header.separator, skipinitialspace=True, strict=True)
    try:
        return pl.DataFrame([(row + [""] * width)[:width] for row in rows], schema, orient="row")
    except csv.Error as error:
        raise CompsError(
            f"{name}: damaged or cut short at line {header.line + rows.line_num} ({error}). "
            "Look for a quote that is not closed, or export it again."
        ) from None


def _untidy_columns(body: pl.DataFrame, content: bytes, quoted: bool) -> list[str]:
    """Those with spaces around a cell, or a cell of two quotes. Rewriting the rest is slow."""
    if not quoted and content.find(b" ", content.find(b"\n")) < 0:
        return []
    text = pl.all()
    untidy = text.str.starts_with(" ") | text.str.ends_with(" ") | (text.str.len_bytes() == 0)
    return [column.name for column in body.select(untidy.any()) if column.item()]


def _refuse_swallowed_rows(name: str, body: pl.DataFrame, header: _Header) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    # Only a cell with room for a row's separators can hold one.
    longest = body.select(pl.all().str.len_bytes().max())
    for column in body.select(c.name for c in longest if (c.item() or 0) >= body.width - 1):
        if not column.str.contains("\n", literal=True).any():
            continue
        separators = column.str.count_matches(header.separator, literal=True)
        whole_rows = column.str.contains("\n", literal=True) & (
            separators >= max(body.width - 2, 3)
        )
        for row in whole_rows.arg_true().head(1):
            raise CompsError(
                f"{name}: a quote in row {header.row + 1 + row} is not closed there, so other "
                "rows fall inside it. Remove that quote."
            )


def _mark_shifted_rows(body: pl.DataFrame, content: bytes, header: _Header) -> pl.DataFrame:
    """An unquoted separator shifts a row. If the last column was empty, only a count shows it."""
    *_, last, surplus = body.get_columns()
    if not 0.02 * len(last) <= last.null_count() < len(last):
        return body
    lines = pl.read_lines(content).to_series().slice(header.line)
    if len(lines) != body.height:
        return body
    # A shifted row that had an empty last cell ends in a separator, though that cell is filled.
    at = (lines.str.ends_with(header.separator) & last.is_not_null() & surplus.is_null()).arg_true()
    if len(at) > min(0.05 * len(lines), 0.5 * last.count() + 1) or at.is_empty():
        return body
    return body.with_columns(surplus.scatter(at, ""))
