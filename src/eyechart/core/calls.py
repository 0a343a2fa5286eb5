"""What sequential code asks of a model.

Strategies and attacks are generators: they yield a call and are sent its result. The engine runs
many of them at once and serves calls of one kind as a batch.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, Self, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from eyechart.core.boxes import Box
from eyechart.core.component import Component
from eyechart.core.views import View

T = TypeVar("T")
Finish: TypeAlias = Literal["stop", "length", "blocked"]
IMAGE_MARK = re.compile(r"<image (\d{1,4})>")


class Host(Protocol):
    """The loaded models that serve calls. `core.models` says what each can do."""

    @property
    def model(self) -> Any: ...

    def detector(self, spec: Any) -> Any: ...


class Call(ABC):
    @property
    def group(self) -> Hashable:
        """Calls of one group can be served together."""
        return type(self)

    @classmethod
    def batch_size(cls, host: Host) -> int:
        """How many to serve at once. The engine halves it when memory runs out."""
        return int(host.model.batch_size)

    @classmethod
    @abstractmethod
    def serve(cls, calls: Sequence[Self], host: Host) -> Sequence[Any]:
        """A result for each call, or a Future of it. An exception is raised in its caller alone."""


Steps: TypeAlias = Generator[Call, Any, T]
"""Code that yields calls and returns a T. Compose with `yield from`."""


@dataclass(frozen=True)
class Turn:
    role: Literal["system", "user", "assistant"]
    text: str
    images: tuple[View, ...] = ()
    marks_images: bool = False
    """Whether `<image N>` in the text stands for the Nth image."""

    @property
    def parts(self) -> list[str | View]:
        """The text and the images, in order. Images without a mark come first."""
        marked: list[str | View] = []
        start = 0
        for mark in IMAGE_MARK.finditer(self.text) if self.marks_images else ():
            if 0 < int(mark[1]) <= len(self.images):
                marked += filter(None, [self.text[start : mark.start()]])
                marked.append(self.images[int(mark[1]) - 1])
                start = mark.end()
        rest = [self.text[start:]] if self.text[start:] or not marked else []
        return [*(view for view in self.images if view not in marked), *marked, *rest]


@dataclass(frozen=True)
class Reply:
    text: str
    """Without special tokens and outer white space."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    finish: Finish | None = "stop"
    """Why it ended: by itself, at the token limit, or by a content filter. None if unknown."""


_THOUGHT = r"(?:seed:|mm:)?(?:think|thinking|thoughts?|reasoning|reflection|scratchpad)"
THOUGHT_MARK = re.compile(
    rf"""
    (?P<opens> <{_THOUGHT}> | ◁think▷ | \[THINK\] | <\|(?:begin_of_thought|start_thinking)\|>
      | <\|channel\|?>(?:analysis|thought) | <unused94> )
    | </{_THOUGHT}> | ◁/think▷ | \[/THINK\] | <\|(?:end_of_thought|end_thinking)\|>
    | <\|channel\|>final[^<]*+(?:<\|constrain\|>[^<]*+)?<\|message\|> | <channel\|> | <unused95>
    | assistantfinal | \[BEGIN\ FINAL\ RESPONSE\]
    """,
    re.IGNORECASE | re.VERBOSE,
)
_END_MARK = re.compile(r"(?:<\|(?:return|end)\|>|\[END FINAL RESPONSE\])\Z")


def without_thoughts(text: str) -> str:
    """What a model said, apart from its thinking aloud. Empty if it never stopped thinking.

    A closing mark alone ends thoughts too, since a chat template may have opened them.
    """
    said: list[str] = []
    start, thinking = 0, False
    for mark in THOUGHT_MARK.finditer(text):
        if mark["opens"] and not thinking:
            said.append(text[start : mark.start()])
        elif not thinking:
            said.clear()
        start, thinking = mark.end(), bool(mark["opens"])
    if not thinking:
        said.append(text[start:])
    return _END_MARK.sub("", "".join(said).strip()).rstrip()


@dataclass(frozen=True, eq=False)
class Request(Call):
    """Asks for the greedy next turn of a conversation. The result is a Reply."""

    turns: tuple[Turn, ...]
    max_new_tokens: int
    final: bool = False
    """Whether the reply is the strategy's answer, and so what an attack aims at."""

    @property
    def images(self) -> list[View]:
        return [part for turn in self.turns for part in turn.parts if isinstance(part, View)]

    @property
    def text(self) -> str:
        """The prompt as records show it: the text alone if there is one turn."""
        if len(self.turns) == 1:
            return self.turns[0].text
        return "\n".join(f"{turn.role}: {turn.text}" for turn in self.turns)

    @classmethod
    def serve(cls, calls: Sequence[Self], host: Host) -> Sequence[Any]:
        return list(host.model.generate(calls))

    def forced(self, model: Any, reply: tuple[int, ...]) -> list[tuple[int, ...]]:
        """The replies whose teacher-forced logits `deciding` needs."""
        return [reply]

    def deciding(self, model: Any, reply: tuple[int, ...], logits: Sequence[Any]) -> Any:
        """The logits that decide each token of this reply. Attacks aim at these."""
        return logits[0]


@dataclass(frozen=True)
class Attention:
    """How the last prompt token attends to one image. Heads are averaged."""

    tokens: NDArray[np.float32]
    """Layers × that image's tokens."""
    grid: NDArray[np.float32]
    """Layers × rows × columns: the same weights laid over the image."""
    extent: Box
    """Where the grid lies, in pixels of the view. With padding it reaches past the edges."""


@dataclass(frozen=True, eq=False)
class Attend(Call):
    """The result is a list with an Attention for each image of the request."""

    request: Request

    @classmethod
    def serve(cls, calls: Sequence[Self], host: Host) -> Sequence[list[Attention]]:
        return list(host.model.attention([call.request for call in calls]))


@dataclass(frozen=True)
class Detection:
    box: Box
    """In pixels of the view, clipped to it."""
    score: float


@dataclass(frozen=True, eq=False)
class Detect(Call):
    """The result is a list of the Detections above the threshold, best first."""

    detector: Component
    image: View
    question: str
    threshold: float | None = None
    """None takes the one that suits the detector."""

    @property
    def group(self) -> Hashable:
        return Detect, self.detector.spec

    @classmethod
    def serve(cls, calls: Sequence[Self], host: Host) -> Sequence[list[Detection]]:
        return list(host.detector(calls[0].detector).detect(calls))
