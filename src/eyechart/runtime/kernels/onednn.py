"""oneDNN's matrix product."""

import platform

import torch
from torch import Tensor, nn

_AVAILABLE = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
_TYPICAL_ROWS = 48


def suits_onednn(tensor: Tensor) -> bool:
    if not (_AVAILABLE and tensor.is_cpu and type(tensor) in (Tensor, nn.Parameter)):
        return False
    if tensor.dtype == torch.bfloat16:
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return tensor.dtype == torch.float32


def product(
    left: Tensor, right: Tensor, bias: Tensor | None = None, then: tuple[str, str] = ("none", "")
) -> Tensor:
    """left @ right.T + bias, and `then` an activation, by oneDNN's name and variant.

    `right` must be contiguous, a contiguous matrix's transpose, or `rearranged`.
    """
    result: Tensor = torch.ops.mkldnn._linear_pointwise(left, right, bias, then[0], [], then[1])
    return result


def rearranged(weight: Tensor) -> Tensor:
    """A copy in oneDNN's own layout, which each product would otherwise make anew."""
    copy: Tensor = torch.ops.mkldnn._reorder_linear_weight(weight, _TYPICAL_ROWS)
    return copy
