"""Tries each capability of a model from an unlisted family on one small image."""

from collections.abc import Callable

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from eyechart.core.calls import Request, Turn
from eyechart.core.errors import explain
from eyechart.core.images import Pixels
from eyechart.core.models import Capability
from eyechart.core.views import Picture, View
from eyechart.models.adapter.base import Adapter
from eyechart.runtime.tensors import to_tensor


def self_check(adapter: Adapter) -> dict[Capability, str]:
    """The capabilities that fail, each with its reason."""
    blotches = np.random.default_rng(0).integers(64, 192, (6, 8, 3), dtype=np.uint8)
    pixels = np.asarray(Image.fromarray(blotches).resize((160, 120), Image.Resampling.BICUBIC))
    failed: dict[Capability, str] = {}
    for capability, check in _CHECKS.items():
        try:
            with torch.enable_grad():
                check(adapter, pixels)
        except Exception as error:  # Unknown code can fail in any way.
            failed[capability] = explain(error).strip().splitlines()[0].removesuffix(".")
    return failed


def _asking(view: View) -> Request:
    return Request((Turn("user", "What is this?", (view,)),), max_new_tokens=3)


def _check_flow(pixels: Pixels, output: Callable[[View], Tensor]) -> None:
    tensor = to_tensor(pixels).requires_grad_()
    (gradient,) = torch.autograd.grad(output(View(Picture(pixels, tensor))), tensor)
    if not (gradient.isfinite().all() and gradient.any()):
        raise ValueError("the gradient at the image is zero or not finite")


def _gradients(adapter: Adapter, pixels: Pixels) -> None:
    (result,) = adapter.generate_tokens([_asking(View(Picture(pixels)))])
    if isinstance(result, Exception):
        raise result
    reply = result[1]

    def chosen(view: View) -> Tensor:
        scores = adapter.logits([_asking(view)], [[reply]])[0][0].log_softmax(-1)
        picked = scores[range(len(reply)), reply]
        if (scores.amax(-1) - picked).max() > 1:
            raise ValueError("its teacher-forced logits do not give the reply that it generates")
        return picked.sum() * adapter.loss_scale

    _check_flow(pixels, chosen)


def _embeddings(adapter: Adapter, pixels: Pixels) -> None:
    _check_flow(pixels, lambda view: adapter.embed([view])[0][:, 0].sum())


def _attention(adapter: Adapter, pixels: Pixels) -> None:
    adapter.attention([_asking(View(Picture(pixels)))])


def _canvas(adapter: Adapter, pixels: Pixels) -> None:
    canvas = adapter.canvas(pixels)
    if not np.array_equal(adapter.canvas(canvas), canvas):
        raise ValueError("its processor changes an image that has its input size already")


_CHECKS: dict[Capability, Callable[[Adapter, Pixels], None]] = {
    "gradients": _gradients,
    "embeddings": _embeddings,
    "attention": _attention,
    "canvas": _canvas,
}
