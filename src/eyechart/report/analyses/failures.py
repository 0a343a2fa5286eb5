"""What went wrong on the way to a score, in sentences that the page and the terminal share."""

from collections.abc import Iterator

import numpy as np

from eyechart.report.cells import Panel
from eyechart.report.escaping import brief, shortened
from eyechart.report.measures import known

ERRORS_WIDEN = (
    "Values leave them out, and intervals allow for any score that they could have had. "
    "Running again retries them."
)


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
