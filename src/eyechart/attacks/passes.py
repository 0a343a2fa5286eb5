"""The passes through a model that attacks ask for, served in batches."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from eyechart.core.calls import Call, Host, Request
from eyechart.core.models import Differentiable, Tokens
from eyechart.core.views import Picture, View

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False, kw_only=True)
class Pass(Call):
    """The result is what `read` makes of the model's output.

    With a `leaf`, `read` gives a loss, and the result is its value and its gradient. The gradient
    is None if the loss does not depend on the leaf.
    """

    read: Callable[[Tensor], Any]
    leaf: Tensor | None = None
    scale: float = 1.0
    """Multiplies the loss on the way back, to keep half precision in range."""

    @property
    def group(self) -> Hashable:
        return type(self), self.leaf is None

    @classmethod
    def batch_size(cls, host: Host) -> int:
        return int(host.model.gradient_batch_size)

    @classmethod
    @abstractmethod
    def outputs(cls, calls: Sequence[Self], model: Differentiable) -> list[Tensor]: ...

    @classmethod
    def serve(cls, calls: Sequence[Self], host: Host) -> Sequence[Any]:
        import torch

        leaves = [call.leaf for call in calls if call.leaf is not None]
        with torch.set_grad_enabled(bool(leaves)):
            outputs = cls.outputs(calls, host.model)
            values = [call.read(output) for call, output in zip(calls, outputs, strict=True)]
            if not leaves:
                return values
            scaled = [loss * call.scale for call, loss in zip(calls, values, strict=True)]
            total = torch.stack(scaled).sum()
            if not total.requires_grad:
                return [(loss.item(), None) for loss in values]
            gradients = torch.autograd.grad(total, leaves, allow_unused=True)
        return [
            (loss.item(), None if gradient is None else gradient / call.scale)
            for call, loss, gradient in zip(calls, values, gradients, strict=True)
        ]


@dataclass(frozen=True, eq=False, kw_only=True)
class Logits(Pass):
    """The output is the teacher-forced logits of one reply: tokens × vocabulary."""

    request: Request
    reply: Tokens

    @classmethod
    def outputs(cls, calls: Sequence[Self], model: Differentiable) -> list[Tensor]:
        forced = [call.request.forced(model, call.reply) for call in calls]
        logits = model.logits([call.request for call in calls], forced)
        pairs = zip(calls, logits, strict=True)
        return [call.request.deciding(model, call.reply, own) for call, own in pairs]


@dataclass(frozen=True, eq=False, kw_only=True)
class Embedding(Pass):
    """The output is the vision encoder's for all the images, flat."""

    images: Sequence[Picture]

    @classmethod
    def outputs(cls, calls: Sequence[Self], model: Differentiable) -> list[Tensor]:
        import torch

        outputs = iter(model.embed([View(image) for call in calls for image in call.images]))
        return [torch.cat([next(outputs).flatten() for _ in call.images]) for call in calls]
