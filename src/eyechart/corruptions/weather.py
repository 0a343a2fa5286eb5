"""Snow and splashes: thresholded noise laid over the image."""

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.core.images import Pixels
from eyechart.corruptions.base import RandomCorruption
from eyechart.corruptions.filters import gaussian, motion_blurred
from eyechart.corruptions.sampling import normal
from eyechart.corruptions.scaling import enlarged, reference_grid, spread
from eyechart.corruptions.tiles import Array, Tile, as_rgb, floats, render, tinted
from eyechart.corruptions.warping import stretched, zoom_span

_WATER = (175, 238, 238)
_MUD = (63, 42, 20)
_EMBOSS = np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]], np.float32)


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
