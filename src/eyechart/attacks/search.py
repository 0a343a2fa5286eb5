"""How `auto` spends its steps: stage after stage, until a wrong answer is confirmed."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from eyechart.attacks.ascent import Ascent, Probe
from eyechart.attacks.examiner import Examiner
from eyechart.attacks.objectives import ReplyObjective
from eyechart.attacks.rules import Annealed
from eyechart.attacks.stages import Stage, stages_for
from eyechart.core.calls import Steps
from eyechart.core.models import Differentiable
from eyechart.core.perturbations import Crafted, Victim
from eyechart.runtime.tensors import from_tensor

if TYPE_CHECKING:
    from torch import Tensor

_SHORTEST_STAGE = 5


class Search:
    """One sample's attack."""

    def __init__(
        self, model: Differentiable, victim: Victim, ascent: Ascent, random: np.random.Generator
    ) -> None:
        self._examiner = Examiner(model, victim, ascent)
        self._may_stop, self._ascent, self._random = victim.may_stop, ascent, random

    def run(self, budget: int) -> Steps[Crafted]:
        ascent, examiner = self._ascent, self._examiner
        yield from examiner.examine(ascent.origin)
        if examiner.is_broken and self._may_stop:
            return Crafted(from_tensor(ascent.origin), 0)
        first, spent = None, 0.0
        for stage in stages_for(examiner):
            spent += stage.share
            until = min(max(round(spent * budget), ascent.steps + _SHORTEST_STAGE), budget)
            objective = yield from stage.aim(examiner)
            first = first or replace(objective)  # A copy, which stays on its first reply.
            yield from self._climb(stage, objective, until - ascent.steps)
            if examiner.is_broken or ascent.steps == budget:
                break
        if not self._may_stop and ascent.steps < budget:
            yield from self._deepen(objective, budget - ascent.steps)
        assert first is not None
        return (yield from ascent.finish(first, examiner.best.point))

    def _climb(self, stage: Stage, objective: ReplyObjective, steps: int) -> Steps[None]:
        ascent, examiner, before = self._ascent, self._examiner, self._ascent.steps

        def is_done() -> bool:
            return examiner.is_broken and not (stage.insists and examiner.best.rank.is_doubtful)

        def watch(probe: Probe, point: Tensor) -> Steps[bool]:
            taken = ascent.steps - before
            # Most answers fall to the first two steps of all.
            is_due = ascent.steps <= 2 or taken % stage.every == 0 or taken == steps
            if is_due or probe.loss > stage.near:
                yield from examiner.examine(point, objective)
            return is_done()

        start = examiner.best.point
        if stage.restarts:
            start = ascent.random_point(self._random, ascent.eps)
        _, peak = yield from ascent.climb(objective, Annealed(steps), start, steps, watch)
        if not is_done() and peak is not start:
            yield from examiner.examine(peak)

    def _deepen(self, objective: ReplyObjective, steps: int) -> Steps[None]:
        """Push a break as far as it goes, for an image that must fool another model or prompt."""
        start = self._examiner.best.point
        last, peak = yield from self._ascent.climb(objective, Annealed(steps), start, steps)
        # This model's wording and near ties say nothing of the one that the image is for.
        self._examiner.rank_by_score_alone()
        for point in (last, peak):
            yield from self._examiner.examine(point)
