"""What opens the report: four findings, and what a reader must know before trusting them."""

from collections.abc import Iterator

from eyechart.report.analyses.agreement import counted_apart
from eyechart.report.analyses.audit import PASSED, audit_rows
from eyechart.report.analyses.cautions import (
    ERRORS_WIDEN,
    changed_answers,
    commonest_cause,
    unread_boxes,
    unshrunk,
)
from eyechart.report.cells import DIRECT, Panel, TableRow, note_of
from eyechart.report.findings.finding import Finding
from eyechart.report.findings.fragility import (
    attack_finding,
    clean_finding,
    corruption_finding,
    worst_named,
)
from eyechart.report.findings.outcomes import outcome_findings
from eyechart.report.findings.replies import agreement_finding
from eyechart.report.findings.strategies import best_defence
from eyechart.report.frames import with_n
from eyechart.report.measures import is_shown
from eyechart.report.outcomes import remarks
from eyechart.report.pools import harms, worst_first


def main_findings(panel: Panel) -> list[Finding]:
    """How good the model is, how fragile to corruptions and attacks, and what helps."""
    cells = panel.under(panel.reference)
    return [
        agreement_finding(panel) if panel.data.is_consistency else clean_finding(panel),
        corruption_finding(harms(cells, "corruption")),
        attack_finding(harms(cells, "attack")),
        best_defence(panel),
    ]


def overview_row(panel: Panel) -> TableRow:
    clean, corruptions, attacks, defence = main_findings(panel)
    ranked = worst_first(cell for cell in panel.under(panel.reference) if is_shown(cell.pdr))
    columns = {
        "clean score": clean,
        "corruptions, mean PDR": corruptions,
        "worst attack, PDR": attacks,
    }
    strategy = None if panel.reference == DIRECT else panel.reference
    row = panel.key | {"strategy": strategy, "metric": panel.data.metric}
    row["errors"] = sum(cell.errors for cell in panel) or None
    for name, finding in columns.items():
        row |= with_n(name, finding.estimate)
    harmed = harms(panel.under(panel.reference))
    notes = [note_of(*worst_first(harms(harmed, "attack"))[:1]), remarks(harmed)]
    return row | {
        "largest drop": worst_named(ranked) if ranked and ranked[0].clear_drop > 0 else None,
        "what helps": defence.headline if len(panel.strategies) > 1 else None,
        "note": "; ".join(filter(None, notes)) or None,
    }


def caution_findings(panel: Panel) -> Iterator[Finding]:
    if errors := sum(cell.errors for cell in panel):
        text = f"{ERRORS_WIDEN} {commonest_cause(panel)}"
        total = sum(len(cell.rows) for cell in panel)
        yield Finding("Errors", f"{errors} of {total} records are errors", text, "warning")
    if apart := counted_apart(panel):
        yield Finding("Counted apart", *apart, "warning")
    yield from outcome_findings(panel)
    for unread in unread_boxes(panel):
        text = "The whole image stood in for them, and their answers are scored."
        yield Finding("Boxes", unread, text, "warning")
    if text := changed_answers(panel):
        headline = "Part of a drop may not be the model's fault"
        yield Finding("Right answers", headline, text, "warning")
    if text := unshrunk(panel):
        yield Finding("Sizes", "Some pictures were not shrunk", text, "warning")
    audits = list(audit_rows(panel))
    if warned := [row for row in audits if row["audit"] != PASSED]:
        headline = f"The audit has a warning for {len(warned)} of {len(audits)} attack cells"
        first = warned[0]
        text = f"{first['perturbation']} with {first['strategy']}: {first['audit']}."
        yield Finding("Audit", headline, text, "warning")
