"""Small images for the report's examples."""

import numpy as np

from eyechart.core.images import Pixels, to_jpeg

_SIDE = 384
_QUALITY = 80


def thumbnail(pixels: Pixels) -> bytes:
    import cv2

    size = _small_size(pixels)
    # Averaging is far quicker by a whole factor, so halving does most of it.
    while pixels.shape[1] >= 2 * size[0] and pixels.shape[0] >= 2 * size[1]:
        halved = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        pixels = halved.astype(np.uint8, copy=False)
    small = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return to_jpeg(small.astype(np.uint8), _QUALITY)


def difference(clean: Pixels, perturbed: Pixels) -> bytes:
    """The change, stretched so that the largest is black or white."""
    import cv2

    # Averaging would cancel noise to plain grey.
    before, after = (
        cv2.resize(pixels, _small_size(clean), interpolation=cv2.INTER_NEAREST).astype(np.int16)
        for pixels in (clean, perturbed)
    )
    largest = max(int(cv2.norm(clean, perturbed, cv2.NORM_INF)), 1)
    return to_jpeg((128 + (after - before) * 127 // largest).astype(np.uint8), _QUALITY)


def _small_size(pixels: Pixels) -> tuple[int, int]:
    height, width = pixels.shape[:2]
    scale = min(_SIDE / max(width, height), 1)
    return max(round(width * scale), 1), max(round(height * scale), 1)
