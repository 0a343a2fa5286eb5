"""Changes of colour that leave every pixel in its place."""

import cv2
import numpy as np

from eyechart.core.images import Pixels
from eyechart.corruptions.base import Corruption
from eyechart.corruptions.tiles import Array, Tile, floats, render


class Brightness(Corruption):
    """Glaring daylight."""

    keyword = "brightness"
    group = "weather"

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        lift = 255 * self.by_severity(0.1, 0.2, 0.3, 0.4, 0.5)
        return _changed_in_hsv(pixels, channel=2, gain=1, lift=lift, top=255)


class Saturate(Corruption):
    """Faded colours at severities 1 and 2, garish ones from 3."""

    keyword = "saturate"
    group = "digital"

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        gain, lift = self.by_severity((0.3, 0.0), (0.1, 0.0), (2, 0.0), (5, 0.1), (20, 0.2))
        return _changed_in_hsv(pixels, channel=1, gain=gain, lift=lift, top=1)


def _changed_in_hsv(pixels: Pixels, channel: int, gain: float, lift: float, top: float) -> Pixels:
    def levels(tile: Tile) -> Array:
        hsv = cv2.cvtColor(floats(pixels[tile]), cv2.COLOR_RGB2HSV)
        hsv[..., channel] = (hsv[..., channel] * gain + lift).clip(0, top)
        return cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)

    return render(pixels.shape, levels)


class Contrast(Corruption):
    """Each channel drawn towards its mean."""

    keyword = "contrast"
    group = "digital"

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        kept = self.by_severity(0.4, 0.3, 0.2, 0.1, 0.05)
        means = np.array(cv2.mean(pixels)[:3])
        levels = (np.arange(256).reshape(1, 256, 1) - means) * kept + means
        return np.asarray(cv2.LUT(pixels, render(levels.shape, levels.__getitem__)), np.uint8)
