"""What a strategy is: a step from one query to the next, on the way to an answer."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from eyechart.core.boxes import Box
from eyechart.core.calls import Reply, Request, Steps, Turn
from eyechart.core.component import Component
from eyechart.core.errors import InputError
from eyechart.core.images import Pixels
from eyechart.core.keys import key_of, random_for
from eyechart.core.models import ModelInfo, NestedModel
from eyechart.core.samples import Sample
from eyechart.core.views import View


@dataclass(frozen=True)
class Query:
    """What the model is about to be asked."""

    image: View
    question: str
    instruction: str
    max_new_tokens: int
    model: ModelInfo
    seed_key: str
    """Stands for the seed and the sample, and is the same in every condition."""
    true_boxes: tuple[Box, ...] = ()
    resized_size: Callable[[int, int], tuple[int, int]] | None = None
    """The size at which the model sees an image, if it has the `canvas` capability."""
    more_images: tuple[View, ...] = ()
    marks_images: bool = False
    system: str = ""
    options: tuple[str, ...] = ()

    preamble: str = ""
    """Goes before the question."""
    history: tuple[Turn, ...] = ()
    """Earlier turns. If they hold an image, the last turn has only the crops."""
    crops: tuple[View, ...] = ()
    boxes: tuple[Box, ...] = ()
    """The regions found, the locator's first."""
    box_unread: bool = False

    @property
    def prompt(self) -> str:
        return self.preamble + self.question + self.instruction

    @property
    def images(self) -> tuple[View, ...]:
        return self.image, *self.more_images

    def asking(self, *turns: Turn) -> tuple[Turn, ...]:
        """A conversation, after the system message."""
        return (Turn("system", self.system), *turns) if self.system else turns

    def request(self) -> Request:
        """The request whose reply is the answer."""
        last = Turn("user", self.prompt, (*self.images, *self.crops), self.marks_images)
        if any(turn.images for turn in self.history):
            last = Turn("user", self.prompt, self.crops)
        return Request(self.asking(*self.history, last), self.max_new_tokens, final=True)

    def filtered(
        self, apply: Callable[[Pixels], Pixels], smooth: Callable[[Any], Any] | None = None
    ) -> Query:
        """The same query with every image filtered. `smooth` does the same to a tensor."""
        first, *more = (view.filter(apply, smooth) for view in self.images)
        return replace(self, image=first, more_images=tuple(more))

    def random(self, *purpose: object) -> np.random.Generator:
        return random_for([self.seed_key, *purpose])


class Strategy(Component):
    crops: ClassVar[bool] = False
    """Whether it cuts regions out. It then needs the full image, and only a strategy that
    answers can follow it."""
    answers: ClassVar[bool] = False
    """Whether it gives the answer itself, and so ends its chain."""

    @property
    def is_control(self) -> bool:
        """Whether it is there to be compared with, and is nothing that one could deploy."""
        return False

    def check(self, model: ModelInfo, samples: Sequence[Sample]) -> None:
        """Raise InputError if it cannot run on this model or data."""

    @abstractmethod
    def apply(self, query: Query) -> Query | str | Steps[Query | str]:
        """The next query, or the answer itself if it has asked the model on its own."""


class Rewriter(Strategy):
    """Has a language model reword the question, once, before any image is asked about."""

    llm: NestedModel

    @abstractmethod
    def request(self, question: str) -> Request: ...

    @abstractmethod
    def read(self, reply: Reply) -> str:
        """The new question. Raises SampleError if there is none."""

    def apply(self, query: Query) -> Query:
        return query  # The engine has already put the stored rewrite in.


@dataclass(frozen=True)
class Chain:
    """Strategies joined by `+`. The empty chain is `direct`."""

    links: tuple[Strategy, ...] = ()

    @property
    def spec(self) -> str:
        return "+".join(link.spec for link in self.links) or "direct"

    @property
    def crops(self) -> bool:
        return any(link.crops for link in self.links)

    @property
    def rewriter(self) -> Rewriter | None:
        return next((link for link in self.links if isinstance(link, Rewriter)), None)

    def identity(self) -> str:
        return key_of([link.identity() for link in self.links])

    def run(self, query: Query) -> Steps[tuple[Query, str]]:
        """The last query, and the answer."""
        for link in self.links:
            step = link.apply(query)
            outcome = (yield from step) if isinstance(step, Generator) else step
            if isinstance(outcome, str):
                if link is not self.links[-1]:
                    raise InputError(f"In {self.spec}, {link.spec} answers, so it must come last.")
                return query, outcome
            query = outcome
        reply: Reply = yield query.request()
        return query, reply.text
