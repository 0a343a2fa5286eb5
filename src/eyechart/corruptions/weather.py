"""Snow, splashes, frost and fog: generated layers that are laid over the image."""

import functools

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.core.images import Pixels
from eyechart.corruptions.base import RandomCorruption
from eyechart.corruptions.filters import gaussian, motion_blurred
from eyechart.corruptions.sampling import normal, uniform
from eyechart.corruptions.scaling import enlarged, reference_grid, spread
from eyechart.corruptions.tiles import Array, Tile, as_rgb, floats, render, tinted
from eyechart.corruptions.warping import stretched, zoom_span

_WATER = (175, 238, 238)
_MUD = (63, 42, 20)
_EMBOSS = np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]], np.float32)
_FROST_SIDE = 640
_MAX_FROST_CROP = 576
_FERNS = 130
_TWIGS = 9
# The mean colour and the deviation of each of the original's five photographs of frost.
_FROST_LOOKS = (
    ((78, 149, 166), 19),
    ((201, 205, 214), 22),
    ((201, 205, 214), 22),
    ((138, 153, 165), 29),
    ((112, 123, 135), 43),
)
_PLASMA_MIN_LEVELS = 5
_PLASMA_WHOLE_LEVELS = 8
_PLASMA_MARGIN = 2


class Snow(RandomCorruption):
    """Falling snow in a whitened scene."""

    keyword = "snow"
    group = "weather"

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        mean, zoom, threshold, radius, sigma, kept = self.by_severity(
            (0.1, 3.0, 0.5, 10, 4, 0.8),
            (0.2, 2.0, 0.5, 12, 4, 0.7),
            (0.55, 4.0, 0.9, 12, 8, 0.7),
            (0.55, 4.5, 0.85, 12, 8, 0.65),
            (0.55, 2.5, 0.85, 12, 12, 0.55),
        )
        angle = random.uniform(-135, -45)
        flakes = _flakes(random, reference_grid(pixels.shape, scale), mean, zoom, threshold)
        falling = motion_blurred(flakes, radius, sigma, angle, scale=1, lift=0.5)
        snow = enlarged(cv2.add(falling, cv2.flip(falling, -1)), pixels.shape, cv2.INTER_CUBIC)

        def levels(tile: Tile) -> Array:
            image = floats(pixels[tile])
            glare = as_rgb(1.5 * cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) + 127.5)
            whitened = cv2.addWeighted(image, kept, np.maximum(image, glare), 1 - kept, 0)
            return np.asarray(whitened + as_rgb(snow[tile]))

        return render(pixels.shape, levels)


def _flakes(
    random: Generator, shape: tuple[int, ...], mean: float, zoom: float, threshold: float
) -> Array:
    (rows, row_step), (columns, column_step) = (zoom_span(size, zoom) for size in shape)
    noise = mean + normal(random, (rows.stop - rows.start, columns.stop - columns.start), 0.3)

    def levels(tile: Tile) -> Array:
        layer = stretched(noise, tile, (row_step, column_step))
        layer *= layer >= threshold
        layer *= 255
        return layer

    return render(shape, levels)


class Spatter(RandomCorruption):
    """Drops of water on the lens, or of mud from severity 4."""

    keyword = "spatter"
    group = "weather"

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        mean, deviation, sigma, threshold, strength = self.by_severity(
            (0.65, 0.3, 4, 0.69, 0.6),
            (0.65, 0.3, 3, 0.68, 0.6),
            (0.65, 0.3, 2, 0.68, 0.5),
            (0.65, 0.3, 1, 0.65, 1.5),
            (0.67, 0.4, 1, 0.65, 1.5),
        )
        liquid = gaussian(normal(random, reference_grid(pixels.shape, scale), deviation), sigma)
        liquid += mean
        liquid *= liquid >= threshold
        return (_wet if self.severity <= 3 else _muddy)(pixels, liquid, strength)


