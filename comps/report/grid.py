"""What the adjustment grid holds, for the terminal and the page alike."""

from typing import Any

Comparable = dict[str, Any]

GENERAL_LINES = {
    "market_time": "Market time",
    "sale_specific": "Sale-specific",
    "location": "Location",
    "imagery": "Imagery",
}


def net_adjustment(comp: Comparable) -> float:
    return float(comp["adjusted_price"] / comp["price"] - 1)


def gross_adjustment(comp: Comparable) -> float:
    return float(sum(map(abs, comp["adjustments"].values())) / comp["price"])


def grid_lines(comps: list[Comparable]) -> list[str]:
    """The lines that have something to show for any of the comparables, in order."""
    general = [name for name in GENERAL_LINES if any(name in c["adjustments"] for c in comps)]
    return general + [
        name
        for name in (comps[0]["attributes"] if comps else ())
        if any(c["attributes"][name] is not None or name in c["adjustments"] for c in comps)
    ]


def money_text(amount: float | None, sign: str = "", *, beside: float | None) -> str:
    """In whole units, unless `beside` shows that prices are written in thousands or millions."""
    decimals = 0 if (beside or 1000) >= 1000 else 3
    return "" if amount is None else f"{amount:{sign}z,.{decimals}f}"
