"""How much work fits in memory at once: batch sizes, cache sizes and gradient checkpointing."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from eyechart.models.adapter.families import Family

_CPU_BYTES = 1536 << 20
_SHARE_OF_FREE_GPU_MEMORY = 0.4


class MemoryPlan:
    """The sizes are estimates. If one is too high, the engine halves the batch."""

    def __init__(self, family: Family, checkpointing: bool | None) -> None:
        self._encoder = _GradientCheckpointing(family.tower)
        self._language = _GradientCheckpointing(family.language_model)
        self._checkpointing = checkpointing
        self._on_cpu = family.device.type == "cpu"
        self._bytes = _CPU_BYTES
        if family.device.type == "cuda":
            self._bytes = int(torch.cuda.mem_get_info(family.device)[0] * _SHARE_OF_FREE_GPU_MEMORY)
        self.feature_bytes = self._bytes // 16
        self.prefix_bytes = self._bytes // (12 if self._on_cpu else 2)
        # On a CPU, larger batches of pixels only push the activations out of the cache.
        self.encoder_pixels = 3 * 512 * 512 * (1 if self._on_cpu else 16)
        itemsize = family.dtype.itemsize
        text = family.model.config.get_text_config()
        width, heads = text.hidden_size, getattr(text, "num_attention_heads", 1)
        keys = width * (getattr(text, "num_key_value_heads", None) or heads) // heads
        per_token = 2 * keys * text.num_hidden_layers + 24 * width
        self.tokens: int = min(
            self._bytes // (per_token * itemsize), 8192 if self._on_cpu else 65536
        )
        """How many tokens one batch of prompts may hold."""
        self._kept_per_token = _kept_for_backward(family.language_model) * itemsize
        self._kept_per_patch = _kept_for_backward(family.tower) * itemsize if family.tower else 0

    def batch_size(self, patches: int, tokens: int) -> int:
        """For requests of this size. Several usually share an image."""
        if self._on_cpu:  # Beyond this, batches gain nothing and delay the progress bar.
            return max(4, min(32, 32768 // max(patches, 1), 4 * self.tokens // tokens))
        return max(4, min(256, 4 * self.tokens // tokens))

    def gradient_batch_size(self, patches: int, tokens: int) -> int:
        kept = patches * self._kept_per_patch + tokens * self._kept_per_token
        most, room = (8, self._bytes // 2) if self._on_cpu else (32, self._bytes * 2 // 3)
        return max(1, min(most, room // max(kept, 1)))

    def plan_encoder_pass(self, patches: int) -> None:
        self._encoder.on = self._recomputes(patches * self._kept_per_patch)

    def plan_language_pass(self, tokens: int) -> None:
        self._language.on = self._recomputes(tokens * self._kept_per_token)

    def _recomputes(self, kept: int) -> bool:
        return kept > self._bytes if self._checkpointing is None else self._checkpointing


class _GradientCheckpointing:
    """Recomputes layers in the backward pass. transformers' own switch needs training mode."""

    def __init__(self, network: nn.Module | None) -> None:
        self.on = False
        for layer in network.modules() if network else ():
            if isinstance(layer, GradientCheckpointingLayer):
                vars(layer)["forward"] = partial(self._run, layer.forward)

    def _run(self, forward: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        if self.on and torch.is_grad_enabled():
            return checkpoint(partial(forward, **options), *arguments, use_reentrant=False)
        return forward(*arguments, **options)


def _kept_for_backward(module: nn.Module) -> int:
    """Values for each token: about as many as the linear layers put out."""
    return sum(part.out_features for part in module.modules() if isinstance(part, nn.Linear))
