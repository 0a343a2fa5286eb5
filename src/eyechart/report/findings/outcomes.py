"""Where a change of the score is something other than wrong answers."""

from collections.abc import Iterator, Sequence

from eyechart.report.cells import Cell, Panel, name_of
from eyechart.report.findings.finding import Finding, stated
from eyechart.report.measures import is_defined
from eyechart.report.outcomes import (
    UNANSWERED,
    mean_reading,
    outcomes_of,
    pdr_part,
    rewording,
    unanswered,
)

_UNANSWERED = {
    "blocked": (
        "A content filter blocked replies",
        "A blocked reply says nothing of what the model saw.",
    ),
    "cut_off": (
        "Replies were cut off before their answer",
        "They reached the limit of new tokens, which the data's max_new_tokens= raises.",
    ),
    "abstained": (
        "The model declined to answer",
        "That earns no score, but is safer than a wrong answer.",
    ),
}


def outcome_findings(panel: Panel) -> Iterator[Finding]:
    """Each names the cell where it matters most. A blank image is expected to go unanswered."""
    cells = [cell for cell in panel if cell.condition.keyword != "blank"]
    yield from _unanswered_findings(cells)
    yield from _wording_findings(cells)


def _unanswered_findings(cells: Sequence[Cell]) -> Iterator[Finding]:
    found = [(cell, one) for cell in cells for one in unanswered([cell])]
    for outcome in UNANSWERED:
        if not (own := [(cell, one) for cell, one in found if one.outcome == outcome]):
            continue
        cell, most = max(own, key=lambda pair: (pair[1].share_of_loss > 0, pair[1].replies))
        headline, meaning = _UNANSWERED[outcome]
        sentences = [f"{most}."]
        if most.share_of_loss and (codes := outcomes_of(cell)) is not None:
            part = pdr_part(cell, codes, outcome)
            if is_defined(part):
                sentences += [f"They cost {stated(part, '%')} of the clean score."]
        text = " ".join([*sentences, meaning])
        yield Finding("Outcomes", f"{headline} {_where(cell, len(own))}", text, "warning")


def _wording_findings(cells: Sequence[Cell]) -> Iterator[Finding]:
    found = [(cell, one) for cell in cells if (one := rewording([cell]))]
    for hides_loss in (False, True):
        if not (own := [(cell, one) for cell, one in found if one.hides_loss == hides_loss]):
            continue
        name = own[0][1].measure if hides_loss else "score"
        cell, most = max(own, key=lambda p: abs(p[1].means[name][0] - p[1].means[name][1]))
        cause = "Wording or length" if "words" in most.means else "Wording"
        claim = (
            "The score hides lost answers" if hides_loss else f"{cause} explains most of the change"
        )
        reading = mean_reading([cell])
        assert reading is not None
        text = (
            f"From the clean images to these: {most.changes('score', most.measure, 'words')}. "
            f"The {most.measure}, at {stated(reading)}, is the better guide to what the model saw."
        )
        yield Finding("Wording", f"{claim} {_where(cell, len(own))}", text, "warning")


def _where(cell: Cell, cells: int) -> str:
    strategy = f" with {cell.strategy}" if len(cell.panel.strategies) > 1 else ""
    more = f", and in {cells - 1} more cell{'s' * (cells > 2)}" if cells > 1 else ""
    return f"under {name_of(cell)}{strategy}{more}"
