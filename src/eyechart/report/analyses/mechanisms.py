"""Why a score falls: boxes that drift, and attention that spreads."""

from collections.abc import Iterator, Sequence

import numpy as np

from eyechart.report.cells import Cell, Panel, TableRow, note_of
from eyechart.report.frames import with_n
from eyechart.report.measures import NOTHING, Statistic, known
from eyechart.report.pools import grouped, harms
from eyechart.stats import Difference, Mean, correlation


def located(panel: Panel) -> list[Cell]:
    """The cells whose boxes were measured against true ones."""
    return _having(panel, "iou")


def _having(panel: Panel, name: str) -> list[Cell]:
    """With the cells that have only errors, if their strategy gives this measure elsewhere."""
    having = {cell for cell in panel if len(known(cell.values(name)))}
    strategies = {cell.strategy for cell in having}
    return [c for c in panel if c in having or (c.strategy in strategies and not c.is_ok.any())]


def iou_drop(cell: Cell) -> Statistic:
    if cell.baseline is None:
        return NOTHING
    return cell.panel.estimator.of_range(
        1, Difference, cell.baseline.values("iou"), cell.values("iou")
    )


def iou_rows(panel: Panel) -> Iterator[TableRow]:
    for cell in located(panel):
        yield cell.key | {
            "metric": panel.data.metric,
            "unread_boxes": int(known(cell.values("box_unread")).sum()),
            **with_n("iou", panel.estimator.of_range(1, Mean, cell.values("iou"))),
            **with_n("iou_drop", iou_drop(cell)),
            **with_n("pdr", cell.pdr),
            "note": note_of(cell),
        }


def iou_correlation(cells: Sequence[Cell]) -> Statistic:
    """Of the drop in IoU with PDR, a point per condition that has no errors."""
    whole = [cell for cell in cells if not cell.pdr.errors]
    return Statistic(*correlation([iou_drop(c).value for c in whole], [c.pdr.value for c in whole]))


def correlation_rows(panel: Panel) -> Iterator[TableRow]:
    for strategy, cells in grouped(harms(located(panel)), lambda cell: cell.strategy).items():
        r = iou_correlation(cells)
        yield panel.key | {
            "metric": panel.data.metric,
            "strategy": strategy,
            "conditions": r.n,
            "correlation": r,
            "note": note_of(*cells),
        }


def attended(panel: Panel) -> list[Cell]:
    return _having(panel, "entropy")


def normalised_entropy(cell: Cell) -> Statistic:
    return cell.panel.estimator.of_range(1, Mean, cell.values("entropy_normalised"))


def entropy_rows(panel: Panel) -> Iterator[TableRow]:
    for cell in attended(panel):
        nats, normalised = cell.values("entropy"), cell.values("entropy_normalised")
        # The most that these records could have had: the log of their number of image tokens.
        tops = known(nats / np.where(normalised > 0, np.minimum(normalised, 1), 1))
        entropy = panel.estimator.of_range(float(tops.max(initial=0)) or 1.0, Mean, nats)
        reference = panel.cells.get((cell.condition.spec, panel.reference))
        change = NOTHING
        if reference and reference is not cell:
            both = normalised, reference.values("entropy_normalised")
            change = panel.estimator.of_range(1, Difference, *both)
        yield cell.key | {
            "entropy": entropy,
            **with_n("entropy_normalised", normalised_entropy(cell)),
            "versus": panel.reference if change.n else None,
            **with_n("normalised_change", change),
            "note": note_of(cell),
        }
