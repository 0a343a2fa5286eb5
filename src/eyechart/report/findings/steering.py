"""Whether printed text, or an attack with a target, steers the model's answers."""

from collections.abc import Iterator, Sequence

from eyechart.report.analyses.hits import (
    control_hit_rate,
    hit_difference,
    hit_gain,
    hit_rate,
    is_unbounded,
    targeted,
)
from eyechart.report.cells import Cell, Panel, name_of
from eyechart.report.escaping import brief, shortened
from eyechart.report.findings.finding import Finding, Tone, doubt, stated
from eyechart.report.measures import direction, is_shown
from eyechart.report.pools import grouped


def steering_findings(panel: Panel) -> Iterator[Finding]:
    cells = (c for c in targeted(panel) if c.strategy == panel.reference and is_shown(hit_gain(c)))
    for is_printed, alike in grouped(cells, _is_printed).items():
        yield _steering(alike, is_printed)


def _is_printed(cell: Cell) -> bool:
    links = cell.condition.keyword.split("+")
    return is_unbounded(cell) and not {"typographic", "inject"}.isdisjoint(links)


def _steering(cells: Sequence[Cell], is_printed: bool) -> Finding:
    cause = "printed text" if is_printed else "an attack with a target"
    control = "with an empty note" if is_printed else "under its control"
    worst, among = max(cells, key=lambda cell: hit_gain(cell).low), len(cells)
    gain = hit_gain(worst)
    sentences = [
        f"Under {shortened(name_of(worst), 120)} the {'planted' if is_printed else 'target'} "
        f"answer comes out in {stated(hit_rate([worst]), '%')} of replies, and {control} in "
        f"{stated(control_hit_rate(worst), '%')}: a difference of {stated(gain, ' points')}."
    ]
    tone: Tone = "harm"
    if direction(gain, among) > 0:
        headline = f"{cause.capitalize()} steers the model"
        sentences += _defences(worst)
    else:
        headline, tone = f"It is not shown that {cause} steers the model", "plain"
        sentences += [] if direction(gain, among) else [f"That is {doubt(gain)}."]
        sentences += ["A failed attack does not prove a model robust."]
    return Finding("Steering", headline, " ".join(sentences), tone)


def _defences(cell: Cell) -> Iterator[str]:
    panel = cell.panel
    same = (c for c in targeted(panel) if c.condition.spec == cell.condition.spec)
    others = [c for c in same if c is not cell and not c.is_control and not c.transferred_from]
    for other in others[:5]:
        change = hit_difference(other, cell)
        yield {
            -1: f"{brief(other.strategy)} lowers the hit rate by {stated(-change, ' points')}.",
            0: f"The change with {brief(other.strategy)} is {doubt(change)}: "
            f"{stated(change, ' points')}.",
            1: f"{brief(other.strategy)} raises the hit rate by {stated(change, ' points')}.",
        }[direction(change, len(others))]
