"""Decides what each attribute column is, and reads it as that."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from comps.inputs import cells
from comps.inputs.columns import holds_dates, map_distinct, to_numbers, to_text, unreadable
from comps.inputs.schema import CATEGORY, NUMBER, TEXT, Attribute, Schema

_POSTCODE = re.compile(r"\bzip(code|5)?\b|post ?code|postal|\bplz\b|\bcep\b|ไปรษณีย์")
_FREE_TEXT = re.compile(
    r"\b(address|adresse|url|link|remarks?|notes?|comments?|buyer|seller|grantor|grantee)\b"
    r"|^(owner|agent)?( ?name)?$|^unnamed|^(id|index|fid|objectid|row|no)$|ที่อยู่"
)
_ID = re.compile(r"(id|\b(no|nr|num|number|ref|key|code))$")
_SAMPLED_CELLS = 2000


def infer_kind(column: pl.Series, decimal: str) -> str:
    words = re.sub(r"[_\W]+(?<![\u0e00-\u0e7f])", " ", cells.fold(column.name)).strip()
    if _FREE_TEXT.search(words) or column.dtype.is_temporal():
        return TEXT
    filled = column.drop_nulls()
    sample = filled.gather_every(len(filled) // _SAMPLED_CELLS + 1)
    text = to_text(sample).drop_nulls()
    if text.is_empty():
        return TEXT
    if _POSTCODE.search(words):
        return CATEGORY
    if holds_dates(text):
        return TEXT
    numbers = to_numbers(sample, decimal)
    padded_codes = text.str.contains(r"^0\d+$").sum() > 0.02 * len(text)
    words_among = sample.filter(unreadable(sample, numbers))
    # Many different numbers and a word or two, such as "not stated", are numbers with gaps.
    measured = numbers.n_unique() > 12 and words_among.n_unique() <= 3
    if _ID.search(words) and text.n_unique() > max(20, len(text) / 2):
        return TEXT
    if (numbers.count() > 4 * len(words_among) or measured) and not padded_codes:
        return TEXT if _counts_rows(column, numbers, decimal) else NUMBER
    distinct = text.unique()
    return TEXT if len(distinct) > max(20, 0.9 * len(text)) else CATEGORY


def _counts_rows(column: pl.Series, sample: pl.Series, decimal: str) -> bool:
    steps = sample.diff().drop_nulls()
    if len(steps) < 20 or not (steps > 0).all():
        return False
    return bool((to_numbers(column, decimal).diff() == 1).sum() > 0.9 * len(column))


def read_attribute(column: pl.Series, kind: str, decimal: str) -> pl.Series:
    return to_numbers(column, decimal) if kind == NUMBER else to_text(column)


def with_levels(attribute: Attribute, column: pl.Series) -> Attribute:
    """Append the column's new categories, most common first, each in its commonest spelling."""
    if attribute.kind != CATEGORY:
        return attribute
    counted = column.drop_nulls().alias("level").value_counts().sort("level").iter_rows()
    spelling: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for level, count in sorted(counted, key=lambda pair: -pair[1]):
        spelling.setdefault(key := cells.category_key(level), level)
        totals[key] += count
    new = sorted(totals.keys() - attribute.codes.keys(), key=lambda key: (-totals[key], key))
    return replace(attribute, levels=attribute.levels + [spelling[key] for key in new])


def category_codes(column: pl.Series, attribute: Attribute) -> pl.Series:
    return map_distinct(column, lambda t: attribute.codes.get(cells.category_key(t)), pl.UInt32)


def attribute_matrix(frame: pl.DataFrame, schema: Schema) -> np.ndarray:
    """The modelled attributes as float32 [rows, attributes]: numbers, category codes, NaN gaps."""
    matrix = np.full((frame.height, len(schema.modelled)), np.nan, np.float32)
    for position, attribute in enumerate(schema.modelled):
        if frame.schema.get(attribute.name) == (
            pl.Float64 if attribute.kind == NUMBER else pl.String
        ):
            column = frame[attribute.name]
            column = category_codes(column, attribute) if attribute.kind == CATEGORY else column
            matrix[:, position] = column.cast(pl.Float32).to_numpy()
    return matrix
