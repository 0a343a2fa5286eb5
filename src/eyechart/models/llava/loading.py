"""Builds an original LLaVA checkpoint's networks from its shards."""

import contextlib
from pathlib import Path
from typing import Any

import transformers
from torch import Tensor, nn

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.models.adapter.encoder_swap import swap_encoder
from eyechart.models.encoder_files import encoder_file
from eyechart.models.llava.spec import LlavaCheckpoint
from eyechart.models.vicuna.family import Encoder, VicunaFamily
from eyechart.models.vicuna.framing import Framing
from eyechart.models.vicuna.spec import file_of
from eyechart.models.vicuna.weights import (
    Weights,
    fill,
    load_tokenizer,
    load_vicuna,
    mlp,
    take,
)
from eyechart.runtime.checkpoints import Checkpoint
from eyechart.runtime.loading import quiet, read_weights

_LAYOUTS = (
    "model.safetensors.index.json",
    "pytorch_model.bin.index.json",
    "model.safetensors",
    "pytorch_model.bin",
)


class _ClipPatches(nn.Module):
    """The patches after one layer. The later layers are dropped, as nothing reads them."""

    def __init__(self, clip: Any, hidden_state: int) -> None:
        super().__init__()
        layers = clip.encoder.layers
        clip.encoder.layers = layers[: hidden_state % (len(layers) + 1)]
        self.clip = clip

    def forward(self, pixels: Tensor) -> Tensor:
        states: Tensor = self.clip(pixels).last_hidden_state
        return states[:, 1:]


@quiet()
def load_family(spec: LlavaCheckpoint, runtime: Runtime) -> VicunaFamily:
    checkpoint, config = spec.checkpoint, spec.checkpoint.config
    weights: Weights = {}
    for shard in _shards(checkpoint):
        weights |= read_weights(shard)
    clip = _clip(spec, take("model.vision_tower.vision_tower.vision_model.", weights))
    widths = [clip.config.hidden_size, config["hidden_size"], config["hidden_size"]]
    projector = mlp(widths, take("model.mm_projector.", weights))
    colours = spec.clip.read("preprocessor_config.json")
    side, mean, std = clip.config.image_size, colours["image_mean"], colours["image_std"]
    encoder = Encoder(
        _ClipPatches(clip, config.get("mm_vision_select_layer", -2)),
        Framing(side, "pad" if spec.pads else "crop", mean, std),
        clip.config.patch_size,
    )
    language = load_vicuna(config, weights, runtime, spec.device_map)
    tokenizer = load_tokenizer(checkpoint)
    return VicunaFamily(language, tokenizer, {"clip": encoder}, projector, images_first=False)


def _clip(spec: LlavaCheckpoint, own: Weights) -> Any:
    clip = transformers.CLIPVisionModel(transformers.CLIPVisionConfig(**spec.vision_config))
    if own and not spec.encoder:
        fill(clip, own, "vision tower")
    else:
        swap_encoder(clip, encoder_file(spec.encoder or spec.clip.source))
    return clip


def _shards(checkpoint: Checkpoint) -> list[Path]:
    for name in _LAYOUTS:
        with contextlib.suppress(InputError):
            path = file_of(checkpoint, name)
            break
    else:
        raise InputError(
            f"Found no weights in {checkpoint.source}: it has none of {', '.join(_LAYOUTS)}. "
            "A LoRA or a projector alone must be merged into its base model first."
        )
    if path.suffix != ".json":
        return [path]
    shards = set(checkpoint.read(path.name)["weight_map"].values())
    return [file_of(checkpoint, Path(shard).name) for shard in sorted(shards)]
