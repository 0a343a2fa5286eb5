"""Images as a model is shown them: a picture, with crops and filters applied in order.

A view renders to 8-bit pixels for answers, and `runtime.tensors` to a tensor for attacks.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from eyechart.core.boxes import Box
from eyechart.core.images import Pixels, pixel_digest, to_pixels

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, eq=False)
class Picture:
    """The image of one sample in one condition."""

    pixels: Pixels
    tensor: Tensor | None = None
    """Set while an attack runs: the point at which gradients are taken."""
    encoder: str | None = None
    """If set, only this vision encoder sees these pixels; the others see `clean`."""
    clean: Picture | None = None


@dataclass(frozen=True)
class Crop:
    box: Box

    @property
    def window(self) -> tuple[slice, slice]:
        x1, y1, x2, y2 = map(int, self.box)
        return slice(y1, y2), slice(x1, x2)

    def on_pixels(self, pixels: Pixels) -> Pixels:
        return pixels[self.window].copy()


@dataclass(frozen=True)
class Filter:
    """A function of 8-bit pixels. Gradients pass straight through it, or through `smooth`."""

    apply: Callable[[Pixels], Pixels]
    smooth: Callable[[Tensor], Tensor] | None = None

    def on_pixels(self, pixels: Pixels) -> Pixels:
        return to_pixels(self.apply(pixels.copy()))


@dataclass(frozen=True, eq=False)
class View:
    picture: Picture
    edits: tuple[Crop | Filter, ...] = ()

    def crop(self, box: Box) -> View:
        return replace(self, edits=(*self.edits, Crop(box)))

    def filter(
        self, apply: Callable[[Pixels], Pixels], smooth: Callable[[Tensor], Tensor] | None = None
    ) -> View:
        return replace(self, edits=(*self.edits, Filter(apply, smooth)))

    def seen_by(self, encoder: str) -> View:
        """What one encoder of a model with several gets."""
        if self.picture.clean is None or self.picture.encoder == encoder:
            return self
        return View(self.picture.clean, self.edits)

    @property
    def is_crop(self) -> bool:
        return any(isinstance(edit, Crop) for edit in self.edits)

    @cached_property
    def pixels(self) -> Pixels:
        pixels = self.picture.pixels
        for edit in self.edits:
            pixels = edit.on_pixels(pixels)
        return pixels

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.pixels.shape[1], self.pixels.shape[0]

    @cached_property
    def key(self) -> str:
        """Equal for views that a model cannot tell apart; vision features are cached by it."""
        key = pixel_digest(self.pixels)
        if self.picture.clean is None:
            return key
        return f"{key}:{self.picture.encoder}:{View(self.picture.clean, self.edits).key}"

    @property
    def differentiable(self) -> bool:
        return self.picture.tensor is not None
