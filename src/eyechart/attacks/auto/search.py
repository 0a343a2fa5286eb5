"""How `auto` spends its steps: phase after phase, until a wrong answer is confirmed."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from eyechart.attacks.ascent import Ascent, Probe
from eyechart.attacks.auto.examiner import Examiner
from eyechart.attacks.auto.phases import Phase, phases_for
from eyechart.attacks.objectives import ReplyObjective
from eyechart.attacks.rules import Annealed
from eyechart.core.calls import Steps
from eyechart.core.images import Pixels
from eyechart.core.perturbations import Context
from eyechart.core.samples import Sample

if TYPE_CHECKING:
    from torch import Tensor

_SHORTEST_PHASE = 5


class Search:
    """One sample's attack."""

    def __init__(self, context: Context, ascent: Ascent, random: np.random.Generator) -> None:
        self._examiner = Examiner(context.model, context.victim, ascent)
        self._may_stop, self._ascent, self._random = context.victim.may_stop, ascent, random

    def run(self, budget: int) -> Steps[Sample[Pixels]]:
        ascent, examiner = self._ascent, self._examiner
        yield from examiner.examine(ascent.origin)
        if examiner.is_broken and self._may_stop:
            return examiner.victim.sample
        first, spent = None, 0.0
        for phase in phases_for(examiner):
            spent += phase.share
            until = min(max(round(spent * budget), ascent.steps + _SHORTEST_PHASE), budget)
            objective = yield from phase.aim(examiner)
            first = first or replace(objective)  # A copy, which stays on its first reply.
            yield from self._climb(phase, objective, until - ascent.steps)
            if examiner.is_broken or ascent.steps == budget:
                break
        if not self._may_stop and ascent.steps < budget:
            yield from self._deepen(objective, budget - ascent.steps)
        assert first is not None
        return (yield from ascent.finish(first, examiner.best.point))

    def _climb(self, phase: Phase, objective: ReplyObjective, steps: int) -> Steps[None]:
        ascent, examiner, before = self._ascent, self._examiner, self._ascent.steps

        def is_done() -> bool:
            return examiner.is_broken and not (phase.insists and examiner.best.rank.is_doubtful)

        def watch(probe: Probe, point: Tensor) -> Steps[bool]:
            taken = ascent.steps - before
            # Most answers fall to the first two steps of all.
            is_due = ascent.steps <= 2 or taken % phase.every == 0 or taken == steps
            if is_due or probe.loss > phase.near:
                yield from examiner.examine(point, objective)
            return is_done()

        start = examiner.best.point
        if phase.restarts:
            start = ascent.threat.start(ascent.origin, self._random)
        _, peak = yield from ascent.climb(objective, Annealed(steps), start, steps, watch)
        if not is_done() and peak is not start:
            yield from examiner.examine(peak)

    def _deepen(self, objective: ReplyObjective, steps: int) -> Steps[None]:
        """Push a break as far as it goes, for an image that must fool another model or prompt."""
        start = self._examiner.best.point
        last, peak = yield from self._ascent.climb(objective, Annealed(steps), start, steps)
        # This model's wording and near ties say nothing of the one that the image is for.
        self._examiner.forget_doubts()
        for point in (last, peak):
            yield from self._examiner.examine(point)
