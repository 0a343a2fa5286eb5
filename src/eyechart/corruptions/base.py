"""What all corruptions share."""

import math
from abc import abstractmethod
from typing import TypeVar

from numpy.random import Generator
from pydantic import Field

from eyechart.core.images import Pixels
from eyechart.core.perturbations import Severity, Transform

T = TypeVar("T")


class Corruption(Transform):
    main = "severity"

    severity: Severity = Field(description="From 1 to 5, as in ImageNet-C.")

    def apply(self, pixels: Pixels, seed: int) -> Pixels:
        scale = max(1, math.sqrt(pixels.shape[0] * pixels.shape[1]) / 640)
        return self.corrupt(pixels, seed, scale)

    @abstractmethod
    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        """A new image. Each length that the definition gives in pixels is `scale` times as long."""

    def by_severity(self, *settings: T) -> T:
        return settings[self.severity - 1]


class RandomCorruption(Corruption):
    """Only these pay for hashing the image."""

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        return self.draw(pixels, self.random(seed, pixels), scale)

    @abstractmethod
    def draw(self, pixels: Pixels, random: Generator, scale: float) -> Pixels: ...
