"""Heat tables of score and PDR."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from eyechart.report.analyses.fields import clear_drops, shown_fields
from eyechart.report.cells import Cell, Panel, note_of
from eyechart.report.frames import Entry, estimate_entry, left_open
from eyechart.report.measures import Statistic, is_defined
from eyechart.report.outcomes import remarks as outcome_remarks
from eyechart.report.pools import grouped, is_swept, level_name, scale_name, sweeps


@dataclass(frozen=True)
class Patch:
    entry: Entry
    remarks: str
    shade: str = ""
    strength: float = 0.0


@dataclass(frozen=True)
class HeatRow:
    name: str
    detail: str
    patches: list[Patch | None]


@dataclass(frozen=True)
class HeatTable:
    title: str
    columns: list[str]
    rows: list[HeatRow]


_HeatRows = Sequence[tuple[str, str, Mapping[str, Cell]]]


def heat_tables(panel: Panel) -> Iterator[list[HeatTable]]:
    """Pairs of tables, score and PDR: over each scale of levels, and for all the rest."""
    swept = [own for own in sweeps(panel).values() if is_swept(own)]
    for (scale, _), same in grouped(swept, _shared_columns).items():
        cells = sorted((c for own in same for c in own), key=lambda c: c.condition.strength)
        levels = list(dict.fromkeys(level_name(cell.condition) or "" for cell in cells))
        rows = [row for own in same for row in _sweep_rows(own)]
        yield _pair(f" by {scale}", ["clean", *levels], rows)
    in_sweeps = {cell for own in swept for cell in own}
    rest = grouped((cell for cell in panel if cell not in in_sweeps), lambda c: c.condition.spec)
    rows = [(spec, "", {cell.strategy: cell for cell in own}) for spec, own in rest.items()]
    yield _pair("", panel.strategies, rows)


def _shared_columns(cells: Sequence[Cell]) -> tuple[str, frozenset[float | None]]:
    """Sweeps over physical values share a table only if the values are the same."""
    first = cells[0].condition
    is_physical = first.unit != "severity" and first.norm is None
    return scale_name(first), frozenset(cell.condition.level for cell in cells if is_physical)


def _sweep_rows(cells: Sequence[Cell]) -> Iterator[tuple[str, str, Mapping[str, Cell]]]:
    for strategy, own in grouped(cells, lambda cell: cell.strategy).items():
        by_level = {level_name(cell.condition) or "": cell for cell in own}
        clean = {"clean": own[0].baseline} if own[0].baseline else {}
        detail = strategy if len(own[0].panel.strategies) > 1 else ""
        yield own[0].condition.series, detail, clean | by_level


def _pair(by: str, columns: Sequence[str], rows: _HeatRows) -> list[HeatTable]:
    perturbed = [
        (name, detail, {at: c for at, c in cells.items() if c.condition.kind != "clean"})
        for name, detail, cells in rows
    ]
    tables = [
        _table(f"Score{by}", columns, rows, "score"),
        _table(f"Share of the score lost (PDR, %){by}", columns, perturbed, "pdr"),
    ]
    return [table for table in tables if table.rows]


def _table(title: str, columns: Sequence[str], rows: _HeatRows, figure: str) -> HeatTable:
    cells = [cell for _, _, own in rows for cell in own.values()]
    used = [name for name in columns if any(name in own for _, _, own in rows)]
    usual = max((getattr(cell, figure).n for cell in cells), default=0)
    top = max([100.0, *(cell.score.value for cell in cells if cell.score.n)])
    drawn = []
    for name, detail, own in (row for row in rows if row[2]):
        notes = {note_of(cell) for cell in own.values() if cell.condition.kind != "clean"}
        shared = notes.pop() if len(notes) == 1 else None
        patches = [
            _cell_patch(own[at], figure, usual, top, not shared) if at in own else None
            for at in used
        ]
        drawn.append(HeatRow(name, ", ".join(filter(None, [detail, shared])), patches))
    return HeatTable(f"{title}, n = {usual}", used, drawn)


def field_tables(panel: Panel) -> list[HeatTable]:
    """Score and PDR, with a row per cell and a column per field."""
    fields, tables = shown_fields(panel), []
    drops = clear_drops(fields)
    for figure, title in [("score", "Score"), ("pdr", "Share of the score lost (PDR, %)")]:
        estimates = {one: getattr(one, figure) for one in drops}
        usual, rows = max(estimate.n for estimate in estimates.values()), []
        for cell in (cell for cell in panel if figure == "score" or cell.baseline):
            patches = [
                _patch(estimates[one], figure, usual, 100, drops[one], None) if one else None
                for one in (own.get(cell) for own in fields.values())
            ]
            detail = [cell.strategy if len(panel.strategies) > 1 else None, note_of(cell)]
            rows.append(HeatRow(cell.condition.spec, ", ".join(filter(None, detail)), patches))
        tables += [HeatTable(f"{title}, n = {usual}", list(fields), rows)] if rows else []
    return tables


def _cell_patch(cell: Cell, figure: str, usual: int, top: float, with_note: bool) -> Patch:
    note = ", ".join(filter(None, [outcome_remarks([cell]), note_of(cell) if with_note else None]))
    return _patch(getattr(cell, figure), figure, usual, top, cell.clear_drop, note)


def _patch(
    estimate: Statistic, figure: str, usual: int, top: float, drop: int, note: str | None
) -> Patch:
    remarks = [
        f"n = {estimate.n}" if estimate.n != usual else None,
        left_open(estimate),
        note,
    ]
    remark = ", ".join(filter(None, remarks))
    if not is_defined(estimate):
        return Patch(Entry("–"), remark)
    entry = estimate_entry(replace(estimate, errors=0))
    if figure == "score":
        return Patch(entry, remark, "score", estimate.least / top)
    shade = {1: "loss", 0: "noise", -1: "score"}[drop]
    return Patch(entry, remark, shade, min(abs(estimate.value) / 100, 1))
