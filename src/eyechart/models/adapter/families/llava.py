"""LLaVA-1.5, and its successors that show an overview followed by a mosaic of tiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor
from transformers.image_processing_utils import get_patch_output_size, select_best_resolution
from transformers.image_utils import ChannelDimension

from eyechart.core.boxes import Box
from eyechart.models.adapter import grids
from eyechart.models.adapter.families.base import Family
from eyechart.models.adapter.prompts import ImageFeatures, ImageInputs


class Llava(Family):
    projector = "multi_modal_projector"

    def packs(self) -> bool:
        # Pixtral has the same model type, but tokens of its own between the rows of an image.
        return super().packs() and not hasattr(self.processor, "image_break_token")


class LlavaNext(Llava):
    def configure(self, tiles: bool, resolution: int | None) -> None:
        if not tiles:  # The architecture needs one tile beside the overview.
            one = [[self.model.config.vision_config.image_size] * 2]
            self.processor.image_processor.image_grid_pinpoints = one
            self.model.config.image_grid_pinpoints = one

    def mosaic_size(self, width: int, height: int) -> tuple[int, int]:
        best = select_best_resolution((height, width), self.model.config.image_grid_pinpoints)
        shape = np.empty((0, height, width))
        rows, columns = get_patch_output_size(shape, best, ChannelDimension.FIRST)
        return columns, rows

    def grid(self, weights: Tensor, image: ImageFeatures) -> tuple[Tensor, Box]:
        vision = self.model.config.vision_config
        overview = (vision.image_size // vision.patch_size) ** 2
        if weights.shape[1] == overview + 1:  # No tiles: the image was padded to a square.
            side = max(image.size)
            return grids.square(weights[:, :-1]), grids.centred(image.size, side, side)
        # The model has cut the padding off the mosaic, and ended each row with a newline.
        newline = self.model.base_model.image_newline.to(image.embeddings)
        rows = int((image.embeddings == newline).all(-1).sum())
        grid = grids.square(weights[:, :overview])
        if 0 < rows < weights.shape[1] - overview:  # A sliver of an image leaves no mosaic.
            detail = weights[:, overview:].unflatten(1, (rows, -1))[:, :, :-1]
            grid = grids.with_overview(detail, grid)
        return grid, Box(0, 0, *image.size)


class LlavaOnevision(LlavaNext):
    treats_lone_images_apart = True

    def process(
        self, image_processor: Any, images: Sequence[Any], alone: bool, **options: Any
    ) -> ImageInputs:
        if alone:
            return super().process(image_processor, images, alone, **options)
        # An image gets no tiles if it has company, so give it some and keep its own share.
        inputs = super().process(image_processor, [*images, *images], alone, **options)
        return {name: value[:1] for name, value in inputs.items()}
