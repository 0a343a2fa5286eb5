"""Faster layers on x86 CPUs, for frozen weights: they compute what torch's do, through oneDNN.

torch sends fp32 products to MKL, which runs at half speed on AMD processors. oneDNN does not.
These layers pass no gradient to their weights.
"""

import platform
from functools import cached_property
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import GELUTanh
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

_AVAILABLE = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
_TYPICAL_ROWS = 48
_MOST_BYTES_TO_COPY = 1 << 30
"""Only a small model keeps a second copy of its weights."""
_BY_HEAD = "eyechart_by_head"
# Shorter sequences do not repay a call for each head; the scores of longer ones leave the cache.
_BY_HEAD_LENGTHS = range(192, 2049)
# In bf16, torch's batched product is oneDNN's too, and short sequences fit in the cache whole.
_MOST_FOR_ALL_HEADS = 384


def tune_for_cpu(model: nn.Module, encoder: nn.Module | None) -> None:
    """`encoder` is the part whose other layers may be replaced too: one of a known architecture."""
    _tune_linears(model)
    if encoder is not None:
        _multiply_patches(encoder)
        _attend_by_head(encoder)
        _fuse_activations(encoder)


def _suits_onednn(tensor: Tensor) -> bool:
    if not (_AVAILABLE and tensor.is_cpu and type(tensor) in (Tensor, nn.Parameter)):
        return False
    if tensor.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return tensor.dtype == torch.float32


def _product(
    left: Tensor, right: Tensor, bias: Tensor | None = None, then: tuple[str, str] = ("none", "")
) -> Tensor:
    """left @ right.T + bias, and `then` an activation, by oneDNN's name and variant.

    `right` must be contiguous, a contiguous matrix's transpose, or `_rearranged`.
    """
    result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, then[0], [], then[1])
    return result


def _rearranged(weight: Tensor) -> Tensor:
    """A copy in oneDNN's own layout, which each product would otherwise make anew."""
    copy: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    return copy


def _tune_linears(model: nn.Module) -> None:
    linears = [m for m in model.modules() if type(m) is nn.Linear and _suits_onednn(m.weight)]
    is_small = sum(linear.weight.nbytes for linear in linears) <= _MOST_BYTES_TO_COPY
    for linear in linears:
        linear.__class__ = _Linear
        vars(linear)["keeps_copy"] = is_small


def _multiply_patches(encoder: nn.Module) -> None:
    for module in encoder.modules():
        if type(module) is nn.Conv2d and _cuts_patches(module) and _suits_onednn(module.weight):
            module.__class__ = _PatchEmbedding


def _fuse_activations(encoder: nn.Module) -> None:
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
        return _product(inputs, fast, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        return _product(gradient, ctx.weight.t()), None, None, None


class _Linear(nn.Linear):
    keeps_copy: bool
    fused: ClassVar[tuple[str, str]] = "none", ""

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad:
            output = _FrozenProduct.apply(input, self.weight, self._fast_weight, self.bias)
            return self._activated(output)
        return _product(input, self._fast_weight, self.bias, self.fused)

    def _activated(self, output: Tensor) -> Tensor:
        return output

    @cached_property
    def _fast_weight(self) -> Tensor:
        return _rearranged(self.weight) if self.keeps_copy else self.weight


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


def _attend_by_head(encoder: nn.Module) -> None:
    """An encoder's attention, one head at a time."""
    for module in encoder.modules():
        config: Any = getattr(module, "config", None)
        if getattr(config, "_attn_implementation", None) == "sdpa":
            config._attn_implementation = _BY_HEAD


class _AttentionByHead(torch.autograd.Function):
    """Each head's scores stay in the cache, and the backward pass computes them again.

    All tensors are heads × tokens × width, contiguous, and the queries are already scaled.
    """

    @staticmethod
    def forward(ctx: Any, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        ctx.save_for_backward(queries, keys, values)
        heads = zip(queries, keys, values, strict=True)
        return torch.stack([_product(_product(q, k).softmax(-1), v.t()) for q, k, v in heads])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        to_queries, to_keys, to_values = [], [], []
        for q, k, v, g in zip(*ctx.saved_tensors, gradient.contiguous(), strict=True):
            weights = _product(q, k).softmax(-1)
            to_scores = torch._softmax_backward_data(_product(g, v), weights, -1, q.dtype)
            to_queries.append(_product(to_scores, k.t()))
            # Transposed results spare the large matrices from being transposed.
            to_keys.append(_product(q.t(), to_scores.t()))
            to_values.append(_product(g.t(), weights.t()))
        return torch.stack(to_queries), torch.stack(to_keys).mT, torch.stack(to_values).mT


def _attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, None]:
    causal = options.get("is_causal", getattr(module, "is_causal", True))
    plain = attention_mask is None and not causal and query.shape == key.shape == value.shape
    if not (plain and query.shape[2] in _BY_HEAD_LENGTHS and _suits_onednn(query)):
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    scaled = query * (options.get("scaling") or query.shape[-1] ** -0.5)
    if query.dtype == torch.bfloat16 and query.shape[2] <= _MOST_FOR_ALL_HEADS:
        mixed = (scaled @ key.mT).softmax(-1) @ value
    else:
        heads = (part.flatten(0, 1).contiguous() for part in (scaled, key, value))
        mixed = _AttentionByHead.apply(*heads).view(query.shape)
    return mixed.transpose(1, 2).contiguous(), None


AttentionInterface.register(_BY_HEAD, _attend)
AttentionMaskInterface.register(_BY_HEAD, sdpa_mask)
