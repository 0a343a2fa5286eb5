"""ImageNet-C's five blurs."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.core.boxes import Box
from eyechart.core.images import Pixels
from eyechart.corruptions.base import Photo, RandomCorruption
from eyechart.corruptions.filters import evenly_streaked, gaussian_image, motion_blurred
from eyechart.corruptions.quantities import Quantified, Quantity, optional
from eyechart.corruptions.sampling import cells
from eyechart.corruptions.scaling import on_reference_grid
from eyechart.corruptions.tiles import ROUNDING_SLACK, Array, Tile, floats, render
from eyechart.corruptions.warping import stretched, zoom_span

# A wider filter is applied to a shrunk picture: much faster, and it leaves no finer detail anyway.
_WIDEST_RADIUS = 10
_WIDEST_SIGMA = 4
_BAND_PIXELS = 1 << 16


class DefocusBlur(Quantified):
    """A lens out of focus."""

    keyword = "defocus_blur"
    group = "blur"
    quantity = Quantity("radius", "pixels", harmless=0)

    radius: float | None = optional("Of the disk that a point becomes, in pixels.", ge=0, le=1000)

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        if self.radius:
            scale = max(self.radius / _WIDEST_RADIUS, 1)
            kernel = _exact_disk(self.radius / scale)
        else:
            kernel = _disk(*self.by_severity((3, 0.1), (4, 0.5), (6, 0.5), (8, 0.5), (10, 0.5)))
        # OpenCV rounds; half a level less makes that truncation.
        return on_reference_grid(
            pixels, scale, lambda small: cv2.filter2D(small, -1, kernel, delta=ROUNDING_SLACK - 0.5)
        )


def _exact_disk(radius: float) -> Array:
    """Each pixel counts by the share of it that lies inside."""
    side, parts = 2 * math.ceil(radius) + 1, 15
    squares = ((np.arange(side * parts) - side * parts // 2) / parts) ** 2
    inside = np.add.outer(squares, squares) <= radius**2
    return floats(inside.reshape(side, parts, side, parts).sum(axis=(1, 3)) / inside.sum())


def _disk(radius: int, softness: float) -> Array:
    """ImageNet-C's kernel. From radius 8 on it touches its grid's edge, and sums to about 1.01."""
    reach, taps = max(radius, 8), 3 if radius <= 8 else 5
    squares = np.arange(-reach, reach + 1) ** 2
    disk = floats(np.add.outer(squares, squares) <= radius**2)
    kernel = cv2.GaussianBlur(disk / disk.sum(), (taps, taps), softness)
    used = kernel[reach] > 1e-12
    return np.asarray(kernel[np.ix_(used, used)])


class GaussianBlur(Quantified):
    """A Gaussian filter."""

    keyword = "gaussian_blur"
    group = "blur"
    quantity = Quantity("sigma", "pixels", harmless=0)

    sigma: float | None = optional("The deviation, in pixels.", ge=0, le=1000)

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        if self.sigma:
            sigma = min(self.sigma, _WIDEST_SIGMA)
            scale = self.sigma / sigma
        else:
            sigma = self.by_severity(1, 2, 3, 4, 6)
        return on_reference_grid(pixels, scale, lambda small: gaussian_image(small, sigma))


class MotionBlur(Quantified, RandomCorruption):
    """A camera that moves sideways, at a random angle."""

    keyword = "motion_blur"
    group = "blur"
    quantity = Quantity("length", "pixels", harmless=0)

    length: float | None = optional("Of the streak that a point becomes, in pixels.", ge=0, le=1000)

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        angle = random.uniform(-45, 45)
        if self.length:
            return evenly_streaked(pixels, self.length, angle)
        radius, sigma = self.by_severity((10, 3), (15, 5), (15, 8), (15, 12), (20, 15))
        return motion_blurred(pixels, radius, sigma, angle, scale)


class ZoomBlur(Quantified):
    """A camera that moves towards the middle of the image."""

    keyword = "zoom_blur"
    group = "blur"
    quantity = Quantity("zoom", "times", harmless=1)

    zoom: float | None = optional("The last enlargement, like 1.05.", ge=1, le=4)

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        factors = self._factors()
        zooms = [[zoom_span(size, factor) for size in pixels.shape[:2]] for factor in factors]

        def levels(tile: Tile) -> Array:
            total = floats(pixels[tile]) * 2  # The image itself, and its zoom by 1.
            for (rows, row_step), (columns, column_step) in zooms:
                total += stretched(pixels[rows, columns], tile, (row_step, column_step))
            total /= len(factors) + 2
            return total

        return render(pixels.shape, levels)

    def moved_boxes(self, photo: Photo, seed: int, scale: float) -> tuple[Box, ...]:
        """Each box grows to hold the streaks that its content becomes."""
        height, width = photo.pixels.shape[:2]
        grown = []
        for box in photo.boxes:
            places = [box]
            for factor in self._factors():
                spans = [zoom_span(size, factor) for size in (width, height)] * 2
                edges = zip(box, spans, strict=True)
                places.append(
                    Box(*((at - s.start - 0.5) / (step or 1) + 0.5 for at, (s, step) in edges))
                )
            x1, y1, x2, y2 = zip(*places, strict=True)
            grown.append(Box(min(x1), min(y1), max(x2), max(y2)).clipped(width, height))
        return tuple(grown)

    def _factors(self) -> list[float]:
        if self.zoom:
            return list(np.linspace(1, self.zoom, 12)[1:].tolist())
        step, count = self.by_severity((0.01, 12), (0.01, 16), (0.02, 11), (0.02, 13), (0.03, 11))
        # As the original makes them: their last bits decide the size of some crops.
        return list(np.arange(1, 2, step)[1:count].tolist())


class GlassBlur(Quantified, RandomCorruption):
    """Frosted glass: pixels take the colour of random neighbours."""

    keyword = "glass_blur"
    group = "blur"
    quantity = Quantity("radius", "pixels", harmless=0)

    radius: int | None = optional("How far a colour moves in each pass, in pixels.", ge=0, le=1000)

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        if self.radius:  # Severities 1, 4 and 5 have reaches of 1, 3 and 4.
            reach = min(self.radius, 4)
            setting, scale = ((0.7, 0.9, 1.1, 1.5)[reach - 1], reach, 2), self.radius / reach
        else:
            setting = self.by_severity(
                (0.7, 1, 2), (0.9, 2, 1), (1, 2, 3), (1.1, 3, 2), (1.5, 4, 2)
            )
        return on_reference_grid(pixels, scale, lambda small: _frosted(small, random, *setting))


def _frosted(pixels: Pixels, random: Generator, sigma: float, reach: int, passes: int) -> Pixels:
    """Without the original's loop over pixels."""
    image = gaussian_image(pixels, sigma)
    if min(image.shape[:2]) > 2 * reach:
        for _ in range(passes):
            _copy_neighbours(image, reach, cells(random, image.shape[:2]))
    return gaussian_image(image, sigma)


