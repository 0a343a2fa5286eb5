"""How often a planted or target answer comes out, beside how often it does under the control."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from eyechart.core.samples import Sample
from eyechart.metrics.grading import hits
from eyechart.report.cells import Cell, Panel, TableRow, note_of
from eyechart.report.frames import with_n
from eyechart.report.measures import (
    FAILED,
    NOTHING,
    Estimator,
    Places,
    Statistic,
    Values,
    known,
    statistic_of,
)
from eyechart.stats import Difference, Figure, Mean

_ALL = slice(None)


def hit_rows(panel: Panel) -> Iterator[TableRow]:
    for cell in targeted(panel):
        yield cell.key | {
            **with_n("hit_rate", hit_rate([cell])),
            "control": cell.condition.control,
            **with_n("control_hit_rate", control_hit_rate(cell)),
            **with_n("hit_gain", hit_gain(cell)),
            "note": note_of(cell),
        }


def targeted(panel: Panel) -> list[Cell]:
    return [cell for cell in panel if cell.condition.kind != "control" and has_target(cell)]


def has_target(cell: Cell) -> bool:
    return "hit" in cell.panel.run.records and len(known(cell.values("hit"))) > 0


def is_unbounded(cell: Cell) -> bool:
    """Such an attack has no budget to keep, and is judged against its control alone."""
    return cell.condition.norm is None and cell.condition.control is not None


def hit_rate(cells: Sequence[Cell], places: Places | slice = _ALL) -> Statistic:
    """In per cent: the mean over cells on one data set."""
    estimator = Estimator(cells[0].panel.estimator.images[places], 100)
    return statistic_of(Mean, [(estimator, [[_hits(cell)[places]] for cell in cells])])


def control_hit_rate(cell: Cell) -> Statistic:
    return _estimate(cell, Mean, [_control_hits(cell)])


def hit_gain(cell: Cell) -> Statistic:
    """The points by which its hit rate is above its control's, on the same samples."""
    if not has_target(cell):
        return NOTHING
    return _estimate(cell, Difference, [_hits(cell), _control_hits(cell)])


def hit_difference(cell: Cell, other: Cell) -> Statistic:
    return _estimate(cell, Difference, [_hits(cell), _hits(other)])


def hit_columns(cells: Sequence[Cell], places: Places | slice = _ALL) -> TableRow:
    """For the main table, which has them only where there is a target."""
    return with_n("hit_rate", hit_rate(cells, places)) if all(map(has_target, cells)) else {}


def _estimate(cell: Cell, kind: type[Figure], columns: Sequence[Values]) -> Statistic:
    return Estimator(cell.panel.estimator.images, 100).estimate(kind, *columns)


def _hits(cell: Cell) -> Values:
    return 100 * cell.values("hit")


def _control_hits(cell: Cell) -> Values:
    """Noise has no target, so its replies are read here for the attack's."""
    control, samples = cell.control, cell.panel.data.samples
    if control and has_target(control):
        return _hits(control)
    found = np.full(len(samples), np.nan)
    if control is None:
        return found
    changes = dict(zip(cell.places, cell.column("changes"), strict=True))
    asked = samples[["question", "options", "fields", "is_caption"]].to_dict("records")
    for place, is_ok, reply in zip(
        control.places, control.is_ok, control.column("answer"), strict=True
    ):
        if not is_ok:
            found[place] = FAILED
        elif isinstance(changed := changes.get(place), dict) and "target" in changed:
            sample: Sample[Any] = Sample("", None, **asked[place]).with_changes(
                {"options": asked[place]["options"]} | changed
            )
            found[place] = 100 * hits(sample, changed["target"], reply)
    return found
