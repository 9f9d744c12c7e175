"""The price column, as totals."""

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
    _refuse_doubtful_mark(table, column)
    plain = column.cast(pl.Float64, strict=False)
    words = column.filter(plain.is_null())
    if not words.str.contains(_SCALED).any():
        return to_numbers(column, table.decimal)
    digits, scale = column.str.extract_groups(_SCALED).struct.unnest()
    factor = map_distinct(scale, lambda word: _SCALES[word.lower()], pl.Float64)
    scaled = (to_numbers(digits, table.decimal) * factor).round(6)
    return to_numbers(blanked(column, digits.is_not_null()), table.decimal).fill_null(scaled)


def _refuse_doubtful_mark(table: Table, column: pl.Series) -> None:
    """Coordinates keep their points where prices are written 250.000, so they prove nothing."""
    if table.stated_decimal:
        return
    sample = column.gather_every(len(column) // 5000 + 1)
    doubtful = sample.filter(
        sample.str.contains(rf"^\D*[1-9]\d{{0,2}}[{table.decimal}]\d{{3}}\W*$")
    )
    if len(doubtful) and proven_decimal(column) is None:
        thousands = "comma" if table.decimal == "." else "point"
        raise CompsError(
            f"{table.name}: {doubtful[0]} in {column.name} could be thousands or a decimal. Give "
            f"--decimal-mark {thousands} for thousands, or the other mark for a decimal."
        )
