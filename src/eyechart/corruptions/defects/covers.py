"""Defects that hide a part of the picture, but never the answer's box."""

import math
from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.corruptions.base import Photo
from eyechart.corruptions.defects.base import HidingDefect
from eyechart.corruptions.defects.layers import Grid, in_bytes, level_below, smoothstep
from eyechart.corruptions.quantities import Quantity, optional
from eyechart.corruptions.sampling import uniform
from eyechart.corruptions.scaling import enlarged
from eyechart.corruptions.tiles import Array, as_rgb

_GRID_SIDE = 96
_TRIES = 24
_SKINS = ((232, 176, 150), (205, 144, 112), (160, 104, 76), (104, 66, 48))


class Glare(HidingDefect):
    """A lamp that is mirrored in glossy paper or glass."""

    keyword = "glare"
    group = "camera"
    quantity = Quantity("share", "share of the area")
    by_severities = (0.08, 0.16, 0.28, 0.45, 0.7)

    share: float | None = optional("The share of the area that it washes out.", ge=0, le=1)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        grid = Grid(photo.pixels.shape, _GRID_SIDE)
        ripples = 1 + enlarged(uniform(random, (7, 7), 0.12), grid.shape, cv2.INTER_CUBIC)

        def highlight() -> Array:
            x, y = random.uniform(0.15, 0.85, 2).tolist()
            along, across = grid.axes(x * grid.width, y * grid.height, random.uniform(0, math.pi))
            return np.asarray(cv2.magnitude(along / random.uniform(1.2, 2.2), across) * ripples)

        cover = smoothstep(_placed(highlight, self.amount, photo, grid), 1, 0.15)
        cover *= min(0.76 + 0.4 * self.amount, 1)  # A larger patch is a brighter lamp.
        return _covered(photo, cover, [cover, cover, 0.98 * cover])


class Occlusion(HidingDefect):
    """A finger in front of the lens."""

    keyword = "occlusion"
    group = "camera"
    quantity = Quantity("share", "share of the area")
    by_severities = (0.04, 0.08, 0.14, 0.24, 0.38)

    share: float | None = optional("The share of the area that is covered.", ge=0, le=1)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        grid = Grid(photo.pixels.shape, _GRID_SIDE)

        def finger() -> Array:
            along, across = grid.from_an_edge(random)
            past_the_joint = along - math.sqrt(self.amount) * random.uniform(0.5, 0.9)
            tapered = across / (1 - 0.25 * past_the_joint.clip(-1, 0))
            return cv2.magnitude(0.8 * np.maximum(past_the_joint, 0), tapered)

        skin = _SKINS[random.integers(len(_SKINS))]
        radius = np.minimum(_placed(finger, self.amount, photo, grid), 1)
        cover = smoothstep(radius, 1, 0.86)
        facing = 0.35 + 0.65 * np.sqrt(1 - radius * radius)
        # Light that passes through skin turns red towards the outline.
        shades = (facing**power for power in (0.8, 1.2, 1.3))
        colours = [cover * shade * (tone / 255) for shade, tone in zip(shades, skin, strict=True)]
        return _covered(photo, cover, colours)


def _placed(draw: Callable[[], Array], share: float, photo: Photo, grid: Grid) -> Array:
    """A drawn field of distances, scaled so that `share` of it is below 1, but no box.

    If no draw leaves that much room, the one that leaves the most is taken.
    """
    spared = np.zeros(grid.shape, bool)
    down, right = (grid.shape[axis] / photo.pixels.shape[axis] for axis in (0, 1))
    for x1, y1, x2, y2 in photo.boxes:  # With the points next to it, which enlarging mixes in.
        top, left = max(int(y1 * down) - 1, 0), max(int(x1 * right) - 1, 0)
        spared[top : int(y2 * down) + 2, left : int(x2 * right) + 2] = True
    tried: list[Array] = []
    for _ in range(_TRIES):
        field = draw() + 1e-6
        outline, room = level_below(field, share), field.min(where=spared, initial=np.inf)
        if outline <= room:
            return field / outline
        tried.append(field / room)
    return max(tried, key=lambda field: int(np.count_nonzero(field < 1)))


def _covered(photo: Photo, cover: Array, colours: list[Array]) -> Photo:
    """`colours` are multiplied by `cover` already. Only the rectangle that it reaches is mixed."""
    pixels = photo.pixels.copy()
    left, top, width, height = cv2.boundingRect((cover > 0).view(np.uint8))
    if not width:
        return Photo(pixels, photo.boxes)
    rows = slice(max(top - 1, 0), min(top + height + 1, cover.shape[0]))
    columns = slice(max(left - 1, 0), min(left + width + 1, cover.shape[1]))
    spans = tuple(
        slice(round(span.start * size / points), round(span.stop * size / points))
        for span, size, points in zip((rows, columns), pixels.shape, cover.shape, strict=False)
    )
    gain, lift = cv2.convertScaleAbs(1 - cover, alpha=255), in_bytes(*colours)
    part = pixels[spans]
    layer = as_rgb(cv2.resize(gain[rows, columns], part.shape[1::-1]))
    cv2.multiply(part, layer, part, 1 / 255)
    cv2.add(part, cv2.resize(lift[rows, columns], part.shape[1::-1], layer), part)
    return Photo(pixels, photo.boxes)
