"""What all corruptions share."""

from abc import abstractmethod
from typing import TypeVar

from numpy.random import Generator
from pydantic import Field

from eyechart.core.images import Pixels
from eyechart.core.perturbations import Context, Perturbation, Severity
from eyechart.core.samples import Sample

T = TypeVar("T")


class Corruption(Perturbation):
    scope = "image"
    main = "severity"

    severity: Severity = Field(description="From 1 to 5, as in ImageNet-C.")

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        made = (self.corrupt(one, context.seed, context.scale(one)) for one in sample.images)
        return sample.with_images(made)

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
