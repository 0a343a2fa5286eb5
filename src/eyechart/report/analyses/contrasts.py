"""Strategies against each other, and models: which scores more, and which drops less."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from eyechart.report.cells import CLEAN, Panel, StoredData, TableRow, note_of
from eyechart.report.frames import with_n
from eyechart.report.measures import Statistic, Values, direction, shared
from eyechart.report.pools import Pair, grouped, harms, matched, pooled, share_samples
from eyechart.stats import Difference, DropRate, DropRateDifference

_TIE = 1e-9
_KINDS = {"clean": "clean", "corruption": "corruptions", "attack": "attacks"}


def cropping_strategies(panel: Panel) -> list[str]:
    return [name for name in panel.strategies if any(cell.crops for cell in panel.under(name))]


def strategy_pairs(panel: Panel) -> list[tuple[str, str]]:
    """Each strategy against the reference, and those that crop against each other."""
    others = panel.strategies[1:]
    cropping = cropping_strategies(panel) if len(others) > 1 else []
    rivals = [s for s in others if s in cropping and s not in panel.control_strategies]
    return [(s, panel.reference) for s in others] + [(b, a) for a, b in combinations(rivals, 2)]


def comparisons(panel: Panel) -> int:
    """How many claims about strategies the report could make, each of which may be chance.

    Doubled, since the claims about design choices take the other half of the false alarm rate.
    """
    threats = {(c.condition.kind, not c.attacked, not c.transferred_from) for c in harms(panel)}
    claims = len(threats) + 1 + bool(cropping_strategies(panel))  # Also clean, and fragility.
    return 2 * panel.peers * len(strategy_pairs(panel)) * claims


def strategy_rows(panel: Panel) -> Iterator[TableRow]:
    for strategy, versus in strategy_pairs(panel):
        for one, other in matched(panel, strategy, versus):
            if one.condition.kind != "control":
                yield one.key | {"versus": versus} | contrast([(one, other)])


def score_gain(pairs: Sequence[Pair]) -> Statistic:
    return pooled(Difference, [(a.panel.data, [a.scores, b.scores]) for a, b in pairs])


def pdr_difference(pairs: Sequence[Pair]) -> Statistic:
    return pooled(DropRateDifference, _four_sides(pairs))


def _four_sides(pairs: Sequence[Pair]) -> list[tuple[StoredData, list[Values]]]:
    """Each strategy's clean and perturbed scores, on the samples that all four have."""
    return [
        (a.panel.data, shared(a.baseline.scores, a.scores, b.baseline.scores, b.scores))
        for a, b in pairs
        if a.baseline and b.baseline
    ]


def contrast(pairs: Sequence[Pair]) -> TableRow:
    sides = _four_sides(pairs)
    cells = [cell for pair in pairs for cell in pair]
    return {
        "metric": ", ".join(dict.fromkeys(cell.panel.data.metric for cell in cells)),
        **with_n("score_gain", score_gain(pairs)),
        **with_n("pdr", pooled(DropRate, [(data, four[:2]) for data, four in sides])),
        **with_n("versus_pdr", pooled(DropRate, [(data, four[2:]) for data, four in sides])),
        **with_n("pdr_difference", pdr_difference(pairs)),
        "note": note_of(*cells),
    }


def harmed_pairs(panel: Panel, strategy: str, versus: str) -> list[Pair]:
    return [pair for pair in matched(panel, strategy, versus) if len(harms(pair)) == 2]


def win_rows(panels: Sequence[Panel]) -> Iterator[TableRow]:
    """Mean PDR and win counts per model and data set, then over all those of a run."""
    overall: dict[tuple[str | None, str, str], list[list[Pair]]] = {}
    for panel in panels:
        for strategy, versus in strategy_pairs(panel):
            if pairs := harmed_pairs(panel, strategy, versus):
                overall.setdefault((panel.run_name, strategy, versus), []).append(pairs)
                yield panel.key | _wins(pairs)
    for parts in overall.values():
        if len(parts) > 1:
            pairs = [pair for part in parts for pair in part]
            yield pairs[0][0].panel.key | {"model": "(all)", "data": "(all)"} | _wins(pairs)


def _wins(pairs: Sequence[Pair]) -> TableRow:
    drops = [pdr_difference([pair]) for pair in pairs]
    among = comparisons(pairs[0][0].panel) * pairs[0][0].panel.perturbations
    clear = [direction(drop, among) for drop in drops]
    note = note_of(*(cell for pair in pairs for cell in pair))
    return (
        {
            "strategy": pairs[0][0].strategy,
            "versus": pairs[0][1].strategy,
            "conditions": len(pairs),
            "higher_score": sum(score_gain([pair]).least > _TIE for pair in pairs),
            "higher_pdr": sum(drop.least > _TIE for drop in drops),
            "lower_pdr": sum(drop.most < -_TIE for drop in drops),
            "clearly_higher": clear.count(1),
            "clearly_lower": clear.count(-1),
        }
        | contrast(pairs)
        | {"note": note and f"includes {note}"}
    )


def model_rows(panels: Sequence[Panel]) -> Iterator[TableRow]:
    """Each model against the first that had the very same samples and seed."""
    for first, *others in grouped(panels, lambda panel: panel.data.identity).values():
        versus = f"{first.model} ({first.run_name})" if first.run_name else first.model
        for panel in others:
            by_row = grouped(
                _model_pairs(panel, first), lambda p: (p[0].strategy, p[0].condition.kind)
            )
            for (strategy, kind), pairs in by_row.items():
                row = {"versus": versus, "strategy": strategy, "under": _KINDS[kind]}
                yield panel.key | row | {"conditions": len(pairs)} | contrast(pairs)


def _model_pairs(panel: Panel, other: Panel) -> list[Pair]:
    cells = [cell for cell in panel if cell.condition.spec == CLEAN] + harms(panel)
    pairs = ((cell, other.cells.get((cell.condition.spec, cell.strategy))) for cell in cells)
    return [(a, b) for a, b in pairs if b and share_samples(a, b)]
