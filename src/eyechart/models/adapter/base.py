"""What the packed and the plain adapter have in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from eyechart.core.calls import Attention, Finish, Reply, Request, without_thoughts
from eyechart.core.errors import SampleError
from eyechart.core.images import Pixels
from eyechart.core.models import Capability, Runtime, Tokens
from eyechart.core.views import Picture, View
from eyechart.models.adapter.chat import ChatTemplate
from eyechart.models.adapter.families import Family
from eyechart.models.adapter.memory_plan import MemoryPlan
from eyechart.models.adapter.vision import ImageEncoder
from eyechart.models.facts import ROOM_TO_THINK
from eyechart.runtime.kernels import tune_for_cpu

_TYPICAL_TEXT_TOKENS = 64


class Adapter(ABC):
    """A `Differentiable` model that has the `attention` and `canvas` capabilities too."""

    def __init__(
        self, family: Family, runtime: Runtime, checkpointing: bool | None, reasoning_tokens: int
    ) -> None:
        family.model.eval().requires_grad_(False)
        tune_for_cpu(family.model, family.tower if family.packs() else None)
        self.family = family
        self._runtime = runtime
        self._chat = ChatTemplate(family)
        self._room = reasoning_tokens or (ROOM_TO_THINK if self._chat.open_thought else 0)
        self._plan = MemoryPlan(family, checkpointing)
        self._vision = ImageEncoder(family, self._plan)

    @abstractmethod
    def generate_tokens(self, requests: Sequence[Request]) -> list[tuple[int, Tokens] | Exception]:
        """The length of each prompt, and its reply with the token that stopped it."""

    @abstractmethod
    def logits(
        self, requests: Sequence[Request], replies: Sequence[Sequence[Tokens]]
    ) -> list[list[Tensor]]: ...

    @abstractmethod
    def attention(self, requests: Sequence[Request]) -> list[list[Attention]]: ...

    @property
    def lacking(self) -> Mapping[Capability, str]:
        """The capabilities that turned out not to work, and why."""
        return {}

    @property
    def batch_size(self) -> int:
        return self._runtime.batch_size or self._plan.batch_size(*self._typical_request)

    @property
    def gradient_batch_size(self) -> int:
        return self._runtime.batch_size or self._plan.gradient_batch_size(*self._typical_request)

    @property
    def device(self) -> str:
        return str(self.family.device)

    @property
    def loss_scale(self) -> float:
        return 1024.0 if self.family.dtype == torch.float16 else 1.0

    def generate(self, requests: Sequence[Request]) -> list[Reply | Exception]:
        replies = self._replies(requests, self._room)
        # Some models open their thoughts themselves, which only a reply shows.
        thinking = [n for n, reply in enumerate(replies) if _is_cut_after_thoughts(reply)]
        if thinking and not self._room:
            again = self._replies([requests[n] for n in thinking], ROOM_TO_THINK)
            for number, reply in zip(thinking, again, strict=True):
                replies[number] = reply
        return replies

    def answer_tokens(self, text: str) -> Tokens:
        return self._chat.answer_tokens(text)

    def token_text(self, tokens: Sequence[int]) -> str:
        return self._chat.text(tokens)

    def embed(self, images: Sequence[View]) -> list[Tensor]:
        return self._vision.embed(images)

    def canvas(self, pixels: Pixels) -> Pixels:
        """The image at the model's input size, so that its own resizing changes nothing more."""
        return self.family.canvas(pixels)

    def resized_size(self, width: int, height: int) -> tuple[int, int]:
        """The width and height of that canvas."""
        return self.family.canvas_size(width, height)

    def _replies(self, requests: Sequence[Request], room: int) -> list[Reply | Exception]:
        results = self.generate_tokens(
            [replace(request, max_new_tokens=request.max_new_tokens + room) for request in requests]
        )
        return [r if isinstance(r, Exception) else self._reply(*r) for r in results]

    def _reply(self, prompt_length: int, tokens: Tokens) -> Reply:
        finish: Finish = "stop" if tokens[-1] in self._chat.stops else "length"
        text = self._chat.open_thought + self.token_text(tokens)
        return Reply(text, prompt_length, len(tokens), finish)

    def _check_length(self, tokens: int) -> None:
        text = self.family.model.config.get_text_config()
        context = getattr(text, "max_position_embeddings", None)
        if context and tokens > context:
            raise SampleError(
                f"The prompt takes {tokens:,} tokens, and the model's context holds {context:,}. "
                "Use a shorter text, fewer images, or tiles=off."
            )

    @cached_property
    def _typical_request(self) -> tuple[int, int]:
        """The patches and tokens of a question about a photo."""
        if self.family.tower is None or not self.family.packs():
            return 1024, 4 * _TYPICAL_TEXT_TOKENS
        inputs = self.family.inputs(View(Picture(np.zeros((480, 640, 3), np.uint8))), alone=True)
        tokens = self.family.count_image_tokens(self.family.image_text(inputs))
        return self.family.patches(inputs), tokens + _TYPICAL_TEXT_TOKENS


def _is_cut_after_thoughts(reply: Reply | Exception) -> bool:
    if isinstance(reply, Exception) or reply.finish != "length":
        return False
    return without_thoughts(reply.text) != reply.text
