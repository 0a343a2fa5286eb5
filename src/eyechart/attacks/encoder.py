"""Paper A's attacks, which move the vision encoder's output away from the clean image's."""

import math
from abc import abstractmethod
from typing import ClassVar

from pydantic import Field

from eyechart.attacks.answer import StepCount
from eyechart.attacks.ascent import Ascent, Rule
from eyechart.attacks.objectives import EmbeddingDistance
from eyechart.attacks.rules import REACH, PenalisedAdam, Steepest
from eyechart.core.calls import Steps
from eyechart.core.images import Pixels
from eyechart.core.perturbations import Attack, Context, Severity
from eyechart.core.samples import Sample
from eyechart.core.threats import Linf

# Paper A's Tables 4 to 7, by severity. Budgets and step sizes are in 8-bit levels.
_BUDGETS = (1, 2, 4, 6, 8)
_STEP_SIZES = (0.2, 0.4, 0.8, 1.0, 1.2)
_STEPS = (100, 200, 300, 400, 500)
_CW_WEIGHTS = (0.1, 0.5, 1.0, 2.0, 5.0)
_CW_RATES = (1e-3, 1e-3, 5e-4, 1e-4, 1e-4)

_CW_UNIT = 4 / 255
"""The root-mean-square change at which C&W's penalty is 1."""


class _OnEmbedding(Attack):
    scope = "image"
    needs = ("embeddings",)
    knows_metric = False
    main = "severity"
    start_levels: ClassVar[int | None] = 1
    """The random start's radius; None for the whole budget. The clean image has no gradient."""

    severity: Severity = Field(description="Paper A's level, 1 to 5.")

    @property
    def threat(self) -> Linf | None:
        return Linf(_BUDGETS[self.severity - 1] / 255)

    @property
    def max_steps(self) -> int:
        return 1

    @abstractmethod
    def _rule(self, eps: float) -> Rule: ...

    def apply(self, sample: Sample[Pixels], context: Context) -> Steps[Sample[Pixels]]:
        threat = self.threat or Linf(1.0)
        ascent = Ascent(sample, context, threat)
        objective = yield from EmbeddingDistance.of(ascent.shown(ascent.origin))
        near = Linf(self.start_levels / 255) if self.start_levels else threat
        start = near.start(ascent.origin, self.random(context.seed, sample.image))
        last, _ = yield from ascent.climb(objective, self._rule(threat.eps), start, self.max_steps)
        return (yield from ascent.finish(objective, last))


class EncoderFgsm(_OnEmbedding):
    """One signed gradient step away from the clean embedding."""

    keyword = "encoder_fgsm"

    def _rule(self, eps: float) -> Rule:
        return Steepest(2 * eps)  # From any start, this lands on clean + eps × sign.


class _Stepping(_OnEmbedding):
    steps: StepCount | None = Field(None, description="Gradient steps. By default 100 × severity.")

    @property
    def max_steps(self) -> int:
        return self.steps or _STEPS[self.severity - 1]


class EncoderBim(_Stepping):
    """Small signed steps away from the clean embedding, from beside the clean image."""

    keyword = "encoder_bim"

    def _rule(self, eps: float) -> Rule:
        return Steepest(max(_STEP_SIZES[self.severity - 1] / 255, REACH * eps / self.max_steps))


class EncoderPgd(EncoderBim):
    """Small signed steps away from the clean embedding, from anywhere within the budget."""

    keyword = "encoder_pgd"
    start_levels = None


class EncoderCw(_Stepping):
    """Carlini and Wagner's trade of embedding distance against L2 change. It has no budget."""

    keyword = "encoder_cw"

    @property
    def threat(self) -> None:
        return None

    def _rule(self, eps: float) -> Rule:
        # Raises C × log(distance) − mean((change / unit)²). For a linear encoder, whatever its
        # scale, the best change has this root-mean-square size.
        size = _CW_UNIT * math.sqrt(_CW_WEIGHTS[self.severity - 1])
        # The paper's rates are for tanh space, where a step moves mid-grey half as far.
        rate = max(_CW_RATES[self.severity - 1] / 2, 2 * REACH * size / self.max_steps)
        return PenalisedAdam(min(rate, size), size)
