"""Which strategy helps, under which threat, and at what cost."""

from collections.abc import Hashable, Iterable, Iterator, Sequence

from eyechart.report.analyses.contrasts import (
    comparisons,
    cropping_strategies,
    harmed_pairs,
    pdr_difference,
    score_gain,
    strategy_pairs,
)
from eyechart.report.cells import CLEAN, Cell, Panel, note_of
from eyechart.report.escaping import brief
from eyechart.report.findings.finding import Finding, Tone, doubt, stated
from eyechart.report.measures import Statistic, direction, is_shown
from eyechart.report.pools import Pair, grouped, matched, share_samples

# The kinds of threat under which a strategy's gains are averaged.
CORRUPTIONS = "corruptions"
ADAPTIVE = "adaptive attacks"
TRANSFER = "transfer attacks"
UNAIMED = "attacks not aimed at it"
_FAIR_TESTS = (CORRUPTIONS, ADAPTIVE)


def best_defence(panel: Panel) -> Finding:
    topic, versus, among = "What helps", panel.reference, comparisons(panel)
    candidates = [
        (strategy, threat, score_gain(pairs), pairs)
        for strategy in panel.strategies[1:]
        if strategy not in panel.control_strategies
        for threat, pairs in _pairs_by_threat(panel, strategy, versus).items()
    ]
    if not candidates:
        text = "This run compares none under a perturbation. To find out, add:"
        return Finding(topic, "Not measured", text, flags="--strategy direct --strategy jpeg")
    strategy, threat, gain, pairs = max(candidates, key=lambda c: _merit(c[1], c[2], among))
    every_pair = harmed_pairs(panel, strategy, versus)
    elsewhere = _gains(panel, strategy, versus)
    del elsewhere[f"under {threat}"]
    text = _in_brief(elsewhere, among)
    headline, meaning = f"{brief(strategy)} helps under {threat}", f"over {brief(versus)}"
    tone: Tone = "help"
    if direction(gain, among) <= 0:
        headline, tone = "No strategy clearly helps on average", "plain"
        meaning += f" for {brief(strategy)} under {threat}"
        meaning += "" if direction(gain, among) else f", which is {doubt(gain)}"
        text += _exceptions(every_pair, among * panel.perturbations)
    elif threat not in _FAIR_TESTS:
        text, tone = f"An attacker who knows the defence may undo this. {text}", "warning"
    if threat == ADAPTIVE and len(pairs) < sum(bool(a.condition.against) for a, _ in every_pair):
        meaning += ", by the strongest attack of each budget"
    if note := _labels(pairs):
        meaning += f"; includes {note}"
    return Finding(topic, headline, text, tone, gain, " points", meaning)


def _merit(threat: str, gain: Statistic, among: int) -> tuple[bool, bool, float]:
    return direction(gain, among) > 0, threat in _FAIR_TESTS, gain.low


def strategy_findings(panel: Panel) -> Iterator[Finding]:
    cropping, among = cropping_strategies(panel), comparisons(panel)
    for strategy, versus in strategy_pairs(panel):
        gains, pairs = _gains(panel, strategy, versus), harmed_pairs(panel, strategy, versus)
        sentences = [_gain_sentence(where, gain, among) for where, gain in gains.items()]
        if note := _labels(pairs):
            sentences.append(f"These gains include: {note}.")
        if strategy in cropping:
            sentences += _fragility([pair for pair in pairs if _threat_of(pair) != TRANSFER], among)
        control = ", a control," if strategy in panel.control_strategies else ""
        headline = f"{brief(strategy)}{control} against {brief(versus)}"
        yield Finding("Strategies", headline, "".join(f"\n{line}" for line in sentences))


def _fragility(pairs: Sequence[Pair], among: int) -> Iterator[str]:
    if is_shown(difference := pdr_difference(pairs)):
        verdict = {
            1: "It is more fragile",
            0: f"Whether it is more fragile is {doubt(difference)}",
            -1: "It is less fragile",
        }[direction(difference, among)]
        yield f"{verdict}: its mean PDR differs by {stated(difference, ' points')}."


def _labels(pairs: Sequence[Pair]) -> str | None:
    return note_of(*(cell for pair in pairs for cell in pair))


def _gains(panel: Panel, strategy: str, versus: str) -> dict[str, Statistic]:
    """By the words that say where: under each kind of threat, and on clean images."""
    by_threat = _pairs_by_threat(panel, strategy, versus)
    gains = {f"under {threat}": score_gain(pairs) for threat, pairs in by_threat.items()}
    clean = [pair for pair in matched(panel, strategy, versus) if pair[0].condition.spec == CLEAN]
    return gains | ({"on clean images": score_gain(clean)} if clean else {})


def _gain_sentence(where: str, gain: Statistic, among: int) -> str:
    return {
        1: f"It gains {stated(gain, ' points')} {where}.",
        0: f"Its gain {where} is {doubt(gain)}: {stated(gain, ' points')}.",
        -1: f"It costs {stated(-gain, ' points')} {where}.",
    }[direction(gain, among)]


def _in_brief(gains: dict[str, Statistic], among: int) -> str:
    unclear = [w for w, gain in gains.items() if not direction(gain, among) and not gain.errors]
    sentences = [_gain_sentence(w, gain, among) for w, gain in gains.items() if w not in unclear]
    if unclear:
        sentences.append(f"Its gain is within the noise {' and '.join(unclear)}.")
    return " ".join(sentences)


def _exceptions(pairs: Sequence[Pair], among: int) -> str:
    signs = [direction(score_gain([pair]), among) for pair in pairs]
    if 1 not in signs:
        return ""
    return (
        f" Of {len(signs)} conditions taken alone, it is better beyond the noise in "
        f"{signs.count(1)} and worse in {signs.count(-1)}."
    )


def _threat_of(pair: Pair) -> str:
    condition = pair[0].condition
    if condition.kind == "corruption":
        return CORRUPTIONS
    if any(cell.transferred_from for cell in pair):
        return TRANSFER
    return ADAPTIVE if condition.against else UNAIMED


def _pairs_by_threat(panel: Panel, strategy: str, versus: str) -> dict[str, list[Pair]]:
    pairs = harmed_pairs(panel, strategy, versus)
    by_threat = grouped(pairs, _threat_of)
    if ADAPTIVE in by_threat:
        by_threat[ADAPTIVE] = list(_strongest_attacks(pairs))
    return by_threat


def _strongest_attacks(pairs: Sequence[Pair]) -> Iterator[Pair]:
    """For each budget that has an adaptive attack, each strategy's worst cell.

    An attacker who knows the defence takes what works best, be it a transferred image. A mean
    over attacks would credit the defence with the failures of the weak ones.
    """
    for same in grouped((pair for pair in pairs if pair[0].condition.against), _allowance).values():
        if ADAPTIVE in map(_threat_of, same):
            own = _lowest(one for one, _ in same)
            yield own, _lowest(other for _, other in same if share_samples(own, other))


def _allowance(pair: Pair) -> Hashable:
    """What the attacker may change."""
    condition = pair[0].condition
    return condition.norm, condition.budget, condition.baseline, condition.on, condition.encoder


def _lowest(cells: Iterable[Cell]) -> Cell:
    return min(cells, key=lambda cell: cell.score.least)
