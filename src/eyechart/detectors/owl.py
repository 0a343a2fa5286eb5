"""OWL-ViT and OWLv2. Only their last product depends on the question."""

import re
from functools import lru_cache
from itertools import groupby
from types import SimpleNamespace
from typing import Any

from torch import Tensor, nn
from transformers.activations import QuickGELUActivation

from eyechart.detectors.base import TextDetector
from eyechart.runtime.kernels import tune_for_cpu

_MOST_PHRASES = 16
_QUICK_GELU = 1.702
_WORD = re.compile(r"[^\W_]+(?:['-][^\W_]+)*")
_NAMES_NOTHING = frozenset(
    re.findall(
        r"\S+",
        """
        what which who whom whose where when why how what's where's who's many much
        is are was were be been being am do does did has have had can could will would should may
        might a an the this that these those there here it its it's he she they them his her their
        you your i we some any all each both either other no not and or but if than as so
        in on at of for to from with without by about into onto over under above below behind
        beside between near next inside outside around through up down out off left right front
        picture image photo photograph scene shown show shows showing seen see visible pictured
        color colors colour colours kind type sort name called made doing used
        provide describe give write tell please short caption one-sentence provided
        """,
    )
)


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


def noun_phrases(question: str) -> list[str]:
    """What a question names: the runs of words between function words, or else all of it."""
    phrases = []
    for clause in re.split(r"[.,;:!?\n]", question.lower()):
        for skipped, words in groupby(_WORD.findall(clause), _NAMES_NOTHING.__contains__):
            if not skipped:
                phrases.append(" ".join(words))
    return list(dict.fromkeys(phrases)) or [question.lower()]
