"""What a model's configuration says about it, before torch is imported."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from eyechart.core.boxes import BoxFrame
from eyechart.core.models import Capability

Config = Mapping[str, Any]

ROOM_TO_THINK = 4096
"""Tokens added to each limit for a model that thinks aloud, unless `reasoning_tokens=` is given."""

# A config.json may leave out what is at its default, as PaliGemma's at 224 pixels does.
_DEFAULT_SIDES = {"clip": 224, "siglip": 224}


def _shuffled_patch(config: Config) -> int:
    return int(config["vision_config"].get("patch_size", 32) * config.get("scale_factor", 2))


def _downsampled_patch(config: Config) -> int:
    patch = _side(config["vision_config"].get("patch_size", 14))
    return int(patch / config.get("downsample_ratio", 0.5))


@dataclass(frozen=True)
class FamilyFacts:
    box_frame: BoxFrame | None = None
    tiles: bool = False
    """Whether it can cut an image into tiles."""
    resolution_step: Callable[[Config], int] | None = None
    """What `resolution=` must be a multiple of. None if the encoder takes one size only."""


FAMILIES: Mapping[str, FamilyFacts] = {
    "llava": FamilyFacts(),
    "llava_next": FamilyFacts("padded", tiles=True),
    "llava_onevision": FamilyFacts("unit", tiles=True),
    "idefics3": FamilyFacts(tiles=True, resolution_step=_shuffled_patch),
    "smolvlm": FamilyFacts(tiles=True, resolution_step=_shuffled_patch),
    # Qwen's resolution only caps the area, and the processor rounds the sides.
    "qwen2_vl": FamilyFacts("thousand", resolution_step=lambda _: 1),
    "qwen2_5_vl": FamilyFacts("resized", resolution_step=lambda _: 1),
    "qwen3_vl": FamilyFacts("thousand", resolution_step=lambda _: 1),
    "internvl": FamilyFacts("thousand", tiles=True, resolution_step=_downsampled_patch),
    "gemma3": FamilyFacts(tiles=True),
    "paligemma": FamilyFacts("loc"),
}
"""By `model_type`."""


def facts_of(config: Config) -> FamilyFacts:
    return FAMILIES.get(config.get("model_type", ""), FamilyFacts())


def box_frame_of(config: Config, image_settings: Callable[[], Config]) -> BoxFrame | None:
    """LLaVA-1.5 writes fractions of the square that it sees, which its processor may crop."""
    if config.get("model_type") != "llava":
        return facts_of(config).box_frame
    if config.get("vision_config", {}).get("model_type") == "pixtral":
        return None
    settings = image_settings()
    if settings.get("do_pad") and "Llava" in settings.get("image_processor_type", ""):
        return "padded"
    return "cropped" if settings.get("do_center_crop") else "unit"


def sees_images(config: Config) -> bool:
    signs = ("vision_config", "image_token_id", "image_token_index", "patch_size")
    return any(config.get(sign) is not None for sign in signs)


def capabilities_of(config: Config) -> frozenset[Capability]:
    """An unlisted family claims them all; its self-check may take some back after loading."""
    return frozenset(get_args(Capability) if sees_images(config) else ())


def design_axes(config: Config, parameters: int | None) -> dict[str, str]:
    text = config.get("text_config") or config
    axes = {"language_model": text.get("model_type", config.get("model_type", "unknown"))}
    if vision := config.get("vision_config"):
        kind = vision.get("model_type", config["model_type"])
        axes["encoder"] = encoder = kind.removesuffix("_model").removesuffix("_vision")
        side = _side(vision.get("image_size")) or _DEFAULT_SIDES.get(encoder, "dynamic")
        axes["resolution"] = str(side)
    if parameters:
        scale, unit = (1e9, "B") if parameters >= 999.5e6 else (1e6, "M")
        axes["size"] = f"{parameters / scale:.3g}{unit}"
    return axes


def _side(size: Any) -> Any:
    return size[0] if isinstance(size, list | tuple) else size
