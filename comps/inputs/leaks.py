"""Finds attributes that give the price away, such as a price per square foot.

A model would lean on such a column entirely, and no real subject has it.
"""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from comps.inputs.areas import area_header
from comps.inputs.roles import is_unit_price
from comps.inputs.schema import NUMBER, TEXT, Schema

_SAMPLE = 400
_SCREENED = 80
_FEWEST_ROWS = 25
_TOLERANCE = 0.012  # Of the log price: room for rounding, and far below any honest model's error.
# Each with whether the order of the two makes no difference.
_RELATIONS = (("times", np.multiply, True), ("over", np.divide, False), ("plus", np.add, True))
_PRICE_WORDS = re.compile(r"price|prix|pre[cç]|value|[$€£฿/]|\bper\b|pp?sf|ppm|ราคา|บาท", re.I)


def find_leaks(sales: pl.DataFrame, schema: Schema) -> dict[str, str]:
    """Each leaking attribute, with how it gives the price."""
    # By content, so that the order of the rows cannot change the verdict.
    keys = sales.select("lat", "lon", "price").hash_rows().to_numpy()
    rows = np.argpartition(keys, min(_SAMPLE, len(keys)) - 1)[:_SAMPLE]
    sample = sales[rows[np.argsort(keys[rows])]]
    price, area = sample["price"].to_numpy(), schema.headers.get("land_area")
    if _is_constant(np.log(price)):
        return {}
    leaks = {
        attribute.name: "it follows the price by itself"
        for attribute in schema.attributes
        if attribute.kind != TEXT and attribute.name != area
        if _orders_prices(sample[attribute.name], price)
    }
    numbers = {
        a.name: np.where(sample[a.name].to_numpy() > 0, sample[a.name].to_numpy(), np.nan)
        for a in schema.attributes
        if a.kind == NUMBER and a.name not in leaks
    }
    for one, other, how in _relations(numbers, price):
        if one in leaks or other in leaks:
            continue
        if how == "plus":
            derived = [one, other]
        else:
            derived = [max((one, other), key=lambda n: _looks_derived(n, numbers, area))]
        leaks |= dict.fromkeys(derived, f"{one} {how} {other} gives the price")
    by_name = (name for name in numbers if name not in leaks and is_unit_price(name))
    return leaks | dict.fromkeys(by_name, "it is the price per unit of area")


def _is_constant(logs: np.ndarray) -> np.ndarray:
    """Along the last axis: whether most known values are the same, to within rounding."""
    ordered, known = np.sort(logs, axis=-1), np.isfinite(logs).sum(axis=-1)
    middle = np.take_along_axis(ordered, known[..., None] // 2, axis=-1)
    return (known >= _FEWEST_ROWS) & (
        (np.abs(logs - middle) < _TOLERANCE).sum(axis=-1) > 0.7 * known
    )


def _orders_prices(column: pl.Series, price: np.ndarray) -> bool:
    """Whether the column sorts the prices, as a tax, a logarithm or a price band would."""
    rows = pl.DataFrame({"key": column, "price": price}).drop_nulls()
    if column.dtype == pl.String:
        rows = rows.filter(pl.len().over("key") > 2).with_columns(
            key=pl.median("price").over("key")
        )
    if rows.height < _FEWEST_ROWS or rows["key"].n_unique() < 4:
        return False
    agreement = rows.select(pl.corr("key", "price", method="spearman")).item()
    # A few bands cannot correlate that well, but their prices never overlap.
    bands = rows.group_by("key").agg(low=pl.min("price"), high=pl.max("price")).sort("low")
    apart = bool((bands["low"][1:] >= bands["high"][:-1]).all()) and bands.height < rows.height / 5
    return abs(agreement) > 0.998 or apart


def _relations(numbers: dict[str, np.ndarray], price: np.ndarray) -> Iterator[tuple[str, str, str]]:
    """Pairs are many, so each is first tried on a few sales."""
    names = list(numbers)
    values = np.array(list(numbers.values())).reshape(len(names), len(price))
    for at, name in enumerate(names):
        known = np.flatnonzero(np.isfinite(values[at]))
        few = known[:: len(known) // _SCREENED + 1]
        for how, combine, either_way in _RELATIONS:
            start = at + 1 if either_way else 0
            gaps = np.abs(
                np.diff(np.log(combine(values[at, few], values[start:, few]) / price[few]))
            )
            tried = np.isfinite(gaps).sum(axis=1)
            hopeful = start + np.flatnonzero((gaps < 2 * _TOLERANCE).sum(axis=1) >= tried // 6)
            rest = np.log(price / combine(values[at], values[hopeful]))
            yield from ((name, names[other], how) for other in hopeful[_is_constant(rest)])


def _looks_derived(
    name: str, numbers: dict[str, np.ndarray], area: str | None
) -> tuple[bool, bool, float]:
    """Ranks the two of a pair. Failing a name, the real one is more akin to the other columns."""
    logs = {other: np.log(values) for other, values in numbers.items()}
    centred = {
        n: np.nan_to_num(v - np.nansum(v) / max(np.isfinite(v).sum(), 1)) for n, v in logs.items()
    }
    unit = {n: v / (np.linalg.norm(v) or 1) for n, v in centred.items()}
    kinship = sum(float(unit[name] @ v) ** 2 for n, v in unit.items() if n != name)
    is_area = name == area or area_header(name) is not None
    return not is_area, bool(_PRICE_WORDS.search(name.replace("_", " "))), -kinship
