"""Lays out line charts in pixels, for the `chart` macro to draw."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 16, 8, 20
_TITLE = 14

Numbers = Sequence[float] | np.ndarray


class Axis(NamedTuple):
    title: str
    low: float
    high: float
    ticks: dict[float, str]


class Series(NamedTuple):
    """`style` is a CSS class. `intervals` has a low and a high for each point, if any."""

    name: str
    x: Numbers
    y: Numbers
    style: str
    line: bool = True
    dots: bool = False
    intervals: Sequence[tuple[float, float]] = ()


class Drawn(NamedTuple):
    """`line` and `dots` are SVG paths."""

    name: str
    style: str
    line: str
    dots: str


class Chart(NamedTuple):
    """`frame` is the left, top, right and bottom of the plot, and `band` the top and bottom."""

    width: int
    height: int
    frame: tuple[float, float, float, float]
    titles: tuple[str, str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    band: list[float]
    series: list[Drawn]


def round_below(amount: float) -> float:
    """The greatest of 1, 2 or 5 times a power of ten that is no more than the amount."""
    power = 10.0 ** math.floor(math.log10(amount))
    return power * max(step for step in (1, 2, 5) if step == 1 or step * power <= amount)


def number_axis(title: str, values: Numbers) -> Axis:
    """An axis that covers the values, from one round number to another."""
    low, high = float(np.min(values)), float(np.max(values))
    step = round_below(max(high - low, abs(high) / 50, 1e-3) / 3)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    ticks = {count * step: f"{count * step:,.6g}" for count in range(first, last + 1)}
    return Axis(title, first * step, last * step, ticks)


def date_axis(first_day: int, last_day: int) -> Axis:
    months = np.arange(*(np.array([first_day - 1, last_day], "M8[D]").astype("M8[M]") + 1))
    step = next(n for n in (1, 2, 3, 6, 12, 24, 60, 120, 1200) if len(months) <= 4.5 * n)
    ticks = {
        float(month.astype("M8[D]").astype(int)): str(month)[: 7 if step < 12 else 4]
        for month in months[months.astype(int) % step == 0]
    }
    return Axis("", first_day, max(last_day, first_day + 1), ticks)


def dots_path(x: Numbers, y: Numbers) -> str:
    """Strokes of no length, which round caps turn into dots."""
    return "".join(f"M{a:.1f} {b:.1f}h0" for a, b in zip(x, y, strict=True))


def line_path(x: Numbers, y: Numbers) -> str:
    points = (f"{a:.1f} {b:.1f}" for a, b in zip(x, y, strict=True))
    return "M" + "L".join(points) if len(x) else ""


def chart(
    x: Axis,
    y: Axis,
    series: Sequence[Series],
    size: tuple[int, int] = (340, 230),
    band: Sequence[float] = (),
) -> Chart:
    """`band` shades a range of y."""
    width, height = size
    right, bottom = width - _RIGHT, height - _BOTTOM - _TITLE * bool(x.title)

    def across(values: Numbers) -> list[float]:
        return list(np.interp(values, (x.low, x.high), (_LEFT, right)).round(1).tolist())

    def down(values: Numbers) -> list[float]:
        return list(np.interp(values, (y.low, y.high), (bottom, _TOP)).round(1).tolist())

    def drawn(one: Series) -> Drawn:
        xs, ys = across(one.x), down(one.y)
        bars = (
            line_path([at] * 2, down(ends)) for at, ends in zip(xs, one.intervals, strict=False)
        )
        line = (line_path(xs, ys) if one.line else "") + "".join(bars)
        return Drawn(one.name, one.style, line, dots_path(xs, ys) if one.dots else "")

    return Chart(
        width,
        height,
        (_LEFT, _TOP, right, bottom),
        (x.title, y.title),
        list(zip(across(list(x.ticks)), x.ticks.values(), strict=True)),
        list(zip(down(list(y.ticks)), y.ticks.values(), strict=True)),
        sorted(down(band)),
        [drawn(one) for one in series if len(one.x)],
    )
