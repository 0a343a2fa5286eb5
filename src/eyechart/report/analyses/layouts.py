"""The tables that a study file declares: cells laid out in rows and columns, never averaged."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, TypeAlias

from eyechart.core.records import RunData
from eyechart.report.cells import Cell, Panel, TableRow
from eyechart.report.frames import SUFFIXES, with_n
from eyechart.report.measures import Statistic, is_shown
from eyechart.report.pools import grouped, level_name
from eyechart.report.runs import study_of

DeclaredTable: TypeAlias = Mapping[str, Any]
_Place: TypeAlias = tuple[str | None, ...]

_TIE_BREAKERS = ("run", "model", "data", "strategy", "family", "level", "on", "against")
_OF_PERTURBED_ONLY = ("level", "on", "against")


def layouts_of(runs: Sequence[RunData]) -> dict[str, DeclaredTable]:
    declared = [layout for run in runs for layout in study_of(run).get("tables", [])]
    return {name: same[0] for name, same in grouped(declared, lambda t: t["name"]).items()}


def layout_rows(panels: Sequence[Panel], layout: DeclaredTable) -> Iterator[TableRow]:
    cells = _selected(panels, layout)
    across = list(layout["columns"])
    down = _rows_that_keep_apart(cells, list(layout["rows"]), across)
    rows, columns = (_in_order(cells, names, layout.get("where", {})) for names in (down, across))
    metric_per_row = all(len(_metrics(same)) == 1 for same in rows.values())
    headings = _headings(columns, [*down, "metric", "n", "note"], not metric_per_row)
    figure_of = attrgetter("pdr" if layout.get("value") == "pdr" else "score")
    for place, same in rows.items():
        found = {headings[_place(cell, across)]: cell for cell in same}
        row: TableRow = dict(zip(down, place, strict=True))
        row |= {"metric": _metrics(same)[0]} if metric_per_row else {}
        for heading in headings.values():
            row |= with_n(heading, figure_of(found[heading]) if heading in found else None)
        yield row | {"note": _note(found, figure_of)}


def _value(cell: Cell, name: str) -> str | None:
    condition = cell.condition
    facts = cell.key | {
        "family": condition.keyword,
        "level": level_name(condition),
        "on": None if condition.kind == "clean" else condition.on,
        "against": condition.against,
    }
    return facts[name] if name in facts else cell.panel.axes.get(name)


def _place(cell: Cell, names: Sequence[str]) -> _Place:
    return tuple(_value(cell, name) for name in names)


def _spellings(cell: Cell, name: str) -> list[str | None]:
    """A budget may be written 8 or 8/255, and a model by its label or its spec."""
    value = _value(cell, name)
    if name == "level" and value:
        return [value, value.removesuffix("/255").partition(" ")[0]]
    if name == "model":
        return [value, cell.panel.run.models.get(cell.panel.model, {}).get("spec")]
    return [value]


def _selected(panels: Sequence[Panel], layout: DeclaredTable) -> list[Cell]:
    where = {name: set(map(str, values)) for name, values in layout.get("where", {}).items()}

    def passes(cell: Cell) -> bool:
        exempt = _OF_PERTURBED_ONLY if cell.condition.kind == "clean" else ()
        return all(n in exempt or where[n].intersection(_spellings(cell, n)) for n in where)

    cells = [cell for panel in panels for cell in panel if passes(cell)]
    if layout.get("value") == "pdr":
        cells = [cell for cell in cells if cell.condition.kind != "clean"]
    if "perturbation" in where:
        return cells
    if "family" not in where:
        added = {cell.condition.control for panel in panels for cell in panel}
        cells = [cell for cell in cells if cell.condition.spec not in added]
    # Of `clean` and `clean:canvas=model`, only the one that the other cells are paired with.
    baselines = {c.condition.baseline for c in cells if c.condition.kind != "clean"}
    if not baselines and not where.keys().isdisjoint(_OF_PERTURBED_ONLY):
        return []
    return [c for c in cells if not baselines or c.condition.baseline in baselines]


def _rows_that_keep_apart(cells: Sequence[Cell], down: list[str], across: list[str]) -> list[str]:
    """The declared rows, and whatever else tells apart cells that would fall on one place."""
    for name in (*_TIE_BREAKERS, "perturbation"):
        places = grouped(cells, lambda cell: _place(cell, down + across))
        if any(len({_value(cell, name) for cell in same}) > 1 for same in places.values()):
            down.append(name)
    return down


def _in_order(
    cells: Sequence[Cell], names: Sequence[str], where: Mapping[str, Sequence[str]]
) -> dict[_Place, list[Cell]]:
    """Values come in the order of `where`, else in study order."""
    ranks = {}
    for name in names:
        listed = list(map(str, where.get(name, [])))
        by_value = grouped(cells, partial(_value, name=name))
        for seen, (value, same) in enumerate(by_value.items()):
            spelt = [listed.index(s) for s in _spellings(same[0], name) if s in listed]
            ranks[name, value] = min(spelt, default=-1), seen
    places = grouped(cells, lambda cell: _place(cell, names))
    in_order = sorted(places, key=lambda place: [ranks[p] for p in zip(names, place, strict=True)])
    return {place: places[place] for place in in_order}


def _metrics(cells: Iterable[Cell]) -> list[str]:
    return list(dict.fromkeys(cell.panel.data.metric for cell in cells))


def _headings(
    columns: Mapping[_Place, list[Cell]], taken: list[str], with_metric: bool
) -> dict[_Place, str]:
    headings = {}
    for place, cells in columns.items():
        heading = " ".join(filter(None, place)) or cells[0].condition.keyword
        if with_metric:
            heading += f" ({', '.join(_metrics(cells))})"
        while not set(taken).isdisjoint(heading + end for end in SUFFIXES):
            heading += "'"
        taken += [heading + end for end in SUFFIXES]
        headings[place] = heading
    return headings


def _note(cells: Mapping[str, Cell], figure_of: Callable[[Cell], Statistic | None]) -> str | None:
    """Each label with the columns that it is about, unless that is all of them."""
    marks = [(label, heading) for heading, cell in cells.items() for label in cell.labels]
    figures = {heading: figure_of(cell) for heading, cell in cells.items()}
    undefined = (h for h, figure in figures.items() if figure and figure.n and not is_shown(figure))
    marks += [("no PDR, as the clean score is 0", heading) for heading in undefined]
    notes = [
        label if len(same) == len(cells) else f"{', '.join(h for _, h in same)}: {label}"
        for label, same in grouped(marks, lambda mark: mark[0]).items()
    ]
    return "; ".join(notes) or None
