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
_LEADS = ("", "Answer: ", "The answer is ")
"""Where a model leads up to its letter, a first token "A" is only the article."""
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
        choices, leads = (letters, _LEADS) if letters else (_YES_OR_NO, ("",))
        turns = query.request().turns
        reply: Reply = yield Ranking(turns, 1, final=True, choices=choices, leads=leads)
        return reply.text


@dataclass(frozen=True, eq=False, kw_only=True)
class Ranking(Request):
    """Its reply is the choice that is likeliest over all its spellings, after any of the leads."""

    choices: tuple[tuple[str, ...], ...]
    leads: tuple[str, ...]
    """The first is empty."""

    @classmethod
    def serve(cls, calls: Sequence[Self], host: Host) -> Sequence[Reply]:
        import torch

        model = host.model
        with torch.no_grad():
            found = model.logits(calls, [call.forced(model, ()) for call in calls])
        return [
            Reply(call.choices[int(_log_chances(call._forks(model), logits).argmax())][0])
            for call, logits in zip(calls, found, strict=True)
        ]

    def forced(self, model: Differentiable, reply: Tokens) -> list[Tokens]:
        return [(*fork.shared, fork.tokens[0][0]) for fork in self._forks(model)]

    def deciding(self, model: Differentiable, reply: Tokens, logits: Sequence[Tensor]) -> Tensor:
        """One token stands for each choice, and the rest of the reply is certain."""
        bare, *_ = forks = self._forks(model)
        at = min(len(bare.shared), len(reply) - 1)
        decided = logits[0].new_full((len(reply), logits[0].shape[1]), _RULED_OUT)
        decided[range(len(reply)), reply] = 0
        decided[at] = _RULED_OUT
        standing = [reply[at] if reply[at] in tokens else tokens[0] for tokens in bare.tokens]
        decided[at, standing] = _log_chances(forks, logits)
        return decided

    def _forks(self, model: Differentiable) -> list[_Fork]:
        bare, *others = (
            _Fork.of([[model.answer_tokens(lead + text) for text in one] for one in self.choices])
            for lead in self.leads
        )
        if not all(bare.tokens):
            raise SampleError("forced_choice cannot tell the choices apart in this model's tokens.")
        return [bare, *(fork for fork in others if all(fork.tokens))]


@dataclass(frozen=True)
class _Fork:
    """Where the choices part."""

    shared: Tokens
    """What they all begin with: the lead, a space, or the end of an empty thought."""
    tokens: list[list[int]]
    """For each choice, the next tokens that lead to it alone."""

    @classmethod
    def of(cls, choices: list[list[Tokens]]) -> _Fork:
        replies = [reply for spellings in choices for reply in spellings]
        columns = enumerate(zip(*replies, strict=False))
        at = next((at for at, column in columns if len(set(column)) > 1), 0)
        following = [dict.fromkeys(reply[at] for reply in spellings) for spellings in choices]
        uses = Counter(token for own in following for token in own)
        return cls(replies[0][:at], [[t for t in own if uses[t] == 1] for own in following])


def _log_chances(forks: Sequence[_Fork], logits: Sequence[Tensor]) -> Tensor:
    """Of each choice, summed over the ways to it."""
    import torch

    ways = []
    for fork, rows in zip(forks, logits, strict=True):
        *along, last = rows.log_softmax(1)
        lead = sum(row[token] for row, token in zip(along, fork.shared, strict=True))
        ways.append(lead + torch.stack([last[tokens].logsumexp(0) for tokens in fork.tokens]))
    chances = torch.stack(ways).logsumexp(0)
    if not chances.isfinite().all():
        raise SampleError("The model's likelihoods overflow. Try --precision bf16 or fp32.")
    return chances
