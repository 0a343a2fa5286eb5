"""Glass blur, without the original's loop over pixels."""

import numpy as np
from numpy.random import Generator

from eyechart.core.images import Pixels
from eyechart.corruptions.base import RandomCorruption
from eyechart.corruptions.filters import gaussian_image
from eyechart.corruptions.quantities import Quantified, Quantity, optional
from eyechart.corruptions.sampling import cells
from eyechart.corruptions.scaling import on_reference_grid
from eyechart.corruptions.tiles import Array

_BAND_PIXELS = 1 << 16


class GlassBlur(Quantified, RandomCorruption):
    """Frosted glass: pixels take the colour of random neighbours."""

    keyword = "glass_blur"
    group = "blur"
    quantity = Quantity("radius", "pixels")

    radius: int | None = optional("How far a colour moves in each pass, in pixels.", ge=1, le=1000)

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
