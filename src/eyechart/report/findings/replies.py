"""What the replies' fields show, and what a score without labels means."""

from collections.abc import Iterator

from eyechart.report.analyses.agreement import MEANING
from eyechart.report.analyses.fields import clear_drops, shown_fields
from eyechart.report.cells import CLEAN, DIRECT, Panel, name_of
from eyechart.report.findings.finding import Finding, stated
from eyechart.report.measures import NOTHING
from eyechart.report.pools import harms


def agreement_finding(panel: Panel) -> Finding:
    topic, clean = "Agreement with itself", panel.cells.get((CLEAN, DIRECT))
    score = clean.score if clean else NOTHING
    if not score.n:
        return Finding(topic, "No clean reply can serve as a reference", MEANING, "warning", score)
    headline = "Asked twice, it gave the same answers"
    if score.value < 100:
        headline = "Asked twice, it does not always give the same answer"
    return Finding(topic, headline, MEANING, "plain", score, "", "consistency on clean images")


def field_findings(panel: Panel) -> Iterator[Finding]:
    """For each field, the largest drop that is beyond the noise of so many comparisons."""
    fields, cells = shown_fields(panel), harms(panel.under(panel.reference))
    drops = clear_drops(fields)
    for name, own in fields.items():
        if broken := [own[cell] for cell in cells if cell in own and drops[own[cell]] > 0]:
            worst = max(broken, key=lambda one: one.pdr.value)
            text = (
                f"The largest drop measured is {stated(worst.pdr, '%')}, under "
                f"{name_of(worst.cell)}."
            )
            headline = f"The field {name} breaks in {len(broken)} of {len(cells)} conditions"
            yield Finding("Fields", headline, text, "harm")
