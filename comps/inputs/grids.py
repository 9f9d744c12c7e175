"""The table that every format becomes, and how a grid of text is cut down to it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from comps.errors import CompsError
from comps.inputs.cells import decimal_mark, parse_number
from comps.inputs.roles import usual_role
from comps.progress import log

MAX_COLUMNS = 2000
MAX_CELL_BYTES = 100_000
ROWS_SEARCHED_FOR_HEADER = 60
_WORDS = r"\pL{2}\S* .*\pL{2}|\p{Thai}{12}"


@dataclass(frozen=True)
class Table:
    """`rows` numbers the rows as a spreadsheet would. `overflowing` marks surplus cells."""

    name: str
    cells: pl.DataFrame
    rows: pl.Series
    overflowing: pl.Series
    stated_decimal: str | None = None
    cut_row: int | None = None

    def misshapen(self) -> dict[str, pl.Series]:
        cut = self.rows.eq_missing(self.cut_row)
        return {"more cells than columns": self.overflowing, "the file ends within it": cut}

    @cached_property
    def decimal(self) -> str:
        """The decimal mark that most cells prove. It settles numbers such as `1,500`."""
        if self.stated_decimal:
            return self.stated_decimal
        sample = self.cells.gather_every(self.cells.height // 40 + 1)
        texts = (c for row in sample.iter_rows() for c in row if isinstance(c, str))
        marks = Counter(decimal_mark(text) for text in texts if "." in text or "," in text)
        return "," if marks[","] > marks["."] else "."


def frame_table(name: str, frame: pl.DataFrame) -> Table:
    """A frame that has its headers already. Rows count from 1."""
    refuse_too_wide(name, frame.width)
    flat = []
    for column in frame:
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Extension):
            log.warning(f"{name}: {column.name} holds no plain numbers or text, and is left out.")
        elif column.dtype in (pl.Categorical, pl.Enum, pl.Null):
            flat.append(column.cast(pl.String))
        else:
            flat.append(column.dt.total_days() if column.dtype == pl.Duration else column)
    headers = clean_headers(name, [column.name for column in flat])
    cells = pl.DataFrame([column.alias(h) for column, h in zip(flat, headers, strict=True)])
    rows = pl.int_range(1, cells.height + 1, eager=True)
    return Table(name, cells, rows, pl.repeat(False, cells.height, eager=True))


def refuse_too_wide(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise CompsError(
            f"{name}: {width:,} columns; the limit is {MAX_COLUMNS:,}. Remove those not needed."
        )


def refuse_long_cells(table: Table) -> None:
    for longest in table.cells.lazy().select(pl.col(pl.String).str.len_bytes().max()).collect():
        if (longest.item() or 0) > MAX_CELL_BYTES:
            column = table.cells[longest.name].str.len_bytes()
            raise CompsError(
                f"{table.name}: {column.name} in row {table.rows[column.arg_max() or 0]} is over "
                f"the limit of {MAX_CELL_BYTES:,} bytes a cell. Shorten it, or remove the column."
            )


def clean_headers(name: str, headers: Sequence[str]) -> list[str]:
    refuse_too_wide(name, len(headers))
    if any(len(header.encode()) > MAX_CELL_BYTES for header in headers):
        raise CompsError(f"{name}: a header is over the limit of {MAX_CELL_BYTES:,} bytes a cell.")
    # polars reads a name in ^...$, or a lone *, as a pattern, and DuckDB ends a name at a NUL.
    spaced = (" ".join(header.replace("\0", " ").split()) for header in headers)
    clean = [header.lstrip("^* ") or f"column_{at}" for at, header in enumerate(spaced, 1)]
    for header, count in Counter(header.casefold() for header in clean).items():
        if count > 1:
            raise CompsError(f"{name}: {count} columns are called {header}. Rename or remove one.")
    return clean


def header_merit(cells: Iterable[str]) -> tuple[int, int, bool]:
    """How much a row looks like the header: by its known names, then by its words."""
    filled = [cell[:200] for cell in cells if cell.strip()][: MAX_COLUMNS + 1]
    known = len({usual_role(cell) for cell in filled} - {None})
    # One known word in a narrow title ("Date:, 1 May") must not beat the real header.
    words = sum(parse_number(cell) is None for cell in filled)
    return known if known > 1 else 0, words, bool(filled)


def grid_table(name: str, header: Sequence[str], header_row: int, body: pl.DataFrame) -> Table:
    """`body` is the text under the header, with one more column for surplus cells."""
    known, words, _ = header_merit(header)
    if not known and words < sum(bool(cell.strip()) for cell in header) / 2:
        raise CompsError(f"{name} has no header. Add a first row that names the columns.")
    headers = clean_headers(name, header)
    rows = pl.int_range(header_row + 1, header_row + 1 + body.height, eager=True)
    if len(passed_over := _rows_without_data(name, header, body, rows)):
        keep = pl.repeat(True, body.height, eager=True).scatter(passed_over, False)
        body, rows = body.filter(keep), rows.filter(keep)
    *columns, surplus = body.get_columns()
    named = [
        column.alias(clean)
        for column, clean, given in zip(columns, headers, header, strict=True)
        if given.strip() or column.null_count() < len(column)
    ]
    return Table(name, pl.DataFrame(named), rows, surplus.is_not_null())


def _rows_without_data(
    name: str, header: Sequence[str], body: pl.DataFrame, rows: pl.Series
) -> pl.Series:
    """Where the empty rows, notices and repeats of the header are."""
    titles = [cell.strip() or None for cell in header]
    # Any one column but the first rules out nearly all rows, and the fullest rules out most.
    probe = min(range(1, len(header)), key=lambda at: body[:, at].null_count(), default=0)
    doubtful = body[:, probe].is_null() | body[:, probe].eq_missing(titles[probe])
    at, few = doubtful.arg_true(), body.filter(doubtful)
    if few.is_empty():
        return at
    first = few[:, 0]
    lone = few.select(pl.all_horizontal(pl.nth(range(1, few.width)).is_null())).to_series()
    again = few.select(pl.all_horizontal(pl.nth(i).eq_missing(t) for i, t in enumerate(titles)))
    # A lone first cell may be a subject's id. A notice is a sentence, longer than any such cell.
    usual = body[:, 0].filter(~doubtful).head(1000).str.len_chars().max() or 0
    notice = lone & first.str.contains(_WORDS) & (first.str.len_chars() > usual)
    notice = notice.fill_null(False) & (len(header) > 2)
    if notice.any():
        log.warning(
            f"{name}: rows passed over as notices: {notice.sum():,}, such as row "
            f"{rows[at.filter(notice)[0]]}, {first.filter(notice)[0][:60]!r}."
        )
    return at.filter((lone & first.is_null()) | notice | again.to_series())
