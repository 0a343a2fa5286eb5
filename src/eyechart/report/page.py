"""The self-contained report, its figures as files, and a summary for notebooks."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path

from markupsafe import Markup

from eyechart.core.records import RunData
from eyechart.report.cells import Panel
from eyechart.report.charts import design, mechanisms, scores
from eyechart.report.charts.chart import Chart
from eyechart.report.examples import Pictures
from eyechart.report.findings import caution_findings, main_findings
from eyechart.report.html.explorer import explorer_json
from eyechart.report.html.parts import part, table_html, templates
from eyechart.report.html.sections import build_page, overview_html
from eyechart.report.outputs import check_output, writing_output
from eyechart.report.runs import panels_of, study_of, unfinished
from eyechart.report.tables import cell_rows

_UNSAFE = re.compile(r"[^\w.-]+")
_PANEL_CHARTS = (
    *(scores.ranking, scores.curves, scores.strategies, scores.defences),
    *(mechanisms.boxes, mechanisms.iou_against_pdr, mechanisms.attention, mechanisms.entropy),
    mechanisms.gallery,
)


def write_report(runs: Sequence[RunData], path: Path) -> None:
    check_output(path, "report")
    panels = panels_of(runs)
    pictures = Pictures(panels)
    page = build_page(runs, panels, pictures)
    script = _asset("page.js")
    html = (
        templates()
        .get_template("page.html")
        .render(
            title=_title(runs, panels),
            notices=unfinished(runs),
            panels=panels,
            page=page,
            style=_asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            explorer=Markup(explorer_json(page.panels, pictures)),
        )
    )
    with writing_output(path, "report") as file:
        file.write(html.encode(errors="replace"))


def _asset(name: str) -> Markup:
    return Markup((files("eyechart.report.html") / "templates" / name).read_text("utf-8"))


def _title(runs: Sequence[RunData], panels: Sequence[Panel]) -> str:
    if title := len(runs) == 1 and study_of(runs[0]).get("title"):
        return str(title)
    models = list(dict.fromkeys(panel.model for panel in panels))
    if len(models) == 1:
        return f"How robust is {models[0]}?"
    return f"How robust are these {len(models)} models?" if models else "No records yet"


def write_figures(runs: Sequence[RunData], folder: Path) -> list[Path]:
    from eyechart.report.charts.canvas import save

    charts = [
        (chart, [folder / f"{_UNSAFE.sub('-', name)}.{kind}" for kind in ("pdf", "png")])
        for name, chart in _named_charts(panels_of(runs))
        if chart.plots
    ]
    written = [path for _, paths in charts for path in paths]
    for path in written:
        check_output(path, "figure")
    for chart, paths in charts:
        save(chart, paths)
    return written


def _named_charts(panels: Sequence[Panel]) -> Iterator[tuple[str, Chart]]:
    """Numbers keep apart the panels whose shortened names are alike."""
    for number, panel in enumerate(panels, 1):
        about = f"{number}-{panel.model[-30:]}-{panel.data.name[-20:]}-" if len(panels) > 1 else ""
        for chart in (make(panel) for make in _PANEL_CHARTS):
            yield about + chart.name, chart
    yield from ((chart.name[:60], chart) for chart in design.by_axes(panels))


def summary_html(runs: Sequence[RunData]) -> str:
    """Plain elements, which take on the notebook's own theme."""
    panels = panels_of(runs)
    explanation = "Brackets hold 95% intervals. PDR is the share of the clean score that is lost."
    explanation = " ".join([*unfinished(runs), explanation])
    hidden = dict.fromkeys(["attacked", "clean_paired"])
    table = table_html("Scores", explanation, cell_rows(panels), headings=hidden)
    if len(panels) != 1:
        return str(part("notebook", [], overview_html(panels) + table))
    return str(part("notebook", [*main_findings(panels[0]), *caution_findings(panels[0])], table))
