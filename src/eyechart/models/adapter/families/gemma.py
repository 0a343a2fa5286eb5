"""Gemma 3 and PaliGemma, in which some tokens also see those after them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from eyechart.core.boxes import Box
from eyechart.core.calls import Turn
from eyechart.core.samples import CAPTION_REQUEST, SHORT_ANSWER
from eyechart.models.adapter import grids
from eyechart.models.adapter.families.base import Family
from eyechart.models.adapter.families.conversations import images_in_front, spelt
from eyechart.models.adapter.prompts import ImageFeatures, Integers


class Gemma3(Family):
    projector = "multi_modal_projector"

    def configure(self, tiles: bool, resolution: int | None) -> None:
        self.processor.images_kwargs = self.image_options | {"do_pan_and_scan": tiles}

    def last_visible(self, ids: Integers) -> Integers:
        """The tokens of an image see the whole image."""
        is_image = ids == self.image_token_id
        ends = np.flatnonzero(~(is_image & np.append(is_image[1:], False)))
        return ends[np.searchsorted(ends, np.arange(len(ids)))]

    def mosaic_size(self, width: int, height: int) -> tuple[int, int] | None:
        """Crops are cut from the image at its own size."""
        return (width, height) if self.image_options.get("do_pan_and_scan") else None

    def grid(self, weights: Tensor, image: ImageFeatures) -> tuple[Tensor, Box]:
        """The overview comes first. Crops after it lie in a row along the longer side."""
        parts = weights.split(self.model.config.mm_tokens_per_image, dim=1)
        grid, *crops = map(grids.square, parts)
        if crops:
            along = 2 if image.size[0] >= image.size[1] else 1
            grid = grids.with_overview(torch.cat(crops, dim=along), grid)
        return grid, Box(0, 0, *image.size)


class PaliGemma(Family):
    projector = "multi_modal_projector"

    def render(self, turns: Sequence[Turn]) -> str:
        """It has no turns. Its images come first, unless they have places in the text."""
        in_front = images_in_front(turns)
        texts = [_as_task(spelt(turn, "" if in_front else self.placeholder)) for turn in turns]
        return self.placeholder * in_front + str(self.tokenizer.bos_token) + "\n".join([*texts, ""])

    def adds_special_tokens(self, prompt: str) -> bool:
        return False

    def positions(self, ids: Integers, images: Sequence[ImageFeatures]) -> Integers:
        return super().positions(ids, images) + 1

    def last_visible(self, ids: Integers) -> Integers:
        """The whole prompt sees itself."""
        return np.full(len(ids), len(ids) - 1)

    def packs(self) -> bool:
        """Always, since its processor would wrap a rendered prompt a second time."""
        return True


def _as_task(text: str) -> str:
    """PaliGemma was trained on task prefixes, which take the place of the standard instructions."""
    if SHORT_ANSWER in text:
        return f"answer en {text.replace(SHORT_ANSWER, '')}"
    return text.replace(CAPTION_REQUEST, "caption en")
