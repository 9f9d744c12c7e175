"""An evaluation's scores laid out for a terminal."""

from typing import Any

import polars as pl

from comps.cli.output import aligned, cell_text
from comps.evaluation.breakdown import OVERALL
from comps.evaluation.methods import COMPS
from comps.evaluation.ratio_study import PASS_BANDS
from comps.report.scores import ACCURACY, BANDS, BRIEF, COLUMNS

_MOST_ROWS = 25


def _cell(row: dict[str, Any], name: str, intervals: bool) -> str:
    if row[name] is None:
        return "-"
    style = COLUMNS[name][1]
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
    header = [cell_text(title), *(COLUMNS[name][0] for name in names)]
    return aligned([header, *lines], [False] + [True] * len(names))


def evaluation_text(scores: pl.DataFrame) -> str:
    overall, first = scores.filter(grouping=OVERALL), scores.row(0, named=True)
    parts = [
        f"{first['sales']:,} sales held out by the {first['split']} split. Errors are in %.",
        _table(overall, "method", "method", ACCURACY),
        f"coverage: the most sales that can be valued at a MAPE of {first['at_mape']:g}% or less.\n"
        "pair AUC: on random pairs within the radius. Only comps sees the other sale's price.",
        _table(overall, "ratio study (95% intervals)", "method", list(PASS_BANDS), intervals=True),
        f"! outside the usual band: {BANDS}.",
    ]
    ours = scores.filter(pl.col("method") == COMPS, pl.col("grouping") != OVERALL)
    for (grouping,), rows in ours.group_by("grouping", maintain_order=True):
        title = f"comps by {grouping.removeprefix('by ')}"
        if rows.height > _MOST_ROWS:
            title, rows = f"{title}, largest {_MOST_ROWS}", rows.top_k(_MOST_ROWS, by="sales")
        parts.append(_table(rows, title, "label", BRIEF))
    parts.append(
        f"Every figure, for every method, is in the evaluations table, as run {first['run']}."
    )
    return "\n\n".join(parts)
