"""One perturbation over its levels, which are severities or budgets."""

from collections.abc import Iterable

from eyechart.core.records import Condition
from eyechart.report.cells import Cell
from eyechart.report.pools import grouped


def sweeps(cells: Iterable[Cell]) -> dict[str, list[Cell]]:
    """By series, each in rising order of severity or budget."""
    by_series = grouped(cells, lambda cell: cell.condition.series)
    return {s: sorted(own, key=lambda c: c.condition.level or 0) for s, own in by_series.items()}


def is_swept(cells: Iterable[Cell]) -> bool:
    return len({cell.condition.level for cell in cells}) > 1


def level_name(condition: Condition) -> str | None:
    unit = "" if condition.unit == "severity" else condition.unit
    return None if condition.level is None else f"{condition.level:g}{unit}"


def scale_name(condition: Condition) -> str:
    """What its levels count."""
    budget = f"{condition.norm} budget" if condition.norm else "level"
    return {"": budget, "/255": "budget in levels of 255"}.get(condition.unit, condition.unit)
