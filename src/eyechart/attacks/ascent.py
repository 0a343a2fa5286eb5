"""The one loop of all gradient attacks: projected ascent within a threat.

A point is a flat float tensor with all the values of a sample's images, from 0 to 1.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Protocol, TypeAlias

from eyechart.attacks.passes import Pass
from eyechart.core.calls import Steps
from eyechart.core.errors import SampleError
from eyechart.core.images import Pixels
from eyechart.core.perturbations import Context
from eyechart.core.samples import Sample
from eyechart.core.threats import Threat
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


Objective: TypeAlias = Callable[[Sample[Picture]], Steps[Pass]]
"""Gives the pass that reads the loss on a sample. The loop raises that loss."""
Watch: TypeAlias = Callable[[Probe, "Tensor"], Steps[bool]]
"""Is shown each probe and the point that follows it, and says whether to stop."""


class Rule(Protocol):
    def __call__(self, probe: Probe, best: Probe, ascent: Ascent) -> Tensor:
        """The next point, which the loop projects. `best` has the highest loss so far."""


class Ascent:
    """One attack on one sample. Its memory does not grow with the steps."""

    def __init__(self, sample: Sample[Pixels], context: Context, threat: Threat) -> None:
        import torch

        flat = [to_tensor(image).flatten() for image in sample.images]
        self.origin = torch.cat(flat).to(context.model.device)
        self.threat = threat
        self.steps = 0
        self._sample, self._context = sample, context
        self._scale = context.model.loss_scale
        self._clean = [Picture(image) if context.encoder else None for image in sample.images]
        context.record.steps = context.record.steps or 0

    def project(self, point: Tensor) -> Tensor:
        return self.threat.project(self.origin, point)

    def shown(self, point: Tensor, traced: bool = False) -> Sample[Picture]:
        """The sample with this point's 8-bit images. If `traced`, gradients reach the point."""
        if not traced:
            point = self.threat.on_levels(self.origin, point)
        images = self._sample.images
        parts = zip(point.split([image.size for image in images]), images, strict=True)
        tensors = (part.view(3, *image.shape[:2]) for part, image in parts)
        return self._sample.with_images(
            Picture(from_tensor(tensor), tensor if traced else None, self._context.encoder, clean)
            for tensor, clean in zip(tensors, self._clean, strict=True)
        )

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

    def finish(self, objective: Objective, *points: Tensor) -> Steps[Sample[Pixels]]:
        """Of these points, the one with the highest loss once it is 8-bit images."""
        results = []
        for shown in map(self.shown, points):
            results.append((float((yield (yield from objective(shown)))), shown))
        self._context.record.loss_end, shown = max(results, key=lambda result: result[0])
        return shown.with_images(picture.pixels for picture in shown.images)

    def _probe(self, objective: Objective, point: Tensor) -> Steps[Probe]:
        leaf, record = point.detach().requires_grad_(), self._context.record
        call = yield from objective(self.shown(leaf, traced=True))
        for _ in range(_RESCALINGS):
            loss, gradient = yield replace(call, leaf=leaf, scale=self._scale)
            if gradient is None:
                raise SampleError(_CUT_OFF)
            if not math.isfinite(loss):
                raise SampleError(_NOT_FINITE.format("loss"))
            largest = gradient.norm(math.inf).item()
            if 0 < largest < math.inf:
                self.steps += 1
                record.steps = (record.steps or 0) + 1
                record.loss_start = loss if record.loss_start is None else record.loss_start
                return Probe(point, loss, gradient)
            self._scale *= _RESCALE_BY if largest == 0 else 1 / _RESCALE_BY
        raise SampleError(_ZERO if largest == 0 else _NOT_FINITE.format("gradient"))
