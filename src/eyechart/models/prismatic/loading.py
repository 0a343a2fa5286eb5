"""Builds a Prismatic model: timm's towers, and the run's projector and language model."""

from pathlib import Path
from typing import Any, cast

import timm
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.models.prismatic.backbones import Backbone
from eyechart.models.vicuna.family import VicunaFamily, VisionTower
from eyechart.models.vicuna.preprocessing import ResizeMode, SquareResize
from eyechart.models.vicuna.weights import load_tokenizer, load_vicuna, mlp, refuse_unused, take
from eyechart.runtime.checkpoints import Checkpoint
from eyechart.runtime.loading import quiet, read_weights


class _CheckpointedBlock(GradientCheckpointingLayer):
    """Lets the adapter recompute a timm block as it does those of transformers."""

    def __init__(self, block: nn.Module) -> None:
        super().__init__()
        self.block = block

    def forward(self, states: Tensor) -> Tensor:
        return cast(Tensor, self.block(states))


class _TimmPatches(nn.Module):
    """The patches after the second-to-last block, without the final norm."""

    def __init__(self, vit: Any) -> None:
        super().__init__()
        vit.blocks = nn.Sequential(*map(_CheckpointedBlock, vit.blocks[:-1]))
        vit.norm, vit.attn_pool, vit.head = nn.Identity(), None, None
        self.vit = vit

    def forward(self, pixels: Tensor) -> Tensor:
        states: Tensor = self.vit.forward_features(pixels)
        return states[:, self.vit.num_prefix_tokens :]


def load_tower(tag: str, copy: str | None, backbone: Backbone, resizing: str) -> VisionTower:
    # Prismatic gives CLIP its own activation only when it is alone, and was trained that way.
    activation = "quick_gelu" if list(backbone.towers) == ["clip"] else "gelu"
    # timm lets weights be missing if it is told `num_classes`, or not told SigLIP's pooling.
    pooling = {"global_pool": "map"} if "siglip" in tag else {}
    options: dict[str, Any] = {"img_size": backbone.side, "act_layer": activation} | pooling
    try:
        source = f"local-dir:{copy}" if copy else tag
        vit: Any = timm.create_model(source, pretrained=True, **options)
    except Exception as error:
        raise InputError(f"Cannot load the vision encoder {copy or tag}: {error}") from error
    mean, std = vit.pretrained_cfg["mean"], vit.pretrained_cfg["std"]
    resize = SquareResize(backbone.side, cast(ResizeMode, resizing), mean, std)
    return VisionTower(_TimmPatches(vit), resize, vit.patch_embed.patch_size[0])


@quiet()
def load_family(
    file: Path,
    vicuna: Checkpoint,
    towers: dict[str, VisionTower],
    fused: bool,
    runtime: Runtime,
    device_map: str | None,
) -> VicunaFamily:
    if not (parts := read_weights(file).get("model")):
        raise InputError(f"{file} is no Prismatic checkpoint: it has no 'model'.")
    weights = {f"{part}.{n}": w for part, inner in parts.items() for n, w in inner.items()}
    projector_weights = take("projector.projector.", weights)
    language_weights = take("llm_backbone.llm.", weights)
    refuse_unused(weights, "file")
    seen = sum(cast(Any, tower.network).vit.embed_dim for tower in towers.values())
    width = vicuna.config["hidden_size"]
    widths = [seen, 4 * seen, width, width] if fused else [seen, width, width]
    projector = mlp(widths, projector_weights)
    language = load_vicuna(vicuna.config, language_weights, runtime, device_map)
    return VicunaFamily(language, load_tokenizer(vicuna), towers, projector, images_first=True)
