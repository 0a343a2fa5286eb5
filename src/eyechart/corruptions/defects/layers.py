"""Smooth layers of light and shade, drawn on a coarse grid and laid over the full picture."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.core.images import Pixels
from eyechart.corruptions.scaling import enlarged, reference_grid
from eyechart.corruptions.tiles import Array, Shape, floats

GAMMA = 2.2
"""A level is the amount of light to the power of 1 / GAMMA."""


class Grid:
    """About side × side points over a picture, in units of the side of a square of its area."""

    def __init__(self, shape: Shape, side: int) -> None:
        unit = math.sqrt(shape[0] * shape[1])
        self.shape = reference_grid(shape, max(unit / side, 1))
        self.height, self.width = shape[0] / unit, shape[1] / unit
        rows, columns = self.shape
        self.y = floats((np.arange(rows)[:, None] + 0.5) * (self.height / rows))
        self.x = floats((np.arange(columns) + 0.5) * (self.width / columns))

    def axes(self, x: float, y: float, angle: float) -> tuple[Array, Array]:
        """Each point's place along and across a line that leaves (x, y) at this angle."""
        cos, sin, right, down = math.cos(angle), math.sin(angle), self.x - x, self.y - y
        return right * cos + down * sin, down * cos - right * sin

    def from_an_edge(self, random: Generator) -> tuple[Array, Array]:
        """The `axes` of a line that comes in over a random edge."""
        edge, place = int(random.integers(4)), random.uniform(0.1, 0.9)
        x, y = ((0, place), (place, 0), (1, place), (place, 1))[edge]
        angle = edge * math.pi / 2 + random.uniform(-0.5, 0.5)
        return self.axes(x * self.width, y * self.height, angle)


def level_below(field: Array, share: float) -> float:
    """The value that this share of the points lie below."""
    rank = min(int(share * field.size), field.size - 1)
    return float(np.partition(field, rank, axis=None)[rank])


def smoothstep(values: Array, start: float, end: float) -> Array:
    """0 at `start` and before it, 1 at `end` and beyond it, and smooth in between."""
    ramp: Array = ((values - start) / (end - start)).clip(0, 1)
    return np.asarray(ramp * ramp * (3 - 2 * ramp))


def in_bytes(*channels: Array, unit: float = 255) -> Array:
    """An 8-bit RGB layer, in which `unit` stands for 1. One channel is taken for all three."""
    merged = [cv2.convertScaleAbs(channel, alpha=unit) for channel in channels]
    return cv2.merge(merged * (3 // len(merged)))


def relit(pixels: Pixels, gain: Array, unit: float = 255) -> Pixels:
    """pixels × gain / unit, for an 8-bit RGB layer of any size, which may be overwritten."""
    result = enlarged(gain, pixels.shape)
    cv2.multiply(pixels, result, result, 1 / unit)
    return result
