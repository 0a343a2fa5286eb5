"""What the vision side hands to the language model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from eyechart.core.keys import digest

Integers: TypeAlias = NDArray[np.int64]
ImageInputs: TypeAlias = dict[str, Any]
"""What the image processor returns for one image. `pixel_values` is float32."""


@dataclass(frozen=True, eq=False)
class ImageFeatures:
    """One image as the language model gets it."""

    key: str
    """Equal for images that can stand in for each other, gradients included."""
    text: str
    """What takes the place of the image's placeholder in the prompt."""
    embeddings: Tensor
    """Image tokens × width."""
    layout: Mapping[str, Any]
    """What the processor said of the image besides its pixels, such as its grid."""
    size: tuple[int, int]
    """The width and height of the image before the processor."""


@dataclass(frozen=True, eq=False)
class PromptTokens:
    """Each array has an entry for each token."""

    ids: Integers
    positions: Integers
    """Axes × tokens: one axis, or three where images have positions in two dimensions."""
    last_visible: Integers
    """The index of the last token that each token sees: its own, under causal attention."""
    hashes: Integers
    """Prompts compute the same for as long as their hashes agree."""
    images: tuple[ImageFeatures, ...]
    slots: tuple[Integers, ...]
    """For each image, the indices of its tokens."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def prefix_length(self) -> int:
        """The length up to the end of the first image, which later prompts can reuse."""
        end = int(self.slots[0][-1]) + 1 if self.slots else 0
        return end if 0 < end < len(self) and self.last_visible[:end].max() < end else 0

    def followed_by(self, tokens: Sequence[int]) -> Self:
        more, steps = np.array(tokens, dtype=np.int64), np.arange(len(tokens))
        return replace(
            self,
            ids=np.concatenate([self.ids, more]),
            positions=np.hstack([self.positions, self.positions[:, -1:] + 1 + steps]),
            last_visible=np.concatenate([self.last_visible, len(self) + steps]),
            hashes=np.concatenate([self.hashes, more]),
        )


def hashes_of(
    ids: Integers,
    last_visible: Integers,
    images: Sequence[ImageFeatures],
    slots: Sequence[Integers],
) -> Integers:
    hashes = ids.copy()
    for image, places in zip(images, slots, strict=True):
        hashes[places] = _hash(image.key.encode())
    if last_visible[0]:  # The first token sees ahead, so it stands for all that it sees.
        hashes[0] = _hash(hashes[: last_visible[0] + 1].tobytes())
    return hashes


def _hash(content: bytes) -> int:
    """Negative, so that it is no token's id."""
    return -1 - int(digest(content)[:15], 16)
