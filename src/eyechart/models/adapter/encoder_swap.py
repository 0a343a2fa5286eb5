"""Puts other weights, such as a robust CLIP's, into a model's vision encoder."""

import re
from pathlib import Path
from typing import Any

from torch import Tensor

from eyechart.core.errors import InputError
from eyechart.runtime.loading import read_weights

_TOWER = re.compile(r"^(.*\.)?(vision_model|vision_tower|visual)\.")
_FROM_OPEN_CLIP = {
    r"^conv1\.": "embeddings.patch_embedding.",
    r"^class_embedding": "embeddings.class_embedding",
    r"^positional_embedding": "embeddings.position_embedding.weight",
    r"^ln_pre\.": "pre_layrnorm.",
    r"^ln_post\.": "post_layernorm.",
    r"^transformer\.resblocks\.": "encoder.layers.",
    r"\.ln_(\d)\.": r".layer_norm\1.",
    r"\.attn\.": ".self_attn.",
    r"\.c_fc\.": ".fc1.",
    r"\.c_proj\.": ".fc2.",
}


def swap_encoder(model: Any, file: Path) -> None:
    """Every weight of the encoder is replaced, or none is."""
    tower = model.get_encoder(modality="image")
    saved = read_weights(file)
    offered = _tower_weights(saved.get("state_dict", saved))
    wanted = tower.state_dict()
    for name, weight in wanted.items():
        if name not in offered or offered[name].shape != weight.shape:
            raise InputError(
                f"{file} does not fit the model's vision encoder: it has no {name} of shape "
                f"{tuple(weight.shape)}. Use weights of the same architecture and resolution."
            )
    tower.load_state_dict({name: offered[name] for name in wanted})


def _tower_weights(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Under transformers' names, out of a whole CLIP or VLM, or a tower alone."""
    inside = {_TOWER.sub("", name): w for name, w in weights.items() if _TOWER.match(name)}
    weights = inside or weights
    return _from_open_clip(weights) if "conv1.weight" in weights else weights


def _from_open_clip(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    renamed = {}
    for name, weight in weights.items():
        for pattern, replacement in _FROM_OPEN_CLIP.items():
            name = re.sub(pattern, replacement, name)
        if "in_proj_" in name:
            for letter, part in zip("qkv", weight.chunk(3), strict=True):
                renamed[name.replace("in_proj_", f"{letter}_proj.")] = part
        else:
            renamed[name] = weight
    return renamed
