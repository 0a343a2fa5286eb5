"""Attacks on the answer: paper B's three, and `auto`."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from eyechart.attacks.ascent import Ascent, Rule
from eyechart.attacks.auto.search import Search
from eyechart.attacks.objectives import CrossEntropy, reference
from eyechart.attacks.rules import REACH, AutoPgd, Steepest
from eyechart.core.calls import Steps
from eyechart.core.images import Pixels
from eyechart.core.limits import MAX_STEPS, MAX_TEXT_CHARACTERS
from eyechart.core.perturbations import Attack, Context
from eyechart.core.samples import Sample
from eyechart.core.threats import Budget, Linf, StepSize

StepCount = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Attacking = Steps[Sample[Pixels]]


class _Bounded(Attack):
    main = "eps"
    main_is_bare = False

    eps: Budget = Field(8 / 255, description="The most that a pixel may change, like 8/255.")

    @property
    def threat(self) -> Linf:
        return Linf(self.eps)

    @property
    def max_steps(self) -> int:
        return int(dict(self).get("steps", 1)) if self.eps else 0

    def apply(self, sample: Sample[Pixels], context: Context) -> Attacking:
        ascent = Ascent(sample, context, self.threat)
        if not self.eps:
            return sample
        return (yield from self._attack(context, ascent, self.random(context.seed, sample.image)))

    @abstractmethod
    def _attack(
        self, context: Context, ascent: Ascent, random: np.random.Generator
    ) -> Attacking: ...


class Auto(_Bounded):
    """The recommended attack: it reads replies, and stops at a confirmed wrong answer."""

    keyword = "auto"
    version = 3

    steps: StepCount = Field(100, description="The most gradient steps, over all of its phases.")

    def _attack(self, context: Context, ascent: Ascent, random: np.random.Generator) -> Attacking:
        return Search(context, ascent, random).run(self.steps)


class _OnCrossEntropy(_Bounded):
    knows_metric = False
    keeps_best: ClassVar[bool] = False
    """Whether the point with the highest loss on the way competes with the last."""

    target: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_TEXT_CHARACTERS,
        description="Steer the reply towards this text, not away from the reference.",
    )

    def _attack(self, context: Context, ascent: Ascent, random: np.random.Generator) -> Attacking:
        victim = context.victim
        reply = context.model.answer_tokens(self.target or reference(victim.sample))
        objective = CrossEntropy(victim, reply, bool(self.target))
        start = self._start(ascent, random)
        last, best = yield from ascent.climb(objective, self._rule(), start, self.max_steps)
        candidates = [best, last] if self.keeps_best else [last]
        made = yield from ascent.finish(objective, *candidates)
        return replace(made, target=self.target or made.target)

    def _start(self, ascent: Ascent, random: np.random.Generator) -> Any:
        return ascent.origin

    @abstractmethod
    def _rule(self) -> Rule: ...


class Fgsm(_OnCrossEntropy):
    """One signed gradient step on the cross-entropy of the reference answer."""

    keyword = "fgsm"

    def _rule(self) -> Rule:
        return Steepest(self.eps)


class _Iterative(_OnCrossEntropy):
    steps: StepCount = Field(100, description="Gradient steps.")
    start: Literal["random", "clean"] = Field(
        "random", description="Start anywhere within the budget, or at the clean image."
    )

    def _start(self, ascent: Ascent, random: np.random.Generator) -> Any:
        return self.threat.start(ascent.origin, random) if self.start == "random" else ascent.origin


class Pgd(_Iterative):
    """Projected gradient ascent on the cross-entropy of the reference answer."""

    keyword = "pgd"

    step: Annotated[StepSize, Field(gt=0)] | None = Field(
        None, description="The step size, like 1/255. By default max(2.5 eps / steps, eps / 8)."
    )

    def _rule(self) -> Rule:
        return Steepest(self.step or max(REACH * self.eps / self.steps, self.eps / 8))


class Apgd(_Iterative):
    """Auto-PGD on the cross-entropy of the reference answer."""

    keyword = "apgd"
    keeps_best = True

    def _rule(self) -> Rule:
        # The first step just crosses the ball: 2 eps in AutoAttack, eps in RobustVLM.
        return AutoPgd(self.eps * (2 if self.start == "random" else 1), self.steps)
