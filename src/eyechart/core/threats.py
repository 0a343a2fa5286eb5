"""Threat models: how far a bounded perturbation may move a sample's images.

Pixel values run from 0 to 1. A point holds all the values of all the images, flat.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeAlias

import numpy as np
from pydantic import BeforeValidator, PlainSerializer

from eyechart.core.images import Pixels

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Threat(ABC):
    eps: float

    norm: ClassVar[str]
    unit: ClassVar[str] = ""
    """Of `budget` and `distance`."""

    @property
    def budget(self) -> float:
        return self.eps

    @property
    @abstractmethod
    def control(self) -> str:
        """The spec of random noise of this size, which any working attack must beat."""

    @abstractmethod
    def distance(self, clean: Sequence[Pixels], changed: Sequence[Pixels]) -> float: ...

    @abstractmethod
    def project(self, origin: Tensor, point: Tensor) -> Tensor:
        """The nearest point that is allowed."""

    @abstractmethod
    def steepest(self, gradient: Tensor) -> Tensor:
        """The step of size 1 that gains the most."""

    def start(self, origin: Tensor, random: np.random.Generator) -> Tensor:
        noise = origin.new_tensor(random.random(len(origin), dtype=np.float32))
        return self.project(origin, noise.mul_(2).sub_(1).mul_(self.eps).add_(origin))

    def on_levels(self, origin: Any, point: Any) -> Any:
        """An allowed point whose rounding to 8 bits is allowed too."""
        return point


class Linf(Threat):
    """No value moves by more than `eps`, a whole number of levels."""

    norm = "linf"
    unit = "/255"

    @property
    def budget(self) -> int:
        return whole_levels(self.eps)

    @property
    def control(self) -> str:
        return f"uniform_noise:eps={self.budget}/255"

    def distance(self, clean: Sequence[Pixels], changed: Sequence[Pixels]) -> int:
        import cv2

        return int(max(cv2.norm(*pair, cv2.NORM_INF) for pair in zip(clean, changed, strict=True)))

    def project(self, origin: Tensor, point: Tensor) -> Tensor:
        return point.clamp(max=origin + self.eps).clamp_(min=origin - self.eps).clamp_(0, 1)

    def steepest(self, gradient: Tensor) -> Tensor:
        return gradient.sign()


class L2(Threat):
    """The change has a Euclidean length of `eps` at most."""

    norm = "l2"

    @property
    def control(self) -> str:
        return f"l2_noise:eps={self.eps!r}"

    def distance(self, clean: Sequence[Pixels], changed: Sequence[Pixels]) -> float:
        import cv2

        return math.hypot(*(cv2.norm(*pair) for pair in zip(clean, changed, strict=True))) / 255

    def project(self, origin: Tensor, point: Tensor) -> Tensor:
        change = point - origin
        return change.mul_(self.eps / change.norm().clamp(min=self.eps)).add_(origin).clamp_(0, 1)

    def steepest(self, gradient: Tensor) -> Tensor:
        step: Tensor = gradient / gradient.abs().max()  # Tiny values would underflow when squared.
        return step.div_(step.norm())

    def on_levels(self, origin: Any, point: Any) -> Any:
        """Plain rounding would lose most of a faint change, so it is scaled to keep its length."""
        clean, change = (origin * 255).round(), (point - origin) * 255
        allowed = min(float((change**2).sum()), (255 * self.eps) ** 2 * (1 - 1e-5))
        best, power = clean, 0.0
        for step in (8 / 2**halvings for halvings in range(18)):
            levels = (clean + change * 2**power).round().clip(0, 255)
            fits = float(((levels - clean) ** 2).sum()) <= allowed
            best, power = (levels, power + step) if fits else (best, power - step)
        return best / 255


def parse_fraction(value: object) -> float:
    text = str(value).replace(" ", "")
    top, slash, bottom = text.partition("/")
    try:
        number = float(top) / float(bottom) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        raise ValueError(f"'{value}' is no number; write it like 8/255") from None
    if number >= 1 and not slash:
        raise ValueError(f"pixels run from 0 to 1, so {text} is too much. Did you mean {text}/255?")
    if not 0 <= number <= 1:
        raise ValueError(f"{text} is outside 0 to 255/255")
    return number


def parse_budget(value: object) -> float:
    eps = parse_fraction(value)
    if eps and not whole_levels(eps):
        raise ValueError(f"{value} is less than one 8-bit level and would change no pixel")
    return whole_levels(eps) / 255


def whole_levels(eps: float) -> int:
    """The 8-bit levels that fit in a budget. 0.0157 and 0.03137 are 4/255 and 8/255 as typed."""
    return math.floor(eps * 255 + 0.03)


def in_levels(value: float) -> str:
    return f"{float(Fraction(value * 255).limit_denominator(10**6)):.10g}/255"


StepSize: TypeAlias = Annotated[float, BeforeValidator(parse_fraction), PlainSerializer(in_levels)]
"""An option that holds a distance, written like `0.2/255`."""
Budget: TypeAlias = Annotated[float, BeforeValidator(parse_budget), PlainSerializer(in_levels)]
"""An option that holds an L∞ budget, rounded down to whole 8-bit levels."""
