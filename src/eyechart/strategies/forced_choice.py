"""Answers by likelihood: the model's next token decides among the options, or yes and no."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TYPE_CHECKING, Self

from eyechart.core.calls import Host, Reply, Request, Steps
from eyechart.core.errors import InputError, SampleError
from eyechart.core.models import Differentiable, ModelInfo, Tokens
from eyechart.core.samples import Sample
from eyechart.core.strategies import Query, Strategy

if TYPE_CHECKING:
    from torch import Tensor

_YES_OR_NO = (("Yes", "yes"), ("No", "no"))
_RULED_OUT = -1e4
"""The logit of a token that cannot be chosen. It is finite, so that losses stay so."""


class ForcedChoice(Strategy):
    """Picks the likeliest option, or yes or no, in one pass and without decoding."""

    keyword = "forced_choice"
    answers = True

    def check(self, model: ModelInfo, samples: Sequence[Sample]) -> None:
        if not model.offers("gradients"):
            raise InputError(
                "forced_choice reads the model's likelihoods, which a server or a function does "
                "not give. Load local weights, or use the strategy direct."
            )
        for sample in samples:
            references = Counter(answer.casefold().strip(" .") for answer in sample.answers)
            usual = max(references, key=references.__getitem__, default="")
            if not sample.options and usual not in ("yes", "no"):
                raise InputError(
                    f"forced_choice needs options, or yes or no as the answer, and sample "
                    f"'{sample.id}' has neither. Give the data an 'options' column, keep only "
                    "such questions, or use the strategy direct."
                )

    def apply(self, query: Query) -> Steps[str]:
        letters = tuple((letter,) for letter in ascii_uppercase[: len(query.options)])
        turns = query.request().turns
        reply: Reply = yield Ranking(turns, 1, final=True, choices=letters or _YES_OR_NO)
        return reply.text


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranking(Request):
    """Its reply is the first spelling of the choice whose spellings are likeliest together."""

    choices: tuple[tuple[str, ...], ...]

    @classmethod
    def serve(cls, calls: Sequence[Self], host: Host) -> Sequence[Reply]:
        import torch

        forks = [call._fork(host.model) for call in calls]
        with torch.no_grad():
            found = host.model.logits(
                calls, [[(*fork.shared, fork.tokens[0][0])] for fork in forks]
            )
        return [
            Reply(call.choices[int(fork.weights(logits).argmax())][0])
            for call, fork, (logits,) in zip(calls, forks, found, strict=True)
        ]

    def deciding(self, model: Differentiable, reply: Tokens, logits: Tensor) -> Tensor:
        """One token stands for each choice, and the rest of the reply is certain."""
        fork = self._fork(model)
        at = len(fork.shared)
        if reply[:at] != fork.shared:
            return logits
        decided = logits.new_full(logits.shape, _RULED_OUT)
        decided[range(len(reply)), reply] = 0
        decided[at] = _RULED_OUT
        standing = [reply[at] if reply[at] in tokens else tokens[0] for tokens in fork.tokens]
        decided[at, standing] = fork.weights(logits)
        return decided

    def _fork(self, model: Differentiable) -> _Fork:
        return _Fork.of([[model.answer_tokens(text) for text in one] for one in self.choices])


@dataclass(frozen=True)
class _Fork:
    """Where the choices part."""

    shared: Tokens
    """What they all begin with, such as a space or the end of an empty thought."""
    tokens: list[list[int]]
    """For each choice, the next tokens that lead to it alone."""

    @classmethod
    def of(cls, choices: list[list[Tokens]]) -> _Fork:
        replies = [reply for spellings in choices for reply in spellings]
        at = next(
            (at for at, same in enumerate(zip(*replies, strict=False)) if len({*same}) > 1), 0
        )
        following = [dict.fromkeys(reply[at] for reply in spellings) for spellings in choices]
        uses = Counter(token for own in following for token in own)
        tokens = [[token for token in own if uses[token] == 1] for own in following]
        if not all(tokens):
            raise SampleError("forced_choice cannot tell the choices apart in this model's tokens.")
        return cls(replies[0][:at], tokens)

    def weights(self, logits: Tensor) -> Tensor:
        """Each choice's log-probability, up to a constant."""
        import torch

        row = logits[len(self.shared)]
        weights = torch.stack([row[tokens].logsumexp(0) for tokens in self.tokens])
        if not weights.isfinite().all():
            raise SampleError("The model's likelihoods overflow. Try --precision bf16 or fp32.")
        return weights
