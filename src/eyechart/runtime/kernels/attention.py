"""An encoder's attention through oneDNN, one head at a time."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from eyechart.runtime.kernels.onednn import product, suits_onednn

_BY_HEAD = "eyechart_by_head"
# Shorter sequences do not repay a call for each head; the scores of longer ones leave the cache.
_BY_HEAD_LENGTHS = range(192, 2049)
# In bf16, torch's batched product is oneDNN's too, and short sequences fit in the cache whole.
_MOST_FOR_ALL_HEADS = 384


def attend_by_head(encoder: nn.Module) -> None:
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
        return torch.stack([product(product(q, k).softmax(-1), v.t()) for q, k, v in heads])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        to_queries, to_keys, to_values = [], [], []
        for q, k, v, g in zip(*ctx.saved_tensors, gradient.contiguous(), strict=True):
            weights = product(q, k).softmax(-1)
            to_scores = torch._softmax_backward_data(product(g, v), weights, -1, q.dtype)
            to_queries.append(product(to_scores, k.t()))
            # Transposed results spare the large matrices from being transposed.
            to_keys.append(product(q.t(), to_scores.t()))
            to_values.append(product(g.t(), weights.t()))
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
    if not (plain and query.shape[2] in _BY_HEAD_LENGTHS and suits_onednn(query)):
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
