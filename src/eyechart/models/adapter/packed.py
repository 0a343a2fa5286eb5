"""The fast adapter: each image is encoded once, and prompts share their prefixes."""

import itertools
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from eyechart.core.calls import Attention, Request
from eyechart.core.errors import SampleError
from eyechart.core.models import Runtime, Tokens
from eyechart.models.adapter.base import Adapter
from eyechart.models.adapter.decoder import Decoder
from eyechart.models.adapter.families import Family
from eyechart.models.adapter.prompts import ImageFeatures, PromptTokens, hashes_of


class PackedAdapter(Adapter):
    def __init__(
        self, family: Family, runtime: Runtime, checkpointing: bool | None, reasoning_tokens: int
    ) -> None:
        super().__init__(family, runtime, checkpointing, reasoning_tokens)
        self._decoder = Decoder(family, self._plan, self._chat.stops)

    def generate_tokens(self, requests: Sequence[Request]) -> list[tuple[int, Tokens] | Exception]:
        results: dict[int, tuple[int, Tokens] | Exception] = {}
        prompts: dict[int, PromptTokens] = {}
        for index, images in enumerate(self._vision.features([r.images for r in requests])):
            try:
                prompts[index] = self._prompt(requests[index], images)
            except SampleError as error:
                results[index] = error
        limits = [requests[index].max_new_tokens for index in prompts]
        replies = self._decoder.generate(list(prompts.values()), limits)
        for (index, prompt), reply in zip(prompts.items(), replies, strict=True):
            results[index] = reply if isinstance(reply, Exception) else (len(prompt), tuple(reply))
        return [results[index] for index in range(len(requests))]

    def logits(
        self, requests: Sequence[Request], replies: Sequence[Sequence[Tokens]]
    ) -> list[list[Tensor]]:
        prompts = self._prompts(requests, tensors=True)
        repeated = [p for p, several in zip(prompts, replies, strict=True) for _ in several]
        flat = iter(self._decoder.logits(repeated, list(itertools.chain(*replies))))
        return [[next(flat) for _ in several] for several in replies]

    def attention(self, requests: Sequence[Request]) -> list[list[Attention]]:
        prompts = self._prompts(requests, tensors=False)
        return [
            [
                self.family.attention_map(weights[:, slots.tolist()], image)
                for image, slots in zip(prompt.images, prompt.slots, strict=True)
            ]
            for prompt, weights in zip(prompts, self._decoder.attention(prompts), strict=True)
        ]

    def _prompts(self, requests: Sequence[Request], tensors: bool) -> list[PromptTokens]:
        seen = self._vision.features([request.images for request in requests], tensors)
        return [self._prompt(r, images) for r, images in zip(requests, seen, strict=True)]

    def _prompt(self, request: Request, images: Sequence[ImageFeatures]) -> PromptTokens:
        family = self.family
        text = self._chat.render(request.turns)
        if images:
            first, *rest = text.split(family.placeholder)
            if len(rest) != len(images):
                raise SampleError(
                    f"The model's chat template placed {len(rest)} of {len(images)} images."
                )
            text = first + "".join(s.text + after for s, after in zip(images, rest, strict=True))
        ids = np.array(family.tokenize(text), dtype=np.int64)
        self._check_length(len(ids))
        slots = []
        if images:
            ends = np.cumsum([len(image.embeddings) for image in images])
            slots = np.split(np.flatnonzero(ids == family.image_token_id), ends[:-1])
        last_visible = family.last_visible(ids)
        hashes = hashes_of(ids, last_visible, images, slots)
        positions = family.positions(ids, images)
        return PromptTokens(ids, positions, last_visible, hashes, tuple(images), tuple(slots))
