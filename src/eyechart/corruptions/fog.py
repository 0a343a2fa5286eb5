"""Fog from a diamond-square fractal."""

import numpy as np
from numpy.random import Generator

from eyechart.core.images import Pixels
from eyechart.corruptions.base import RandomCorruption
from eyechart.corruptions.sampling import uniform
from eyechart.corruptions.scaling import reference_grid, spread
from eyechart.corruptions.tiles import Array, Tile, as_rgb, render

_MIN_LEVELS = 5
_WHOLE_LEVELS = 8
_MARGIN = 2


class Fog(RandomCorruption):
    """Clouds of fog."""

    keyword = "fog"
    group = "weather"

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        amount, decay = self.by_severity((1.5, 2.0), (2, 2.0), (2.5, 1.7), (2.5, 1.5), (3, 1.4))
        fog = _plasma(random, *reference_grid(pixels.shape, scale), decay)
        brightest = int(pixels.max()) / 255

        def levels(tile: Tile) -> Array:
            foggy: Array = as_rgb(spread(fog, pixels.shape, tile) * (255 * amount)) + pixels[tile]
            return foggy * (brightest / (brightest + amount))

        return render(pixels.shape, levels)


def _plasma(random: Generator, height: int, width: int, decay: float) -> Array:
    """The top left of a square, wrapping map that runs from 0 to 1.

    The map is made whole up to the original's 256 points a side. Finer levels, which hardly move
    its range, are made only under the image: a narrow image must not pay for a huge square.
    """
    levels = max((max(height, width) - 1).bit_length(), _MIN_LEVELS)
    grid = whole = np.zeros((1, 1), np.float32)
    for level in range(levels):
        if level >= _WHOLE_LEVELS:
            spacing = 1 << (levels - level)
            grid = _trimmed(_trimmed(grid, -(-height // spacing), 0), -(-width // spacing), 1)
        grid = _subdivided(grid, random, decay ** (-2 * level))
        if level < _WHOLE_LEVELS:
            whole = grid
    grid = grid[:height, :width]
    low, high = min(whole.min(), grid.min()), max(whole.max(), grid.max())
    grid -= low
    grid /= high - low
    return grid


def _trimmed(grid: Array, needed: int, axis: int) -> Array:
    """The first points of an axis, and the neighbours that they depend on at both ends."""
    if needed + 2 * _MARGIN >= grid.shape[axis]:
        return grid
    return np.delete(grid, slice(needed + _MARGIN, -_MARGIN), axis)


def _subdivided(corners: Array, random: Generator, roughness: float) -> Array:
    def jittered_mean(first: Array, second: Array) -> Array:
        heights = uniform(random, corners.shape, roughness)
        heights += (first + second) / 4
        return heights

    across = corners + np.roll(corners, -1, 1)
    centres = jittered_mean(across, np.roll(across, -1, 0))
    finer = np.empty((2 * corners.shape[0], 2 * corners.shape[1]), np.float32)
    finer[::2, ::2] = corners
    finer[1::2, 1::2] = centres
    finer[::2, 1::2] = jittered_mean(across, centres + np.roll(centres, 1, 0))
    finer[1::2, ::2] = jittered_mean(
        corners + np.roll(corners, -1, 0), centres + np.roll(centres, 1, 1)
    )
    return finer
