"""Checks that each attack kept its budget and really attacked."""

from collections.abc import Iterator

import numpy as np

from eyechart.report.cells import Cell, Panel, Row, note_of
from eyechart.report.frames import with_n
from eyechart.report.measures import FAILED, NOTHING, Statistic, direction, known
from eyechart.report.sweeps import level_name

PASSED = "passed"


def audit_rows(panel: Panel) -> Iterator[Row]:
    return (audit_of(cell) for cell in panel if cell.condition.kind == "attack")


def audit_of(cell: Cell) -> Row:
    panel, budget = cell.panel, cell.condition.budget
    changes, steps = known(cell.values("linf")), known(cell.values("steps"))
    linf = int(changes.max()) if len(changes) else None
    rise = cell.values("loss_end") - np.where(cell.scores == FAILED, 0, cell.values("loss_start"))
    rises = known(rise[cell.values("steps") > 0])
    rose = int((rises > 0).sum())
    noise = panel.cells.get((cell.condition.control or "", cell.strategy))
    below_noise = panel.ruler.difference(noise.scores, cell.scores) if noise else NOTHING
    milder = _next_milder(cell)
    above_milder = panel.ruler.difference(cell.scores, milder.scores) if milder else NOTHING
    warnings = [
        "no scored sample" if not cell.score.n else None,
        f"over budget: {linf} levels" if budget is not None and (linf or 0) > budget else None,
        f"the loss rose in only {rose} of {len(rises)}" if 2 * rose < len(rises) else None,
        _against_noise(below_noise),
        f"scores higher than at {level_name(milder.condition)}"
        if milder and direction(above_milder) > 0
        else None,
    ]
    return cell.key | {
        "metric": panel.data.metric,
        "n": cell.score.n,
        "budget": budget,
        "linf": linf,
        "steps": float(steps.mean()) if len(steps) else None,
        "loss_rose": rose if len(rises) else None,
        "loss_known": len(rises) or None,
        "score": cell.score,
        **with_n("below_noise", below_noise),
        **with_n("above_milder", above_milder),
        "audit": "; ".join(filter(None, warnings)) or PASSED,
        "note": note_of(cell),
    }


def _next_milder(cell: Cell) -> Cell | None:
    series, level = cell.condition.series, cell.condition.level or 0
    alike = (c for c in cell.panel.under(cell.strategy) if c.condition.series == series)
    milder = [c for c in alike if (c.condition.level or 0) < level]
    return max(milder, key=lambda c: c.condition.level or 0, default=None)


def _against_noise(below_noise: Statistic) -> str | None:
    if not below_noise.n:
        return None
    verdicts = {1: None, 0: "not clearly stronger than noise", -1: "weaker than noise"}
    return verdicts[direction(below_noise)]
