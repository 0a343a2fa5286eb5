"""Grounding DINO. Text and image mix after the backbone, so only the backbone is shared."""

from typing import Any

import torch

from eyechart.detectors.base import TextDetector
from eyechart.runtime.kernels import tune_for_cpu


class _CachedBackbone(torch.nn.Module):
    """Stands in for the backbone, since the network's forward takes no ready features."""

    def __init__(self, backbone: Any) -> None:
        super().__init__()
        self.position_embedding = backbone.position_embedding
        self.output: tuple[list[Any], list[Any]] = [], []

    def forward(self, *_: torch.Tensor) -> tuple[list[Any], list[Any]]:
        features, positions = self.output
        return features, list(positions)  # The network appends to the list.


class GroundingDino(TextDetector):
    threshold = 0.4

    def __init__(self, network: Any, processor: Any) -> None:
        super().__init__(network, processor)
        tune_for_cpu(network, None)
        self._backbone = network.model.backbone
        self._cached = network.model.backbone = _CachedBackbone(self._backbone)

    def _encode(self, inputs: Any) -> Any:
        return inputs, self._backbone(inputs.pixel_values, inputs.pixel_mask)

    def _predict(self, encoded: Any, question: str) -> Any:
        inputs, self._cached.output = encoded
        # Words attend to each other only inside a phrase that "." or "?" closes.
        text = question.strip().lower()
        closed = text if text.endswith((".", "?")) else f"{text}."
        return self._network(**inputs, **self._tokens([closed], self._network.config.max_text_len))
