"""Builds an original LLaVA checkpoint's networks from its shards."""

from pathlib import Path
from typing import Any

import transformers
from torch import Tensor, nn

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.models.adapter.encoder_swap import swap_encoder
from eyechart.models.vicuna.family import VicunaFamily, VisionTower
from eyechart.models.vicuna.preprocessing import ResizeMode, SquareResize
from eyechart.models.vicuna.weights import fill, load_tokenizer, load_vicuna, mlp, take
from eyechart.runtime.checkpoints import WEIGHT_FILES, Checkpoint, encoder_file
from eyechart.runtime.loading import quiet, read_weights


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
def load_family(
    llava: Checkpoint, base: Checkpoint, encoder: str | None, runtime: Runtime, spread: str | None
) -> VicunaFamily:
    """`base` is the CLIP model that it was built on, and `spread` a device map."""
    config = llava.config
    weights = {name: w for shard in _shards(llava) for name, w in read_weights(shard).items()}
    vision = transformers.CLIPVisionConfig(**base.config.get("vision_config", base.config))
    clip: Any = transformers.CLIPVisionModel(vision)
    own = take("model.vision_tower.vision_tower.vision_model.", weights)
    if own and not encoder:
        fill(clip, own, "vision tower")
    else:
        swap_encoder(clip, encoder_file(encoder or base.source))
    widths = [vision.hidden_size, config["hidden_size"], config["hidden_size"]]
    projector = mlp(widths, take("model.mm_projector.", weights))
    colours = base.read("preprocessor_config.json")
    fit: ResizeMode = "pad" if config.get("image_aspect_ratio") == "pad" else "crop"
    resize = SquareResize(clip.config.image_size, fit, colours["image_mean"], colours["image_std"])
    patches = _ClipPatches(clip, config.get("mm_vision_select_layer", -2))
    towers = {"clip": VisionTower(patches, resize, clip.config.patch_size)}
    language = load_vicuna(config, weights, runtime, spread)
    return VicunaFamily(language, load_tokenizer(llava), towers, projector, images_first=False)


def _shards(checkpoint: Checkpoint) -> list[Path]:
    if not (name := next(filter(checkpoint.has, WEIGHT_FILES), None)):
        raise InputError(
            f"Found no weights in {checkpoint.source}: it has none of {', '.join(WEIGHT_FILES)}. "
            "A LoRA or a projector alone must be merged into its base model first."
        )
    if not name.endswith(".json"):
        return [checkpoint.file(name)]
    shards = set(checkpoint.read(name)["weight_map"].values())
    return [checkpoint.file(Path(shard).name) for shard in sorted(shards)]
