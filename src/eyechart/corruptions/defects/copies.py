"""A picture of a picture: from a copier, a screen or a chat app."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.corruptions.base import Photo
from eyechart.corruptions.defects.base import Defect
from eyechart.corruptions.defects.geometry import within
from eyechart.corruptions.defects.layers import Grid, in_bytes, relit, smoothstep
from eyechart.corruptions.digital import through_jpeg
from eyechart.corruptions.quantities import Quantity, optional
from eyechart.corruptions.sampling import normal, uniform
from eyechart.corruptions.scaling import enlarged, reference_grid
from eyechart.corruptions.tiles import Array, Shape, as_rgb, floats

_LEVELS = floats(np.arange(256)[None]) / 255
_CHAT_QUALITIES = (70, 55, 40, 30, 20)


class Photocopy(Defect):
    """A black-and-white copy of a copy: hard contrast, ragged toner, specks and streaks."""

    keyword = "photocopy"
    group = "medium"
    quantity = Quantity("generations", "generations")
    by_severities = (1, 2, 4, 8, 16)

    generations: int | None = optional("How often it was copied.", ge=1, le=100)

    @property
    def may_change(self) -> str:
        return "colours"

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        wear = math.sqrt(self.amount)  # Independent errors add up in squares.
        grey = cv2.cvtColor(photo.pixels, cv2.COLOR_RGB2GRAY)
        grey = cv2.GaussianBlur(grey, (0, 0), 0.27 * wear * scale)
        # The copier's automatic exposure puts its threshold below the mean level.
        threshold = min(0.85 * cv2.mean(grey)[0] / 255, 0.68) + 0.05
        toner = _toner(random, reference_grid(grey.shape, scale), wear)
        cv2.addWeighted(grey, 1, enlarged(toner, grey.shape), 2, -2 * 128, grey)
        softness = 0.42 / wear
        curve = 0.07 + 0.91 * smoothstep(
            _LEVELS, threshold - softness, min(threshold + softness, 0.9)
        )
        cv2.LUT(grey, cv2.convertScaleAbs(curve, alpha=255), grey)
        return Photo(as_rgb(grey), photo.boxes)


def _toner(random: Generator, shape: Shape, wear: float) -> Array:
    """What the machine adds to each level, halved, around 128."""
    rows, columns = shape
    error = normal(random, shape, 13 * wear)
    error += enlarged(uniform(random, (9, 7), 7 * wear), shape)
    # Scratches on the drum leave lines along the paper's path, and the lid a dark edge.
    scratched = random.random(columns) < 0.004 * wear
    lines = scratched * random.uniform(-150, 90, columns)
    error += floats(lines - 45 * wear * np.exp(-np.arange(columns) / (0.006 * columns * wear)))
    specks = random.binomial(rows * columns, 8e-5 * wear**2)
    error[random.integers(rows, size=specks), random.integers(columns, size=specks)] = -700
    error = cv2.GaussianBlur(error, (3, 3), 0.7)  # Toner clumps.
    return np.asarray(error.clip(-255, 253) / 2 + 128.5, np.uint8)


class Screen(Defect):
    """A photographed screen: coloured moiré, the grid of its pixels, and grey blacks."""

    keyword = "screen"
    group = "medium"
    quantity = Quantity("moire", "share of the brightness")
    by_severities = (0.12, 0.22, 0.34, 0.5, 0.7)

    moire: float | None = optional("The share of the brightness lost in dark fringes.", ge=0, le=1)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        pixels, depth = photo.pixels, self.amount
        side = round(math.sqrt(pixels.shape[0] * pixels.shape[1]) / scale)
        grid = Grid(pixels.shape, side)
        # The sensor's grid beats against the screen's. The lens bends the fringes into arcs.
        turns = np.zeros(grid.shape, np.uint8)
        for places, length, sign in ((grid.x, grid.width, 1), (grid.y, grid.height, -1)):
            bend = sign * random.uniform(9, 20)
            away = places / length - random.uniform(-0.7, 1.7)
            turns += (256 * bend * away**2).astype(np.int64).astype(np.uint8)
        # Red, green and blue lie side by side, so each has its fringes in another place.
        waves = (np.cos(2 * math.pi * (_LEVELS + shift)) for shift in (0, 0.1, 0.2))
        fringes = in_bytes(*(1 - depth * (0.5 + 0.5 * wave) for wave in waves))
        gain = cv2.LUT(as_rgb(turns), fringes)
        for lines in (gain[::3], gain[:, ::3]):
            lines[:] = cv2.convertScaleAbs(lines, alpha=1 - 0.35 * depth)
        backlit: Array = cv2.addWeighted(pixels, 1 - 0.3 * depth, pixels, 0, 255 * 0.3 * depth)
        return Photo(relit(backlit, gain), photo.boxes)


class ChatApp(Defect):
    """Sent through a chat app, which shrinks it and saves it as a JPEG again."""

    keyword = "chat_app"
    group = "medium"
    quantity = Quantity("side", "pixels", falls=True)
    by_severities = (1280, 800, 600, 448, 320)
    draws = False

    side: int | None = optional("The longer side at most, in pixels.", ge=1)
    quality: int | None = optional("JPEG's; by default it falls with the side.", ge=1, le=100)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        usual = np.interp(self.amount, self.by_severities[::-1], _CHAT_QUALITIES[::-1])
        pixels, boxes = within(photo, self.amount)
        return Photo(through_jpeg(pixels, self.quality or round(usual)), boxes)
