"""InternVL: tiles, followed by an overview if there are several."""

from torch import Tensor
from transformers.models.got_ocr2.image_processing_got_ocr2 import get_optimal_tiled_canvas

from eyechart.core.boxes import Box
from eyechart.models.adapter import grids
from eyechart.models.adapter.families.base import Family
from eyechart.models.adapter.prompts import ImageFeatures


class InternVl(Family):
    projector = "multi_modal_projector"

    def configure(self, tiles: bool, resolution: int | None) -> None:
        self.processor.images_kwargs = self.image_options | {"crop_to_patches": tiles}
        if resolution:
            size = self.processor.image_processor.size
            tokens = self.processor.image_seq_length * resolution**2 // (size.height * size.width)
            self.processor.image_seq_length = tokens
            size.height = size.width = resolution

    def mosaic_size(self, width: int, height: int) -> tuple[int, int] | None:
        tile = self.processor.image_processor.size
        columns, rows = self._tiling(width, height)
        return (columns * tile.width, rows * tile.height) if rows * columns > 1 else None

    def grid(self, weights: Tensor, image: ImageFeatures) -> tuple[Tensor, Box]:
        columns, rows = self._tiling(*image.size)
        grid = grids.tiled(weights, rows, columns) if rows * columns > 1 else grids.square(weights)
        return grid, Box(0, 0, *image.size)

    def _tiling(self, width: int, height: int) -> tuple[int, int]:
        """Columns and rows."""
        if not self.image_options["crop_to_patches"]:
            return 1, 1
        images = self.processor.image_processor
        tile = (images.size.height, images.size.width)
        return get_optimal_tiled_canvas(
            (height, width), tile, images.min_patches, images.max_patches
        )
