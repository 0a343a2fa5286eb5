"""The objectives of `auto`, which know the metric."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from eyechart.attacks.auto.wording import words
from eyechart.attacks.objectives import ReplyObjective, log_softplus, reference
from eyechart.core.models import Differentiable, Tokens
from eyechart.core.victims import Victim

if TYPE_CHECKING:
    from torch import Tensor

_JUDGED = 32
"""How many of the likeliest tokens are put to the metric at each position."""


@dataclass
class WrongTurn(ReplyObjective):
    """The log-odds that decoding leaves an accepted reply by a wrong token.

    Every other way out, such as another spelling, counts against it, as does finishing the reply.
    """

    is_wrong: Callable[[Tokens, int, int], bool]
    """Of the reply, a position in it, and a token in place of the reply's own."""
    _verdicts: dict[tuple[int, int], bool] = field(default_factory=dict, kw_only=True)

    def loss(self, logits: Tensor) -> Tensor:
        wrong = self._wrong(logits.detach())
        tokens = logits.new_tensor(self.reply).long()[:, None]
        chances = logits.log_softmax(1)
        kept = chances.gather(1, tokens)
        # Row t: the log-probability of following the reply up to t, and then each token.
        paths = chances + (kept.cumsum(0) - kept)
        ends = ~wrong
        ends[:-1].scatter_(1, tokens[:-1], False)
        return paths[wrong].logsumexp(0) - paths[ends].logsumexp(0)

    def hear(self, reply: Tokens) -> None:
        if (position := parting(self.reply, reply)) is not None:
            self._verdicts[position, reply[position]] = False

    def _wrong(self, logits: Tensor) -> Tensor:
        for position, likeliest in enumerate(logits.topk(_JUDGED).indices.tolist()):
            own = self.reply[position]
            for token in (own, *likeliest):
                if (position, token) not in self._verdicts:
                    is_wrong = token != own and self.is_wrong(self.reply, position, token)
                    self._verdicts[position, token] = is_wrong
        wrong = logits.new_zeros(logits.shape).bool()
        wrong[0] = True  # An unlikely first token passes for wrong until it is likely and judged.
        positions, tokens = zip(*self._verdicts, strict=True)
        wrong[list(positions), list(tokens)] = wrong.new_tensor(list(self._verdicts.values()))
        return wrong


@dataclass
class Descent(WrongTurn):
    """Starts again from each reply that has less credit, so that small mistakes add up."""

    credit: Callable[[Tokens], float]

    def hear(self, reply: Tokens) -> None:
        if self.credit(reply) < self.credit(self.reply):
            self.reply, self._verdicts = reply, {}
        else:
            super().hear(reply)


def parting(reply: Tokens, other: Tokens) -> int | None:
    """The first position at which two replies differ."""
    pairs = enumerate(zip(reply, other, strict=False))
    return next((position for position, (one, two) in pairs if one != two), None)


@dataclass
class Keywords(ReplyObjective):
    """Lowers the odds of the references' words all along the latest reply.

    A word weighs what the metric gives for it alone, which for CIDEr is high if it is rare in the
    corpus and common in this image's captions.
    """

    weights: dict[int, float]
    """By the token that begins the word."""

    @classmethod
    def of(cls, model: Differentiable, victim: Victim, reply: Tokens) -> Keywords:
        texts = [reference(victim.sample), *victim.sample.answers]  # With options, the letter too.
        vocabulary = sorted({word for text in texts for word in words(text)}) or texts
        worth = victim.scorer.score([victim.sample] * len(vocabulary), vocabulary)
        top = max(worth)
        weights: dict[int, float] = {}
        for word, score in zip(vocabulary, worth, strict=True):
            for token in _first_tokens(model, word):
                weights[token] = max(weights.get(token, 1e-3), score / top if top else 1.0)
        return cls(victim, reply, weights)

    def loss(self, logits: Tensor) -> Tensor:
        tokens = logits.new_tensor(list(self.weights)).long()
        weights = logits.new_tensor(list(self.weights.values()))
        weighed = logits[:, tokens] + weights.log()
        # What a word does not weigh counts as another token, so that "a" is not fought.
        free = logits.new_zeros(logits.shape[1])
        free[tokens] = (1 - weights).log()
        return -log_softplus(weighed.logsumexp(1) - (logits + free).logsumexp(1)).logsumexp(0)

    def hear(self, reply: Tokens) -> None:
        self.reply = reply


def _first_tokens(model: Differentiable, word: str) -> set[int]:
    """The token that begins a word, at the start of a reply and inside one."""
    lead = len(model.answer_tokens("a")) - 1
    spellings = [model.answer_tokens(f"a {word}")[lead:], model.answer_tokens(word.capitalize())]
    return {next((t for t in tokens if model.token_text([t])), tokens[0]) for tokens in spellings}
