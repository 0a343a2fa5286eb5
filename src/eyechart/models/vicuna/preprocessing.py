"""How an image becomes one encoder's square input, step for step as the original code does it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate, pad

from eyechart.core.boxes import Box
from eyechart.core.images import Pixels
from eyechart.models.adapter.families.images import Preprocessing
from eyechart.models.adapter.prompts import ImageInputs

# LLaVA pads to an exact square, and floors the offset of a crop. Prismatic pads both sides alike,
# which can leave one pixel to crop, and rounds that offset.
ResizeMode: TypeAlias = Literal["pad", "crop", "letterbox", "resize-crop", "resize-naive"]


@dataclass(frozen=True)
class _Geometry:
    """Pad, resize, crop. Each pair is horizontal, then vertical."""

    before: tuple[int, int]
    padded: tuple[int, int]
    resized: tuple[int, int]
    corner: tuple[int, int]


class SquareResize(Preprocessing):
    def __init__(
        self, side: int, fit: ResizeMode, mean: Sequence[float], std: Sequence[float]
    ) -> None:
        self.side = side
        self._fit = fit
        self._fill = tuple(int(255 * channel) for channel in mean)
        self._mean = torch.tensor(mean)[:, None, None]
        self._std = torch.tensor(std)[:, None, None]

    def canvas(self, pixels: Pixels) -> Pixels:
        geometry = self._geometry(pixels.shape[1], pixels.shape[0])
        padded = Image.new("RGB", geometry.padded, self._fill)
        padded.paste(Image.fromarray(pixels), geometry.before)
        resized = padded.resize(geometry.resized, Image.Resampling.BICUBIC)
        left, top = geometry.corner
        return np.asarray(resized.crop((left, top, left + self.side, top + self.side)))

    def smooth(self, images: Sequence[Tensor], alone: bool) -> Tensor:
        [image] = images
        _, height, width = image.shape
        geometry = self._geometry(width, height)
        (left, top), (x, y) = geometry.before, geometry.corner
        margins = (left, geometry.padded[0] - width - left, top, geometry.padded[1] - height - top)
        fill = image.new_tensor(self._fill)[:, None, None]
        padded = pad(image - fill, margins) + fill
        resized = interpolate(padded[None], geometry.resized[::-1], mode="bicubic", antialias=True)
        return self._normalised(resized[..., y : y + self.side, x : x + self.side])

    def extent(self, size: tuple[int, int], covered: int) -> Box:
        """The part of an image that the first `covered` pixels of the input's sides show."""
        geometry = self._geometry(*size)
        scale = np.divide(geometry.padded, geometry.resized)
        start = scale * geometry.corner - geometry.before
        return Box(*start.tolist(), *(start + covered * scale).tolist())

    def _exact(self, pixels: Pixels, alone: bool, **options: Any) -> ImageInputs:
        levels = torch.tensor(self.canvas(pixels)).permute(2, 0, 1)[None]
        return {"pixel_values": self._normalised(levels).contiguous()}

    def _normalised(self, levels: Tensor) -> Tensor:
        return (levels / 255 - self._mean.to(levels.device)) / self._std.to(levels.device)

    def _geometry(self, width: int, height: int) -> _Geometry:
        side, longest = self.side, max(width, height)
        left, top = 0, 0
        if self._fit in ("pad", "letterbox"):
            left, top = (longest - width) // 2, (longest - height) // 2
        padded = (longest, longest) if self._fit == "pad" else (width + 2 * left, height + 2 * top)
        across, down = (int(side * length / min(padded)) for length in padded)
        if self._fit == "resize-naive":
            across, down = side, side
        whole = int if self._fit == "crop" else round
        corner = (whole((across - side) / 2), whole((down - side) / 2))
        return _Geometry((left, top), padded, (across, down), corner)
