"""Amounts: prices in short or in full, and a mark that could mean thousands or a decimal."""

import polars as pl

from comps.errors import CompsError
from comps.inputs import cells
from comps.inputs.columns import blanked, map_distinct, proven_decimal, to_numbers
from comps.inputs.grids import Table

_SCALES = {"k": 1e3, "m": 1e6, "mm": 1e6, "million": 1e6, "แสน": 1e5, "ล้าน": 1e6, "ลบ.": 1e6}
_SCALED = rf"(?i)^(.*\d)\s*({'|'.join(map(pl.escape_regex, _SCALES))})\s*(?:{cells.CURRENCY})?$"


def to_prices(table: Table, header: str) -> pl.Series:
    """As any number, and also `450K`, `1.2M` and `3.5 ล้านบาท`."""
    column = table.cells[header]
    if column.dtype != pl.String:
        return to_numbers(column, table.decimal)
    refuse_doubtful_mark(table, column)
    if not column.str.contains_any(list(_SCALES), ascii_case_insensitive=True).any():
        return to_numbers(column, table.decimal)
    digits, scale = column.str.extract_groups(_SCALED).struct.unnest()
    factor = map_distinct(scale, lambda word: _SCALES[word.lower()], pl.Float64)
    scaled = (to_numbers(digits, table.decimal) * factor).round(6)
    return to_numbers(blanked(column, digits.is_not_null()), table.decimal).fill_null(scaled)


def refuse_doubtful_mark(table: Table, column: pl.Series, *, may_be_small: bool = False) -> None:
    """Coordinates keep their points where prices are written 250.000, so they prove nothing.

    If the numbers `may_be_small`, 1.250 is doubted only among others such as 980.
    """
    if table.stated_decimal or column.dtype != pl.String:
        return
    sample = column.gather_every(len(column) // 5000 + 1)
    doubtful = sample.filter(
        sample.str.contains(rf"^\D*[1-9]\d{{0,2}}[{table.decimal}]\d{{3}}\W*$")
    )
    if may_be_small and len(doubtful):
        whole = sample.filter(sample.str.contains(r"^\d+$"))
        if whole.str.contains(r"^[1-9]\d\d$").sum() <= len(whole) / 2:
            return
    if len(doubtful) and proven_decimal(column) is None:
        thousands = "comma" if table.decimal == "." else "point"
        raise CompsError(
            f"{table.name}: {doubtful[0]} in {column.name} could be thousands or a decimal. Give "
            f"--decimal-mark {thousands} for thousands, or the other mark for a decimal."
        )
