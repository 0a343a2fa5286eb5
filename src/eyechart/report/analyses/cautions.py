"""What went wrong on the way to a score, and where a right reply may count as wrong.

The page and the terminal share these sentences.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from eyechart.report.cells import Cell, Panel
from eyechart.report.escaping import brief, shortened
from eyechart.report.measures import known
from eyechart.report.pools import grouped, harms

ERRORS_WIDEN = (
    "Values leave them out, and intervals allow for any score that they could have had. "
    "Running again retries them."
)
_MOST_NAMED = 4


def commonest_cause(panel: Panel) -> str:
    failed = np.concatenate([cell.rows[~cell.is_ok] for cell in panel])
    causes = panel.run.records["error"].take(failed).fillna("unknown").value_counts()
    return f"The commonest cause ({causes.iloc[0]}): {shortened(str(causes.index[0]), 400)}"


def unread_boxes(panel: Panel) -> Iterator[str]:
    """The controls are left out: a blank image has nothing to locate."""
    for strategy in panel.strategies:
        cells = [cell for cell in panel.under(strategy) if cell.condition.kind != "control"]
        flags = [known(cell.values("box_unread")) for cell in cells]
        if unread := sum(int(own.sum()) for own in flags):
            total = sum(map(len, flags))
            yield f"{unread} of {total} boxes of {brief(strategy)} could not be read"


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


def unshrunk(panel: Panel) -> str:
    """Where pictures were no larger than a limit on their side, their scores do not test it."""
    sides = panel.data.samples[["width", "height"]].max(axis=1)
    conditions = (cell.condition for cell in panel if cell.condition.keyword == "downscale")
    kept = {
        one.spec: int((sides <= one.level).sum()) for one in conditions if one.canvas == "image"
    }
    named = [f"{count} under {spec}" for spec, count in kept.items() if count]
    if not named:
        return ""
    more = f", and some under {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
    return (
        f"Of the {len(sides)} pictures, these were small enough already and kept their size: "
        f"{', '.join(named[:_MOST_NAMED])}{more}. Their scores do not show what shrinking costs."
    )


def _named(cells: Sequence[Cell]) -> str:
    """By series, unless only some of its levels are meant."""
    meant = {cell.condition.spec: cell.condition.series for cell in cells}
    partly = {cell.condition.series for cell in cells[0].panel if cell.condition.spec not in meant}
    names = list(dict.fromkeys(spec if of in partly else of for spec, of in meant.items()))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
