"""Decides what each attribute column is, and reads it as that."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import polars as pl

from comps.inputs import areas, cells
from comps.inputs.area_columns import to_areas
from comps.inputs.columns import holds_dates, map_distinct, to_numbers, to_text, unreadable
from comps.inputs.schema import CATEGORY, NUMBER, TEXT, Attribute, Reading, Schema

_POSTCODE = re.compile(r"\bzip(code|5)?\b|post ?code|postal|\bplz\b|\bcep\b|ไปรษณีย์")
_FREE_TEXT = re.compile(
    r"\b(address|adresse|url|link|remarks?|notes?|comments?|buyer|seller|grantor|grantee)\b"
    r"|^(owner|agent)?( ?name)?$|^unnamed|^(id|index|fid|objectid|row|no)$"
    r"|ที่อยู่|หมายเหตุ|เลขที่|^ลำดับ|^ชื่อ$"
    r"|\b(description|phone|e ?mail|photos?)\b"
    r"|\b(endere[cç]o|direcci[oó]n|house number|street (number|name)|legal desc)\b"
    r"|^shape (st)?(area|leng(th)?)$|\bnum[eé]ro$|^(listing|list|selling) (agent|office)"
)
_ID = re.compile(r"(id|\b(no|nr|num|number|ref|key|code))$")
# A number under such a header names something, and its size means nothing.
_LABEL = re.compile(
    r"^code\b|\b(code|id|tract|fips|ward)$|^รหัส|^(neighbou?rhood|nbhd|district|zone)$"
)
_LINK = r"^(https?://|www\.)"
_SENTENCE = 80  # Characters.
_SAMPLED_CELLS = 2000


def infer_kind(column: pl.Series, decimal: str) -> str:
    spaced = cells.fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column.name))
    words = re.sub(r"[_\W]+(?<![\u0e00-\u0e7f])", " ", spaced).strip()
    if _FREE_TEXT.search(words) or column.dtype.is_temporal():
        return TEXT
    filled = column.drop_nulls()
    sample = filled.gather_every(len(filled) // _SAMPLED_CELLS + 1)
    text = to_text(sample).drop_nulls()
    if text.is_empty():
        return TEXT
    if _POSTCODE.search(words):
        return CATEGORY
    if holds_dates(text) or text.str.contains(_LINK).sum() > len(text) / 2:
        return TEXT
    numbers = to_numbers(sample, decimal)
    padded_codes = text.str.contains(r"^0\d+$").sum() > 0.02 * len(text)
    words_among = sample.filter(unreadable(sample, numbers))
    # Many different numbers and a word or two, such as "not stated", are numbers with gaps.
    measured = numbers.n_unique() > 12 and words_among.n_unique() <= 3
    if _ID.search(words) and text.n_unique() > max(20, len(text) / 2):
        return TEXT
    labels = padded_codes or _LABEL.search(words)
    if (numbers.count() > 4 * len(words_among) or measured) and not labels:
        return TEXT if _counts_rows(column, numbers, decimal) else NUMBER
    prose = (text.str.len_chars() > _SENTENCE).sum() > len(text) / 2
    return TEXT if prose or text.n_unique() > max(20, 0.9 * len(text)) else CATEGORY


def _counts_rows(column: pl.Series, sample: pl.Series, decimal: str) -> bool:
    steps = sample.diff().drop_nulls()
    if len(steps) < 20 or not (steps > 0).all():
        return False
    return bool((to_numbers(column, decimal).diff() == 1).sum() > 0.9 * len(column))


def read_attribute(column: pl.Series, kind: str, decimal: str) -> pl.Series:
    if kind == CATEGORY and "zip" in column.name.lower():
        # The four digits after a ZIP code would give each block a category of its own.
        return to_text(column).str.replace(r"^(\d{5})-\d{4}$", "$1")
    return to_numbers(column, decimal) if kind == NUMBER else to_text(column)


def unit_of_bare_numbers(attribute: Attribute, schema: Schema, reading: Reading) -> str | None:
    """`--area-unit`, which speaks of the land area alone."""
    return reading.area_unit if attribute.name == schema.headers.get("land_area") else None


def read_as(
    column: pl.Series, attribute: Attribute, decimal: str, bare_unit: str | None = None
) -> pl.Series:
    """As `read_attribute`, with any area converted to the attribute's unit."""
    unit = attribute.unit or areas.unit_in_header(attribute.name)
    if attribute.kind != NUMBER or unit is None:
        return read_attribute(column, attribute.kind, decimal)
    return to_areas(column, unit, areas.unit_in_header(column.name) or bare_unit or unit, decimal)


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


def with_one_spelling_each(column: pl.Series, attribute: Attribute) -> pl.Series:
    if set(column.unique()) <= {*attribute.levels, None}:
        return column
    return pl.Series(column.name, attribute.levels, pl.String)[category_codes(column, attribute)]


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
