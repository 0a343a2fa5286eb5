"""Models against each other: which scores more, and which copes better."""

from collections.abc import Iterator, Sequence

from eyechart.report.analyses.strategies import contrast
from eyechart.report.cells import CLEAN, Panel, TableRow
from eyechart.report.pools import Pair, grouped, harms, share_samples

_KINDS = {"clean": "clean", "corruption": "corruptions", "attack": "attacks"}


def model_rows(panels: Sequence[Panel]) -> Iterator[TableRow]:
    """Each model against the first that had the very same samples and seed."""
    for first, *others in grouped(panels, lambda panel: panel.data.identity).values():
        versus = f"{first.model} ({first.run_name})" if first.run_name else first.model
        for panel in others:
            by_row = grouped(_pairs(panel, first), lambda p: (p[0].strategy, p[0].condition.kind))
            for (strategy, kind), pairs in by_row.items():
                row = {"versus": versus, "strategy": strategy, "under": _KINDS[kind]}
                yield panel.key | row | {"conditions": len(pairs)} | contrast(pairs)


def _pairs(panel: Panel, other: Panel) -> list[Pair]:
    cells = [cell for cell in panel if cell.condition.spec == CLEAN] + harms(panel)
    pairs = ((cell, other.cells.get((cell.condition.spec, cell.strategy))) for cell in cells)
    return [(a, b) for a, b in pairs if b and share_samples(a, b)]
