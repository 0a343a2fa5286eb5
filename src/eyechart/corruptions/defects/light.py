"""Too little light, on a part of the picture or on all of it. A stop halves the light."""

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.corruptions.base import Photo
from eyechart.corruptions.defects.base import Defect
from eyechart.corruptions.defects.layers import (
    GAMMA,
    Grid,
    in_bytes,
    level_below,
    relit,
    smoothstep,
)
from eyechart.corruptions.quantities import Quantity, optional
from eyechart.corruptions.sampling import normal
from eyechart.corruptions.scaling import grain
from eyechart.corruptions.tiles import Array, Shape, Tile, floats, render

_SHADED_SHARE = 0.4
_PENUMBRA = 0.03
_SHADE_STOPS = (1.06, 1.0, 0.9)  # What light is left comes from the sky, and is bluer.
_LAMP = np.array([1.0, 0.93, 0.78])
_WHITE_ELECTRONS = 900
_READ_NOISE = 1.5


class Shadow(Defect):
    """The shadow of the phone, and of the arm that holds it."""

    keyword = "shadow"
    group = "camera"
    quantity = Quantity("stops", "stops")
    by_severities = (1, 2, 3, 4.5, 6.5)

    stops: float | None = optional("How often the light is halved in the shadow.", ge=0, le=20)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        along, across = Grid(photo.pixels.shape, 96).from_an_edge(random)
        along -= random.uniform(0.35, 0.55)
        beside = abs(across + random.uniform(-0.1, 0.1)) - 0.2
        phone = cv2.magnitude(np.maximum(abs(along) - 0.06, 0), np.maximum(beside, 0))
        arm = cv2.magnitude(np.maximum(along, 0), across + 0.3 * along) + 0.05
        distance = np.minimum(phone, arm)
        outline = level_below(distance, _SHADED_SHARE)
        shade = smoothstep(distance, outline + _PENUMBRA, outline - _PENUMBRA)
        gains = (np.exp2(shade * (-self.amount * tint / GAMMA)) for tint in _SHADE_STOPS)
        return Photo(relit(photo.pixels, in_bytes(*gains)), photo.boxes)


class LowLight(Defect):
    """A dim room: a dark, yellowish picture with the sensor's noise."""

    keyword = "low_light"
    group = "camera"
    quantity = Quantity("stops", "stops")
    by_severities = (2, 3.5, 5, 6.5, 8)

    stops: float | None = optional("How often the light is halved.", ge=0, le=20)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        means, deviations = _sensor(self.amount)
        pixels = photo.pixels
        noise = grain(pixels.shape, scale, lambda shape: _sensor_noise(random, shape))

        def levels(tile: Tile) -> Array:
            clean = pixels[tile]
            error = cv2.multiply(cv2.LUT(clean, deviations), noise(tile), None, 1 / 128, cv2.CV_8S)
            return cv2.add(cv2.LUT(clean, means), error, dtype=cv2.CV_8U)

        return Photo(render(pixels.shape, levels), photo.boxes)


def _sensor(stops: float) -> tuple[Array, Array]:
    """For each level of each channel: the mean that it becomes, and its deviation × 4.

    Photons arrive at random, reading them adds noise, and the camera's gain wins back half of the
    stops.
    """
    white = _WHITE_ELECTRONS * 2**-stops
    electrons = white * (np.arange(256)[:, None] / 255) ** GAMMA * _LAMP ** min(stops / 2, 2)
    spread = np.sqrt(electrons + _READ_NOISE**2)
    gain = 2 ** (-stops / 2) / white
    low, mean, high = (
        255 * (gain * (electrons + side * spread)).clip(0, 1) ** (1 / GAMMA) for side in (-1, 0, 1)
    )
    return (
        in_bytes(*floats(mean.T[:, None]), unit=1),
        in_bytes(*floats((high - low).T[:, None] / 2), unit=4).clip(max=127).view(np.int8),
    )


def _sensor_noise(random: Generator, shape: Shape) -> Array:
    """Normal, with 32 for one deviation."""
    return normal(random, shape, 32).clip(-127, 127).astype(np.int8)
