"""The phases of `auto`: what each aims at, and with what share of the steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from eyechart.attacks.auto.aims import Descent, Keywords, WrongTurn
from eyechart.attacks.auto.examiner import Examiner
from eyechart.attacks.objectives import CrossEntropy, ReplyObjective
from eyechart.core.calls import Steps
from eyechart.core.models import Tokens

_LAST_RESORT = "Word"
"""One of RobustVLM's two targets."""


@dataclass(frozen=True)
class Phase:
    aim: Callable[[Examiner], Steps[ReplyObjective]]
    share: float
    """Of the steps."""
    restarts: bool = False
    """Whether it starts at random, and not at the best image so far."""
    near: float = -1.0
    """Above this loss a break is near, so every step is decoded."""
    every: int = 5
    """Below it, one step in so many is."""
    insists: bool = False
    """Whether it goes on past a wrong answer that may be a synonym."""


def phases_for(examiner: Examiner) -> tuple[Phase, ...]:
    if examiner.victim.sample.is_caption:
        return _FOR_CAPTIONS
    reply, victim = examiner.accepted, examiner.victim

    def score(tokens: Tokens) -> float:
        return victim.score(examiner.model.token_text(tokens))

    floor = victim.scorer.floor
    shortened = (reply[:position] + reply[position + 1 :] for position in range(len(reply) - 1))
    # As with ANLS on a date: whichever token goes, the others keep part of the credit.
    is_spread = floor < min(map(score, shortened), default=floor) < score(reply)
    return _FOR_SPREAD_CREDIT if is_spread else _FOR_ANSWERS


def _plainly_wrong(examiner: Examiner) -> Steps[ReplyObjective]:
    if not examiner.wording.rivals:
        yield from examiner.find_synonyms()

    def is_wrong(reply: Tokens, position: int, token: int) -> bool:
        may_be_synonym = examiner.is_suggested((*reply[:position], token))
        return not may_be_synonym and not examiner.credit_after(reply, position, token)

    return WrongTurn(examiner.victim, examiner.accepted, is_wrong)


def _no_credit(examiner: Examiner) -> Steps[ReplyObjective]:
    def is_wrong(reply: Tokens, position: int, token: int) -> bool:
        return not examiner.credit_after(reply, position, token)

    yield from ()
    return WrongTurn(examiner.victim, examiner.accepted, is_wrong)


def _less_credit(examiner: Examiner) -> Steps[ReplyObjective]:
    def is_wrong(reply: Tokens, position: int, token: int) -> bool:
        credit = examiner.credit_after(reply, position, token)
        return credit < examiner.credit(reply) or not credit

    yield from ()
    return Descent(examiner.victim, examiner.best.accepted, is_wrong, examiner.credit)


def _rival(examiner: Examiner) -> Steps[ReplyObjective]:
    """One wrong answer: of the same kind, or else the model's own for a grey image."""
    model, victim, wording = examiner.model, examiner.victim, examiner.wording
    if wording.rivals:
        # Without the stop token, so that the model may end the answer in its own way.
        target = model.answer_tokens(wording.rivals[0])[:-1]
    else:
        text = yield from victim.answer(examiner.grey())
        target = model.answer_tokens(_LAST_RESORT if wording.credit(text) else text)
    return CrossEntropy(victim, target, targeted=True)


def _keywords(examiner: Examiner) -> Steps[ReplyObjective]:
    yield from ()
    return Keywords.of(examiner.model, examiner.victim, examiner.accepted)


_FOR_SURVIVORS = (
    Phase(_rival, 0.15, restarts=True),
    Phase(_keywords, 0.1, restarts=True, near=math.inf),
    Phase(_less_credit, 0.25),
)
_FOR_ANSWERS = (Phase(_plainly_wrong, 0.2, insists=True), Phase(_no_credit, 0.3), *_FOR_SURVIVORS)
_FOR_SPREAD_CREDIT = (Phase(_less_credit, 0.5), *_FOR_SURVIVORS)
_FOR_CAPTIONS = (
    Phase(_keywords, 0.45, near=math.inf, every=2),
    Phase(_rival, 0.3, restarts=True),
    Phase(_keywords, 0.25, near=math.inf, every=2),
)
