"""Repeats and order among millions of rows, found through one number for each row."""

import numpy as np
import polars as pl


def repeated_rows(rows: pl.DataFrame, *key: str, times: int = 2) -> np.ndarray:
    """Where, in order, the rows are whose key may stand `times` times or more. None is missed."""
    hashes = np.bitwise_xor.reduce([rows[name].hash(at).to_numpy() for at, name in enumerate(key)])
    ordered = np.sort(hashes)
    repeated = np.unique(ordered[times - 1 :][ordered[times - 1 :] == ordered[: 1 - times]])
    if not len(repeated):
        return np.zeros(0, np.int64)
    return pl.Series(hashes).is_in(pl.Series(repeated).implode()).arg_true().to_numpy()


def one_order(sales: pl.DataFrame) -> np.ndarray:
    """By date, whatever the file's order, so that the same sales always train the same model."""
    day = sales["date"].to_physical().fill_null(0).to_numpy().astype(np.int64)
    order, tied, group = np.arange(sales.height), np.arange(sales.height), day
    # Each pass sorts one integer, which is quick, among the rows that are still tied.
    for name in ("lat", "lon"):
        rows = order[tied]
        key = (group << 38) + ((sales[name].to_numpy()[rows] + 180) * 2**29).astype(np.int64)
        ranked = np.argsort(key)
        order[tied], key = rows[ranked], key[ranked]
        same = key[1:] == key[:-1]
        still = np.flatnonzero(np.append(same, False) | np.append(False, same))
        tied, group = tied[still], np.cumsum(np.append(True, ~same))[still]
    ties = sales.select("price", "sale_id")[order[tied]].with_columns(group=group)
    ranked = ties.select(pl.arg_sort_by("group", "price", "sale_id")).to_series().to_numpy()
    order[tied] = order[tied][ranked]
    return order
