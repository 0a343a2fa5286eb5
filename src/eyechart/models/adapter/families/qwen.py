"""Qwen2-VL and its successors: any resolution, and positions in two dimensions."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

from eyechart.core.boxes import Box
from eyechart.models.adapter.families.base import Family
from eyechart.models.adapter.prompts import ImageFeatures, ImageInputs, Integers


class Qwen2Vl(Family):
    projector = "visual.merger"

    def configure(self, tiles: bool, resolution: int | None) -> None:
        if resolution:
            areas = self.processor.image_processor.size
            areas.longest_edge = resolution**2
            areas.shortest_edge = min(areas.shortest_edge, resolution**2)

    def patches(self, inputs: ImageInputs) -> int:
        return len(inputs["pixel_values"])

    def positions(self, ids: Integers, images: Sequence[ImageFeatures]) -> Integers:
        if not images:
            return np.tile(np.arange(len(ids)), (3, 1))
        tokens = torch.as_tensor(ids)[None]
        positions, _ = self.model.base_model.get_rope_index(
            tokens,
            mm_token_type_ids=(tokens == self.image_token_id).int(),
            image_grid_thw=torch.cat([image.layout["image_grid_thw"] for image in images]),
        )
        return np.asarray(positions[:, 0].numpy(), dtype=np.int64)

    def mosaic_size(self, width: int, height: int) -> tuple[int, int]:
        images = self.processor.image_processor
        step, areas = images.patch_size * images.merge_size, images.size
        rows, columns = smart_resize(height, width, step, areas.shortest_edge, areas.longest_edge)
        return columns, rows

    def grid(self, weights: Tensor, image: ImageFeatures) -> tuple[Tensor, Box]:
        rows = (
            int(image.layout["image_grid_thw"][0, 1]) // self.processor.image_processor.merge_size
        )
        return weights.unflatten(1, (rows, -1)), Box(0, 0, *image.size)


class Qwen3Vl(Qwen2Vl):
    """Its first language layers get more features of the image, kept side by side here."""

    def features(self, output: Any) -> Tensor:
        levels = [output.pooler_output, *output.deepstack_features]
        first = levels[0][0]
        return torch.cat([torch.cat(level).to(first) for level in levels], dim=1)

    def merge(self, embedded: Tensor, is_image: Tensor, features: Tensor) -> dict[str, Any]:
        first, *deeper = features.split(embedded.shape[1], dim=1)
        extras = {"visual_pos_masks": is_image[None], "deepstack_visual_embeds": deeper}
        return super().merge(embedded, is_image, first) | extras
