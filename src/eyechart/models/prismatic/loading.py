"""Builds a Prismatic model: timm's towers, and the run's projector and language model."""

from typing import Any, cast

import timm
from torch import Tensor, nn
from transformers.modeling_layers import GradientCheckpointingLayer

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.models.prismatic.spec import PrismaticModel
from eyechart.models.vicuna.family import Encoder, VicunaFamily
from eyechart.models.vicuna.framing import Fit, Framing
from eyechart.models.vicuna.weights import (
    Weights,
    load_tokenizer,
    load_vicuna,
    mlp,
    refuse_unused,
    take,
)
from eyechart.runtime.loading import quiet, read_weights


class _Block(GradientCheckpointingLayer):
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
        vit.blocks = nn.Sequential(*map(_Block, vit.blocks[:-1]))
        vit.norm, vit.attn_pool, vit.head = nn.Identity(), None, None
        self.vit = vit

    def forward(self, pixels: Tensor) -> Tensor:
        states: Tensor = self.vit.forward_features(pixels)
        return states[:, self.vit.num_prefix_tokens :]


@quiet()
def load_family(spec: PrismaticModel, runtime: Runtime) -> VicunaFamily:
    weights = _read_run(spec)
    projector_weights = take("projector.projector.", weights)
    language_weights = take("llm_backbone.llm.", weights)
    refuse_unused(weights, "file")
    vits = {name: _vit(spec, tag) for name, tag in spec.backbone.towers.items()}
    seen, width = sum(vit.embed_dim for vit in vits.values()), spec.vicuna.config["hidden_size"]
    widths = [seen, 4 * seen, width, width] if spec.has_fused_projector else [seen, width, width]
    projector = mlp(widths, projector_weights)
    encoders = {name: _encoder(spec, vit) for name, vit in vits.items()}
    language = load_vicuna(spec.vicuna.config, language_weights, runtime, spec.device_map)
    tokenizer = load_tokenizer(spec.vicuna)
    return VicunaFamily(language, tokenizer, encoders, projector, images_first=True)


def _read_run(spec: PrismaticModel) -> Weights:
    saved = read_weights(spec.weights_file())
    if not isinstance(saved, dict) or "model" not in saved:
        raise InputError(f"{spec.weights_file()} is no Prismatic checkpoint: it has no 'model'.")
    return {f"{part}.{n}": w for part, inner in saved["model"].items() for n, w in inner.items()}


def _vit(spec: PrismaticModel, tag: str) -> Any:
    copy = spec.local_copy(f"timm/{tag}")
    # Prismatic gives CLIP its own activation only when it is alone, and was trained that way.
    activation = "quick_gelu" if list(spec.backbone.towers) == ["clip"] else "gelu"
    # timm lets weights be missing if it is told `num_classes`, or not told SigLIP's pooling.
    pooling = {"global_pool": "map"} if "siglip" in tag else {}
    options: dict[str, Any] = {"img_size": spec.backbone.side, "act_layer": activation} | pooling
    try:
        source = f"local-dir:{copy}" if copy else tag
        return timm.create_model(source, pretrained=True, **options)
    except Exception as error:
        raise InputError(f"Cannot load the vision encoder {copy or tag}: {error}") from error


def _encoder(spec: PrismaticModel, vit: Any) -> Encoder:
    colours = vit.pretrained_cfg
    framing = Framing(spec.backbone.side, cast(Fit, spec.resizing), colours["mean"], colours["std"])
    return Encoder(_TimmPatches(vit), framing, vit.patch_embed.patch_size[0])
