"""Faster layers on x86 CPUs, for frozen weights.

torch sends fp32 products to MKL, which runs at half speed on AMD processors. oneDNN does not.
"""

from torch import nn

from eyechart.runtime.kernels.attention import attend_by_head
from eyechart.runtime.kernels.layers import fuse_activations, multiply_patches, tune_linears


def tune_for_cpu(model: nn.Module, encoder: nn.Module | None) -> None:
    """`encoder` is the part whose other layers may be replaced too: one of a known architecture."""
    tune_linears(model)
    if encoder is not None:
        multiply_patches(encoder)
        attend_by_head(encoder)
        fuse_activations(encoder)
