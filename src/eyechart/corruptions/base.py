"""What all corruptions share."""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar, NamedTuple, TypeVar

from numpy.random import Generator
from pydantic import Field

from eyechart.core.boxes import Box
from eyechart.core.images import Pixels
from eyechart.core.perturbations import Context, Perturbation, Scope, Severity
from eyechart.core.samples import Sample

T = TypeVar("T")


class Photo(NamedTuple):
    pixels: Pixels
    boxes: tuple[Box, ...] = ()
    """Where the answer is."""


class Corruption(Perturbation):
    scope: ClassVar[Scope] = "image"
    main = "severity"

    severity: Severity = Field(description="From 1 to 5.")

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        in_view = tuple(box for box in sample.boxes if box.area)
        first = self.change(Photo(sample.image, in_view), context)
        more = (self.change(Photo(image), context).pixels for image in sample.more_images)
        moved = iter(first.boxes)
        boxes = tuple(next(moved) if box.area else box for box in sample.boxes)
        return replace(sample.with_images([first.pixels, *more]), boxes=boxes)

    def change(self, photo: Photo, context: Context) -> Photo:
        seed, scale = context.seed, context.scale(photo.pixels)
        # ImageNet-C's own definition knows no boxes, and runs that keep it hold such records.
        moves = photo.boxes and context.severity == "picture"
        boxes = self.moved_boxes(photo, seed, scale) if moves else photo.boxes
        return Photo(self.corrupt(photo.pixels, seed, scale), boxes)

    def moved_boxes(self, photo: Photo, seed: int, scale: float) -> tuple[Box, ...]:
        return photo.boxes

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
