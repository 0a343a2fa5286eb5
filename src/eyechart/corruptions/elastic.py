"""ImageNet-C's elastic transform: a random affine map, then smooth random displacements."""

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.core.boxes import Box
from eyechart.core.images import Pixels
from eyechart.corruptions.base import Photo, RandomCorruption
from eyechart.corruptions.filters import gaussian_kernel
from eyechart.corruptions.sampling import uniform
from eyechart.corruptions.scaling import reference_grid
from eyechart.corruptions.tiles import Array, Shape, Tile, floats, render, tiles
from eyechart.corruptions.warping import displaced, displaced_boxes, mirrored, sampled

_UNIT = 244  # Sic: the original's images have 224 pixels a side, but its code says 244.
_MAX_DIRECT_TAPS = 64


class ElasticTransform(RandomCorruption):
    """Stretched and rippled. Severities 1 and 2 move the image furthest."""

    keyword = "elastic_transform"
    group = "digital"

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        grid = reference_grid(pixels.shape, scale)
        back, right, down = self._moves(random, grid)
        if grid == pixels.shape[:2]:
            return _resampled_twice(pixels, back, down, right)
        # Both steps at once: a large image is resampled once, and never held in floats.
        y, x = _inside(grid, *_sources(back, down, right), 0)
        return displaced(pixels, *_offsets(y, x, pixels.shape))

    def moved_boxes(self, photo: Photo, seed: int, scale: float) -> tuple[Box, ...]:
        """They follow their content, and not its mirror images beyond the edge."""
        shape = photo.pixels.shape
        back, right, down = self._moves(
            self.random(seed, photo.pixels), reference_grid(shape, scale)
        )
        return displaced_boxes(photo.boxes, shape, *_offsets(*_sources(back, down, right), shape))

    def _moves(self, random: Generator, shape: Shape) -> tuple[Array, Array, Array]:
        """The inverse of the affine map, and the displacements to the right and down."""
        setting = self.by_severity(
            (2, 0.7, 0.1),
            (2, 0.08, 0.2),
            (0.05, 0.01, 0.02),
            (0.07, 0.01, 0.02),
            (0.12, 0.01, 0.02),
        )
        strength, sigma, shift = (_UNIT * share for share in setting)
        # The map moves three corners of a square in the middle.
        corners = max(min(shape) // 3, 1) * np.array([[1, 1], [1, -1], [-1, -1]])
        moved = corners + random.uniform(-shift, shift, (3, 2))
        right, down = (_smoothed(uniform(random, shape, strength), sigma) for _ in "xy")
        return cv2.getAffineTransform(floats(moved), floats(corners)), right, down


def _resampled_twice(pixels: Pixels, back: Array, down: Array, right: Array) -> Pixels:
    """As the original does: first skewed, then displaced."""
    shape = pixels.shape
    skewed = np.empty(shape, np.float32)
    for tile in tiles(shape):
        skewed[tile] = sampled(pixels, *_inside(shape, *_unskewed(back, shape, *np.ogrid[tile]), 0))

    def levels(tile: Tile) -> Array:
        y, x = map(floats, np.ogrid[tile])
        return sampled(skewed, *_inside(shape, y + down[tile], x + right[tile], 0.5))

    return render(shape, levels)


def _sources(back: Array, down: Array, right: Array) -> tuple[Array, Array]:
    """The row and column that each point of the grid shows, which may lie outside it."""
    rows, columns = map(floats, np.ogrid[: down.shape[0], : down.shape[1]])
    return _unskewed(back, down.shape, *_inside(down.shape, rows + down, columns + right, 0.5))


def _offsets(y: Array, x: Array, shape: Shape) -> tuple[Array, Array]:
    """How far these sources lie from their points, in pixels of an image of this shape."""
    rows, columns = map(floats, np.ogrid[: y.shape[0], : y.shape[1]])
    return (y - rows) * (shape[0] / y.shape[0]), (x - columns) * (shape[1] / y.shape[1])


def _unskewed(back: Array, shape: Shape, rows: Array, columns: Array) -> tuple[Array, Array]:
    middle = np.array([shape[1] // 2, shape[0] // 2])
    x, y = (
        floats(by_x * (columns - middle[0])) + floats(by_y * (rows - middle[1]) + shift + centre)
        for (by_x, by_y, shift), centre in zip(back, middle, strict=True)
    )
    return y, x


def _inside(shape: Shape, y: Array, x: Array, margin: float) -> tuple[Array, Array]:
    """Places mirrored into the image, at this distance beyond its outermost pixels."""
    return mirrored(y, -margin, shape[0] - 1 + margin), mirrored(x, -margin, shape[1] - 1 + margin)


def _smoothed(field: Array, sigma: float) -> Array:
    """A Gaussian filter, three deviations wide, with the field mirrored at its edges."""
    kernel = gaussian_kernel(sigma, 3)
    if kernel.size <= _MAX_DIRECT_TAPS:
        return cv2.sepFilter2D(field, -1, kernel, kernel, borderType=cv2.BORDER_REFLECT)
    from scipy import fft

    # With mirrored edges, a symmetric filter only scales each term of the cosine transform.
    terms: Array = fft.dctn(field, overwrite_x=True)
    terms *= _gains(kernel, field.shape[0])[:, None]
    terms *= _gains(kernel, field.shape[1])
    return np.asarray(fft.idctn(terms, overwrite_x=True))


def _gains(kernel: Array, size: int) -> Array:
    places = (np.arange(kernel.size) - kernel.size // 2) % (2 * size)
    return floats(np.fft.rfft(np.bincount(places, kernel.ravel(), 2 * size)).real[:size])
