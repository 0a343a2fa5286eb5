"""Defences under answer attacks: an attacker who knows them, beside one who aimed at `direct`."""

from collections.abc import Iterable, Iterator

from eyechart.report.cells import DIRECT, Cell, Panel, TableRow
from eyechart.report.frames import with_n
from eyechart.report.measures import Statistic


def defence_rows(panel: Panel) -> Iterator[TableRow]:
    for (attack, strategy), by_kind in defended(panel).items():
        cells = list(by_kind.values())
        row = panel.key | {"metric": panel.data.metric, "attack": attack, "strategy": strategy}
        undefended = _undefended(cells[0])
        row |= with_n("direct", undefended.score if undefended else None)
        for kind in ("adaptive", "transfer"):
            cell = by_kind.get(kind)
            row |= with_n(kind, cell.score if cell else None)
            row |= with_n(f"{kind}_gain", gain_over_direct(cell))
        row |= with_n("clean_gain", gain_over_direct(cells[0].baseline))
        yield row | {"note": defence_note(cells)}


def defence_note(cells: Iterable[Cell]) -> str | None:
    """The labels, less the one that the heading `transfer` already gives."""
    labels = {label for cell in cells for label in cell.labels} - {f"transfer from {DIRECT}"}
    return "; ".join(sorted(labels)) or None


def defended(panel: Panel) -> dict[tuple[str, str], dict[str, Cell]]:
    """By answer attack and defence, its `adaptive` and its `transfer` cell."""
    found: dict[tuple[str, str], dict[str, Cell]] = {}
    for cell in panel:
        if cell.condition.against and cell.strategy != DIRECT:
            kind = "adaptive" if cell.attacked == cell.strategy else "transfer"
            found.setdefault((cell.condition.attack, cell.strategy), {})[kind] = cell
    return found


def _undefended(cell: Cell) -> Cell | None:
    return cell.panel.cells.get((cell.condition.spec, DIRECT))


def gain_over_direct(cell: Cell | None) -> Statistic | None:
    if cell is None or (direct := _undefended(cell)) is None:
        return None
    return cell.panel.estimator.difference(cell.scores, direct.scores)
