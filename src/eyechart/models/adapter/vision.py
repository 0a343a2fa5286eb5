"""The vision side: from views to image features, once for each image."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from eyechart.core.errors import InputError
from eyechart.core.views import View
from eyechart.models.adapter.families import Family
from eyechart.models.adapter.memory_plan import MemoryPlan
from eyechart.models.adapter.prompts import ImageFeatures, ImageInputs
from eyechart.models.lru import LruCache

_Shown = tuple[View, bool]
"""A view, and whether it is the only image of its request."""


def needs_gradient(view: View) -> bool:
    tensor = view.picture.tensor
    return tensor is not None and tensor.requires_grad and torch.is_grad_enabled()


def check_gradient(output: Tensor) -> None:
    if not output.requires_grad:
        raise InputError(
            "No gradient reaches the image: the model runs its vision encoder under "
            "torch.no_grad() or detaches its output. Remove that, or make the attack on another "
            "model with source=."
        )


class ImageEncoder:
    def __init__(self, family: Family, plan: MemoryPlan) -> None:
        self._family = family
        self._plan = plan
        self._cache: LruCache[ImageFeatures] = LruCache(plan.feature_bytes)
        self._embeddings: LruCache[Tensor] = LruCache(plan.feature_bytes // 4)

    def features(
        self, requests: Sequence[Sequence[View]], tensors: bool = False
    ) -> list[list[ImageFeatures]]:
        """For the images of each request. With `tensors`, differentiable views are used as such."""
        keys: list[list[str]] = []
        found: dict[str, ImageFeatures] = {}
        exact: dict[str, _Shown] = {}
        traced: dict[str, _Shown] = {}
        for views in requests:
            alone = len(views) == 1 or not self._family.treats_lone_images_apart
            keys.append([])
            for view in views:
                if tensors and view.differentiable:
                    key = f"{id(view.picture)}:{view.edits}:{alone}"
                    traced[key] = view, alone
                elif cached := self._cache.get(key := f"{view.key}:{alone}"):
                    found[key] = cached
                else:
                    exact[key] = view, alone
                keys[-1].append(key)
        for image in self._encoded(exact, self._inputs(exact.values(), tensors=False)):
            found[image.key] = image
            self._remember(image, image.key)
        for image in self._encoded(traced, self._inputs(traced.values(), tensors=True)):
            found[image.key] = image
            self._after_tracing(image, *traced[image.key])
        return [[found[key] for key in request] for request in keys]

    def embed(self, views: Sequence[View]) -> list[Tensor]:
        """Several attacks start from one clean image, so 8-bit images are embedded once."""
        keys = [str(id(view)) if view.differentiable else view.key for view in views]
        found = {key: self._embeddings.get(key) for key in keys}
        new = {key: (v, True) for key, v in zip(keys, views, strict=True) if found[key] is None}
        waiting = iter(new.items())
        for batch in self._batches(self._inputs(new.values(), tensors=True)):
            for embedding in self._encode(batch)[0].flatten(0, -2).float().chunk(len(batch)):
                key, (view, _) = next(waiting)
                found[key] = embedding
                if needs_gradient(view):
                    check_gradient(embedding)
                elif not view.differentiable:
                    self._embeddings.put(key, embedding.clone(), embedding.nbytes)
        return [cast(Tensor, found[key]) for key in keys]

    def _inputs(self, shown: Iterable[_Shown], tensors: bool) -> Iterable[ImageInputs]:
        family = self._family
        if not tensors:  # Lazily: pixels are held a batch at a time, and a GPU works meanwhile.
            return (family.inputs(view, alone) for view, alone in shown)
        inputs = [
            (family.traced_inputs if view.differentiable else family.inputs)(view, alone)
            for view, alone in shown
        ]
        if inputs:
            self._plan.plan_encoder_pass(sum(map(family.patches, inputs)))
        return inputs

    def _encoded(
        self, shown: Mapping[str, _Shown], inputs: Iterable[ImageInputs]
    ) -> Iterator[ImageFeatures]:
        waiting = iter(shown.items())
        for batch in self._batches(inputs):
            texts = [self._family.image_text(one) for one in batch]
            counts = [self._family.count_image_tokens(text) for text in texts]
            features = self._encode(batch)[1].split(counts)
            for one, text, part in zip(batch, texts, features, strict=True):
                key, (view, _) = next(waiting)
                layout = {name: value for name, value in one.items() if "pixel" not in name}
                yield ImageFeatures(key, text, part, layout, view.size)

    def _batches(self, inputs: Iterable[ImageInputs]) -> Iterator[list[ImageInputs]]:
        """Runs of images of one shape, up to the size that the encoder likes."""
        batch: list[ImageInputs] = []
        for one in inputs:
            pixels = one["pixel_values"]
            fits = (len(batch) + 1) * pixels.numel() <= self._plan.encoder_pixels
            if batch and not (fits and pixels.shape == batch[0]["pixel_values"].shape):
                yield batch
                batch = []
            batch.append(one)
        if batch:
            yield batch

    def _after_tracing(self, image: ImageFeatures, view: View, alone: bool) -> None:
        if needs_gradient(view):
            check_gradient(image.embeddings)
        # An attack confirms a break by decoding the same 8-bit image: spare it the encoder.
        tensor = view.picture.tensor
        assert tensor is not None
        levels = (tensor.detach() * 255).permute(1, 2, 0).cpu().numpy()
        if view.picture.clean is None and np.abs(levels - view.picture.pixels).max() < 1e-3:
            self._remember(image, f"{view.key}:{alone}")

    def _remember(self, image: ImageFeatures, key: str) -> None:
        # A copy, so that the entry does not hold on to its whole batch.
        kept = replace(image, key=key, embeddings=image.embeddings.detach().clone())
        self._cache.put(key, kept, kept.embeddings.nbytes + len(kept.text) + 2048)

    def _encode(self, batch: Sequence[ImageInputs]) -> tuple[Tensor, Tensor]:
        if len(batch) == 1:
            return self._family.encode(batch[0])
        placed = [self._family.on_device(one) for one in batch]
        names = [name for name, value in placed[0].items() if isinstance(value, Tensor)]
        return self._family.encode({n: torch.cat([one[n] for one in placed]) for n in names})
