"""One perturbation over its levels, which are severities, budgets or physical values."""

from collections.abc import Iterable

from eyechart.core.records import Condition
from eyechart.report.cells import Cell
from eyechart.report.pools import grouped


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
