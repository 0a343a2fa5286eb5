"""Work tile by tile: floats stay in the cache, and every piece within OpenCV's size limits."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from eyechart.core.images import Pixels

Array: TypeAlias = NDArray[Any]
"""Height × width, with or without channels. Images are in levels, from 0 to 255."""
Shape: TypeAlias = tuple[int, ...]
Tile: TypeAlias = tuple[slice, slice]

_AREA = 1 << 16
_MIN_ROWS = 96
_MAX_SIDE = 1 << 14
ROUNDING_SLACK = 1e-3
"""Added before truncating, so that float error does not take a level off a flat area."""


def tiles(shape: Shape) -> Iterator[Tile]:
    """Random numbers are drawn in this order: other tiles would give other noise."""
    height, width = shape[:2]
    rows = min(height, max(_MIN_ROWS, _AREA // width), _MAX_SIDE)
    columns = min(_AREA // rows, _MAX_SIDE)
    for top in range(0, height, rows):
        for left in range(0, width, columns):
            yield slice(top, min(top + rows, height)), slice(left, min(left + columns, width))


def shape_of(tile: Tile) -> tuple[int, int]:
    return tile[0].stop - tile[0].start, tile[1].stop - tile[1].start


def render(shape: Shape, levels: Callable[[Tile], Array]) -> Pixels:
    """An image from each tile's levels, clipped and truncated as in ImageNet-C.

    The arrays that `levels` returns are overwritten.
    """
    image = np.empty(shape, np.uint8)
    for tile in tiles(shape):
        values = levels(tile)
        if values.dtype.kind == "f":
            values += ROUNDING_SLACK
        image[tile] = values if values.dtype == np.uint8 else values.clip(0, 255, out=values)
    return image


def floats(values: Array) -> Array:
    return values.astype(np.float32)


def as_rgb(layer: Array) -> Array:
    """One layer in three channels. NumPy's broadcasting over so short an axis is far slower."""
    return cv2.cvtColor(layer, cv2.COLOR_GRAY2RGB)


def tinted(layer: Array, colour: tuple[float, ...]) -> Array:
    return cv2.merge([layer * channel for channel in colour])
