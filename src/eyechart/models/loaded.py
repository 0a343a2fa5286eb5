"""A model and its processor that the user has already loaded."""

import copy
import itertools
import json
from typing import Any

from pydantic import Field

from eyechart.core.boxes import BoxFrame
from eyechart.core.errors import InputError
from eyechart.core.keys import digest, key_of
from eyechart.core.models import Model, ModelInfo, Runtime, TorchModelSpec
from eyechart.models import facts


class LoadedPair(TorchModelSpec):
    """A transformers model and its processor, used on their own device and in their own dtype."""

    keyword = "loaded"
    is_named = False

    model: Any = Field(exclude=True, repr=False)
    processor: Any = Field(exclude=True, repr=False)
    box_frame: BoxFrame | None = Field(None, description="How the model writes boxes.")

    @property
    def head(self) -> str:
        return getattr(self.model, "name_or_path", "") or type(self.model).__name__

    def describe(self) -> ModelInfo:
        from transformers import GenerationMixin

        from eyechart.runtime.hardware import precision_of

        if not issubclass(type(self.model), GenerationMixin):
            raise InputError(
                f"A {type(self.model).__name__} is not a transformers model that writes text. Load "
                "it with AutoModelForImageTextToText and take off any wrapper (for LoRA, call "
                "merge_and_unload()), or pass a function as the model."
            )
        config = self.model.config.to_dict()
        if facts.sees_images(config) and not hasattr(self.processor, "image_processor"):
            raise InputError(
                f"The model needs its whole processor, not a {type(self.processor).__name__}. "
                "Load it with AutoProcessor."
            )
        box_frame = self.box_frame or facts.box_frame_of(
            config, lambda: self.processor.image_processor.to_dict()
        )
        settings = _settings(self.model, self.processor)
        return ModelInfo(
            key_of(self.keyword, self.version, settings, _weights(self.model), box_frame),
            facts.capabilities_of(config),
            local=True,
            precision=precision_of(self.model.dtype),
            box_frame=box_frame,
            axes=facts.design_axes(config, self.model.num_parameters()),
        )

    def load(self, runtime: Runtime) -> Model:
        from eyechart.models.adapter import adapt, family_of

        return adapt(
            family_of(_sharing_weights(self.model), copy.deepcopy(self.processor)), runtime
        )


def _sharing_weights(model: Any) -> Any:
    """New modules around the same weights, so that the adapter can freeze and tune them."""
    import torch

    shared = {id(tensor): tensor for tensor in itertools.chain(model.parameters(), model.buffers())}
    for weight in model.parameters():
        if weight.requires_grad:
            shared[id(weight)] = torch.nn.Parameter(weight.detach(), requires_grad=False)
    return copy.deepcopy(model, shared)


def _weights(model: Any) -> str:
    import torch

    digests = {}
    for name, tensor in model.state_dict().items():
        if tensor.is_meta:
            raise InputError(
                "Part of this model is offloaded, so its weights cannot be read. Pass its hub id "
                "or folder, with device_map=auto."
            )
        raw = tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
        digests[name] = digest(str(tensor.dtype).encode(), raw.data)
    return key_of(digests)


def _settings(model: Any, processor: Any) -> list[Any]:
    """All besides the weights that decides an answer."""
    tokenizer = getattr(processor, "tokenizer", processor)
    described = [model.config, model.generation_config]
    if tokenizer is not processor:
        described += [processor, processor.image_processor]
    written = [json.loads(part.to_json_string(), object_hook=_without_origin) for part in described]
    return [written, processor.chat_template, tokenizer.get_vocab()]


def _without_origin(fields: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in fields.items() if k not in ("_name_or_path", "transformers_version")}
