"""The papers' objectives: the cross-entropy of an answer, and the distance of an embedding.

Where a loss is near zero its own gradient underflows. So each has the gradient of its logarithm,
which points the same way and never saturates.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TYPE_CHECKING, Any

from eyechart.attacks.passes import Embedding, Logits, Pass
from eyechart.core.calls import Steps
from eyechart.core.models import Tokens
from eyechart.core.samples import Sample
from eyechart.core.victims import Victim
from eyechart.core.views import Picture

if TYPE_CHECKING:
    from torch import Tensor


def reference(sample: Sample[Any]) -> str:
    """The first caption, the right option's letter, or the most frequent answer."""
    answer = sample.answers[0] if sample.is_caption else Counter(sample.answers).most_common()[0][0]
    return ascii_uppercase[sample.options.index(answer)] if answer in sample.options else answer


def log_softplus(log_odds: Tensor) -> Tensor:
    """log(log(1 + e^x)), exact however low x is."""
    from torch.nn.functional import softplus

    return softplus(log_odds.clamp(min=-15)).log().where(log_odds > -15, log_odds)


def _with_log_gradient(logarithm: Tensor) -> Tensor:
    return logarithm.detach().exp() + (logarithm - logarithm.detach())


@dataclass
class ReplyObjective(ABC):
    """A loss on the logits of one reply to the victim's answering request."""

    victim: Victim
    reply: Tokens

    def __call__(self, sample: Sample[Picture]) -> Steps[Pass]:
        request = yield from self.victim.final_request(sample)
        return Logits(read=self.loss, request=request, reply=self.reply)

    @abstractmethod
    def loss(self, logits: Tensor) -> Tensor: ...

    def hear(self, reply: Tokens) -> None:  # noqa: B027
        """Learn from a decoded reply that the metric still accepts."""


@dataclass
class CrossEntropy(ReplyObjective):
    """The mean cross-entropy of the reply and its stop token; its negative for a target."""

    targeted: bool = False

    def loss(self, logits: Tensor) -> Tensor:
        tokens = logits.new_tensor(self.reply).long()[:, None]
        against = logits.scatter(1, tokens, -math.inf).logsumexp(1) - logits.gather(1, tokens)[:, 0]
        mean = _with_log_gradient(log_softplus(against).logsumexp(0) - math.log(len(self.reply)))
        return -mean if self.targeted else mean


@dataclass
class EmbeddingDistance:
    """The mean squared distance from the clean image's embedding."""

    anchor: Tensor

    @classmethod
    def of(cls, clean: Sample[Picture]) -> Steps[EmbeddingDistance]:
        return cls((yield Embedding(read=lambda output: output, images=clean.images)))

    def __call__(self, sample: Sample[Picture]) -> Steps[Pass]:
        yield from ()
        return Embedding(read=self.loss, images=sample.images)

    def loss(self, embedding: Tensor) -> Tensor:
        return _with_log_gradient((embedding - self.anchor).square().mean().clamp(min=1e-30).log())
