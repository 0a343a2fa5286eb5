"""How the adapter drives one architecture. A family overrides only what differs."""

import inspect
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from eyechart.core.calls import Turn
from eyechart.models.adapter.families.conversations import ConversationWriter
from eyechart.models.adapter.families.images import Preprocessing
from eyechart.models.adapter.prompts import ImageFeatures, ImageInputs, Integers

# Language models whose tokens meet in softmax attention and nowhere else, so they can be packed.
_PACKABLE = frozenset(
    {"llama", "mistral", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text"}
    | {"qwen2_vl_text", "qwen2_5_vl_text", "qwen3_vl_text"}
)
# Settings that change greedy decoding, which only transformers' own loop applies.
_DECODING_RULES = (
    "bad_words_ids",
    "begin_suppress_tokens",
    "forced_bos_token_id",
    "forced_eos_token_id",
    "min_length",
    "min_new_tokens",
    "no_repeat_ngram_size",
    "sequence_bias",
    "suppress_tokens",
)


class Family(Preprocessing):
    projector: ClassVar[str | None] = None
    """The base model's module that takes the encoder's output. None in an unlisted family."""

    def __init__(self, model: Any, processor: Any) -> None:
        super().__init__(processor)
        self.model = model
        self.tokenizer = getattr(processor, "tokenizer", processor)
        self.sees_images = self.tokenizer is not processor
        self._writer = ConversationWriter(processor, self.sees_images)

    def packs(self) -> bool:
        """Whether the fast adapter computes what transformers would."""
        return (
            (self.projector is not None or not self.sees_images)
            and self.language_model.config.model_type in _PACKABLE
            and not any(getattr(self.model.generation_config, r, None) for r in _DECODING_RULES)
        )

    @cached_property
    def language_model(self) -> Any:
        return self.model.get_decoder()

    @cached_property
    def tower(self) -> Any:
        """The vision encoder, or None."""
        tower = self.model.get_encoder(modality="image") if self.sees_images else None
        return None if tower is self.model else tower

    @cached_property
    def device(self) -> torch.device:
        device: torch.device = self.model.get_input_embeddings().weight.device
        return torch.device("cpu") if device.type == "meta" else device

    @cached_property
    def dtype(self) -> torch.dtype:
        dtype: torch.dtype = self.model.get_input_embeddings().weight.dtype
        return dtype

    def on_device(self, inputs: Mapping[str, Any]) -> ImageInputs:
        return {
            name: value.to(self.device, self.dtype if value.is_floating_point() else None)
            if isinstance(value, Tensor)
            else value
            for name, value in inputs.items()
        }

    # The prompt

    def render(self, turns: Sequence[Turn]) -> str:
        """The text that asks for the next turn, with `placeholder` for each image."""
        return self._writer.render(turns)

    def tokenize(self, prompt: str) -> list[int]:
        """The ids of a rendered prompt whose placeholders have become `image_text`."""
        special = self.adds_special_tokens(prompt)
        return list(self.tokenizer.encode(prompt, add_special_tokens=special, verbose=False))

    def adds_special_tokens(self, prompt: str) -> bool:
        """As `apply_chat_template` decides: a processor adds the start token if none is there."""
        start = self.tokenizer.bos_token
        return self.sees_images and not (start and prompt.startswith(start))

    @property
    def placeholder(self) -> str:
        return str(self.processor.image_token)

    @property
    def image_token_id(self) -> int:
        return int(self.model.config.image_token_id)

    def image_text(self, inputs: ImageInputs) -> str:
        """What takes the placeholder's place: the image's tokens and any tags around them."""
        return str(self.processor.replace_image_token(inputs, image_idx=0))

    def count_image_tokens(self, text: str) -> int:
        return text.count(self.tokenizer.convert_ids_to_tokens(self.image_token_id))

    def positions(self, ids: Integers, images: Sequence[ImageFeatures]) -> Integers:
        return np.arange(len(ids))[None]

    def last_visible(self, ids: Integers) -> Integers:
        return np.arange(len(ids))

    # The networks

    def patches(self, inputs: ImageInputs) -> int:
        """How many tokens the vision encoder works on."""
        size = getattr(getattr(self.model.config, "vision_config", None), "patch_size", 14)
        return int(inputs["pixel_values"].numel() // (3 * np.broadcast_to(size, 2).prod()))

    def encode(self, inputs: ImageInputs) -> tuple[Tensor, Tensor]:
        """For a batch of images: the projector's input, and image tokens × width."""
        if self.projector is None:
            output = self._image_features(inputs)
            return output.last_hidden_state, self.features(output)
        taken: list[Tensor] = []
        projector = self.model.base_model.get_submodule(self.projector)
        with projector.register_forward_pre_hook(lambda _, arguments: taken.append(arguments[0])):
            output = self._image_features(inputs)
        return taken[0], self.features(output)

    def features(self, output: Any) -> Tensor:
        return torch.cat([part.reshape(-1, part.shape[-1]) for part in output.pooler_output])

    def merge(self, embedded: Tensor, is_image: Tensor, features: Tensor) -> dict[str, Any]:
        """The language model's inputs, from the embedded tokens and the images' features."""
        return {"inputs_embeds": embedded.index_put((is_image,), features)[None]}

    def head(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.model.get_output_embeddings()(hidden)
        cap = getattr(self.language_model.config, "final_logit_softcapping", None)
        return torch.tanh(logits / cap) * cap if cap else logits

    def _image_features(self, inputs: ImageInputs) -> Any:
        encode = self.model.base_model.get_image_features
        known = inspect.signature(encode).parameters
        wanted = {name: value for name, value in inputs.items() if name in known}
        return encode(**self.on_device(wanted), return_dict=True)
