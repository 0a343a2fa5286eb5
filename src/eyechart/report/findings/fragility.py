"""How good a model is, and how much of that it loses under corruptions and attacks."""

import math
from collections.abc import Sequence

from eyechart.report.analyses.contrasts import pdr_difference
from eyechart.report.analyses.hits import is_unbounded
from eyechart.report.cells import CLEAN, Cell, Panel, name_of
from eyechart.report.escaping import shortened
from eyechart.report.findings.finding import Finding, Tone, doubt, stated
from eyechart.report.measures import NOTHING, Statistic, direction, is_shown, known
from eyechart.report.outcomes import remarks
from eyechart.report.pools import mean_pdr, worst_first

_SHARES = {
    90: "nine tenths",
    75: "three quarters",
    50: "half",
    100 / 3: "a third",
    25: "a quarter",
    20: "a fifth",
    10: "a tenth",
}


def clean_finding(panel: Panel) -> Finding:
    topic, clean = "Clean images", panel.cells.get((CLEAN, panel.reference))
    if clean is None or not clean.score.n:
        headline, score = "No clean answer has a score", clean.score if clean else NOTHING
        return Finding(topic, headline, "So no drop can be given.", "warning", score)
    lead = panel.estimator.difference(clean.scores, panel.data.constant_scores)
    headline, sentences = "The score before any perturbation", []
    if lead.n:
        headline = {
            1: "It beats the best constant answer",
            0: f"Its lead over a constant answer is {doubt(lead)}",
            -1: "A constant answer does better",
        }[direction(lead)]
        answer = shortened(panel.data.constant_answer or "", 60)
        sentences += [f"Its lead over always answering “{answer}” is {stated(lead, ' points')}."]
    blank = panel.cells.get(("blank", panel.reference))
    if blank and is_shown(blank.pdr):
        sentences += [f"With a blank image {_change(blank.pdr)}."]
    tone: Tone = "warning" if lead.n and direction(lead) <= 0 else "plain"
    meaning = f"by the {panel.data.metric} metric, with {panel.reference}"
    return Finding(topic, headline, " ".join(sentences), tone, clean.score, "", meaning)


def _change(pdr: Statistic, among: int = 1) -> str:
    verdicts = {
        1: "it loses",
        0: f"its drop is {doubt(pdr)}:",
        -1: "it scores higher: a drop of",
    }
    return f"{verdicts[direction(pdr, among)]} {stated(pdr, '%')}"


def _harm(cause: str, pdr: Statistic, among: int = 1) -> tuple[str, Tone]:
    if direction(pdr, among) == 0:
        return f"The change under {cause} is {doubt(pdr)}", "warning" if pdr.errors else "plain"
    if direction(pdr) < 0:
        return f"It scores higher under {cause}", "plain"
    low = pdr.among(among).low
    share = next((f"at least {name}" for least, name in _SHARES.items() if low > least), "some")
    return f"It loses {share} of its score under {cause}", "harm"


def worst_named(ranked: Sequence[Cell]) -> str:
    """The first, and how many of the others it cannot be told from."""
    worst, *others = ranked
    among = math.comb(len(ranked), 2)
    ties = sum(direction(pdr_difference([(worst, other)]), among) <= 0 for other in others)
    return name_of(worst) + (f" ({ties} more may be as bad)" if ties else "")


def _no_drop(topic: str, cells: Sequence[Cell], example: str) -> Finding:
    if cells:
        return Finding(topic, "No drop can be measured", "There is no clean score to lose.")
    text = "This run has no scores under any. To find out, add:"
    return Finding(topic, "Not measured", text, flags=f"--perturb {example}")


def _behind(cells: Sequence[Cell]) -> str:
    said = remarks(cells)
    return f" {'Over all conditions' if len(cells) > 1 else 'Behind that'}: {said}." if said else ""


def corruption_finding(cells: Sequence[Cell]) -> Finding:
    topic, measured = "Corruptions", worst_first(c for c in cells if is_shown(c.pdr))
    if not measured:
        return _no_drop(topic, cells, "common8")
    worst, mean = measured[0], mean_pdr(measured)
    if len(measured) == 1:
        headline, tone = _harm(name_of(worst), mean)
        text = f"The score is then {stated(worst.score)}.{_behind(measured)}"
        return Finding(topic, headline, text, tone, mean, "%", "of the score lost")
    headline, tone = _harm("corruptions", mean)
    clear = sum(cell.clear_drop > 0 for cell in measured)
    text = (
        f"The drop is beyond the noise in {clear} of {len(measured)} conditions. Under the worst "
        f"measured, {worst_named(measured)}, {_change(worst.pdr, worst.panel.perturbations)}."
        f"{_behind(measured)}"
    )
    return Finding(topic, headline, text, tone, mean, "%", "of the score lost on average")


def attack_finding(cells: Sequence[Cell]) -> Finding:
    topic, measured = "Attacks", worst_first(c for c in cells if is_shown(c.pdr))
    if not measured:
        return _no_drop(topic, cells, "auto:eps=4/255")
    # A cell of errors may hide the largest drop, but must not hide one that is certain.
    worst = next((cell for cell in measured if cell.clear_drop > 0), measured[0])
    headline, tone = _harm("attack", worst.pdr, len(measured))
    changes = known(worst.values("linf"))[: 0 if is_unbounded(worst) else None]
    size = f" moves no pixel by more than {changes.max():.0f}/255, and" if len(changes) else ""
    sentences = [f"{name_of(worst)}{size} leaves a score of {stated(worst.score)}."]
    sentences[0] += _behind([worst])
    if measured[0].pdr.errors and measured[0] is not worst:
        sentences += [f"Under {name_of(measured[0])} {_change(measured[0].pdr, len(measured))}."]
    if (noise := worst.control) and is_shown(noise.pdr):
        control = "its control" if is_unbounded(worst) else "random noise of that size"
        sentences += [f"Under {control} {_change(noise.pdr)}."]
    if tone != "harm":
        sentences += ["A failed attack does not prove a model robust."]
    meaning = "of the score lost" + (" to the worst measured" if len(measured) > 1 else "")
    return Finding(topic, headline, " ".join(sentences), tone, worst.pdr, "%", meaning)
