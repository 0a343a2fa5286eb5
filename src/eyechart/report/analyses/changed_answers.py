"""Where a right reply about the damaged picture may count as wrong."""

from collections.abc import Sequence

from eyechart.report.cells import Cell, Panel
from eyechart.report.pools import grouped, harms

_MOST_NAMED = 4


def changed_answers(panel: Panel) -> str:
    """In sentences. Empty if no perturbation can have changed or hidden a right answer."""
    cells, samples = harms(panel), panel.data.samples
    unboxed = sum(not len(boxes) for boxes in samples["true_boxes"])
    sentences = []
    if unboxed and (hiding := [cell for cell in cells if cell.condition.may_hide]):
        sentences += [
            f"Under {_named(hiding)}, the answer may be hidden in the {unboxed} of {len(samples)} "
            "samples that have no true box; a box keeps it in view."
        ]
    for changed, own in grouped(cells, lambda cell: cell.condition.may_change).items():
        if changed:
            sentences += [f"Under {_named(own)}, questions about {changed} may have other answers."]
    return " ".join(sentences)


def _named(cells: Sequence[Cell]) -> str:
    """By series, unless only some of its levels are meant."""
    meant = {cell.condition.spec: cell.condition.series for cell in cells}
    partly = {cell.condition.series for cell in cells[0].panel if cell.condition.spec not in meant}
    names = list(dict.fromkeys(spec if of in partly else of for spec, of in meant.items()))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
