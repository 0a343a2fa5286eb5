"""Cells in groups: sweeps over a perturbation's levels, pairs, and means over several cells.

Each mean is the plain mean of the cells' own figures. Levels are severities, budgets or physical
values.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from eyechart.core.records import Condition
from eyechart.report.cells import Cell, Panel, StoredData, TableRow
from eyechart.report.measures import NOTHING, Statistic, Values, statistic_of
from eyechart.stats import DropRate, Figure, Mean

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
Pair: TypeAlias = tuple[Cell, Cell]


def grouped(things: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups: dict[K, list[T]] = {}
    for thing in things:
        groups.setdefault(key(thing), []).append(thing)
    return groups


def pooled(kind: type[Figure], parts: Sequence[tuple[StoredData, Sequence[Values]]]) -> Statistic:
    """Parts on one data set are resampled together, and each data set counts the same."""
    if len(parts) == 1:
        [(data, columns)] = parts
        return data.estimator.estimate(kind, *columns)
    by_data = grouped(parts, lambda part: part[0].identity).values()
    return statistic_of(kind, [(same[0][0].estimator, [cs for _, cs in same]) for same in by_data])


def mean_score(cells: Sequence[Cell]) -> Statistic:
    return pooled(Mean, [(cell.panel.data, [cell.scores]) for cell in cells])


def mean_pdr(cells: Sequence[Cell]) -> Statistic:
    parts = [(c.panel.data, [c.baseline.scores, c.scores]) for c in cells if c.baseline]
    return pooled(DropRate, parts) if len(parts) == len(cells) else NOTHING


def harms(cells: Iterable[Cell], *kinds: str) -> list[Cell]:
    """The corruptions and attacks that are no control."""
    kinds = kinds or ("corruption", "attack")
    return [cell for cell in cells if cell.condition.kind in kinds and not cell.has_clean_crops]


def worst_first(cells: Iterable[Cell]) -> list[Cell]:
    """By the most that the PDR can be; of equal drops, the milder level's is worse."""

    def harm(cell: Cell) -> tuple[float, float]:
        drop = cell.pdr.most
        return (np.inf if np.isnan(drop) else -drop), cell.condition.strength

    return sorted(harms(cells), key=harm)


def matched(panel: Panel, strategy: str, versus: str) -> list[Pair]:
    """The two strategies' cells under each condition in which they share a sample."""
    pairs = ((c, panel.cells.get((c.condition.spec, versus))) for c in panel.under(strategy))
    return [(a, b) for a, b in pairs if b and share_samples(a, b)]


def share_samples(one: Cell, other: Cell) -> bool:
    return not np.isnan(one.scores + other.scores).all()


def axis_names(panels: Sequence[Panel]) -> list[str]:
    return list(dict.fromkeys(axis for panel in panels for axis in panel.axes))


def pools_by_axis(panels: Sequence[Panel], axis: str) -> list[tuple[str | None, list[Cell]]]:
    """The cells of the models that share a value of a design axis, with that value.

    Runs are pooled only on identical samples and seeds, and never if they repeat a model.
    A model without a value stands alone.
    """
    repeats = Counter((panel.model, panel.data.name) for panel in panels)

    def scope(panel: Panel) -> Hashable:
        if axis not in panel.axes:
            return panel
        is_repeated = repeats[panel.model, panel.data.name] > 1
        return panel.axes[axis], panel.data.identity, is_repeated and panel.run_name

    pools = []
    for alike in grouped(panels, scope).values():
        cells = (cell for panel in alike for cell in panel)
        for same in grouped(cells, lambda c: (c.condition.spec, c.strategy)).values():
            pools.append((alike[0].axes.get(axis), same))
    return pools


def joined_key(cells: Sequence[Cell]) -> TableRow:
    keys = [cell.key for cell in cells]
    return {name: ", ".join(dict.fromkeys(key[name] for key in keys)) for name in keys[0]}


def sweeps(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """By series, each from its mildest level to its harshest."""
    by_series = grouped(cells, lambda cell: cell.condition.series)
    return {s: sorted(own, key=lambda c: c.condition.strength) for s, own in by_series.items()}


def is_swept(cells: Iterable[Cell]) -> bool:
    return len({cell.condition.level for cell in cells}) > 1


def level_name(condition: Condition) -> str | None:
    unit = "" if condition.unit == "severity" else condition.unit.removeprefix("share ")
    gap = " " if unit[:1].isalpha() else ""
    return None if condition.level is None else f"{condition.level:g}{gap}{unit}"


def scale_name(condition: Condition) -> str:
    """What its levels count."""
    budget = f"{condition.norm} budget" if condition.norm else "level"
    return {"": budget, "/255": "budget in levels of 255"}.get(condition.unit, condition.unit)
