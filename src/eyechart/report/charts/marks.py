"""The marks that charts share."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from eyechart.report.charts.chart import MUTED, Pen, Plot
from eyechart.report.escaping import for_terminal, shortened
from eyechart.report.frames import left_open, number
from eyechart.report.measures import Statistic, Values, is_defined, is_shown

Bars: TypeAlias = Sequence[tuple[str, Sequence[tuple[Pen, Statistic]]]]
"""Each category's name and bars."""

_WIDTH = 3.9
_BAR = 0.17
_LINE = 0.18
_GAP = 0.09
_AXIS = 0.5
_SHORTEST, _TALLEST = 1.4, 4.0
_LETTERS = 54


def sample_count(estimates: Iterable[Statistic]) -> str:
    """Of the estimates that are drawn."""
    counts = {estimate.n for estimate in estimates if is_shown(estimate)} or {0}
    return f"n = {max(counts)}" if len(counts) == 1 else f"n = {min(counts)} to {max(counts)}"


def estimates_in(bars: Bars) -> list[Statistic]:
    return [estimate for _, own in bars for _, estimate in own if is_shown(estimate)]


def ends_of(estimates: Iterable[Statistic]) -> Values:
    """Rows of values, lows and highs."""
    return np.array([(e.value, e.low, e.high) for e in estimates]).T


def _lines(name: str) -> list[str]:
    """A long spec is cut short, but never the labels in brackets after it."""
    spec, bracket, labels = for_terminal(name).partition(" (")
    if len(name) <= _LETTERS or not bracket:
        return [shortened(for_terminal(name), _LETTERS)]
    return [shortened(spec, _LETTERS), shortened(f"({labels}", _LETTERS)]


def _height(bars: Bars) -> float:
    lines = sum(len(_lines(name)) + sum(e.errors > 0 for _, e in own) for name, own in bars)
    return lines * _LINE + sum(len(own) * _BAR + _GAP for _, own in bars)


def bar_plots(
    panes: Sequence[tuple[str, Bars]],
    label: str,
    digits: int = 1,
    bounds: tuple[float, float] = (-np.inf, 0),
) -> tuple[list[Plot], tuple[float, float]]:
    """Titled plots of horizontal bars on one scale, and the size that they need.

    Intervals are cut at the lower bound, and the scale reaches at least the upper.
    """
    drawn = [estimate for _, bars in panes for estimate in estimates_in(bars)]
    if not drawn:
        return [], (_WIDTH, _AXIS)
    values, lows, highs = np.nan_to_num(ends_of(drawn))
    low, high = max(min(0, *lows), min(bounds[0], *values)), max(bounds[1], *highs)
    height = max(_height(bars) for _, bars in panes)
    draw = partial(_draw_bars, span=(low, high), height=height, label=label, digits=digits)
    return [Plot(title, partial(draw, bars)) for title, bars in panes], (_WIDTH, height + _AXIS)


def _draw_bars(
    bars: Bars, axes: Any, *, span: tuple[float, float], height: float, label: str, digits: int
) -> None:
    """Names stand above their bars, so that long specs fit on a phone."""
    low, high = span
    reach = high - low or 1
    y, by_pen = 0.0, dict[Pen, list[tuple[float, ...]]]()
    for name, own in bars:
        for line in _lines(name):
            axes.text(low, y + _LINE / 2, line, va="center", size=9.5, in_layout=False)
            y += _LINE
        for pen, estimate in own:
            middle, y = y + _BAR / 2, y + _BAR
            if is_defined(estimate):
                by_pen.setdefault(pen, []).append((middle, *ends_of([estimate]).ravel()))
                value = number(estimate.value, digits)
                at = max(estimate.high, 0) + reach * 0.02
                axes.text(at, middle, value, va="center", size=8.5, color=MUTED, in_layout=False)
            if estimate.errors:
                text = left_open(estimate, digits)
                axes.text(low, y + _LINE / 2, text, va="center", color=pen.colour, in_layout=False)
                y += _LINE
        y += _GAP
    for pen, rows in by_pen.items():
        ys, values, lows, highs = np.transpose(rows)
        axes.hlines(ys, 0, values, pen.colour, linewidth=8.5, alpha=0.35, capstyle="butt")
        axes.vlines(np.zeros(len(ys)), ys - _BAR / 2, ys + _BAR / 2, MUTED, linewidth=0.8)
        axes.hlines(ys, lows, highs, pen.colour, linewidth=1.3)
        axes.plot(values, ys, pen.marker, color=pen.colour, markersize=4.5, clip_on=False)
    axes.set(xlim=(low, high + reach * 0.14), ylim=(height, 0), yticks=[], xlabel=label)
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", nbins=5)
    axes.set_xticks([tick for tick in axes.get_xticks() if low <= tick <= high + reach * 0.05])


def in_panes(bars: Bars) -> list[tuple[str, Bars]]:
    """Categories shared over untitled plots: up to three, as a laptop shows, or rows of three."""
    rows = math.ceil(_height(bars) / (3 * _TALLEST))
    count = min(3 * rows, math.ceil(_height(bars) / _SHORTEST), len(bars))
    shares = np.array_split(np.arange(len(bars)), count) if bars else []
    return [("", [bars[place] for place in places]) for places in shares]


def draw_curves(
    curves: Mapping[Pen, Sequence[Statistic]],
    ticks: Sequence[str],
    axes: Any,
    *,
    labels: tuple[str, str],
    top: float,
) -> None:
    places = np.arange(len(ticks))
    for pen, estimates in curves.items():
        values, lows, highs = ends_of(estimates)
        axes.fill_between(places, lows, highs, color=pen.colour, alpha=0.13, linewidth=0)
        axes.plot(places, values, marker=pen.marker, color=pen.colour, markersize=4, clip_on=False)
        for place, own in ((place, own) for place, own in enumerate(estimates) if own.errors):
            axes.vlines(place, own.least, own.most, pen.colour, linestyles="dotted")
            style = {"rotation": 90, "ha": "right", "size": 7, "in_layout": False}
            axes.text(place, top / 50, left_open(own), color=pen.colour, **style)
    every = math.ceil(len(ticks) / 8)
    axes.set_xticks(places[::every], ticks[::every])
    axes.set(ylim=(0, top), xlabel=labels[0], ylabel=labels[1])
    axes.locator_params("y", nbins=4)
    axes.grid(axis="y")
    axes.spines["left"].set_visible(False)
