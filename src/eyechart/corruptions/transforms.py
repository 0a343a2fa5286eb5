"""Another library's transform as a corruption."""

import inspect
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, ClassVar

import cv2
import numpy as np
from pydantic import Field

from eyechart.core.boxes import Box
from eyechart.core.code_identity import code_identity
from eyechart.core.errors import FAILURES, InputError
from eyechart.core.images import Pixels, to_pixels
from eyechart.core.keys import digest, key_of
from eyechart.core.perturbations import Context, Perturbation, Scope
from eyechart.core.samples import Sample
from eyechart.corruptions.libraries import LIBRARIES, Mask, class_name, library_of, seeded_numpy

_NO_BOX = Box(0, 0, 0, 0)
_MARK = 173
"""A mask's value inside the box: none that a transform would fill a border with."""
_LEFT_BY_CALLS = re.compile(
    r"params|_params|_transform_matri.*|random_generator|py_random|(_base_|random_)?seed"
    r"|_output_image|_\w+_hooks\w*"
)
_HELPERS = re.compile("random_generator|ModuleList")
_CHANGES = {
    "directions": re.compile(r"Flip|flip|Rotat|Transpose|D4|Symmetry"),
    "colours": re.compile(r"Gray|Hue|ColorJi|Invert|Channel|Solarize|RGBShift|Sepia"),
}


class LibraryTransform(Perturbation):
    """A transform of Albumentations, Augraphy, Kornia or torchvision."""

    keyword = "transform"
    scope: ClassVar[Scope] = "image"
    is_named = False

    transform: Any = Field(exclude=True)
    """As `frozen_copy` gives it."""

    @property
    def head(self) -> str:
        """A registered name; else the class, its first settings, and a key for them all."""
        if self.keyword != LibraryTransform.keyword:
            return self.keyword
        settings = "".join(f"{name}={value} " for name, value in _chosen(self.transform))
        return f"{type(self.transform).__name__}({settings}#{self._key[:6]})"

    def identity(self, *ignored: str) -> str:
        return key_of(super().identity(*ignored), self._key)

    @property
    def may_change(self) -> str:
        names = " ".join(type(part).__name__ for part in self._parts)
        return " and ".join(sorted(what for what, name in _CHANGES.items() if name.search(names)))

    @property
    def may_hide(self) -> bool:
        return any(re.search("Crop|Eras|Dropout", type(part).__name__) for part in self._parts)

    def check(self, samples: Sequence[Sample[Any]]) -> None:
        names = {type(part).__name__ for part in self._parts}
        if "Normalize" in names:
            raise InputError(
                f"{self.spec}: leave out Normalize. A corruption gives a picture, and the model "
                "normalises it itself."
            )
        if "AugraphyPipeline" in names and (mixing := names & {"BleedThrough", "BookBinding"}):
            raise InputError(
                f"{self.spec}: in a pipeline, {min(mixing)} mixes in pictures that came earlier, "
                "so the order would change the result. Chain it outside the pipeline."
            )

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        seeds = [int(self.random(context.seed, image).integers(2**31)) for image in sample.images]
        images = [self._call(*given)[0] for given in zip(sample.images, seeds, strict=True)]
        move = partial(self._moved, sample.image, seeds[0], images[0])
        moved = {box: move(box) for box in set(sample.boxes)}
        return replace(sample.with_images(images), boxes=tuple(map(moved.get, sample.boxes)))  # type: ignore[arg-type]

    def _call(self, pixels: Pixels, seed: int, mask: Mask = None) -> tuple[Pixels, Mask]:
        # Some change their input, and some their own settings.
        call = LIBRARIES[self._library].call
        with seeded_numpy(seed) if any(map(_is_users, self._parts)) else nullcontext():
            made, mask = call(deepcopy(self.transform), pixels.copy(), mask, seed)
        return _as_pixels(made), mask

    def _moved(self, pixels: Pixels, seed: int, made: Pixels, box: Box) -> Box:
        """By the same draws on a mask of the box. Dropped wherever that cannot be trusted."""
        library = LIBRARIES[self._library]
        if all(_is_among(part, library.moves_nothing) for part in self._parts):
            return box if made.shape == pixels.shape else _NO_BOX
        known = library.moves_nothing, library.moves_masks
        if not box.area or not all(_is_among(part, *known) for part in self._parts):
            return _NO_BOX
        mask = np.zeros(pixels.shape[:2], np.uint8)
        mask[int(box.y1) : int(np.ceil(box.y2)), int(box.x1) : int(np.ceil(box.x2))] = _MARK
        try:
            again, mask = self._call(pixels, seed, mask)
        except FAILURES:
            return _NO_BOX
        if mask is None or mask.shape != made.shape[:2] or not np.array_equal(again, made):
            return _NO_BOX
        pieces = cv2.connectedComponentsWithStats((mask == _MARK).astype(np.uint8))[2][1:]
        if not len(pieces) or pieces[:, 4].max() < 0.95 * pieces[:, 4].sum():
            return _NO_BOX  # It left the picture, or was cut up or mirrored into the border.
        left, top, width, height, _ = pieces[pieces[:, 4].argmax()].tolist()
        return Box(left, top, left + width, top + height)

    @cached_property
    def _library(self) -> str:
        return library_of(self.transform) or ""

    @cached_property
    def _parts(self) -> list[object]:
        """The transforms and functions that it is made of, itself included."""
        _described(self.transform, seen := dict[int, object]())
        return [part for part in seen.values() if callable(part) and not _is_helper(part)]

    @cached_property
    def _key(self) -> str:
        return key_of(sys.modules[self._library].__version__, _described(self.transform, {}))


