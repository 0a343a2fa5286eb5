"""Blurs that are one linear filter."""

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.core.images import Pixels
from eyechart.corruptions.base import Corruption, RandomCorruption
from eyechart.corruptions.filters import gaussian_image, motion_blurred
from eyechart.corruptions.scaling import on_reference_grid
from eyechart.corruptions.tiles import ROUNDING_SLACK, Array, Tile, floats, render
from eyechart.corruptions.warping import stretched, zoom_span


class DefocusBlur(Corruption):
    """A lens out of focus."""

    keyword = "defocus_blur"
    group = "blur"

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        kernel = _disk(*self.by_severity((3, 0.1), (4, 0.5), (6, 0.5), (8, 0.5), (10, 0.5)))
        # OpenCV rounds; half a level less makes that truncation.
        return on_reference_grid(
            pixels, scale, lambda small: cv2.filter2D(small, -1, kernel, delta=ROUNDING_SLACK - 0.5)
        )


def _disk(radius: int, softness: float) -> Array:
    """ImageNet-C's kernel. From radius 8 on it touches its grid's edge, and sums to about 1.01."""
    reach, taps = max(radius, 8), 3 if radius <= 8 else 5
    squares = np.arange(-reach, reach + 1) ** 2
    disk = floats(np.add.outer(squares, squares) <= radius**2)
    kernel = cv2.GaussianBlur(disk / disk.sum(), (taps, taps), softness)
    used = kernel[reach] > 1e-12
    return np.asarray(kernel[np.ix_(used, used)])


class GaussianBlur(Corruption):
    """A Gaussian filter."""

    keyword = "gaussian_blur"
    group = "blur"

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        sigma = self.by_severity(1, 2, 3, 4, 6)
        return on_reference_grid(pixels, scale, lambda small: gaussian_image(small, sigma))


class MotionBlur(RandomCorruption):
    """A camera that moves sideways, at a random angle."""

    keyword = "motion_blur"
    group = "blur"

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        radius, sigma = self.by_severity((10, 3), (15, 5), (15, 8), (15, 12), (20, 15))
        angle = random.uniform(-45, 45)
        return motion_blurred(pixels, radius, sigma, angle, scale)


class ZoomBlur(Corruption):
    """A camera that moves towards the middle of the image."""

    keyword = "zoom_blur"
    group = "blur"

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        step, count = self.by_severity((0.01, 12), (0.01, 16), (0.02, 11), (0.02, 13), (0.03, 11))
        # As the original makes them: their last bits decide the size of some crops.
        factors = np.arange(1, 2, step)[1:count].tolist()
        zooms = [[zoom_span(size, factor) for size in pixels.shape[:2]] for factor in factors]

        def levels(tile: Tile) -> Array:
            total = floats(pixels[tile]) * 2  # The image itself, and its zoom by 1.
            for (rows, row_step), (columns, column_step) in zooms:
                total += stretched(pixels[rows, columns], tile, (row_step, column_step))
            total /= count + 1
            return total

        return render(pixels.shape, levels)
