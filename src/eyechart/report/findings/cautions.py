"""What a reader must know before trusting the figures."""

from collections.abc import Iterator

from eyechart.report.analyses.agreement import counted_apart
from eyechart.report.analyses.audit import PASSED, audit_rows
from eyechart.report.analyses.changed_answers import changed_answers
from eyechart.report.analyses.failures import ERRORS_WIDEN, commonest_cause, unread_boxes
from eyechart.report.cells import Panel
from eyechart.report.findings.finding import Finding
from eyechart.report.findings.outcomes import outcome_findings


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
    audits = list(audit_rows(panel))
    if warned := [row for row in audits if row["audit"] != PASSED]:
        headline = f"The audit has a warning for {len(warned)} of {len(audits)} attack cells"
        first = warned[0]
        text = f"{first['perturbation']} with {first['strategy']}: {first['audit']}."
        yield Finding("Audit", headline, text, "warning")
