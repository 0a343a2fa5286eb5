"""Layers that compute what torch's do, through oneDNN. They pass no gradient to their weights."""

from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers.activations import GELUTanh

from eyechart.runtime.kernels.onednn import product, rearranged, suits_onednn

_MOST_BYTES_TO_COPY = 1 << 30
"""Only a small model keeps a second copy of its weights."""


def tune_linears(model: nn.Module) -> None:
    linears = [m for m in model.modules() if type(m) is nn.Linear and suits_onednn(m.weight)]
    is_small = sum(linear.weight.nbytes for linear in linears) <= _MOST_BYTES_TO_COPY
    for linear in linears:
        linear.__class__ = _Linear
        vars(linear)["keeps_copy"] = is_small


def multiply_patches(encoder: nn.Module) -> None:
    for module in encoder.modules():
        if type(module) is nn.Conv2d and _cuts_patches(module) and suits_onednn(module.weight):
            module.__class__ = _PatchEmbedding


def fuse_activations(encoder: nn.Module) -> None:
    """In fp32 alone: in bf16 it would skip a rounding that transformers makes."""
    for mlp in encoder.modules():
        first, activation = getattr(mlp, "fc1", None), getattr(mlp, "activation_fn", None)
        fused = _FUSED.get(type(activation))
        if fused and isinstance(first, _Linear) and first.weight.dtype == torch.float32:
            first.__class__, mlp.activation_fn = fused, nn.Identity()


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, fast: Tensor, bias: Tensor) -> Tensor:
        ctx.weight = weight
        return product(inputs, fast, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return product(gradient, ctx.weight.t()), None, None, None


class _Linear(nn.Linear):
    keeps_copy: bool
    fused: ClassVar[tuple[str, str]] = "none", ""

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad:
            output = _FrozenProduct.apply(input, self.weight, self._fast_weight, self.bias)
            return self._activated(output)
        return product(input, self._fast_weight, self.bias, self.fused)

    def _activated(self, output: Tensor) -> Tensor:
        return output

    @cached_property
    def _fast_weight(self) -> Tensor:
        return rearranged(self.weight) if self.keeps_copy else self.weight


class _LinearGelu(_Linear):
    fused = "gelu", "tanh"

    def _activated(self, output: Tensor) -> Tensor:
        return nn.functional.gelu(output, approximate="tanh")


class _LinearSilu(_Linear):
    fused = "swish", ""

    def _activated(self, output: Tensor) -> Tensor:
        return nn.functional.silu(output)


_FUSED: dict[type, type[_Linear]] = {GELUTanh: _LinearGelu, nn.SiLU: _LinearSilu}


def _cuts_patches(conv: nn.Conv2d) -> bool:
    plain = conv.padding in ("valid", (0, 0)) and conv.dilation == (1, 1) and conv.groups == 1
    return plain and conv.kernel_size == conv.stride


class _PatchEmbedding(nn.Conv2d):
    """Patches that do not overlap make a convolution a single product."""

    def forward(self, input: Tensor) -> Tensor:
        height, width = self.kernel_size
        patches = input.unfold(-2, height, height).unfold(-2, width, width).movedim(-5, -3)
        weight = self.weight.flatten(1)
        output: Tensor = _FrozenProduct.apply(patches.flatten(-3), weight, weight, self.bias)
        return output.movedim(-1, -3)
