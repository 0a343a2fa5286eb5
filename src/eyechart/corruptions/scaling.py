"""How damage that is defined in pixels grows with the picture.

A picture at `scale` has a *reference grid* with that many times fewer pixels a side. Grain, flakes
and blocks are made on that grid and enlarged. At scale 1 nothing here changes a value.
"""

from collections.abc import Callable

import cv2
import numpy as np

from eyechart.core.images import Pixels
from eyechart.corruptions.tiles import Array, Shape, Tile, shape_of, tiles


def reference_grid(shape: Shape, scale: float) -> tuple[int, int]:
    return max(round(shape[0] / scale), 1), max(round(shape[1] / scale), 1)


def shrunk(image: Array, shape: Shape) -> Array:
    """Each pixel is the mean of the area that it covers."""
    # OpenCV halves several times faster than it shrinks by any other factor.
    while all(image.shape[i] % 2 == 0 and image.shape[i] >= 4 * shape[i] for i in (0, 1)):
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return enlarged(image, shape, cv2.INTER_AREA)


def enlarged(image: Array, shape: Shape, interpolation: int = cv2.INTER_LINEAR) -> Array:
    if image.shape[:2] == shape[:2]:
        return image
    return cv2.resize(image, (shape[1], shape[0]), interpolation=interpolation)


def spread(layer: Array, shape: Shape, tile: Tile) -> Array:
    """One tile of `enlarged(layer, shape)`, without the memory for the rest."""
    if layer.shape[:2] == shape[:2]:
        return layer[tile]
    steps = [points / size for points, size in zip(layer.shape[:2], shape[:2], strict=True)]
    top, left = ((span.start + 0.5) * step - 0.5 for span, step in zip(tile, steps, strict=True))
    row, column = max(int(top), 0), max(int(left), 0)
    height, width = shape_of(tile)
    return cv2.warpAffine(
        layer[row : int(top + height * steps[0]) + 2, column : int(left + width * steps[1]) + 2],
        np.array([[steps[1], 0, left - column], [0, steps[0], top - row]]),
        (width, height),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def on_reference_grid(pixels: Pixels, scale: float, corrupt: Callable[[Pixels], Array]) -> Pixels:
    """For corruptions that leave no detail finer than that grid in any case."""
    small = shrunk(pixels, reference_grid(pixels.shape, scale))
    return enlarged(corrupt(small), pixels.shape, cv2.INTER_CUBIC)


def grain(shape: Shape, scale: float, draw: Callable[[Shape], Array]) -> Callable[[Tile], Array]:
    """Random values for each tile, with one draw for each point of the reference grid.

    Draws are repeated and not interpolated, so that every value keeps their distribution.
    """
    grid = reference_grid(shape, scale)
    if grid == shape[:2]:
        return lambda tile: draw(shape_of(tile) + shape[2:])
    field = np.empty(grid + shape[2:], draw((0,)).dtype)
    for tile in tiles(grid):
        field[tile] = draw(shape_of(tile) + shape[2:])
    rows, columns = (
        (2 * np.arange(size) + 1) * points // (2 * size)
        for size, points in zip(shape[:2], grid, strict=True)
    )

    def repeated(tile: Tile) -> Array:
        down = rows[tile[0]]
        band = field[down[0] : down[-1] + 1].take(columns[tile[1]], axis=1)
        return np.asarray(band.take(down - down[0], axis=0))

    return repeated
