"""Noise that is drawn for each channel of each grain on its own."""

import functools

import numpy as np
from numpy.random import Generator

from eyechart.core.images import Pixels
from eyechart.corruptions.base import RandomCorruption
from eyechart.corruptions.quantities import Quantified, Quantity, optional
from eyechart.corruptions.sampling import CELLS, cells, normal
from eyechart.corruptions.scaling import grain
from eyechart.corruptions.tiles import Array, Tile, floats, render

_SHOT_BITS = 12
_UNDECIDED = 1  # A level that few counts of photons give. The finer draw finds those too.
_MAX_COUNTED_PHOTONS = 700  # Beyond, exp(-photons) underflows.


class GaussianNoise(Quantified, RandomCorruption):
    """Normal noise added to each value."""

    keyword = "gaussian_noise"
    group = "noise"
    quantity = Quantity("sigma", "levels of 255", harmless=0)

    sigma: float | None = optional("The deviation, in levels of 255.", ge=0, le=255)

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        deviation = self.sigma or 255 * self.by_severity(0.08, 0.12, 0.18, 0.26, 0.38)
        noise = grain(pixels.shape, scale, lambda shape: normal(random, shape, deviation))
        return render(pixels.shape, lambda tile: pixels[tile] + noise(tile))


class SpeckleNoise(Quantified, RandomCorruption):
    """Normal noise that grows with each value."""

    keyword = "speckle_noise"
    group = "noise"
    quantity = Quantity("sigma", "share of each value", harmless=0)

    sigma: float | None = optional("The deviation, as a share of each value.", ge=0, le=2)

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        deviation = self.sigma or self.by_severity(0.15, 0.2, 0.35, 0.45, 0.6)
        gain = grain(pixels.shape, scale, lambda shape: 1 + normal(random, shape, deviation))
        return render(pixels.shape, lambda tile: pixels[tile] * gain(tile))


class ImpulseNoise(Quantified, RandomCorruption):
    """Salt and pepper: some values become 0 or 255."""

    keyword = "impulse_noise"
    group = "noise"
    quantity = Quantity("share", "share of the values", harmless=0)

    share: float | None = optional("The share of the values that are lost.", ge=0, le=1)

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        share = self.share or self.by_severity(0.03, 0.06, 0.09, 0.17, 0.27)
        each = round(share / 2 * CELLS)
        draws = grain(pixels.shape, scale, functools.partial(cells, random))

        def levels(tile: Tile) -> Array:
            drawn = draws(tile)
            kept, salt = drawn >= each, drawn >= CELLS - each
            return pixels[tile] * kept.view(np.uint8) | salt.view(np.uint8) * np.uint8(255)

        return render(pixels.shape, levels)


class ShotNoise(Quantified, RandomCorruption):
    """Poisson noise, as in low light."""

    keyword = "shot_noise"
    group = "noise"
    quantity = Quantity("photons", "photons", falls=True)

    photons: int | None = optional("How many photons make white.", ge=1, le=1_000_000)

    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels:
        photons = self.photons or self.by_severity(60, 25, 12, 5, 3)
        if photons > _MAX_COUNTED_PHOTONS:
            return _nearly_poisson(pixels, random, scale, photons)
        table, steps, outcomes = _shot_tables(photons)
        draws = grain(pixels.shape, scale, functools.partial(cells, random))

        def levels(tile: Tile) -> Array:
            clean = pixels[tile]
            place = clean.astype(np.uint32).ravel()
            place <<= _SHOT_BITS
            place |= draws(tile).ravel() >> (16 - _SHOT_BITS)
            noisy = table.take(place)
            undecided = np.flatnonzero(noisy == _UNDECIDED)
            finer = place[undecided] + random.random(undecided.size)
            noisy[undecided] = outcomes[steps.searchsorted(finer)]
            return noisy.reshape(clean.shape)

        return render(pixels.shape, levels)


def _nearly_poisson(pixels: Pixels, random: Generator, scale: float, photons: int) -> Pixels:
    """Normal noise with the variance of so many photons."""
    noise = grain(pixels.shape, scale, lambda shape: normal(random, shape, (255 / photons) ** 0.5))
    return render(
        pixels.shape, lambda tile: pixels[tile] + np.sqrt(floats(pixels[tile])) * noise(tile)
    )


@functools.lru_cache(maxsize=16)
def _shot_tables(photons: int) -> tuple[Array, Array, Array]:
    """The inverse distribution functions of all 256 levels, end to end on one axis.

    Returns the outcome of each cell of that axis, where the steps lie, and each step's outcome.
    A cell with a step inside is undecided, and needs a finer draw; so the result is exact.
    """
    levels = np.arange(256)[:, None]
    rate = levels / 255 * photons
    chances = np.cumprod(np.hstack([np.exp(-rate), rate / np.arange(1, photons + 1)]), axis=1)
    below = chances.cumsum(axis=1).clip(max=1)
    below[:, -1] = 1  # More photons than white are white.
    steps = ((levels + below) * (1 << _SHOT_BITS)).ravel()
    outcomes = np.tile(np.arange(photons + 1) / photons * 255, 256).astype(np.uint8)
    table = outcomes.repeat(np.diff(steps.astype(int), prepend=0))
    table[steps[steps % 1 > 0].astype(int)] = _UNDECIDED
    return table, steps, outcomes
