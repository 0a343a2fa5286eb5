"""What the defects share."""

from abc import abstractmethod
from typing import ClassVar

import cv2
from numpy.random import Generator, default_rng

from eyechart.core.images import Pixels, pixel_digest
from eyechart.core.keys import random_for
from eyechart.core.perturbations import Context, Level
from eyechart.corruptions.base import Photo
from eyechart.corruptions.quantities import Quantified

_NEVER_DRAWN = default_rng(0)


class Defect(Quantified):
    """Each severity stands for one physical value."""

    by_severities: ClassVar[tuple[float, float, float, float, float]]
    draws: ClassVar[bool] = True
    """Only those that draw random numbers pay for a seed."""

    @property
    def amount(self) -> float:
        return self.by_severity(*self.by_severities) if self.given is None else self.given

    @property
    def level(self) -> Level:
        option, unit, falls, _ = self.quantity
        return Level("severity" if self.given is None else option, self.amount, unit, falls)

    @property
    def series(self) -> str:
        return self.spec_without(self.level.option)

    def random(self, seed: int, pixels: Pixels, *more: object) -> Generator:
        """Not keyed by the amount: along a curve, the same shadow deepens in the same place.

        The image is known by a sample and by its sum, since hashing it all takes longer than most
        defects do.
        """
        if not self.draws:
            return _NEVER_DRAWN
        step = max(pixels.shape[:2]) // 32 + 1
        image = pixel_digest(pixels[::step, ::step]), cv2.sumElems(pixels.reshape(len(pixels), -1))
        return random_for([seed, image, self.keyword, *more])

    def change(self, photo: Photo, context: Context) -> Photo:
        random = self.random(context.seed, photo.pixels)
        return self.damage(photo, random, context.scale(photo.pixels))

    def corrupt(self, pixels: Pixels, seed: int, scale: float) -> Pixels:
        return self.damage(Photo(pixels), self.random(seed, pixels), scale).pixels

    @abstractmethod
    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo: ...


class HidingDefect(Defect):
    """It removes a part of the picture, but none of the true boxes."""

    scope = "sample"  # Per image, the other questions that were drawn would decide where it lands.

    @property
    def may_hide(self) -> bool:
        return True
