"""Frost from generated textures. The original blends in photographs, which are not ours to ship."""

import functools

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.core.images import Pixels
from eyechart.corruptions.base import RandomCorruption
from eyechart.corruptions.filters import gaussian
from eyechart.corruptions.sampling import normal
from eyechart.corruptions.tiles import Array, Tile, as_rgb, floats, render
from eyechart.corruptions.warping import stretched

_SIDE = 640
_MAX_CROP = 576
_FERNS = 130
_TWIGS = 9
# The mean colour and the deviation of each of the original's five photographs.
_LOOKS = (
    ((78, 149, 166), 19),
    ((201, 205, 214), 22),
    ((201, 205, 214), 22),
    ((138, 153, 165), 29),
    ((112, 123, 135), 43),
)


class Frost(RandomCorruption):
    """Ice crystals on the lens, from a generated texture."""

    keyword = "frost"
    group = "weather"

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        kept, added = self.by_severity((1.0, 0.4), (0.8, 0.6), (0.7, 0.7), (0.65, 0.7), (0.6, 0.75))
        texture = _texture(int(random.integers(len(_LOOKS))))
        step = min(_MAX_CROP / max(pixels.shape[:2]), 1.0)
        top, left = (random.integers(_SIDE - int(size * step)) for size in pixels.shape[:2])

        def levels(tile: Tile) -> Array:
            frost = stretched(texture[top:, left:], tile, (step, step))
            return cv2.addWeighted(floats(pixels[tile]), kept, frost, added, 0)

        return render(pixels.shape, levels)


@functools.cache
def _texture(index: int) -> Pixels:
    random = np.random.default_rng(index)
    crystals = _ferns(random)
    haze = cv2.resize(normal(random, (7, 7), 1), (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC)
    grain = gaussian(normal(random, crystals.shape, 1), 0.65)
    # Weighted to be about as rough as the photographs, over 1 to 40 pixels.
    ice = gaussian(crystals, 0.6) + gaussian(crystals, 5) + 11 * haze + 42 * grain
    colour, deviation = _LOOKS[index]
    levels = as_rgb((ice - ice.mean()) * (deviation / ice.std())) + np.array(colour, np.float32)
    return render(levels.shape, levels.__getitem__)


def _ferns(random: Generator) -> Array:
    """Stems with twigs with needles, which branch at about 60° as ice does. Points are x + iy."""
    canvas = np.zeros((_SIDE, _SIDE), np.uint8)
    starts = random.uniform(0, _SIDE, _FERNS) + 1j * random.uniform(0, _SIDE, _FERNS)
    spans = random.uniform(30, 150, _FERNS) * np.exp(2j * np.pi * random.random(_FERNS))
    for brightness in (170, 130, 90):
        lines = np.stack([starts, starts + spans], axis=1).view(np.float64).reshape(-1, 2, 2)
        layer = np.zeros_like(canvas)
        cv2.polylines(layer, list(lines.astype(np.int32)), False, (brightness,), 1, cv2.LINE_AA)
        np.maximum(canvas, layer, out=canvas)
        along = random.random((starts.size, _TWIGS))
        turns = random.choice([-1, 1], along.shape) * random.uniform(0.8, 1.1, along.shape)
        starts = (starts[:, None] + along * spans[:, None]).ravel()
        spans = (spans[:, None] * (0.45 - 0.35 * along) * np.exp(1j * turns)).ravel()
    return canvas
