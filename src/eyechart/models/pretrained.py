"""A transformers checkpoint, by hub id or folder."""

import contextlib
import importlib.util
import math
import re
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from eyechart.core.boxes import BoxFrame
from eyechart.core.errors import InputError
from eyechart.core.keys import key_of
from eyechart.core.models import Model, ModelInfo, Runtime, TorchModelSpec
from eyechart.models import facts
from eyechart.runtime.checkpoints import Checkpoint, encoder_file, file_digest, locate_with_lora

_GENERATES = re.compile("ConditionalGeneration|CausalLM|LMHead|ImageTextToText|Vision2Seq")
_PROCESSOR_FILES = ["processor_config.json", "preprocessor_config.json"]
_SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])", re.IGNORECASE)


class PretrainedModel(TorchModelSpec):
    """A transformers model from the hub or a folder."""

    keyword = "hf"

    id: str = Field(exclude=True, description="A hub id or a folder.")
    tiles: bool | None = Field(
        None, description="Whether images are cut into tiles. By default, as the model ships."
    )
    resolution: int | None = Field(
        None,
        ge=16,
        le=4096,
        description="The side of the encoder's input, in pixels. One tile, unless tiles=on.",
    )
    revision: str | None = Field(None, description="A branch, tag or commit on the hub.")
    encoder: str | None = Field(
        None, description="Other weights for the vision encoder: a hub id, folder or file."
    )
    box_frame: BoxFrame | None = Field(None, description="How the model writes boxes.")
    device_map: Literal["auto", "balanced", "balanced_low_0", "sequential"] | None = Field(
        None, description="Spreads the model over several GPUs."
    )
    checkpointing: bool | None = Field(
        None, description="Gradient checkpointing. By default, when memory calls for it."
    )
    base: str | None = Field(
        None, description="A LoRA adapter's base model, if not where its config says."
    )
    reasoning_tokens: int = Field(
        0, ge=0, le=1_000_000, description="Tokens added to each limit for thoughts. 0: as needed."
    )

    @property
    def head(self) -> str:
        return self.id

    @cached_property
    def _checkpoints(self) -> tuple[Checkpoint, Checkpoint | None]:
        return locate_with_lora(self.id, self.revision, self.base)

    @property
    def _with_processor(self) -> Checkpoint:
        """An adapter that was saved with a processor was trained with it."""
        checkpoint, lora = self._checkpoints
        names = _PROCESSOR_FILES if facts.sees_images(checkpoint.config) else []
        if lora and lora.has("tokenizer_config.json") and (not names or any(map(lora.has, names))):
            return lora
        return checkpoint

    def describe(self) -> ModelInfo:
        checkpoint, lora = self._checkpoints
        config = checkpoint.config
        self._check_architecture(config)
        self._check_options(config)
        axes = facts.design_axes(config, _parameters(checkpoint))
        if self.resolution:
            axes["resolution"] = str(self.resolution)
        encoder = None
        if self.encoder:
            axes["encoder"], encoder = self.encoder, file_digest(encoder_file(self.encoder))
        box_frame = self.box_frame or facts.box_frame_of(config, self._image_settings)
        options: list[object] = [self.tiles, self.resolution, encoder, box_frame]
        if lora or self.reasoning_tokens:  # Only then, so that stored runs keep their keys.
            options += [lora and lora.fingerprint, self.reasoning_tokens]
        if config["model_type"].startswith("qwen3_5"):  # Its stored answers may run past its turn.
            options += ["stops at the tokenizer's end"]
        return ModelInfo(
            key_of(self.keyword, self.version, checkpoint.fingerprint, options),
            facts.capabilities_of(config),
            local=True,
            revision=(lora or checkpoint).revision,
            box_frame=box_frame,
            axes=axes,
        )

    def load(self, runtime: Runtime) -> Model:
        import transformers

        from eyechart.models.adapter import adapt, family_of
        from eyechart.models.adapter.encoder_swap import swap_encoder
        from eyechart.runtime.loading import apply_lora, load_model, load_processor

        if "images" in self.info.capabilities:
            models: Any = transformers.AutoModelForImageTextToText
            processors: Any = transformers.AutoProcessor
        else:
            models, processors = transformers.AutoModelForCausalLM, transformers.AutoTokenizer
        checkpoint, lora = self._checkpoints
        processor = load_processor(self._with_processor, processors)
        model = load_model(checkpoint, models, runtime, self.device_map)
        if self.encoder:
            swap_encoder(model, encoder_file(self.encoder))
        if lora:
            apply_lora(model, lora)
        family = family_of(model, processor)
        if self.tiles is not None or self.resolution is not None:
            family.configure(bool(self.tiles), self.resolution)
        return adapt(family, runtime, self.checkpointing, self.reasoning_tokens)

    def _image_settings(self) -> facts.Config:
        with contextlib.suppress(InputError, KeyError):
            return dict(self._with_processor.read("processor_config.json")["image_processor"])
        return self._with_processor.read("preprocessor_config.json")

    def _check_architecture(self, config: facts.Config) -> None:
        if "mm_vision_tower" in config:
            raise InputError(f"{self.id} is in the original LLaVA format. Name it llava:{self.id}")
        kind = str(config.get("model_type"))
        if not _known_to_transformers(kind):
            if "auto_map" in config:
                raise InputError(
                    f"{self.id} needs code from its repository, which eyechart never runs. Use a "
                    "conversion for transformers (its id often ends in -hf), or load the model "
                    "yourself and pass a function as the model."
                )
            raise InputError(
                f"The installed transformers does not know the model type '{kind}' of {self.id}. "
                "Check the model, or upgrade transformers."
            )
        named = config.get("architectures")
        if named and kind not in facts.FAMILIES and not _GENERATES.search(" ".join(named)):
            raise InputError(f"{self.id} is a {named[0]}, which does not write text.")

    def _check_options(self, config: facts.Config) -> None:
        family, kind = facts.facts_of(config), config["model_type"]
        if self.tiles is not None and kind not in facts.FAMILIES:
            raise InputError(f"tiles= is not available for {kind} models. Leave it out.")
        if self.tiles and not family.tiles:
            raise InputError(f"{self.id} does not cut images into tiles. Leave tiles= out.")
        if self.encoder and not facts.sees_images(config):
            raise InputError(f"{self.id} has no vision encoder to swap. Leave encoder= out.")
        if self.resolution is None:
            return
        if family.resolution_step is None:
            raise InputError(f"The resolution of {kind} models is fixed. Leave resolution= out.")
        step = family.resolution_step(config)
        if self.resolution % step:
            raise InputError(
                f"The resolution of {self.id} must be a multiple of {step}, such as "
                f"{math.ceil(self.resolution / step) * step}."
            )


def _known_to_transformers(kind: str) -> bool:
    """Reads the library's table of model types as text: importing it takes seconds."""
    package = importlib.util.find_spec("transformers")
    assert package is not None and package.origin is not None
    tables = (Path(package.origin).parent / "models" / "auto").glob("*.py")
    return any(f'"{kind}"'.encode() in table.read_bytes() for table in tables)


def _parameters(checkpoint: Checkpoint) -> int | None:
    """Counted in a folder. On the hub, as the name says, since the weights may not be here yet."""
    if checkpoint.revision is None:
        return sum(map(_counted, Path(checkpoint.source).glob("*.safetensors")))
    size = _SIZE_IN_NAME.search(checkpoint.source.rpartition("/")[2])
    return round(float(size[1]) * (1e9 if size[2] in "bB" else 1e6)) if size else None


def _counted(weights: Path) -> int:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(weights, "numpy") as file:
            names = file.keys()
            return sum(math.prod(file.get_slice(name).get_shape()) for name in names)
    except SafetensorError as error:
        raise InputError(f"{weights} is damaged ({error}). Download or save it again.") from error
