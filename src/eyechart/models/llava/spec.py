"""The `llava:` spec."""

from functools import cached_property
from typing import get_args

from pydantic import Field

from eyechart.core.errors import InputError
from eyechart.core.keys import key_of
from eyechart.core.models import Capability, Model, ModelInfo, Runtime
from eyechart.models.vicuna.spec import VicunaSpec, axes_of
from eyechart.runtime.checkpoints import Checkpoint, encoder_file, file_digest, locate

# Each setting's supported values, and what the original code assumes without it.
_SUPPORTED: dict[str, tuple[tuple[object, ...], object]] = {
    "model_type": (("llava", "llava_llama"), None),
    "image_aspect_ratio": (("pad", "square", None), None),
    "mm_projector_type": (("mlp2x_gelu",), "linear"),
    "mm_use_im_start_end": ((False,), False),
    "mm_vision_select_feature": (("patch",), "patch"),
}


class LlavaCheckpoint(VicunaSpec):
    """A LLaVA-1.5 or VisCoT checkpoint in the original LLaVA format."""

    keyword = "llava"

    tower: str | None = Field(
        None, description="The CLIP model that it was built on, if not where its config says."
    )
    encoder: str | None = Field(
        None, description="Other weights for the vision encoder: a hub id, folder or file."
    )

    @cached_property
    def checkpoint(self) -> Checkpoint:
        checkpoint = locate(self.id, self.revision)
        if "mm_vision_tower" not in checkpoint.config:
            raise InputError(f"{self.id} is not in the original LLaVA format. Leave out llava:")
        checkpoint.refuse_lora()
        for name, (supported, assumed) in _SUPPORTED.items():
            if (value := checkpoint.config.get(name, assumed)) not in supported:
                raise InputError(
                    f"{self.id} has {name}={value}, and llava: reads only LLaVA-1.5's design. "
                    "Use its conversion for transformers, whose id often starts with llava-hf/."
                )
        return checkpoint

    @cached_property
    def clip(self) -> Checkpoint:
        """Gives the tower's shape, and its weights if the checkpoint has none."""
        source = self.tower or str(self.checkpoint.config["mm_vision_tower"])
        try:
            clip = locate(source)
        except InputError as error:
            raise InputError(f"{self.id} is built on {source}. {error} Or add tower=ID.") from error
        if clip.config.get("model_type") not in ("clip", "clip_vision_model"):
            raise InputError(f"llava: reads only CLIP towers, and {source} is none.")
        return clip

    def describe(self) -> ModelInfo:
        checkpoint = self.checkpoint
        checkpoint.file("tokenizer.model")
        self.clip.file("preprocessor_config.json")
        encoder = self.encoder and file_digest(encoder_file(self.encoder))
        pads = checkpoint.config.get("image_aspect_ratio") == "pad"
        box_frame = self.box_frame or ("padded" if pads else "cropped")
        content = (checkpoint.fingerprint, self.clip.fingerprint, encoder, box_frame)
        side = self.clip.config.get("vision_config", self.clip.config).get("image_size", 224)
        return ModelInfo(
            key_of(self.keyword, self.version, content),
            frozenset(get_args(Capability)),
            local=True,
            revision=checkpoint.revision,
            box_frame=box_frame,
            axes=axes_of(checkpoint, self.encoder or "clip", side),
        )

    def load(self, runtime: Runtime) -> Model:
        from eyechart.models.adapter import adapt
        from eyechart.models.llava.loading import load_family

        family = load_family(self.checkpoint, self.clip, self.encoder, runtime, self.device_map)
        return adapt(family, runtime, self.checkpointing)
