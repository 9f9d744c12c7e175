"""Excel and OpenDocument workbooks."""

from dataclasses import replace
from functools import cache

import fastexcel
import polars as pl

from comps.errors import CompsError
from comps.inputs.grids import (
    ROWS_SEARCHED_FOR_HEADER,
    Table,
    clean_headers,
    grid_table,
    header_merit,
    refuse_too_wide,
)
from comps.inputs.parts import Part, choose_part


def read_workbook(part: Part, content: bytes) -> Table:
    try:
        return _read_sheet(part, fastexcel.read_excel(content))
    except fastexcel.FastExcelError as error:
        raise CompsError(
            f"{part.path.name}: not a readable workbook ({str(error).splitlines()[0]}). Save it "
            "again as .xlsx, with no password."
        ) from None


def _read_sheet(part: Part, book: fastexcel.ExcelReader) -> Table:
    @cache
    def text_of(sheet: str) -> pl.DataFrame:
        loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string")
        refuse_too_wide(part.path.name, loaded.width)
        return pl.DataFrame(loaded).select(pl.all().str.strip_chars().replace("", None))

    filled = (sheet for sheet in book.sheet_names if text_of(sheet).height)
    sheets = book.sheet_names if part.wanted else list(filled)
    sheet = choose_part(part, "sheet", sheets, lambda sheet: _find_header(text_of(sheet))[1])
    name = part.path.name + f"#{sheet}" * (len(sheets) > 1)
    if (text := text_of(sheet)).is_empty():
        raise CompsError(f"{name} is empty.")
    row, header = _find_header(text)
    table = grid_table(name, header, row, text.slice(row).with_columns(pl.lit(None, pl.String)))
    if table.cells.is_empty():
        return table
    # A column of real numbers has no decimal mark to misread, and text would round it.
    typed = book.load_sheet(sheet, header_row=None, skip_rows=row, schema_sample_rows=None)
    numbers = [
        _whole_if_possible(column[table.rows - row - 1].alias(clean))
        for column, clean in zip(pl.DataFrame(typed), clean_headers(name, header), strict=True)
        if column.dtype.is_numeric()
        and clean in table.cells
        and column.count() == table.cells[clean].count()
    ]
    return replace(table, cells=table.cells.with_columns(numbers))


def _find_header(text: pl.DataFrame) -> tuple[int, list[str]]:
    rows = [[cell or "" for cell in row] for row in text.head(ROWS_SEARCHED_FOR_HEADER).rows()]
    return max(enumerate(rows, 1), key=lambda found: header_merit(found[1]), default=(0, []))


def _whole_if_possible(numbers: pl.Series) -> pl.Series:
    whole = numbers.cast(pl.Int64, strict=False)
    return whole if whole.eq_missing(numbers).all() else numbers
