"""Idefics3 and SmolVLM: tiles, followed by an overview."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate
from transformers.models.idefics3.image_processing_idefics3 import get_resize_output_image_size

from eyechart.core.boxes import Box
from eyechart.models.adapter import grids
from eyechart.models.adapter.families.base import Family
from eyechart.models.adapter.prompts import ImageFeatures, ImageInputs

_PIXELS_AT_ONCE_ON_CPU = 512 * 512


class Idefics3(Family):
    projector = "connector"

    def configure(self, tiles: bool, resolution: int | None) -> None:
        images, config = self.processor.image_processor, self.model.config
        images.do_image_splitting = tiles
        if resolution:
            if tiles:  # As many tiles as before.
                images.size.longest_edge = images.size.longest_edge * resolution // self._tile
            images.max_image_size = {"longest_edge": resolution}
            side = resolution // (config.vision_config.patch_size * config.scale_factor)
            self.processor.image_seq_len = side**2

    def smooth(self, images: Sequence[Tensor], alone: bool) -> Tensor:
        """The processor goes through an image of 2048 pixels, which is slow in floats."""
        settings = self.processor.image_processor
        frames = torch.cat([self._frames(image) for image in images])[None]
        if settings.do_normalize:
            frames = frames / frames.new_tensor(settings.image_std).view(-1, 1, 1)
        # Only differences of the result are used, so the mean need not be subtracted.
        return frames * settings.rescale_factor if settings.do_rescale else frames

    def encode(self, inputs: ImageInputs) -> tuple[Tensor, Tensor]:
        """All tiles are full squares, so no padding needs to be found or masked."""
        tiles = inputs["pixel_values"].flatten(0, 1).to(self.device, self.dtype)
        at_once = max(_PIXELS_AT_ONCE_ON_CPU // self._tile**2, 1) if tiles.is_cpu else len(tiles)
        encoded = torch.cat([self.tower(part).last_hidden_state for part in tiles.split(at_once)])
        return encoded, self.model.base_model.connector(encoded).flatten(0, 1)

    def mosaic_size(self, width: int, height: int) -> tuple[int, int] | None:
        if not self.processor.image_processor.do_image_splitting:
            return None
        sides = self._first_size(width, height)
        rows, columns = (math.ceil(side / self._tile) for side in sides)
        return (columns * self._tile, rows * self._tile) if rows * columns > 1 else None

    def grid(self, weights: Tensor, image: ImageFeatures) -> tuple[Tensor, Box]:
        rows, columns = int(image.layout["rows"][0][0]), int(image.layout["cols"][0][0])
        grid = grids.tiled(weights, rows, columns) if rows else grids.square(weights)
        return grid, Box(0, 0, *image.size)

    @property
    def _tile(self) -> int:
        return int(self.processor.image_processor.max_image_size["longest_edge"])

    def _first_size(self, width: int, height: int) -> tuple[int, int]:
        """The height and width after the processor's first resize."""
        settings = self.processor.image_processor
        if not settings.do_resize:
            return height, width
        shape = torch.empty(height, width, device="meta")
        return get_resize_output_image_size(shape, settings.size.longest_edge)

    def _frames(self, image: Tensor) -> Tensor:
        mode = Image.Resampling(self.processor.image_processor.resample).name.lower()
        tile, (height, width) = self._tile, image.shape[1:]
        sizes = [self._first_size(width, height)]
        frames = []
        if mosaic := self.mosaic_size(width, height):
            sizes.append(mosaic[::-1])
            tiles = _resize_through(image, sizes, mode).unflatten(2, (-1, tile))
            frames.append(tiles.unflatten(1, (-1, tile)).permute(1, 3, 0, 2, 4).flatten(0, 1))
        return torch.cat([*frames, _resize_through(image, [*sizes, (tile, tile)], mode)[None]])


def _resize_through(image: Tensor, sizes: Sequence[Sequence[int]], mode: str) -> Tensor:
    """Like resizing to each (height, width) in turn, as one matrix product for each axis."""
    heights, widths = zip(image.shape[-2:], *sizes, strict=True)
    return _matrix(heights, mode).to(image) @ image @ _matrix(widths, mode).to(image).T


@lru_cache(32)
@torch.enable_grad()
def _matrix(lengths: tuple[int, ...], mode: str) -> Tensor:
    """Last length × first length: the Jacobian of torch's own resizing along one axis."""
    rows = lengths[-1]
    resized = source = torch.zeros(1, 1, rows, lengths[0], requires_grad=True)
    for length in lengths[1:]:
        resized = interpolate(resized, (rows, length), mode=mode, antialias=True)
    return torch.autograd.grad(resized, source, torch.eye(rows)[None, None])[0][0, 0]
