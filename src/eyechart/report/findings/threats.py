"""The kinds of threat under which a strategy's gains are averaged."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from eyechart.report.analyses.strategies import harmed_pairs
from eyechart.report.cells import Cell, Panel
from eyechart.report.pools import Pair, grouped, share_samples

CORRUPTIONS = "corruptions"
ADAPTIVE = "adaptive attacks"
TRANSFER = "transfer attacks"
UNAIMED = "attacks not aimed at it"


def threat_of(pair: Pair) -> str:
    condition = pair[0].condition
    if condition.kind == "corruption":
        return CORRUPTIONS
    if any(cell.transferred_from for cell in pair):
        return TRANSFER
    return ADAPTIVE if condition.against else UNAIMED


def pairs_by_threat(panel: Panel, strategy: str, versus: str) -> dict[str, list[Pair]]:
    pairs = harmed_pairs(panel, strategy, versus)
    by_threat = grouped(pairs, threat_of)
    if ADAPTIVE in by_threat:
        by_threat[ADAPTIVE] = list(_strongest_attacks(pairs))
    return by_threat


def _strongest_attacks(pairs: Sequence[Pair]) -> Iterator[Pair]:
    """For each budget that has an adaptive attack, each strategy's worst cell.

    An attacker who knows the defence takes what works best, be it a transferred image. A mean
    over attacks would credit the defence with the failures of the weak ones.
    """
    for same in grouped((pair for pair in pairs if pair[0].condition.against), _allowance).values():
        if ADAPTIVE in map(threat_of, same):
            own = _lowest(one for one, _ in same)
            yield own, _lowest(other for _, other in same if share_samples(own, other))


def _allowance(pair: Pair) -> Hashable:
    """What the attacker may change."""
    condition = pair[0].condition
    return condition.norm, condition.budget, condition.baseline, condition.on, condition.encoder


def _lowest(cells: Iterable[Cell]) -> Cell:
    return min(cells, key=lambda cell: cell.score.least)
