"""The options and facts that `llava:` and `prismatic:` have in common. No torch here."""

from typing import Literal

from pydantic import Field

from eyechart.core.boxes import BoxFrame
from eyechart.core.errors import InputError
from eyechart.core.models import TorchModelSpec
from eyechart.models.facts import design_axes
from eyechart.runtime.checkpoints import Checkpoint

_SHAPE = ("hidden_size", "intermediate_size", "num_hidden_layers", "vocab_size")


class VicunaSpec(TorchModelSpec):
    main = "id"

    id: str = Field(min_length=1, description="A name on the hub, or a folder.")
    revision: str | None = Field(None, description="A branch, tag or commit on the hub.")
    box_frame: BoxFrame | None = Field(None, description="How the model writes boxes.")
    device_map: Literal["auto", "balanced", "balanced_low_0", "sequential"] | None = Field(
        None, description="Spreads the language model over several GPUs."
    )
    checkpointing: bool | None = Field(
        None, description="Gradient checkpointing. By default, when memory calls for it."
    )


def axes_of(vicuna: Checkpoint, encoder: str, resolution: int) -> dict[str, str]:
    """The size is the language model's, rounded as its name has it."""
    if absent := [name for name in _SHAPE if not isinstance(vicuna.config.get(name), int)]:
        raise InputError(f"The config.json of {vicuna.source} gives no {absent[0]}.")
    width, inner, layers, words = (vicuna.config[name] for name in _SHAPE)
    weights = width * (layers * (4 * width + 3 * inner) + 2 * words)
    size = design_axes({}, round(weights, -9) or weights)
    return size | {"language_model": "vicuna", "encoder": encoder, "resolution": str(resolution)}
