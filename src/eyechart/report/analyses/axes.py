"""Scores by design choice: encoder, resolution, language model, size and ensemble."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from eyechart.report.cells import Cell, Panel, TableRow, note_of
from eyechart.report.frames import with_n
from eyechart.report.measures import Statistic, Values, is_shown, shared
from eyechart.report.pools import (
    axis_names,
    grouped,
    harms,
    joined_key,
    mean_pdr,
    mean_score,
    pooled,
    pools_by_axis,
)
from eyechart.stats import Difference, Mean

AVERAGE = "(average)"


@dataclass(frozen=True)
class AxisPool:
    """One perturbation and strategy, on the models that share a value of an axis."""

    value: str
    data: str
    cells: list[Cell]


@dataclass(frozen=True)
class Gap:
    """The values of an axis with the highest and the lowest perturbed score."""

    best: str
    worst: str
    lead: Statistic
    cells: list[Cell]
    pairs: int
    """How many pairs of values these two were picked from."""


def varied_axes(panels: Sequence[Panel]) -> list[str]:
    names = axis_names(panels)
    return [axis for axis in names if len({p.axes[axis] for p in panels if axis in p.axes}) > 1]


def axis_pools(panels: Sequence[Panel], axis: str) -> list[AxisPool]:
    """Per data set, then averaged over the data sets that every value of the axis has."""
    pools = [
        AxisPool(value, cells[0].panel.data.name, cells)
        for value, cells in pools_by_axis(panels, axis)
        if value is not None and cells[0].condition.kind != "control"
    ]
    averages = []
    for same in grouped(pools, lambda p: (p.cells[0].condition.spec, p.cells[0].strategy)).values():
        by_value = grouped(same, lambda pool: pool.value)
        sets = [[pool.data for pool in own] for own in by_value.values()]
        common = {name for name in sets[0] if all(names.count(name) == 1 for names in sets)}
        if len(common) > 1:
            averages += [
                AxisPool(value, AVERAGE, [c for p in own if p.data in common for c in p.cells])
                for value, own in by_value.items()
            ]
    return pools + averages


def axis_rows(panels: Sequence[Panel]) -> Iterator[TableRow]:
    for axis in varied_axes(panels):
        for pool in axis_pools(panels, axis):
            score, key = mean_score(pool.cells), joined_key(pool.cells)
            averaged = f"mean of {key['data']}" if pool.data == AVERAGE else None
            metrics = dict.fromkeys(cell.panel.data.metric for cell in pool.cells)
            yield {
                "axis": axis,
                "value": pool.value,
                **key,
                "data": pool.data,
                "metric": ", ".join(metrics),
                "n": score.n,
                "score": score,
                **with_n("pdr", mean_pdr(pool.cells)),
                "note": "; ".join(filter(None, [averaged, note_of(*pool.cells)])) or None,
            }


def widest_gap(panels: Sequence[Panel], axis: str) -> Gap | None:
    """Under the reference strategy, on the perturbations and samples that every value has."""
    pools = [
        pool
        for pool in axis_pools(panels, axis)
        if pool.data != AVERAGE
        and harms(pool.cells) == pool.cells
        and pool.cells[0].strategy == pool.cells[0].panel.reference
    ]
    values = list(dict.fromkeys(pool.value for pool in pools))
    common = [
        same
        for same in grouped(pools, _place).values()
        if sorted(pool.value for pool in same) == sorted(values)
    ]
    if len(values) < 2 or not common:
        return None
    parts = [(same[0].cells[0].panel.data, _shared_scores(same)) for same in common]

    def mean(value: str) -> float:
        return pooled(Mean, [(data, [scores[value]]) for data, scores in parts]).least

    worst, *_, best = sorted(values, key=mean)
    lead = pooled(Difference, [(data, [scores[best], scores[worst]]) for data, scores in parts])
    cells = [c for same in common for p in same if p.value in (best, worst) for c in p.cells]
    return Gap(best, worst, lead, cells, math.comb(len(values), 2)) if is_shown(lead) else None


def _place(pool: AxisPool) -> tuple[str, str, str]:
    first = pool.cells[0]
    return first.panel.data.identity, first.condition.spec, first.strategy


def _shared_scores(pools: Sequence[AxisPool]) -> dict[str, Values]:
    """By value, the mean over its models for each sample."""
    means = (np.mean([cell.scores for cell in pool.cells], axis=0) for pool in pools)
    return dict(zip((pool.value for pool in pools), shared(*means), strict=True))
