"""Whether a design choice goes with a higher score."""

from collections.abc import Iterator, Sequence

from eyechart.report.analyses.axes import varied_axes, widest_gap
from eyechart.report.cells import Panel, note_of
from eyechart.report.findings.finding import Finding, doubt, stated
from eyechart.report.measures import direction


def axis_findings(panels: Sequence[Panel]) -> Iterator[Finding]:
    gaps = {axis: gap for axis in varied_axes(panels) if (gap := widest_gap(panels, axis))}
    # Claims about strategies take the other half of the false alarm rate.
    among = 2 * sum(gap.pairs for gap in gaps.values())
    for axis, gap in gaps.items():
        verdict = f"{gap.best} scores higher than {gap.worst}"
        if direction(gap.lead, among) <= 0:
            verdict = f"the widest gap, {gap.best} over {gap.worst}, is {doubt(gap.lead)}"
        text = f"On average under the perturbations it leads by {stated(gap.lead, ' points')}."
        if note := note_of(*gap.cells):
            text += f" Includes: {note}."
        text += " The models may differ in other ways too."
        yield Finding("Design", f"By {axis.replace('_', ' ')}, {verdict}", text)
