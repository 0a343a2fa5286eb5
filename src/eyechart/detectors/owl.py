"""OWL-ViT and OWLv2. Only their last product depends on the question."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from torch import Tensor, nn
from transformers.activations import QuickGELUActivation

from eyechart.detectors.base import TextDetector
from eyechart.detectors.phrases import noun_phrases
from eyechart.runtime.kernels import tune_for_cpu

_MOST_PHRASES = 16
_QUICK_GELU = 1.702


class Owl(TextDetector):
    threshold = 0.1

    def __init__(self, network: Any, processor: Any) -> None:
        super().__init__(network, processor)
        self._clip = getattr(network, network.config.model_type)
        _use_silu(self._clip)
        tune_for_cpu(network, self._clip)
        # A question comes again under each perturbation.
        self._queries = lru_cache(256)(self._embed_phrases)

    def _encode(self, inputs: Any) -> Any:
        feature_map, _ = self._network.image_embedder(inputs.pixel_values)
        patches = feature_map.flatten(1, 2)
        return patches, self._network.box_predictor(patches, feature_map)

    def _predict(self, encoded: Any, question: str) -> Any:
        patches, boxes = encoded
        logits, _ = self._network.class_predictor(patches, self._queries(question)[None])
        return SimpleNamespace(logits=logits, pred_boxes=boxes)

    def _embed_phrases(self, question: str) -> Tensor:
        # They were trained on the names of objects, and score whole questions low.
        queries = [f"a photo of a {phrase}" for phrase in noun_phrases(question)[:_MOST_PHRASES]]
        tokens = self._tokens(queries, self._clip.config.text_config.max_position_embeddings)
        embedded: Tensor = self._clip.get_text_features(**tokens).pooler_output
        return embedded


def _use_silu(network: Any) -> None:
    """QuickGELU(x) is SiLU(cx) / c, which is one kernel and not three once the weights hold c."""
    for mlp in network.modules():
        if isinstance(getattr(mlp, "activation_fn", None), QuickGELUActivation):
            mlp.fc1.weight *= _QUICK_GELU
            mlp.fc1.bias *= _QUICK_GELU
            mlp.fc2.weight /= _QUICK_GELU
            mlp.activation_fn = nn.SiLU()
