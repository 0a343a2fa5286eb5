"""How to call a transform of Albumentations, Augraphy, Kornia or torchvision, repeatably.

None of them is imported until a user hands over one of its objects.
"""

import random
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import cv2
import numpy as np

from eyechart.core.images import Pixels

Mask: TypeAlias = Any
"""Rows × columns of 8-bit labels, or None."""

_GLOBAL_GENERATORS = threading.RLock()


class Library(NamedTuple):
    call: Callable[[Any, Pixels, Mask, int], tuple[Any, Mask]]
    """From a transform, an image, a mask and a seed, to the changed image and mask."""
    moves_masks: re.Pattern[str]
    """Matches the full name of a class, or of one of its bases, that treats a mask as its image."""
    moves_nothing: re.Pattern[str]


def _albumentations(transform: Any, pixels: Pixels, mask: Mask, seed: int) -> tuple[Any, Mask]:
    transform.set_random_seed(seed)
    cv2.setRNGSeed(seed)
    made = transform(image=pixels, **({} if mask is None else {"mask": mask}))
    return made["image"], made.get("mask")


def _augraphy(transform: Any, pixels: Pixels, mask: Mask, seed: int) -> tuple[Any, Mask]:
    with seeded_numpy(seed):
        _numba_seeder()(seed)
        cv2.setRNGSeed(seed)
        made = transform(pixels[..., ::-1].copy(), **({} if mask is None else {"mask": mask}))
    while isinstance(made, tuple):  # A sequence also gives its members.
        made = made[0]
    image, mask, *_ = made if isinstance(made, list) else (made, None)
    image = np.clip(image, 0, 255).astype(np.uint8)
    return image[..., 2::-1] if image.ndim == 3 else image, mask


def _kornia(transform: Any, pixels: Pixels, mask: Mask, seed: int) -> tuple[Any, Mask]:
    import torch

    image = torch.from_numpy(pixels).permute(2, 0, 1)[None].contiguous() / 255
    with _seeded_torch(seed):
        made = transform(image)
        if mask is None:
            return made, None
        together = sys.modules["kornia.augmentation"].AugmentationSequential
        wrapped = together(transform, data_keys=["input", "mask"])
        torch.default_generator.manual_seed(seed)
        made, moved = wrapped(image, torch.from_numpy(mask)[None, None].float())
    return made, moved[0, 0].round().numpy()


def _torchvision(transform: Any, pixels: Pixels, mask: Mask, seed: int) -> tuple[Any, Mask]:
    import torch
    from PIL import Image
    from torchvision import tv_tensors

    def applied(image: object) -> tuple[Any, Mask]:
        with _seeded_torch(seed):
            if mask is None:
                return transform(image), None
            made, moved = transform(image, tv_tensors.Mask(torch.from_numpy(mask)))
            return made, moved.numpy()

    try:
        return applied(torch.from_numpy(pixels).permute(2, 0, 1))
    except TypeError:  # A pipeline with ToTensor starts from a PIL image.
        return applied(Image.fromarray(pixels))


LIBRARIES = {
    "albumentations": Library(
        _albumentations,
        re.compile(r".*\.(DualTransform|BaseCompose)"),
        re.compile(r".*\.ImageOnlyTransform"),
    ),
    "augraphy": Library(
        _augraphy,
        re.compile(r".*\.(Geometric|Folding|Squish|SectionShift|Rescale)"),
        re.compile(
            r".*\.(?!BookBinding|GlitchEffect|InkShifter|PageBorder|Faxify|Geometric|Folding"
            r"|Squish|SectionShift|Rescale|Augmentation$)\w+"
        ),
    ),
    "kornia": Library(
        _kornia,
        re.compile(r".*\.(GeometricAugmentationBase2D|AugmentationSequential)"),
        re.compile(r".*\.IntensityAugmentationBase2D"),
    ),
    "torchvision": Library(
        _torchvision,
        re.compile(r".*\.v2\._(geometry|container)\.\w+"),
        re.compile(
            r".*\.(v2\._color\.\w+|ColorJitter|Gaussian\w+|(Random)?Grayscale|JPEG|To[A-Z]\w+"
            r"|Random(Invert|Posterize|Solarize|AdjustSharpness|Autocontrast|Equalize|Erasing)"
            r"|Compose|RandomApply|RandomChoice|RandomOrder|PILToTensor|ConvertImageDtype)"
        ),
    ),
}


def library_of(thing: object) -> str | None:
    """Also for an object of a user's subclass, and for torch's Sequential of transforms."""
    packages = (base.__module__.partition(".")[0] for base in type(thing).__mro__)
    if found := next((package for package in packages if package in LIBRARIES), None):
        return found
    is_sequential = class_name(type(thing)) == "torch.nn.modules.container.Sequential"
    return next(filter(None, map(library_of, thing)), None) if is_sequential else None  # type: ignore[call-overload]


def class_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"


@contextmanager
def _seeded_torch(seed: int) -> Iterator[None]:
    import torch

    with _GLOBAL_GENERATORS, torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(seed)
        yield


@contextmanager
def seeded_numpy(seed: int) -> Iterator[None]:
    with _GLOBAL_GENERATORS:
        before = random.getstate(), np.random.get_state()
        _seed(seed)
        try:
            yield
        finally:
            random.setstate(before[0])
            np.random.set_state(before[1])


def _seed(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)


@cache
def _numba_seeder() -> Callable[[int], None]:
    """Compiled code has generators of its own, one for each thread."""
    numba = sys.modules["numba"]
    compiled = numba.njit(_seed)

    def seed_one_thread(seed: int) -> None:
        numba.set_num_threads(1)
        compiled(seed)

    return seed_one_thread
