"""Whole columns to numbers, dates and labels. polars takes the clean cells, Python the rest."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import polars as pl

from comps.errors import CompsError
from comps.inputs import cells


def map_distinct(column: pl.Series, convert: Callable[[str], Any], dtype: Any) -> pl.Series:
    distinct = column.drop_nulls().unique()
    converted = pl.Series([convert(text) for text in distinct], dtype=dtype)
    if distinct.is_empty():
        return pl.repeat(None, len(column), dtype=dtype, eager=True).alias(column.name)
    return column.replace_strict(distinct, converted, default=None, return_dtype=dtype)


def to_text(column: pl.Series) -> pl.Series:
    """Cells as trimmed text, with null for the usual spellings of empty."""
    text = column.cast(pl.String).str.strip_chars()
    if column.dtype.is_float():
        text = text.str.strip_suffix(".0")
    return text.set(text.str.to_lowercase().is_in(list(cells.EMPTY)).fill_null(False), None)


def to_numbers(column: pl.Series, decimal: str) -> pl.Series:
    """Cells as floats; null where there is none."""
    if column.dtype.is_numeric():
        numbers = column.cast(pl.Float64)
    else:
        text = column.cast(pl.String)
        numbers = text.cast(pl.Float64, strict=False)
        if decimal == "," or numbers.null_count() > text.null_count():
            numbers = _spelled_numbers(text, decimal)
    return numbers.set(~(numbers.abs() < cells.LARGEST).fill_null(True), None)


def _without_unit(text: pl.Series) -> pl.Series:
    """Drop a unit, as in `130 m2`, if the column uses only one."""
    units = text.drop_nulls().head(2000).str.extract(rf"\d\s*({cells.UNIT})$").drop_nulls()
    spellings = {re.sub(r"\W", "", cells.fold(unit)) for unit in units.unique()}
    if len(spellings) != 1:
        return text
    same = "|".join(pl.escape_regex(unit) for unit in units.unique())
    return text.str.replace(rf"\s*({same})$", "")


def _spelled_numbers(text: pl.Series, decimal: str) -> pl.Series:
    text = _without_unit(text)
    marked = text.filter(text.str.contains("[.,]")).head(2000).unique()
    proven = Counter(cells.decimal_mark(cell) for cell in marked)
    if proven["."] != proven[","]:
        decimal = max(".,", key=proven.__getitem__)
    plain = text
    if decimal == ",":
        plain = text.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    rest = text.set(numbers.is_not_null(), None)
    return numbers.fill_null(
        map_distinct(rest, lambda t: cells.parse_number(t, decimal), pl.Float64)
    )


def to_dates(column: pl.Series, order: str | None, source: str) -> pl.Series:
    """Cells as dates. Day or month first is decided once, for the whole column."""
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        return column.dt.date()
    text = to_text(column)
    if text.head(1000).str.contains(r"^\d{4}-\d\d-\d\d[T ]").any():
        text = text.str.replace(r"^(\d{4}-\d\d-\d\d)[T ].*", "$1")
    day_first = map_distinct(text, lambda t: cells.parse_date(t, day_first=True), pl.Date)
    month_first = map_distinct(text, lambda t: cells.parse_date(t, day_first=False), pl.Date)
    if order is not None:
        return day_first if order == "day-first" else month_first
    for_day = (day_first.is_not_null() & month_first.is_null()).sum()
    for_month = (month_first.is_not_null() & day_first.is_null()).sum()
    open_to_both = text.filter(day_first != month_first)
    if len(open_to_both) and max(for_day, for_month) <= 10 * min(for_day, for_month):
        raise CompsError(
            f"{source}: {open_to_both[0]} in {column.name} could have the day or the month first. "
            "Say which with --date-order day-first or --date-order month-first."
        )
    return (
        day_first.fill_null(month_first)
        if for_day > for_month
        else month_first.fill_null(day_first)
    )


def unreadable(column: pl.Series, parsed: pl.Series) -> pl.Series:
    """True where a cell holds something, but not what `parsed` needed."""
    if parsed.null_count() == column.null_count():
        return pl.repeat(False, len(column), eager=True)
    failed = column.cast(pl.String).set(parsed.is_not_null(), None)
    return ~map_distinct(failed, cells.is_empty, pl.Boolean).fill_null(True)


def holds_dates(column: pl.Series) -> bool:
    """Whether most cells are dates that could be nothing else, as a year or a day number could."""
    text = to_text(column).drop_nulls().head(50)
    spelled = text.filter(text.str.contains(r"^\d{8}$|\d\D+\d+\D+\d|\pL{3}.*\d{4}|^\d{4}-\d\d$"))
    dates = sum(any(cells.parse_date(t, day_first=d) for d in (True, False)) for t in spelled)
    return dates > 0.8 * len(text)
