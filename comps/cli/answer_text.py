"""An answer laid out for a terminal: the value, the comparables, then the adjustment grid."""

import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from comps.api.answer import Answer
from comps.cli.output import aligned, cell_text, printable, shortened
from comps.report.grid import grid_lines, gross_adjustment, money_text, net_adjustment

_COMPARED = {
    "fsd": ".1%",
    "mean_similarity": ".2f",
    "mean_gross_adjustment": ".0%",
    "mean_distance_m": ",.0f",
}
_short = partial(shortened, width=18)
_COLUMNS_PER_COMPARABLE = 19

_LEGEND = (
    "net, gross: the adjustments, with and without their signs. "
    "similarity: the chance that the two prices are close."
)
Money = Callable[..., str]


def answer_text(answer: Answer) -> str:
    money = partial(money_text, beside=answer.value)
    broken = [
        f"{c['sale_id']} is pinned against a rule: {', '.join(c['breaks'])}."
        for c in answer.comps
        if c["breaks"]
    ]
    notes = (f"* {printable(note)}" for note in (*answer.notes, *answer.overrides, *broken))
    parts = [_heading(answer, money), "\n".join(notes), _comparison(answer, money)]
    if answer.comps:
        width = os.get_terminal_size().columns if sys.stdout.isatty() else 125
        across = max(1, (width - 30) // _COLUMNS_PER_COMPARABLE)
        parts.append(f"{_summary(answer, money)}\n{_LEGEND}")
        parts += [
            _grid(answer, at, at + across, money) for at in range(0, len(answer.comps), across)
        ]
    if answer.history:
        sales = [
            [cell_text(s["sale_id"]), s["date"] or "", money(s["price"])] for s in answer.history
        ]
        parts.append("This parcel's own sales\n" + aligned(sales, [False, False, True]))
    return "\n\n".join(part for part in parts if part)


def _heading(answer: Answer, money: Money) -> str:
    subject = answer.subject
    value = f"none ({answer.status})"
    if answer.value is not None:
        value = f"{money(answer.value)}   80% range {money(answer.low)} to {money(answer.high)}"
    parcel = f", parcel {cell_text(subject['parcel_id'])}" if subject["parcel_id"] else ""
    rows = [
        ["Value", value],
        ["FSD", f"{answer.fsd:.1%}" if answer.fsd else ""],
        [
            f"Per {answer.area_unit or 'area'}",
            f"{answer.value_per_area:,.2f}" if answer.value_per_area else "",
        ],
        ["As of", answer.date or ""],
        ["Subject", f"{subject['lat']:.6f}, {subject['lon']:.6f}{parcel}"],
        ["Build", answer.build],
    ]
    return aligned([row for row in rows if row[1]], [False, False])


def _comparison(answer: Answer, money: Money) -> str:
    if answer.comparison is None:
        return ""
    rows = [["comparables", "value", "FSD", "similarity", "gross", "metres"]]
    for label, side in (
        ("yours", answer.comparison["own"]),
        ("the model's", answer.comparison["comps"]),
    ):
        if side["value"] is not None:
            figures = (format(side[name], style) for name, style in _COMPARED.items())
            rows.append([label, money(side["value"]), *figures])
    return (
        aligned(rows, [False] + [True] * 5) + f"\nIn both lists: {len(answer.comparison['shared'])}"
    )


def _summary(answer: Answer, money: Money) -> str:
    header = [
        "#",
        "sale",
        "date",
        "metres",
        "price",
        "net",
        "gross",
        "adjusted",
        "similarity",
        "weight",
    ]
    rows = [
        [
            str(rank),
            cell_text(comp["sale_id"]),
            comp["date"] or "",
            f"{comp['distance_m']:,.0f}",
            money(comp["price"]),
            f"{net_adjustment(comp):+z.0%}",
            f"{gross_adjustment(comp):.0%}",
            money(comp["adjusted_price"]),
            f"{comp['similarity']:.2f}",
            f"{comp['weight']:.3f}",
        ]
        for rank, comp in enumerate(answer.comps, 1)
    ]
    return aligned([header, *rows], [True, False, False] + [True] * 7)


def _grid(answer: Answer, start: int, end: int, money: Money) -> str:
    comps, subject = answer.comps[start:end], answer.subject

    def row(label: str, own: str, cells: Callable[[dict[str, Any]], tuple[str, str]]) -> list[str]:
        return [label, own, *(text for comp in comps for text in cells(comp))]

    def line(name: str) -> list[str]:
        own = _short(subject["attributes"].get(name)) + "?" * (name in subject["assumed"])
        return row(
            _short(name),
            own,
            lambda c: (_short(c["attributes"].get(name)), money(c["adjustments"].get(name), "+")),
        )

    label, per_area = f"per {answer.area_unit or 'area'}", []
    if answer.value_per_area:
        per_area.append(row(label, "", lambda comp: ("", f"{comp['price_per_area']:,.2f}")))
    numbers = (text for at in range(len(comps)) for text in ("", f"#{start + at + 1}"))
    rows = [
        ["? = assumed" if subject["assumed"] else "", "subject", *numbers],
        row("price", "", lambda comp: ("", money(comp["price"]))),
        *per_area,
        *map(line, grid_lines(answer.comps)),
        row("adjusted price", "", lambda comp: ("", money(comp["adjusted_price"]))),
    ]
    return aligned(rows, [False] + [True] * (1 + 2 * len(comps)))
