"""What storing an image in fewer bytes does to it."""

import functools

import cv2
import numpy as np
from PIL import Image

from eyechart.core.images import Pixels
from eyechart.corruptions.base import Corruption
from eyechart.corruptions.quantities import Quantified, Quantity, optional
from eyechart.corruptions.scaling import on_reference_grid
from eyechart.corruptions.tiles import Array

_JPEG_MAX_SIDE = 65500
_JPEG_BLOCK = 16


class Pixelate(Corruption):
    """Scaled down, and up again in blocks."""

    keyword = "pixelate"
    group = "digital"

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        kept = self.by_severity(0.6, 0.5, 0.4, 0.3, 0.25) / scale
        height, width = pixels.shape[:2]
        columns, rows = max(int(width * kept), 1), max(int(height * kept), 1)
        # Pillow works on four bytes a pixel, and borrows an array that has them without a copy.
        padded = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        image = Image.frombuffer("RGBX", (width, height), padded, "raw", "RGBX", 0, 1)
        small = np.asarray(image.resize((columns, rows), Image.Resampling.BOX)).view(np.uint32)
        wide = small.take(_blocks(columns, width), axis=1).view(np.uint8)
        blocky = cv2.cvtColor(wide, cv2.COLOR_RGBA2RGB).take(_blocks(rows, height), axis=0)
        return np.asarray(blocky, np.uint8)


@functools.lru_cache(maxsize=16)
def _blocks(count: int, size: int) -> Array:
    """The block that each place gets when Pillow enlarges an axis.

    The original's box filter picks the same at 224 pixels. Elsewhere it breaks ties another way
    than the imagecorruptions package, which we follow.
    """
    ramp = Image.fromarray(np.arange(count, dtype=np.int32)[None])
    return np.asarray(ramp.resize((size, 1), Image.Resampling.NEAREST)).ravel()


class JpegCompression(Quantified):
    """Saved as a JPEG of low quality."""

    keyword = "jpeg_compression"
    group = "digital"
    quantity = Quantity("quality", "JPEG quality", falls=True)

    quality: int | None = optional("Of a real JPEG file, at the full size.", ge=1, le=100)

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        if self.quality:
            return through_jpeg(pixels, self.quality)
        quality = self.by_severity(25, 18, 15, 10, 7)
        return on_reference_grid(pixels, scale, lambda small: through_jpeg(small, quality))


def through_jpeg(pixels: Pixels, quality: int) -> Pixels:
    axis = int(np.argmax(pixels.shape[:2]))
    if pixels.shape[axis] > _JPEG_MAX_SIDE:
        parts = np.split(pixels, [pixels.shape[axis] // 2 // _JPEG_BLOCK * _JPEG_BLOCK], axis)
        return np.concatenate([through_jpeg(part, quality) for part in parts], axis)
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    _, encoded = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB), np.uint8)