def _wet(pixels: Pixels, liquid: Array, peak: float) -> Pixels:
    drops = render(liquid.shape, lambda tile: 255 * liquid[tile])
    distance = cv2.distanceTransform(255 - cv2.Canny(drops, 50, 150), cv2.DIST_L2, 5)
    relief = cv2.equalizeHist(cv2.blur(distance.clip(0, 20), (3, 3)).astype(np.uint8))
    water: Array = floats(cv2.blur(cv2.filter2D(relief, cv2.CV_8U, _EMBOSS), (3, 3))) * drops
    water *= peak / max(water.max(), 1)  # A tiny image may catch no drop.
    return render(
        pixels.shape, lambda tile: pixels[tile] + tinted(spread(water, pixels.shape, tile), _WATER)
    )


def _muddy(pixels: Pixels, liquid: Array, sigma: float) -> Pixels:
    mud = gaussian((liquid > 0).view(np.uint8), sigma)
    mud *= mud >= 0.8

    def levels(tile: Tile) -> Array:
        cover = spread(mud, pixels.shape, tile)
        return np.asarray(pixels[tile] * as_rgb(1 - cover) + tinted(cover, _MUD))

    return render(pixels.shape, levels)


class Frost(RandomCorruption):
    """Ice crystals on the lens, from a generated texture."""

    keyword = "frost"
    group = "weather"

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        kept, added = self.by_severity((1.0, 0.4), (0.8, 0.6), (0.7, 0.7), (0.65, 0.7), (0.6, 0.75))
        texture = _frost_texture(int(random.integers(len(_FROST_LOOKS))))
        step = min(_MAX_FROST_CROP / max(pixels.shape[:2]), 1.0)
        top, left = (random.integers(_FROST_SIDE - int(size * step)) for size in pixels.shape[:2])

        def levels(tile: Tile) -> Array:
            frost = stretched(texture[top:, left:], tile, (step, step))
            return cv2.addWeighted(floats(pixels[tile]), kept, frost, added, 0)

        return render(pixels.shape, levels)


@functools.cache
def _frost_texture(index: int) -> Pixels:
    """The original blends in photographs, which are not ours to ship."""
    random = np.random.default_rng(index)
    crystals = _ferns(random)
    haze = cv2.resize(
        normal(random, (7, 7), 1), (_FROST_SIDE, _FROST_SIDE), interpolation=cv2.INTER_CUBIC
    )
    grain = gaussian(normal(random, crystals.shape, 1), 0.65)
    # Weighted to be about as rough as the photographs, over 1 to 40 pixels.
    ice = gaussian(crystals, 0.6) + gaussian(crystals, 5) + 11 * haze + 42 * grain
    colour, deviation = _FROST_LOOKS[index]
    levels = as_rgb((ice - ice.mean()) * (deviation / ice.std())) + np.array(colour, np.float32)
    return render(levels.shape, levels.__getitem__)


def _ferns(random: Generator) -> Array:
    """Stems with twigs with needles, which branch at about 60° as ice does. Points are x + iy."""
    canvas = np.zeros((_FROST_SIDE, _FROST_SIDE), np.uint8)
    starts = random.uniform(0, _FROST_SIDE, _FERNS) + 1j * random.uniform(0, _FROST_SIDE, _FERNS)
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
    """A diamond-square fractal: the top left of a square, wrapping map that runs from 0 to 1.

    The map is made whole up to the original's 256 points a side. Finer levels, which hardly move
    its range, are made only under the image: a narrow image must not pay for a huge square.
    """
    levels = max((max(height, width) - 1).bit_length(), _PLASMA_MIN_LEVELS)
    grid = whole = np.zeros((1, 1), np.float32)
    for level in range(levels):
        if level >= _PLASMA_WHOLE_LEVELS:
            spacing = 1 << (levels - level)
            grid = _trimmed(_trimmed(grid, -(-height // spacing), 0), -(-width // spacing), 1)
        grid = _subdivided(grid, random, decay ** (-2 * level))
        if level < _PLASMA_WHOLE_LEVELS:
            whole = grid
    grid = grid[:height, :width]
    low, high = min(whole.min(), grid.min()), max(whole.max(), grid.max())
    grid -= low
    grid /= high - low
    return grid


def _trimmed(grid: Array, needed: int, axis: int) -> Array:
    """The first points of an axis, and the neighbours that they depend on at both ends."""
    if needed + 2 * _PLASMA_MARGIN >= grid.shape[axis]:
        return grid
    return np.delete(grid, slice(needed + _PLASMA_MARGIN, -_PLASMA_MARGIN), axis)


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
