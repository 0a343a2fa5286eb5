"""Linear filters that several corruptions use."""

import math

import cv2
import numpy as np

from eyechart.core.images import Pixels
from eyechart.corruptions.tiles import Array, Tile, floats, render

_MAX_EVEN_TAPS = 24


def gaussian_kernel(sigma: float, truncate: float) -> Array:
    return cv2.getGaussianKernel(2 * int(truncate * sigma + 0.5) + 1, sigma, cv2.CV_32F)


def gaussian(values: Array, sigma: float) -> Array:
    """As scikit-image filters by default: four deviations wide, with the edge repeated."""
    kernel = gaussian_kernel(sigma, 4)
    return cv2.sepFilter2D(values, cv2.CV_32F, kernel, kernel, borderType=cv2.BORDER_REPLICATE)


def gaussian_image(pixels: Pixels, sigma: float) -> Pixels:
    return render(pixels.shape, gaussian(pixels, sigma).__getitem__)


def motion_blurred(
    image: Array, radius: int, sigma: float, degrees: float, scale: float, lift: float = 0
) -> Pixels:
    """ImageMagick's motion blur: half a Gaussian along a line. A `lift` of 0.5 rounds."""
    if round(scale) > 1:  # The taps lie `scale` apart. A short streak fills the gaps between them.
        image = evenly_streaked(image, scale, degrees)
    along = np.arange(2 * radius + 1)
    return _streaked(image, along * scale, np.exp(-(along**2) / (2 * sigma**2)), degrees, lift)


def evenly_streaked(image: Array, length: float, degrees: float) -> Pixels:
    """Each point becomes a line around it. A long one is a short one, repeated at its length."""
    taps = math.ceil(length) if length <= _MAX_EVEN_TAPS else round(math.sqrt(length))
    if length > _MAX_EVEN_TAPS:
        image = evenly_streaked(image, length / taps, degrees)
    along = (np.arange(taps) - (taps - 1) / 2) * length / taps
    return _streaked(image, along, np.ones(taps), degrees, 0.5)


def _streaked(image: Array, along: Array, weights: Array, degrees: float, lift: float) -> Pixels:
    angle = math.radians(degrees)
    down, right = (
        np.ceil(along * step - 0.5).astype(int) for step in (math.sin(angle), math.cos(angle))
    )
    taps = list(zip(weights / weights.sum(), down - down.min(), right - right.min(), strict=True))

    def levels(tile: Tile) -> Array:
        rows, columns = tile
        top, bottom = rows.start + down.min(), rows.stop + down.max()
        left, end = columns.start + right.min(), columns.stop + right.max()
        source = floats(_window(image, top, bottom, left, end))
        total: Array = np.zeros(image[tile].shape, np.float32)
        height, width = total.shape[:2]
        for weight, y, x in taps:
            cv2.scaleAdd(source[y : y + height, x : x + width], weight, total, total)
        return total + lift if lift else total

    return render(image.shape, levels)


def _window(image: Array, top: int, bottom: int, left: int, right: int) -> Array:
    """A part of the image, with the edge repeated where it reaches outside."""
    outside = (-top, bottom - image.shape[0], -left, right - image.shape[1])
    above, below, before, after = (max(side, 0) for side in outside)
    inside = image[top + above : bottom, left + before : right]
    return cv2.copyMakeBorder(inside, above, below, before, after, cv2.BORDER_REPLICATE)
