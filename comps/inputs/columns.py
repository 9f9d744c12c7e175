"""Whole columns to numbers, dates and labels. polars takes the clean cells, Python the rest."""

import re
from collections import Counter
from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import polars as pl

from comps.errors import CompsError
from comps.inputs import cells
from comps.progress import log

_EMPTY_AS_WRITTEN = pl.Series(
    [[f(e) for e in cells.EMPTY for f in (str, str.upper, str.title)] + ["NaN", "NaT"]]
)
_SHORT_DATE = r"^(\d\d)[-/.]\d\d[-/.](\d\d)$"
_SHORT_YEAR = r"^(\d\d?[-/. ]\d\d?[-/. ])(\d\d)$"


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
    elif column.dtype.is_decimal():
        text = text.str.replace(r"\.0+$", "")
    return blanked(text, text.is_in(_EMPTY_AS_WRITTEN))


def blanked(column: pl.Series, where: pl.Series) -> pl.Series:
    """With null wherever `where` is true. Mostly it is true nowhere, and then nothing is copied."""
    return column.set(where.fill_null(False), None) if where.any() else column


def to_ids(column: pl.Series, source: str) -> pl.Series:
    """Ids as text. Those that a spreadsheet cut to `1.23457E+11` no longer tell anything apart."""
    text = to_text(column)
    sample = text.gather_every(len(text) // 2000 + 1)
    if sample.str.starts_with('="').any():
        text = text.str.replace(r'^="(.*)"$', "$1")
    if sample.str.contains("E+", literal=True).any():
        cut = text.str.contains(r"^\d([.,]\d+)?E\+\d+$")
        if cut.any():
            log.warning(
                f"{source}: ids in {column.name} that a spreadsheet has rounded count as gaps: "
                f"{cut.sum():,}, such as {text.filter(cut)[0]}. Export that column as text."
            )
        return blanked(text, cut)
    return text


def to_numbers(column: pl.Series, decimal: str) -> pl.Series:
    """Cells as floats; null where there is none."""
    if column.dtype.is_numeric():
        numbers = column.cast(pl.Float64)
    elif decimal == "." and (plain := plain_numbers(column.cast(pl.String))) is not None:
        numbers = plain
    else:
        numbers = _spelled_numbers(column.cast(pl.String), decimal)
    return blanked(numbers, ~(numbers.abs() < cells.LARGEST))


def plain_numbers(text: pl.Series) -> pl.Series | None:
    """None unless every cell is plain. The first few settle it for most columns that are not."""
    for part in (text.head(100), text):
        numbers = part.cast(pl.Float64, strict=False)
        if numbers.null_count() > part.null_count():
            return None
    return numbers


def _without_unit(text: pl.Series) -> pl.Series:
    """Drop a unit, as in `130 m2`, if the column uses only one."""
    units = text.drop_nulls().head(2000).str.extract(rf"\d\s*({cells.UNIT})$").drop_nulls()
    spellings = {re.sub(r"\W", "", cells.fold(unit)) for unit in units.unique()}
    if len(spellings) != 1:
        return text
    same = "|".join(pl.escape_regex(unit) for unit in units.unique())
    return text.str.replace(rf"\s*({same})$", "")


def proven_decimal(text: pl.Series) -> str | None:
    """The decimal mark that a column's own cells prove, if they do."""
    spread = text.gather_every(len(text) // 50_000 + 1)
    marked = spread.filter(spread.str.contains("[.,]"))
    # `1,500` proves nothing, and must not crowd out the one `1,500,000` that does.
    marked = marked.filter(~marked.str.contains(r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"))
    proven = Counter(cells.decimal_mark(cell) for cell in marked.head(500).unique())
    return None if proven["."] == proven[","] else max(".,", key=proven.__getitem__)


def _spelled_numbers(text: pl.Series, decimal: str) -> pl.Series:
    text = _without_unit(text)
    decimal = proven_decimal(text) or decimal
    plain = text
    if decimal == ",":
        plain = text.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count():
        return numbers
    return numbers.fill_null(_grouped_numbers(blanked(text, numbers.is_not_null()), decimal))


def _grouped_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """`$1,250,000` is common enough to be read by polars, since each price is a different text."""
    group = "[, ]" if decimal == "." else "[. ]"
    usual = text.str.contains(rf"^[$€£฿]?[1-9]\d{{0,2}}({group}\d{{3}})*([{decimal}]\d+)?( ?€)?$")
    marks = ["$", "€", "£", "฿", " ", group[1], decimal]
    numbers = text.str.replace_many(marks, [""] * 6 + ["."]).cast(pl.Float64, strict=False)
    if usual.all():
        return numbers
    rest = map_distinct(blanked(text, usual), lambda t: cells.parse_number(t, decimal), pl.Float64)
    return blanked(numbers, ~usual).fill_null(rest)


def to_dates(column: pl.Series, order: str | None, source: str) -> pl.Series:
    """Cells as dates. Day or month first is decided once, for the whole column."""
    if column.dtype == pl.Date or isinstance(column.dtype, pl.Datetime):
        # Read as text, so that a year of the Buddhist era is understood here too.
        column = column.dt.date()
    if column.head(1000).cast(pl.String).str.contains(r"^\d{4}-\d\d-\d\d[T ]").any():
        column = column.cast(pl.String).str.replace(r"^(\d{4}-\d\d-\d\d)[T ].*", "$1")
    distinct = column.drop_nulls().unique().sort()
    if distinct.is_empty():
        return pl.repeat(None, len(column), dtype=pl.Date, eager=True).alias(column.name)
    dates = _distinct_dates(_with_full_years(to_text(distinct), source), order, source)
    return column.replace_strict(distinct, dates, default=None, return_dtype=pl.Date)


def _with_full_years(text: pl.Series, source: str) -> pl.Series:
    """Spell out the two-digit years that a single cell would have read wrongly."""
    first, last = (text.str.extract(_SHORT_DATE, at).cast(pl.Int32, strict=False) for at in (1, 2))
    # In 24-03-05, the field that takes few values, all too large for a month, is the year.
    if (
        last.n_unique() > max(15, 2 * first.n_unique())
        and (first.is_between(13, 39) & (last <= 31)).all()
    ):
        return text.str.replace(_SHORT_DATE, "20${0}")
    # Thai files shorten 2567 to 67, which would otherwise be 1967.
    years = text.str.extract(_SHORT_YEAR, 2).cast(pl.Int32, strict=False).drop_nulls()
    this_year = (date.today().year + cells.BUDDHIST_ERA) % 100
    if years.is_empty() or years.is_between(40, this_year + 1).sum() < 0.95 * len(years):
        return text
    if not re.search(cells.THAI_LETTER, text.name):
        raise CompsError(
            f"{source}: the year {years[0]} in {text.name} could be 19{years[0]}, or 25{years[0]} "
            "of the Buddhist era. Write the years with four digits."
        )
    return text.str.replace(_SHORT_YEAR, "${1}25${2}")


def _distinct_dates(text: pl.Series, order: str | None, source: str) -> pl.Series:
    day_first = map_distinct(text, lambda t: cells.parse_date(t, day_first=True), pl.Date)
    month_first = map_distinct(text, lambda t: cells.parse_date(t, day_first=False), pl.Date)
    if order is not None:
        return day_first if order == "day-first" else month_first
    for_day = (day_first.is_not_null() & month_first.is_null()).sum()
    for_month = (month_first.is_not_null() & day_first.is_null()).sum()
    open_to_both = text.filter(day_first != month_first)
    if len(open_to_both) and max(for_day, for_month) <= 10 * min(for_day, for_month):
        raise CompsError(
            f"{source}: {open_to_both[0]} in {text.name} could have the day or the month first. "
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
        return pl.Series(np.zeros(len(column), bool))
    failed = column.cast(pl.String).set(parsed.is_not_null(), None)
    return ~map_distinct(failed, cells.is_empty, pl.Boolean).fill_null(True)


def holds_dates(column: pl.Series) -> bool:
    """Whether most cells are dates that could be nothing else, as a year or a day number could."""
    text = to_text(column.drop_nulls().head(500)).drop_nulls().head(50)
    spelled = text.filter(text.str.contains(r"^\d{8}$|\d\D+\d+\D+\d|\pL{3}.*\d{4}|^\d{4}-\d\d$"))
    dates = sum(any(cells.parse_date(t, day_first=d) for d in (True, False)) for t in spelled)
    return dates > 0.8 * len(text)
