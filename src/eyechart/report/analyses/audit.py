"""Checks that each attack kept its budget and really attacked."""

from collections.abc import Iterator

import numpy as np

from eyechart.report.analyses.hits import hit_gain, is_unbounded
from eyechart.report.cells import Cell, Panel, TableRow, note_of
from eyechart.report.frames import with_n
from eyechart.report.measures import FAILED, NOTHING, direction, known
from eyechart.report.pools import level_name

PASSED = "passed"
_ROUNDING = 1 + 1e-6
_AGAINST_NOISE = {1: None, 0: "not clearly stronger than noise", -1: "weaker than noise"}


def audit_rows(panel: Panel) -> Iterator[TableRow]:
    return (audit_of(cell) for cell in panel if cell.condition.kind == "attack")


def audit_of(cell: Cell) -> TableRow:
    panel, noise, milder = cell.panel, cell.control, _next_milder(cell)
    is_twice = cell.condition.on == "both" and cell.crops
    budget = cell.condition.budget and cell.condition.budget * (1 + is_twice)
    distance, steps = _largest(cell, "distance"), known(cell.values("steps"))
    rise = cell.values("loss_end") - np.where(cell.scores == FAILED, 0, cell.values("loss_start"))
    rises = known(rise[cell.values("steps") > 0])
    rose = int((rises > 0).sum())
    below_noise = panel.estimator.difference(noise.scores, cell.scores) if noise else NOTHING
    above_milder = panel.estimator.difference(cell.scores, milder.scores) if milder else NOTHING
    milder_level = milder and level_name(milder.condition)
    needs = {"budget": budget, "measured change": distance, "control": below_noise.n or None}
    against = below_noise.n and _AGAINST_NOISE[direction(below_noise)]
    if is_unbounded(cell):
        needs = {"control": needs["control"]}
        is_steered = direction(hit_gain(cell)) > 0
        against = None if is_steered else against and against.replace("noise", "its control")
    lacking = " or ".join(name for name, found in needs.items() if found is None)
    warnings = [
        lacking and f"not checked: no {lacking}",
        _largest(cell, "linf") == 0 and "changed no pixel",
        distance and budget is not None and distance > budget * _ROUNDING and "over budget",
        2 * rose < len(rises) and f"the loss rose in only {rose} of {len(rises)}",
        against,
        direction(above_milder) > 0 and f"scores higher than at {milder_level}",
    ]
    twice = "crops are perturbed again, so the budget is doubled" if is_twice else None
    unbounded = "no budget: its control stands in for noise" if is_unbounded(cell) else None
    return cell.key | {
        "metric": panel.data.metric,
        "n": cell.score.n,
        "norm": cell.condition.norm,
        "budget": budget,
        "distance": distance,
        "linf": _largest(cell, "linf"),
        "steps": float(steps.mean()) if len(steps) else None,
        "loss_rose": rose if len(rises) else None,
        "loss_known": len(rises) or None,
        "score": cell.score,
        **with_n("below_noise", below_noise),
        **with_n("above_milder", above_milder),
        "audit": "; ".join(str(warning) for warning in warnings if warning) or PASSED,
        "note": "; ".join(filter(None, [note_of(cell), twice, unbounded])) or None,
    }


def _next_milder(cell: Cell) -> Cell | None:
    series, level = cell.condition.series, cell.condition.level or 0
    alike = (c for c in cell.panel.under(cell.strategy) if c.condition.series == series)
    milder = [c for c in alike if (c.condition.level or 0) < level]
    return max(milder, key=lambda c: c.condition.level or 0, default=None)


def _largest(cell: Cell, name: str) -> float | None:
    largest = max(known(cell.values(name)).tolist(), default=None)
    return int(largest) if largest is not None and largest.is_integer() else largest
