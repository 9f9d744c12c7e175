"""Repeats and order among millions of rows, found through one number for each row."""

import numpy as np
import polars as pl


def repeated_rows(rows: pl.DataFrame, *key: str | pl.Expr) -> np.ndarray:
    """Where, in order, the rows are whose key may be another's too. No real repeat is missed."""
    hashes = rows.select(*key).hash_rows().to_numpy()
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return np.zeros(0, np.int64)
    return pl.Series(hashes).is_in(pl.Series(repeated).implode()).arg_true().to_numpy()


def in_one_order(sales: pl.DataFrame) -> pl.DataFrame:
    """One order, whatever the file's, so that the same sales always train the same model."""
    by = ["date", "lat", "lon", "price", "sale_id"]
    day = sales["date"].to_physical().fill_null(0).to_numpy().astype(np.int64)
    coarse = (day << 40) + ((sales["lat"].to_numpy() + 90) * 2**32).astype(np.int64)
    order = np.argsort(coarse)
    same = np.diff(coarse[order]) == 0
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(tied):
        ties = sales.select(by)[order[tied]]
        order[tied] = order[tied][ties.select(pl.arg_sort_by(by)).to_series().to_numpy()]
    return sales[order]
