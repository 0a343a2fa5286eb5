"""Samples and data sets."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self

from typing_extensions import TypeVar

from eyechart.core.boxes import Box
from eyechart.core.component import Component
from eyechart.core.images import ImageSource

SHORT_ANSWER = "\nAnswer the question using a single word or phrase."
CAPTION_REQUEST = "Provide a one-sentence caption for the provided image."
ROTATION_OF = "rotation_of"
"""The column that the copies of a question share, whose options are rotated."""

ImageT = TypeVar("ImageT", default=ImageSource, covariant=True)
"""Undecoded in a data set, and `Pixels` by the time a perturbation sees it."""
T = TypeVar("T")
_CHANGEABLE = ("question", "instruction", "system", "answers", "options", "boxes", "target")


@dataclass(frozen=True, slots=True)
class Sample(Generic[ImageT]):
    id: str
    image: ImageT
    """The first image. Boxes lie on it, and crops are cut from it."""
    question: str
    """For a caption, the request for one."""
    answers: tuple[str, ...] = ()
    """The references, if any: answers or captions. With options, the text of the right ones."""
    instruction: str = SHORT_ANSWER
    """Follows the question in the prompt: the lettered options, and how to answer."""
    options: tuple[str, ...] = ()
    boxes: tuple[Box, ...] = ()
    """As the data gives them; they are clipped once the image's size is known."""
    max_new_tokens: int = 32
    is_caption: bool = False
    columns: Mapping[str, str] = field(default_factory=dict)
    """The data's other columns, for `table --by`."""
    more_images: tuple[ImageT, ...] = ()
    marks_images: bool = False
    """Whether `<image N>` in the prompt stands for the Nth image."""
    system: str = ""
    fields: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The references of each field of a JSON reply."""
    target: str | None = None
    """The answer that a perturbation plants or aims at."""

    @property
    def images(self) -> tuple[ImageT, ...]:
        return self.image, *self.more_images

    def with_images(self, images: Iterable[T]) -> "Sample[T]":
        changed: Any = self
        first, *more = images
        return replace(changed, image=first, more_images=tuple(more))  # type: ignore[no-any-return]

    def changes_from(self, before: "Sample[Any]") -> dict[str, Any] | None:
        """What a perturbation changed besides the images, as JSON values."""
        changed = (name for name in _CHANGEABLE if getattr(self, name) != getattr(before, name))
        return json.loads(json.dumps({n: getattr(self, n) for n in changed}, default=float)) or None

    def with_changes(self, changes: Mapping[str, Any] | None) -> Self:
        if not changes:
            return self
        values: Any = {n: tuple(v) if isinstance(v, list) else v for n, v in changes.items()}
        values["boxes"] = tuple(Box(*box) for box in values.get("boxes", self.boxes))
        values["fields"] = {n: tuple(v) for n, v in values.get("fields", self.fields).items()}
        return replace(self, **values)


@dataclass(frozen=True, slots=True)
class DrawnSample:
    """A sample of a study, with the keys that name its results."""

    sample: Sample
    position: int
    """Its place in the split."""
    image_keys: tuple[str, ...]
    sizes: tuple[tuple[int, int], ...]
    prompt_key: str
    """Covers the images and the prompt: all that a plain answer depends on."""
    key: str
    """Covers the references and the boxes too."""

    @property
    def image_key(self) -> str:
        return "".join(self.image_keys)


@dataclass(frozen=True)
class DataSet:
    name: str
    samples: Sequence[Sample]
    """The whole split. Ids are unique."""
    metric: str
    """The spec of its standard metric."""


class DataSource(Component):
    name: str | None = None
    """Overrides what tables call this data set."""
    metric: str | None = None
    """Overrides its standard metric."""

    @abstractmethod
    def load(self) -> DataSet:
        """Read the annotations, and decode no image. Raises InputError."""
