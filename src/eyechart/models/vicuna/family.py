"""Both papers' checkpoints as a family of the generic adapter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from eyechart.core.boxes import Box
from eyechart.core.calls import Turn
from eyechart.core.images import Pixels
from eyechart.core.views import View
from eyechart.models.adapter import grids
from eyechart.models.adapter.families.base import Family
from eyechart.models.adapter.families.conversations import images_in_front, spelt
from eyechart.models.adapter.prompts import ImageFeatures, ImageInputs
from eyechart.models.vicuna.preprocessing import SquareResize

_SYSTEM = (
    "A chat between a curious user and an artificial intelligence assistant. "
    "The assistant gives helpful, detailed, and polite answers to the user's questions."
)
# These vocabularies have no image token, so a Unicode noncharacter marks each patch's place.
_PATCH = "\ufdd1"


@dataclass(frozen=True)
class VisionTower:
    network: nn.Module
    """From `pixel_values` to images × patches × width."""
    resize: SquareResize
    patch_size: int


class VicunaFamily(Family):
    """The encoders' patches are joined channel by channel, in order."""

    projector = "projector"

    def __init__(
        self,
        language: Any,
        tokenizer: Any,
        encoders: Mapping[str, VisionTower],
        projector: nn.Module,
        images_first: bool,
    ) -> None:
        """With `images_first`, images follow the start token and are not in their turns."""
        super().__init__(language, tokenizer)
        self.sees_images = True
        self._encoders = encoders
        self._images_first = images_first
        self._first = first = next(iter(encoders.values()))
        self._rows = first.resize.side // first.patch_size
        # As parts of the model, they are frozen and tuned with it.
        towers = nn.ModuleList(encoder.network for encoder in encoders.values())
        language.towers = towers.to(self.device, self.dtype)
        language.projector = projector.to(self.device, self.dtype)

    @cached_property
    def tower(self) -> Any:
        return self.model.towers

    # The prompt

    def render(self, turns: Sequence[Turn]) -> str:
        """The vicuna_v1 template."""
        turns = [replace(turn, text=turn.text.replace(_PATCH, "\ufffd")) for turn in turns]
        system = " ".join(turn.text for turn in turns if turn.role == "system") or _SYSTEM
        in_front = images_in_front(turns) if self._images_first else 0
        spoken = [_spoken(turn, bool(in_front)) for turn in turns if turn.role != "system"]
        return f"{_PATCH * in_front}{system} {''.join(spoken)}ASSISTANT:"

    def tokenize(self, prompt: str) -> list[int]:
        """Each text between images is tokenised alone, and so starts with a space of its own."""
        ids = [self.tokenizer.bos_token_id]
        for text in prompt.split(_PATCH):
            if text.startswith(" "):  # SentencePiece adds one even then, and transformers does not.
                text = f" {text}"
            if text:
                ids += self.tokenizer.encode(text, add_special_tokens=False, verbose=False)
            ids.append(self.image_token_id)
        return ids[:-1]

    @property
    def placeholder(self) -> str:
        return _PATCH

    @property
    def image_token_id(self) -> int:
        return int(self.model.config.vocab_size)

    def image_text(self, inputs: ImageInputs) -> str:
        return _PATCH * self._rows**2

    def count_image_tokens(self, text: str) -> int:
        return len(text)

    # The images

    def inputs(self, view: View, alone: bool) -> ImageInputs:
        return self._stacked(view, traced=False)

    def traced_inputs(self, view: View, alone: bool) -> ImageInputs:
        return self._stacked(view, traced=True)

    def _stacked(self, view: View, traced: bool) -> ImageInputs:
        """Three channels for each encoder."""
        parts = []
        for name, encoder in self._encoders.items():
            seen, resize = view.seen_by(name), encoder.resize
            prepare = resize.traced_inputs if traced and seen.differentiable else resize.inputs
            parts.append(prepare(seen, True)["pixel_values"].to(self.device))
        return {"pixel_values": torch.cat(parts, dim=1)}

    def patches(self, inputs: ImageInputs) -> int:
        return self._rows**2

    def encode(self, inputs: ImageInputs) -> tuple[Tensor, Tensor]:
        each = self.on_device(inputs)["pixel_values"].split(3, dim=1)
        joined = torch.cat([tower(x) for tower, x in zip(self.tower, each, strict=True)], dim=-1)
        return joined, self.model.projector(joined).flatten(0, 1)

    def canvas(self, pixels: Pixels) -> Pixels:
        return self._first.resize.canvas(pixels)

    def canvas_size(self, width: int, height: int) -> tuple[int, int]:
        return self._first.resize.side, self._first.resize.side

    def grid(self, weights: Tensor, image: ImageFeatures) -> tuple[Tensor, Box]:
        covered = self._rows * self._first.patch_size
        return grids.square(weights), self._first.resize.extent(image.size, covered)


def _spoken(turn: Turn, without_images: bool) -> str:
    if turn.role == "assistant":
        return f"ASSISTANT: {turn.text}</s>"
    # A line break follows an image, unless the text gives it a place.
    image = f"{_PATCH}\n" if spelt(turn, "") == turn.text else _PATCH
    return f"USER: {spelt(turn, '' if without_images else image)} "
