"""Samples and data sets."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic

from typing_extensions import TypeVar

from eyechart.core.boxes import Box
from eyechart.core.component import Component
from eyechart.core.images import ImageSource

SHORT_ANSWER = "\nAnswer the question using a single word or phrase."
CAPTION_REQUEST = "Provide a one-sentence caption for the provided image."

ImageT = TypeVar("ImageT", default=ImageSource, covariant=True)
"""Undecoded in a data set, and `Pixels` by the time a perturbation sees it."""
T = TypeVar("T")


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
