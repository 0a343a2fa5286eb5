"""Draws charts: as SVG that follows the page's colour scheme, and as PDF and PNG files."""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from eyechart.report.charts.chart import COLOURS, INK, MUTED, PAPER, RULE, Chart, Plot
from eyechart.report.escaping import for_terminal
from eyechart.report.outputs import writing_output

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.parse_math": False,
    "text.color": INK,
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 9,
    "axes.titley": 1.0,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    **dict.fromkeys(["xtick.color", "ytick.color"], MUTED),
    **dict.fromkeys(["xtick.major.size", "ytick.major.size"], 0),
    "legend.frameon": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Conferences refuse the default, Type 3.
}
_THEMED = {
    INK: "ink",
    MUTED: "muted",
    RULE: "rule",
    PAPER: "card",
    **{colour: f"pen{number}" for number, colour in enumerate(COLOURS)},
}
_MOST_PIXELS = 16_000


@contextmanager
def _styled(salt: str | None = None) -> Iterator[None]:
    """The same figures whatever the user's matplotlib settings, which stay as they are."""
    with mpl.rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        mpl.rcParams.update({k: v for k, v in mpl.rcParamsDefault.items() if k != "backend"})
        mpl.rcParams.update(_STYLE | {"svg.hashsalt": salt})
        yield


def to_svg(plot: Plot, size: tuple[float, float], salt: str) -> str:
    """`salt` keeps the ids of this plot apart from the others' in one page."""
    written = io.StringIO()
    with _styled(salt):
        figure = Figure(size, layout="constrained", facecolor="none")
        plot.draw(figure.add_subplot(projection=plot.projection))
        figure.savefig(written, format="svg", dpi=110)
    svg = written.getvalue()
    svg = re.sub(r"<(metadata|style)\b.*?</\1>", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    return re.sub(r"\s*(<[^>]+>)", lambda tag: _for_the_page(tag[1]), svg)


def _for_the_page(tag: str) -> str:
    tag = re.sub(r' id="[\w.]+_\d+"| font-family: [^;"]+;?| xmlns(:\w+)?="[^"]+"', "", tag)
    return re.sub(
        r"(?<=: )#[0-9a-f]{6}",
        lambda colour: f"var(--{_THEMED[colour[0]]})" if colour[0] in _THEMED else colour[0],
        tag,
    )


def save(chart: Chart, paths: list[Path]) -> None:
    across = min(chart.per_row, len(chart.plots))
    down = math.ceil(len(chart.plots) / across)
    width = chart.size[0] * across
    height = (chart.size[1] + 0.3) * down + 0.25 * len(chart.legend) / across
    caption = textwrap.fill(for_terminal(chart.caption), int(width * 17))
    height += 0.13 * len(caption.splitlines())
    with _styled():
        figure = Figure((width, height), layout="constrained")
        for number, plot in enumerate(chart.plots, 1):
            axes = figure.add_subplot(down, across, number, projection=plot.projection)
            plot.draw(axes)
            axes.set_title(textwrap.fill(for_terminal(plot.title), int(chart.size[0] * 13)))
        if chart.legend:
            _add_legend(figure, chart, across)
        # It gives n, and is easy to trim off once a paper's own caption does.
        figure.suptitle(caption, color=MUTED, size=7)
        dpi = min(200, _MOST_PIXELS / height)
        for path in paths:
            with writing_output(path, "figure") as file:
                figure.savefig(file, format=path.suffix[1:], dpi=dpi, bbox_inches="tight")


def _add_legend(figure: Figure, chart: Chart, across: int) -> None:
    handles = [
        Line2D([], [], color=pen.colour, marker=pen.marker, linestyle="")
        for pen in chart.legend.values()
    ]
    names = [for_terminal(name) for name in chart.legend]
    figure.legend(handles, names, loc="outside lower center", ncols=max(across, 2))
