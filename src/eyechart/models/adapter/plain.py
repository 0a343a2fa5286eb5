"""The adapter for any other model: one request at a time, through transformers' own code."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from eyechart.core.calls import Attention, Request
from eyechart.core.errors import SampleError
from eyechart.core.models import Capability, Tokens
from eyechart.models.adapter.base import Adapter
from eyechart.models.adapter.decoder import OVERFLOW
from eyechart.models.adapter.self_check import self_check
from eyechart.models.adapter.vision import check_gradient, needs_gradient
from eyechart.runtime.loading import quiet
from eyechart.runtime.tensors import tensor_of


class PlainAdapter(Adapter):
    @cached_property
    def lacking(self) -> Mapping[Capability, str]:
        return self_check(self) if self.family.sees_images else {}

    def generate_tokens(self, requests: Sequence[Request]) -> list[tuple[int, Tokens] | Exception]:
        results: list[tuple[int, Tokens] | Exception] = []
        for request in requests:
            try:
                results.append(self._generate(request))
            except SampleError as error:
                results.append(error)
        return results

    @quiet()
    def logits(
        self, requests: Sequence[Request], replies: Sequence[Sequence[Tokens]]
    ) -> list[list[Tensor]]:
        found = []
        for request, several in zip(requests, replies, strict=True):
            inputs = self._traced_inputs(request)
            self._plan.plan_language_pass(len(requests) * inputs["input_ids"].shape[1])
            found.append([self._forced(inputs, reply) for reply in several])
            if several and any(map(needs_gradient, request.images)):
                check_gradient(found[-1][0])
        return found

    @quiet()
    @torch.no_grad()
    def attention(self, requests: Sequence[Request]) -> list[list[Attention]]:
        with self._eager():
            return [self._attention(request) for request in requests]

    @quiet()
    def _generate(self, request: Request) -> tuple[int, Tokens]:
        inputs, model = self._inputs(request), self.family.model
        length = inputs["input_ids"].shape[1]
        output = model.generate(
            **inputs,
            max_new_tokens=request.max_new_tokens,
            do_sample=False,
            num_beams=1,
            eos_token_id=self._chat.stops,
            logits_processor=[_refuse_overflow],
            return_dict_in_generate=False,
        )
        start = 1 if model.config.is_encoder_decoder else length
        return length, tuple(output[0, start:].tolist())

    def _inputs(self, request: Request) -> dict[str, Any]:
        family = self.family
        text = self._chat.render(request.turns)
        images = [Image.fromarray(view.pixels) for view in request.images]
        inputs = family.processor(
            text=[text],
            **{"images": [images]} if images else {},
            add_special_tokens=family.adds_special_tokens(text),
            return_tensors="pt",
        )
        self._check_length(inputs["input_ids"].shape[1])
        return family.on_device(inputs)

    def _traced_inputs(self, request: Request) -> dict[str, Any]:
        inputs, views = self._inputs(request), request.images
        if any(view.differentiable for view in views):
            # Zero where the images are 8-bit, but with the gradient of their preprocessing.
            change = self.family.smooth_change([tensor_of(view) for view in views], alone=True)
            pixels = inputs["pixel_values"]
            self._plan.plan_encoder_pass(self.family.patches(inputs))
            inputs["pixel_values"] = pixels + change.view_as(pixels).to(pixels)
        return inputs

    def _forced(self, inputs: dict[str, Any], reply: Tokens) -> Tensor:
        ids = inputs["input_ids"]
        more = ids.new_tensor([reply[:-1]])
        fills = {"input_ids": more, "attention_mask": torch.ones_like(more)}
        longer = {
            name: torch.cat([value, fills.get(name, torch.zeros_like(more))], dim=1)
            for name, value in inputs.items()
            if name in fills or name.endswith("token_type_ids")
        }
        output = self.family.model(**inputs | longer, use_cache=False, logits_to_keep=len(reply))
        logits: Tensor = output.logits[0, -len(reply) :].float()
        return logits

    def _attention(self, request: Request) -> list[Attention]:
        family, inputs = self.family, self._inputs(request)
        layers = family.model(**inputs, output_attentions=True, logits_to_keep=1).attentions
        weights = torch.stack([layer[0, :, -1].float().mean(0).cpu() for layer in layers])
        weights = weights[:, inputs["input_ids"][0].cpu() == family.image_token_id]
        images = [seen[0] for seen in self._vision.features([[view] for view in request.images])]
        parts = weights.split([len(image.embeddings) for image in images], dim=1)
        return [family.attention_map(*pair) for pair in zip(parts, images, strict=True)]

    @contextmanager
    def _eager(self) -> Iterator[None]:
        language = self.family.language_model
        before = language.config._attn_implementation
        language.set_attn_implementation("eager")
        try:
            yield
        finally:
            language.set_attn_implementation(before)


def _refuse_overflow(ids: Tensor, scores: Tensor) -> Tensor:
    if not scores.max().isfinite():
        raise SampleError(OVERFLOW)
    return scores
