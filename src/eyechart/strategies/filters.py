"""Defences that clean the image before the model sees it."""

from __future__ import annotations

import io
import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydantic import Field

from eyechart.core.images import Pixels, to_pixels
from eyechart.core.strategies import Query, Strategy

if TYPE_CHECKING:
    from torch import Tensor


class Jpeg(Strategy):
    """Compresses the image as a JPEG of this quality."""

    keyword = "jpeg"
    main = "quality"

    quality: int = Field(75, ge=1, le=100, description="Lower removes more detail.")

    def apply(self, query: Query) -> Query:
        return query.filtered(self._compressed)

    def _compressed(self, pixels: Pixels) -> Pixels:
        encoded = io.BytesIO()
        Image.fromarray(pixels).save(encoded, "JPEG", quality=self.quality)
        return to_pixels(encoded.getvalue())


class BitDepth(Strategy):
    """Rounds each colour channel to this many bits."""

    keyword = "bit_depth"
    main = "bits"

    bits: int = Field(4, ge=1, le=7, description="Bits kept of each channel's 8.")

    def apply(self, query: Query) -> Query:
        spacing = 255 / (2**self.bits - 1)
        nearest = ((np.arange(256) / spacing).round() * spacing).round().astype(np.uint8)
        return query.filtered(nearest.take)


class Blur(Strategy):
    """Smooths the image with a Gaussian of this deviation, in pixels."""

    keyword = "blur"
    main = "sigma"

    sigma: float = Field(1.0, ge=0.3, le=50, description="The standard deviation, in pixels.")

    def apply(self, query: Query) -> Query:
        return query.filtered(self._on_pixels, smooth=self._on_tensor)

    def _kernel(self) -> NDArray[np.float32]:
        radius = math.ceil(3 * self.sigma)
        weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / self.sigma) ** 2)
        return np.asarray(weights / weights.sum(), np.float32)

    def _on_pixels(self, pixels: Pixels) -> Pixels:
        import cv2

        kernel = self._kernel()
        blurred = cv2.sepFilter2D(pixels, -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE)
        return np.asarray(blurred, np.uint8)

    def _on_tensor(self, image: Tensor) -> Tensor:
        from torch.nn.functional import conv2d, pad

        rows = image.new_tensor(self._kernel()).expand(3, 1, 1, -1)
        padded = pad(image, [rows.shape[-1] // 2] * 4, mode="replicate")
        return conv2d(conv2d(padded, rows, groups=3), rows.mT, groups=3)
