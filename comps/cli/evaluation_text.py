"""An evaluation's scores laid out for a terminal."""

from typing import Any

import polars as pl

from comps.cli.output import aligned, cell_text
from comps.evaluation.breakdown import OVERALL
from comps.evaluation.methods import COMPS
from comps.evaluation.ratio_study import PASS_BANDS

_MOST_ROWS = 25
_COLUMNS = {
    "sales": ("sales", ",d"),
    "hit_rate": ("valued", ".1f"),
    "mape": ("MAPE", ".2f"),
    "median_error": ("median", ".2f"),
    "mean_log_error": ("log error", ".4f"),
    "within_10": ("in 10%", ".1f"),
    "within_20": ("in 20%", ".1f"),
    "range_coverage": ("in range", ".1f"),
    "range_width": ("width", ".1f"),
    "pair_auc": ("pair AUC", ".3f"),
    "coverage_at_mape": ("coverage", ".1f"),
    "median_ratio": ("median ratio", ".3f"),
    "cod": ("COD", ".1f"),
    "prd": ("PRD", ".3f"),
    "prb": ("PRB", "+.3f"),
}
_BRIEF = ("sales", "hit_rate", "mape", "median_error", "range_coverage", "pair_auc", *PASS_BANDS)


def _cell(row: dict[str, Any], name: str, intervals: bool) -> str:
    if row[name] is None:
        return "-"
    style = _COLUMNS[name][1]
    text = format(row[name], style)
    if name not in PASS_BANDS:
        return text
    text += " " if row[f"{name}_passes"] else "!"
    low, high = (format(row[f"{name}_{end}"], style) for end in ("low", "high"))
    return f"{text} ({low} to {high})" if intervals else text


def _table(
    rows: pl.DataFrame, title: str, key: str, names: list[str], intervals: bool = False
) -> str:
    lines = [
        [cell_text(row[key]), *(_cell(row, name, intervals) for name in names)]
        for row in rows.iter_rows(named=True)
    ]
    header = [cell_text(title), *(_COLUMNS[name][0] for name in names)]
    return aligned([header, *lines], [False] + [True] * len(names))


def evaluation_text(scores: pl.DataFrame) -> str:
    overall, first = scores.filter(grouping=OVERALL), scores.row(0, named=True)
    accuracy = [name for name in _COLUMNS if name not in ("sales", *PASS_BANDS)]
    bands = ", ".join(
        f"{_COLUMNS[n][0]} {low:g} to {high:g}" for n, (low, high) in PASS_BANDS.items()
    )
    parts = [
        f"{first['sales']:,} sales held out by the {first['split']} split. Errors are in %.",
        _table(overall, "method", "method", accuracy),
        f"coverage: the most sales that can be valued at a MAPE of {first['at_mape']:g}% or less.\n"
        "pair AUC: on random pairs within the radius. Only comps sees the other sale's price.",
        _table(overall, "ratio study (95% intervals)", "method", list(PASS_BANDS), intervals=True),
        f"! outside the usual band: {bands}.",
    ]
    ours = scores.filter(pl.col("method") == COMPS, pl.col("grouping") != OVERALL)
    for (grouping,), rows in ours.group_by("grouping", maintain_order=True):
        title = f"comps by {grouping.removeprefix('by ')}"
        if rows.height > _MOST_ROWS:
            title, rows = f"{title}, largest {_MOST_ROWS}", rows.top_k(_MOST_ROWS, by="sales")
        parts.append(_table(rows, title, "label", list(_BRIEF)))
    parts.append(
        f"Every figure, for every method, is in the evaluations table, as run {first['run']}."
    )
    return "\n\n".join(parts)
