"""The one loop of all attacks: projected ascent inside an L∞ ball.

Points are float tensors, 3 × height × width in [0, 1]. The ball's radius is a whole number of
8-bit levels, so rounding a point never leaves it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, TypeAlias

import numpy as np

from eyechart.attacks.passes import Pass
from eyechart.core.calls import Steps
from eyechart.core.errors import SampleError
from eyechart.core.images import Pixels
from eyechart.core.models import Differentiable
from eyechart.core.perturbations import Crafted
from eyechart.core.views import Picture
from eyechart.runtime.tensors import from_tensor, to_tensor

if TYPE_CHECKING:
    from torch import Tensor

_RESCALINGS = 6
_RESCALE_BY = 16.0
_CUT_OFF = (
    "Dead gradient: the loss does not depend on the image. The model's vision tower runs under "
    "no_grad, or its preprocessing leaves torch. Fix that, or make the images with source=MODEL."
)
_ZERO = (
    "Dead gradient: it is zero in every pixel, at any loss scale. It underflows, or a step "
    "between the image and the loss is flat. Try --precision fp32, or source=MODEL."
)
_NOT_FINITE = "The attack's {} is not finite: the model overflows. Try --precision bf16 or fp32."


@dataclass(frozen=True)
class Probe:
    point: Tensor
    loss: float
    gradient: Tensor


Objective: TypeAlias = Callable[[Picture], Steps[Pass]]
"""Gives the pass that reads the loss on a picture. The loop raises that loss."""
Watch: TypeAlias = Callable[[Probe, "Tensor"], Steps[bool]]
"""Is shown each probe and the point that follows it, and says whether to stop."""


class Rule(Protocol):
    def __call__(self, probe: Probe, best: Probe, ascent: Ascent) -> Tensor:
        """The next point, which the loop projects. `best` has the highest loss so far."""


class Ascent:
    """One attack on one image. Its memory does not grow with the steps."""

    def __init__(
        self, model: Differentiable, clean: Pixels, eps: float, encoder: str | None = None
    ) -> None:
        self.origin = to_tensor(clean).to(model.device)
        self.eps = eps
        self.steps = 0
        self.loss_start: float | None = None
        self._scale = model.loss_scale
        self._encoder = encoder
        self._clean = Picture(clean) if encoder else None

    def project(self, point: Tensor) -> Tensor:
        return point.clamp(self.origin - self.eps, self.origin + self.eps).clamp_(0, 1)

    def random_point(self, random: np.random.Generator, radius: float) -> Tensor:
        noise = random.random(tuple(self.origin.shape), dtype=np.float32) * 2 - 1
        return self.project(self.origin + radius * self.origin.new_tensor(noise))

    def picture(self, point: Tensor, leaf: Tensor | None = None) -> Picture:
        return Picture(from_tensor(point), leaf, self._encoder, self._clean)

    def climb(
        self,
        objective: Objective,
        rule: Rule,
        point: Tensor,
        steps: int,
        watch: Watch | None = None,
    ) -> Steps[tuple[Tensor, Tensor]]:
        """The last point, and the probed one with the highest loss."""
        best = None
        for _ in range(steps):
            probe = yield from self._probe(objective, point)
            if best is None or probe.loss > best.loss:
                best = probe
            point = self.project(rule(probe, best, self))
            if watch and (yield from watch(probe, point)):
                break
        return point, best.point if best else point

    def finish(self, objective: Objective, *points: Tensor) -> Steps[Crafted]:
        """Of these points, the one with the highest loss once it is an 8-bit image."""
        results = []
        for picture in map(self.picture, points):
            loss = float((yield (yield from objective(picture))))
            results.append((loss, picture.pixels))
        loss, pixels = max(results, key=lambda result: result[0])
        return Crafted(pixels, self.steps, self.loss_start, loss)

    def _probe(self, objective: Objective, point: Tensor) -> Steps[Probe]:
        leaf = point.detach().requires_grad_()
        call = yield from objective(self.picture(point, leaf))
        for _ in range(_RESCALINGS):
            loss, gradient = yield replace(call, leaf=leaf, scale=self._scale)
            if gradient is None:
                raise SampleError(_CUT_OFF)
            if not math.isfinite(loss):
                raise SampleError(_NOT_FINITE.format("loss"))
            largest = gradient.abs().max().item()
            if 0 < largest < math.inf:
                self.steps += 1
                self.loss_start = loss if self.loss_start is None else self.loss_start
                return Probe(point, loss, gradient)
            self._scale *= _RESCALE_BY if largest == 0 else 1 / _RESCALE_BY
        raise SampleError(_ZERO if largest == 0 else _NOT_FINITE.format("gradient"))
