"""Each drop split by outcome, and the other named measures."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eyechart.report.cells import Panel, TableRow, note_of
from eyechart.report.frames import with_n
from eyechart.report.measures import NOTHING, Statistic, Values, known
from eyechart.report.outcomes import READINGS, outcomes_of, pdr_part, share_of
from eyechart.stats import Difference, Mean

_IN_ORDER = ("right", "partial", "wrong", "abstained", "cut_off", "blocked")


def outcome_rows(panel: Panel) -> Iterator[TableRow]:
    """A row for each outcome that a cell or its clean records have."""
    estimate = panel.estimator.of_range
    for cell in panel:
        if (codes := outcomes_of(cell)) is None:
            continue
        clean_codes = outcomes_of(cell.baseline) if cell.baseline else None
        for outcome in _IN_ORDER:
            own = share_of(codes, outcome)
            clean = None if clean_codes is None else share_of(clean_codes, outcome)
            count = int((own == 100).sum())
            if not count and (clean is None or not (clean == 100).any()):
                continue
            share = estimate(100, Mean, own)
            change = None if clean is None else estimate(100, Difference, own, clean)
            part = pdr_part(cell, codes, outcome) if count else NOTHING
            yield cell.key | {
                "outcome": outcome,
                "n": share.n,
                "count": count,
                "share": share,
                **with_n("change", change),
                **with_n("pdr", part if part.value or outcome != "right" else None),
                "note": note_of(cell),
            }


def measure_rows(panel: Panel) -> Iterator[TableRow]:
    for name, better in panel.run.measures.items():
        columns = {cell: cell.values(name) for cell in panel}
        seen = known(np.concatenate(list(columns.values())))
        if not len(seen):
            continue
        # A measure declares no range, so the values that it took stand in for one.
        ends = (0.0, 100.0) if name in READINGS else (min(seen.min(), 0.0), max(seen.max(), 0.0))
        measured = {cell: values for cell, values in columns.items() if len(known(values))}
        if name in READINGS:
            measured = {cell: panel.data.by_question(values) for cell, values in measured.items()}
        for cell, values in measured.items():
            mean = _within(panel, ends, values)
            clean = measured.get(cell.baseline) if cell.baseline else None
            change = NOTHING if clean is None else _within(panel, ends, values, clean)
            yield cell.key | {
                "measure": name,
                "better": better,
                "n": mean.n,
                "mean": mean,
                **with_n("mean_change", change),
                "note": note_of(cell),
            }


def _within(panel: Panel, ends: tuple[float, float], *columns: Values) -> Statistic:
    """The mean of one column, or the difference of two."""
    least, most = ends
    kind, shift = (Mean, least) if len(columns) == 1 else (Difference, 0.0)
    found = panel.estimator.of_range(most - least or 1, kind, *(c - least for c in columns))
    if least == most:  # All zeros give no scale for an interval.
        return replace(found, low=np.nan, high=np.nan, widened=None)
    value, low, high = found.value + shift, found.low + shift, found.high + shift
    return Statistic(
        value, low, high, found.n, found.errors, found.least + shift, found.most + shift
    )
