"""Loads weights strictly, and without a second copy in memory."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeAlias

import torch
import transformers
from torch import Tensor, nn

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.runtime.checkpoints import Checkpoint
from eyechart.runtime.hardware import placement

StateDict: TypeAlias = dict[str, Tensor]

# Buffers that old releases of transformers saved, and that follow from the configuration.
_DERIVED = (".inv_freq", ".position_ids")
_LLAMA_SETTINGS = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "max_position_embeddings",
    "rms_norm_eps",
    "rope_theta",
    "rope_scaling",
    "rope_parameters",
)


def take(prefix: str, weights: StateDict) -> StateDict:
    """Removes the weights under this prefix, and returns them without it."""
    taken = {n: weights.pop(n) for n in list(weights) if n.startswith(prefix)}
    return {n.removeprefix(prefix): w for n, w in taken.items() if not n.endswith(_DERIVED)}


def fill(module: nn.Module, weights: StateDict, what: str) -> None:
    _check_fit(module, weights, what)
    module.load_state_dict(weights)


def mlp(widths: Sequence[int], weights: StateDict) -> nn.Module:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.GELU())]
    projector = nn.Sequential(*layers[:-1])
    fill(projector, weights, "projector")
    return projector


def load_vicuna(
    config: Mapping[str, Any], weights: StateDict, runtime: Runtime, device_map: str | None
) -> Any:
    """Each weight goes straight from the file to its device and precision."""
    weights = take("", weights)
    settings = {name: config[name] for name in _LLAMA_SETTINGS if config.get(name) is not None}
    rows = len(weights["lm_head.weight"]) if "lm_head.weight" in weights else 1
    llama = transformers.LlamaConfig(vocab_size=rows, **settings)
    with torch.device("meta"):
        _check_fit(transformers.LlamaForCausalLM(llama), weights, "language model")
    device, dtype = placement(runtime)
    return transformers.LlamaForCausalLM.from_pretrained(
        None,
        config=llama,
        state_dict=weights,
        dtype=dtype,
        device_map=device_map or device,
        use_kernels=False,  # On a GPU it would download code from the hub and run it.
    )


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    try:
        return transformers.LlamaTokenizer.from_pretrained(
            checkpoint.source, revision=checkpoint.revision or "main"
        )
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot load the tokenizer of {checkpoint.source}: {error}") from error


def refuse_unused(names: Collection[str], what: str) -> None:
    if names:
        raise InputError(
            f"The checkpoint's {what} has weights that this architecture would ignore, such as "
            f"{min(names)}. Its answers would not be the model's own."
        )


def _check_fit(module: nn.Module, weights: StateDict, what: str) -> None:
    wanted = module.state_dict()
    for name, weight in wanted.items():
        if getattr(weights.get(name), "shape", None) != weight.shape:
            raise InputError(
                f"The checkpoint's {what} has no {name} of shape {tuple(weight.shape)}. It must "
                "be whole, with any LoRA or delta weights merged in."
            )
    refuse_unused(weights.keys() - wanted.keys(), what)