def frozen_copy(transform: Any) -> Any:
    """Later edits do not reach it. It always applies, since most default to half of the images."""
    if not library_of(transform):
        raise InputError(
            f"{transform!r:.80} is no transform of {', '.join(LIBRARIES)}. Give an instance of "
            'one, or register a function with eyechart.register("corruption").'
        )
    copy = deepcopy(transform)
    if isinstance(vars(copy).get("p"), int | float):
        copy.p = 1.0
    return copy


def _is_users(part: object) -> bool:
    """Such code may move anything, and draw from any generator."""
    cls = type(part)
    return cls.__module__.partition(".")[0] not in LIBRARIES or "Lambda" in cls.__name__


def _is_among(part: object, *patterns: re.Pattern[str]) -> bool:
    if _is_users(part):
        return False
    names = [class_name(base) for base in type(part).__mro__ if base is not object]
    return any(pattern.fullmatch(name) for pattern in patterns for name in names)


def _is_helper(part: object) -> bool:
    """What a library keeps inside a transform to do its work. torchvision composes functions."""
    if inspect.isroutine(part):
        return (part.__module__ or "").startswith(("albumentations", "augraphy", "kornia"))
    return isinstance(part, type) or bool(_HELPERS.search(class_name(type(part))))


def _described(thing: Any, seen: dict[int, object]) -> object:
    """All of its settings as JSON values. A repr leaves some out, and holds addresses."""
    if isinstance(thing, list | tuple):
        return [_described(item, seen) for item in thing]
    if isinstance(thing, set | frozenset):
        return sorted(map(repr, thing))
    if isinstance(thing, Mapping):
        return {str(name): _described(value, seen) for name, value in thing.items()}
    if hasattr(type(thing), "__array__"):
        array = np.asarray(thing.detach().cpu() if hasattr(thing, "detach") else thing)
        return [array.shape, digest(array.tobytes())]
    if not callable(thing) and not library_of(thing):
        return repr(thing) if " at 0x" not in repr(thing) else code_identity(thing)
    if id(thing) in seen:
        return "again"
    seen[id(thing)] = thing
    if inspect.isroutine(thing) or isinstance(thing, type | partial):
        return [getattr(thing, "__qualname__", ""), code_identity(thing)]
    fields = getattr(thing, "__dict__", {})
    kept = {name: value for name, value in fields.items() if not _LEFT_BY_CALLS.fullmatch(name)}
    is_own = not type(thing).__module__.startswith(("torch", *LIBRARIES))
    return [type(thing).__qualname__, is_own and code_identity(type(thing)), _described(kept, seen)]


def _chosen(transform: object) -> Iterator[tuple[str, str]]:
    """The first two of its short settings that are not the default."""
    room = 2
    for name, parameter in inspect.signature(type(transform).__init__).parameters.items():
        text, default = (
            re.sub(r"[\[\]() ]|\.0\b", "", repr(value)).replace(",", "..")
            for value in (vars(transform).get(name), parameter.default)
        )
        is_set = text not in (default, f"{default}..{default}") and name != "p"
        if room and is_set and re.fullmatch(r"[-\d.]{1,14}", text):
            room -= 1
            yield name, text


def _as_pixels(made: Any) -> Pixels:
    if isinstance(made, tuple | list | dict):
        raise InputError(f"A transform must give one image, not a {type(made).__name__}.")
    if hasattr(made, "permute"):
        made = made.reshape(made.shape[-3:]).permute(1, 2, 0).squeeze(2).cpu().numpy()
    if isinstance(made, np.ndarray) and made.dtype.kind == "f":
        if not np.isfinite(made).all() or made.mean() > 2:
            raise InputError("A transform must give 8-bit values, or floats from 0 to 1.")
        made = (made.clip(0, 1) * 255).round().astype(np.uint8)
    return to_pixels(made)