def _copy_neighbours(image: Pixels, reach: int, drawn: Array) -> None:
    """One pass from the bottom right, in place, in bands of rows. `drawn` picks the neighbours."""
    height, width = drawn.shape
    near = np.arange(-reach, reach)
    neighbours = np.add.outer(near * width, near).ravel()
    rows, columns = -(-_BAND_PIXELS // width), slice(reach + 1, width - reach + 1)
    for stop in range(height - reach + 1, reach + 1, -rows):
        start = max(stop - rows, reach + 1)
        picks = drawn[start:stop, columns].astype(np.uint32) * neighbours.size >> 16
        window = image[start - reach : stop + reach - 1]
        offsets = np.zeros(window.shape[:2], np.intp)
        offsets[reach : reach + stop - start, columns] = neighbours.take(picks)
        flat = window.reshape(-1, 3)
        flat[:] = flat.take(_origins(offsets.ravel()), axis=0)


def _origins(offsets: Array) -> Array:
    """Where each pixel's colour comes from.

    A neighbour further on has had its turn already, so its own offset is followed too.
    """
    origins = np.arange(offsets.size) + offsets
    following = np.flatnonzero(offsets > 0)
    reached = origins.take(following)
    while following.size:
        step = offsets.take(reached)
        reached += step
        origins[following] = reached
        onward = np.flatnonzero(step > 0)
        following, reached = following.take(onward), reached.take(onward)
    return origins
