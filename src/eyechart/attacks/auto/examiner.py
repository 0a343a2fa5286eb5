"""What `auto` learns by really decoding its images, and which of them is the worst case."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from eyechart.attacks.ascent import Ascent
from eyechart.attacks.auto.aims import parting
from eyechart.attacks.auto.wording import DOUBT, Wording
from eyechart.attacks.objectives import ReplyObjective, reference
from eyechart.attacks.passes import Logits
from eyechart.core.calls import Steps
from eyechart.core.models import Differentiable, Tokens
from eyechart.core.victims import Shown, Victim

if TYPE_CHECKING:
    from torch import Tensor

_MARGIN = 0.5
"""In logits. Another batch or precision may swap tokens that are closer than this."""
_SYNONYM_CANDIDATES = 256


class Rank(NamedTuple):
    """Of an image: the lower, the better for the attack."""

    credit: float
    is_shaky: bool = True
    """Whether it has credit, or a near tie could give it some."""
    is_doubtful: bool = True
    """Whether it may be a synonym that no rule can see."""


@dataclass(frozen=True)
class Found:
    point: Tensor
    rank: Rank
    accepted: Tokens
    """Its reply if that has credit, and else the last one before it that had."""


class Examiner:
    """Judges the images and replies of one sample's attack."""

    def __init__(self, model: Differentiable, victim: Victim, ascent: Ascent) -> None:
        self.model, self.victim, self._ascent = model, victim, ascent
        self.wording = Wording(victim)
        self.accepted = model.answer_tokens(reference(victim.sample))
        """The latest reply with credit: the model's own spelling, once it has given one."""
        self.best = Found(ascent.origin, Rank(math.inf), self.accepted)
        self._suggested: tuple[Tokens, list[set[int]]] = ((), [])
        """A reply, and for each of its positions the tokens that the clean image speaks for."""

    @property
    def is_broken(self) -> bool:
        return not self.best.rank.is_shaky

    def examine(self, point: Tensor, objective: ReplyObjective | None = None) -> Steps[None]:
        """Decode the 8-bit image, and keep it if it is the worst case so far."""
        shown = self._ascent.shown(point)
        said = yield from self.victim.reply(shown)
        reply = self.model.answer_tokens(said.text)
        if credit := self.wording.credit(said.text, said.finish):
            rank, self.accepted = Rank(credit), reply
            if objective:
                objective.hear(reply)
        else:
            holds = yield from self._holds(shown, reply)
            rank = Rank(0, not holds, self.is_suggested(reply))
        if rank <= self.best.rank:
            self.best = Found(point, rank, self.accepted)

    def forget_doubts(self) -> None:
        """Let the next image with as little credit take the best one's place."""
        self.best = replace(self.best, rank=Rank(max(self.best.rank.credit, DOUBT)))

    def credit(self, reply: Tokens) -> float:
        return self.wording.credit(self.model.token_text(reply))

    def credit_after(self, reply: Tokens, position: int, token: int) -> float:
        """The highest foreseeable credit if the reply takes another token at one position.

        It may then stop, go on as before, or spell out a reference.
        """
        opening = (*reply[:position], token)
        if token == reply[-1]:
            return self.credit(opening)
        spelt_out = self.wording.best_ending(self.model.token_text(opening))
        return max(spelt_out, self.credit(opening), self.credit(opening + reply[position + 1 :]))

    def is_suggested(self, reply: Tokens) -> bool:
        accepted, suggested = self._suggested
        position = parting(accepted, reply)
        return position is not None and reply[position] in suggested[position]

    def grey(self) -> Shown:
        return self._ascent.shown(self._ascent.origin * 0 + 0.5)

    def find_synonyms(self) -> Steps[None]:
        """An image of a cat makes "feline" likelier than a grey one does, and "dog" less so."""
        clean = yield from self._chances(self._ascent.shown(self._ascent.origin))
        grey = yield from self._chances(self.grey())
        likeliest = clean.topk(min(_SYNONYM_CANDIDATES, clean.shape[1])).indices
        helped = (clean > grey).gather(1, likeliest)
        rows = zip(likeliest, helped, strict=True)
        self._suggested = self.accepted, [set(tokens[mask].tolist()) for tokens, mask in rows]

    def _chances(self, shown: Shown) -> Steps[Tensor]:
        request = yield from self.victim.final_request(shown)
        chances: Tensor = yield Logits(
            read=lambda logits: logits.log_softmax(1), request=request, reply=self.accepted
        )
        return chances

    def _holds(self, shown: Shown, reply: Tokens) -> Steps[bool]:
        """Whether a wrong reply stays wrong if a near tie falls the other way."""

        def read(logits: Tensor) -> bool:
            close = logits > logits.amax(1, keepdim=True) - _MARGIN
            return all(
                self.credit_after(reply, position, token) <= DOUBT
                for position, token in close.nonzero().tolist()
                if token != reply[position]
            )

        request = yield from self.victim.final_request(shown)
        return bool((yield Logits(read=read, request=request, reply=reply)))
