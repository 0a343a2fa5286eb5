"""What the page says, section by section. A section appears when the runs have its data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, islice

import yaml
from markupsafe import Markup

from eyechart.core.records import RunData
from eyechart.report import findings
from eyechart.report.analyses.fields import has_fields
from eyechart.report.cells import CLEAN, Panel, name_of
from eyechart.report.charts import design, mechanisms, scores
from eyechart.report.examples import Pictures, gallery_of
from eyechart.report.findings.replies import field_findings
from eyechart.report.html.explorer import cell_facts
from eyechart.report.html.heat import field_tables, heat_tables
from eyechart.report.html.parts import MOST_ROWS, chart_html, part, table_html
from eyechart.report.pools import grouped, is_swept, level_name
from eyechart.report.runs import run_names, study_of
from eyechart.report.views import ANALYSES, declared_tables

_BYTES = 9_000_000
_MOST_PANELS = 48
_TITLES = {
    "findings": "Findings",
    "tables": "Study tables",
    "scores": "Scores",
    "fields": "Fields",
    "checks": "Controls and audit",
    "strategies": "Strategies",
    "mechanisms": "Boxes and attention",
    "design": "Models and design choices",
    "gallery": "Gallery",
    "samples": "Samples",
    "setup": "What was run",
}
_HEADINGS = {
    "pdr": "PDR",
    "f1": "F1",
    "versus_pdr": "PDR of versus",
    "pdr_difference": "PDR difference",
    "iou": "IoU",
    "iou_drop": "drop in IoU",
    "loss_known": "of",
    "steps": "mean steps",
    "entropy": "entropy (nats)",
    "entropy_normalised": "normalised",
    "higher_pdr": "higher PDR",
    "lower_pdr": "lower PDR",
}
_FOLDED = ("measures", "strategies", "iou", "entropy", "axes")
_NAMED_ABOVE = dict.fromkeys(["run", "model", "data", "metric"])


@dataclass
class Page:
    """Parts are added in order of importance, and those that no longer fit are left out."""

    room: int
    sections: dict[str, list[tuple[int | None, Markup]]] = field(default_factory=dict)
    """Each part with the number of its panel, or None if it is about all of them."""
    panels: list[Panel] = field(default_factory=list)
    is_cut: bool = False

    def add(self, section: str, panel: int | None, html: Markup) -> None:
        size = len(html.encode(errors="replace"))
        if size > self.room:
            self.is_cut = True
        elif html.strip():
            self.room -= size
            self.sections.setdefault(section, []).append((panel, html))

    def in_order(self) -> list[tuple[str, str, list[tuple[int | None, Markup]]]]:
        """What is about all the panels leads the findings, and closes the other sections."""
        return [
            (name, title, sorted(parts, key=lambda part: (part[0] is None) != (name == "findings")))
            for name, title in _TITLES.items()
            if (parts := self.sections.get(name))
        ]


def build_page(runs: Sequence[RunData], panels: Sequence[Panel], pictures: Pictures) -> Page:
    page = Page(_BYTES)
    if len(panels) > 1:
        page.add("findings", None, overview_html(panels))
    for name, run in zip(run_names(runs), runs, strict=True):
        page.add("setup", None, _setup(name, run))
    for number, panel in enumerate(panels):
        if page.is_cut or page.room < _BYTES / 20 or number == _MOST_PANELS:
            page.is_cut = True
            break
        page.panels.append(panel)
        for section, html in _panel_parts(panel, str(number), pictures):
            page.add(section, number, html)
        if number == 0:
            for section, html in _shared_parts(runs, panels):
                page.add(section, None, html)
    return page


def overview_html(panels: Sequence[Panel]) -> Markup:
    explanation = "PDR is the share of the clean score that is lost, in per cent."
    return table_html("At a glance", explanation, map(findings.overview_row, panels))


def _analysis(name: str, panels: Sequence[Panel], of_one: bool = True) -> Markup:
    analysis = ANALYSES[name]
    headings = _HEADINGS | (_NAMED_ABOVE if of_one else {})
    return table_html(
        analysis.title, analysis.explanation, analysis.rows(panels), name, headings, name in _FOLDED
    )


def _shared_parts(runs: Sequence[RunData], panels: Sequence[Panel]) -> Iterator[tuple[str, Markup]]:
    for name, analysis in declared_tables(runs).items():
        yield (
            "tables",
            table_html(analysis.title, analysis.explanation, analysis.rows(panels), name),
        )
    yield "strategies", _analysis("wins", panels, of_one=len(panels) == 1)
    yield "design", _analysis("models", panels, of_one=False)
    yield "design", part("sentences", list(findings.axis_findings(panels)))
    for chart in design.by_axes(panels):
        yield "design", chart_html(chart, "axes")
    yield "design", _analysis("axes", panels, of_one=False)


def _panel_parts(panel: Panel, salt: str, pictures: Pictures) -> Iterator[tuple[str, Markup]]:
    yield "findings", part("cards", findings.main_findings(panel))
    yield "findings", part("sentences", list(findings.caution_findings(panel)))
    yield "findings", part("sentences", list(findings.steering_findings(panel)))
    yield "findings", chart_html(scores.ranking(panel), salt)
    yield "scores", chart_html(scores.curves(panel), salt)
    yield "scores", part("heat", list(heat_tables(panel)))
    for name in ("outcomes", "measures", "groups", "hits", "rotations", "yes_no"):
        yield "scores", _analysis(name, [panel])
    if has_fields(panel):
        yield "fields", part("sentences", list(field_findings(panel)))
        yield "fields", part("heat", [field_tables(panel)], "Every field")
        yield "fields", _analysis("fields", [panel])
    yield "checks", _analysis("apart", [panel])
    yield "checks", _analysis("controls", [panel])
    yield "checks", _analysis("audit", [panel])
    yield "strategies", part("sentences", list(islice(findings.strategy_findings(panel), 20)))
    yield "strategies", chart_html(scores.strategies(panel), salt)
    yield "strategies", chart_html(scores.defences(panel), salt)
    for name in ("defences", "strategies"):
        yield "strategies", _analysis(name, [panel])
    for chart in (mechanisms.boxes, mechanisms.iou_against_pdr):
        yield "mechanisms", chart_html(chart(panel), salt)
    yield "mechanisms", _analysis("iou", [panel])
    for chart in (mechanisms.attention, mechanisms.entropy):
        yield "mechanisms", chart_html(chart(panel), salt)
    yield "mechanisms", _analysis("entropy", [panel])
    yield "gallery", _gallery(panel, pictures)
    yield "samples", part("explorer", cell_facts(panel), sum(len(cell.rows) for cell in panel))


def _gallery(panel: Panel, pictures: Pictures) -> Markup:
    """A strip per sweep, and one for all the single conditions."""
    examples = [
        e for e in gallery_of(panel)[:MOST_ROWS] if pictures.number(e.thumbnail) is not None
    ]
    strips: dict[str, list[tuple[str, str, int | None]]] = {}
    for series, own in grouped(examples, lambda e: e.cell.condition.series).items():
        swept = is_swept(example.cell for example in own)
        for example in sorted(own, key=lambda e: e.cell.condition.strength):
            condition, labels = example.cell.condition, "; ".join(example.cell.labels)
            title = series + (f" ({labels})" if labels else "") if swept else ""
            caption = (level_name(condition) or "") if swept else name_of(example.cell)
            picture = pictures.number(example.thumbnail)
            strips.setdefault(title, []).append((caption, condition.spec, picture))
    return part("gallery", strips)


def _setup(name: str, run: RunData) -> Markup:
    commands = [command for command, _ in groupby(entry["command"] for entry in run.history)]
    written = yaml.safe_dump(study_of(run), sort_keys=False, allow_unicode=True)
    counts = run.samples.groupby("data", sort=False)["image_key"].agg(["size", "nunique"])
    asked = run.records.loc[run.records["perturbation"] == CLEAN, ["data", "strategy", "prompt"]]
    prompts = asked.dropna().drop_duplicates(["data", "strategy"]).head(MOST_ROWS).to_numpy()
    return part("setup", name, run, commands, written, list(counts.itertuples()), prompts.tolist())
