"""Tables, charts and findings as HTML. All text is escaped by the templates."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import islice
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from eyechart.report.cells import TableRow
from eyechart.report.charts.chart import Chart
from eyechart.report.escaping import shortened
from eyechart.report.frames import number, readable_columns, to_frame, uncertainty

MOST_ROWS = 400
MOST_COLUMNS = 40


def _short(text: object) -> str:
    return shortened(str(text), 300)


def _breakable(text: str) -> Markup:
    """A narrow screen may break a spec between its options."""
    return Markup("<wbr>").join(re.split(r"(?<=[,:+/])(?=[A-Za-z])", _short(text)))


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("eyechart.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "short": _short, "breakable": _breakable}
    environment.globals |= {"MOST_ROWS": MOST_ROWS, "MOST_COLUMNS": MOST_COLUMNS}
    environment.globals["interval"] = uncertainty
    return environment


def part(macro: str, *arguments: Any) -> Markup:
    return Markup(getattr(templates().get_template("parts.html").module, macro)(*arguments))


def table_html(
    title: str,
    explanation: str,
    rows: Iterable[TableRow],
    command: str = "",
    headings: Mapping[str, str | None] | None = None,
    is_folded: bool = False,
) -> Markup:
    """`headings` renames columns, or hides them. Without it, the names are the user's own."""
    listed = list(islice(rows, MOST_ROWS + 1))
    if not listed:
        return Markup()
    columns = readable_columns(to_frame(listed[:MOST_ROWS]))
    names = {n: headings.get(n, n.replace("_", " ")) if headings else n for n in columns}
    shown = [(names[name], column) for name, column in columns.items() if names[name] is not None]
    is_cut = len(listed) > MOST_ROWS or len(shown) > MOST_COLUMNS
    return part("table", title, explanation, shown[:MOST_COLUMNS], command, is_cut, is_folded)


def chart_html(chart: Chart, salt: str) -> Markup:
    if not chart.plots:
        return Markup()
    from eyechart.report.charts.canvas import to_svg

    drawn = [
        (plot.title, Markup(to_svg(plot, chart.size, f"{salt} {chart.name} {at}")))
        for at, plot in enumerate(chart.plots)
    ]
    return part("chart", chart, drawn)
