"""Bilinear resampling of one tile, from an image of any size."""

import math

import cv2
import numpy as np

from eyechart.core.boxes import Box
from eyechart.core.images import Pixels
from eyechart.corruptions.scaling import spread
from eyechart.corruptions.tiles import Array, Shape, Tile, floats, render

OPENCV_MAX_SIDE = 32766


def stretched(image: Array, tile: Tile, steps: tuple[float, float]) -> Array:
    """A tile of the image enlarged from its top left: source pixels per row, and per column."""
    top, left = (span.start * step for span, step in zip(tile, steps, strict=True))
    bottom, right = (int(span.stop * step) + 2 for span, step in zip(tile, steps, strict=True))
    return cv2.warpAffine(
        floats(image[int(top) : bottom, int(left) : right]),
        np.array([[steps[1], 0, left % 1], [0, steps[0], top % 1]], float),
        (tile[1].stop - tile[1].start, tile[0].stop - tile[0].start),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def zoom_span(size: int, factor: float) -> tuple[slice, float]:
    """The middle of an axis that ImageNet-C enlarges, and the step that aligns both its ends."""
    kept = math.ceil(size / factor)
    start = (size - kept) // 2
    return slice(start, start + kept), (kept - 1) / max(round(kept * factor) - 1, 1)


def displaced(pixels: Pixels, down: Array, right: Array) -> Pixels:
    """Each pixel is fetched from this far away. The two fields may be coarser than the image."""

    def levels(tile: Tile) -> Array:
        y, x = map(floats, np.ogrid[tile])
        y, x = y + spread(down, pixels.shape, tile), x + spread(right, pixels.shape, tile)
        if max(pixels.shape) <= OPENCV_MAX_SIDE:
            return cv2.remap(pixels, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return sampled(pixels, y.clip(0, pixels.shape[0] - 1), x.clip(0, pixels.shape[1] - 1))

    return render(pixels.shape, levels)


def displaced_boxes(
    boxes: tuple[Box, ...], shape: Shape, down: Array, right: Array
) -> tuple[Box, ...]:
    """The box around all that `displaced` fetches from each box. No area if there is none."""
    if not boxes:
        return ()
    tall, wide = shape[0] / down.shape[0], shape[1] / down.shape[1]
    rows, columns = map(floats, np.ogrid[: down.shape[0], : down.shape[1]])
    sources = ((columns + 0.5) * wide + right, (rows + 0.5) * tall + down)
    # All that is fetched between a point and its neighbours, so that no box slips through.
    (x_low, y_low), (x_high, y_high) = (
        [extreme(source, np.ones((2, 2), np.uint8), anchor=(0, 0)) for source in sources]
        for extreme in (cv2.erode, cv2.dilate)
    )
    moved = []
    for box in boxes:
        inside = (x_high >= box.x1 - wide) & (x_low <= box.x2 + wide)
        inside &= (y_high >= box.y1 - tall) & (y_low <= box.y2 + tall)
        x, y, width, height = cv2.boundingRect(inside.view(np.uint8))
        found = Box(x * wide, y * tall, (x + width + 0.5) * wide, (y + height + 0.5) * tall)
        moved.append(found.clipped(shape[1], shape[0]) if width else Box(0, 0, 0, 0))
    return tuple(moved)


def sampled(image: Array, y: Array, x: Array) -> Array:
    """The image at these places, which lie at most half a pixel outside it."""
    top, left = max(int(y.min()), 0), max(int(x.min()), 0)
    source = image[top : int(y.max()) + 2, left : int(x.max()) + 2]
    if max(source.shape[:2]) <= OPENCV_MAX_SIDE:
        source = source.astype(np.float32, copy=False)
        return cv2.remap(source, x - left, y - top, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
    axis = int(np.argmax(y.shape))
    halves = zip(np.array_split(y, 2, axis), np.array_split(x, 2, axis), strict=True)
    return np.concatenate([sampled(image, *half) for half in halves], axis)


def mirrored(places: Array, first: float, last: float) -> Array:
    """Places folded back and forth between two mirrors."""
    period = 2 * (last - first)
    if not period:
        return np.full_like(places, first)
    shifted = places - first
    folded: Array = np.abs(shifted - period * np.rint(shifted / period)) + first
    return folded.clip(first, last, out=folded)
