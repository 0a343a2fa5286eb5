"""What differs between architectures. `Family` itself suits a model with one square input."""

from collections.abc import Mapping
from typing import Any

from eyechart.models.adapter.families.base import Family as Family
from eyechart.models.adapter.families.gemma import Gemma3, PaliGemma
from eyechart.models.adapter.families.idefics import Idefics3
from eyechart.models.adapter.families.internvl import InternVl
from eyechart.models.adapter.families.llava import Llava, LlavaNext, LlavaOnevision
from eyechart.models.adapter.families.qwen import Qwen2Vl, Qwen3Vl

_BY_MODEL_TYPE: Mapping[str, type[Family]] = {
    "llava": Llava,
    "llava_next": LlavaNext,
    "llava_onevision": LlavaOnevision,
    "idefics3": Idefics3,
    "smolvlm": Idefics3,
    "qwen2_vl": Qwen2Vl,
    "qwen2_5_vl": Qwen2Vl,
    "qwen3_vl": Qwen3Vl,
    "internvl": InternVl,
    "gemma3": Gemma3,
    "paligemma": PaliGemma,
}


def family_of(model: Any, processor: Any) -> Family:
    return _BY_MODEL_TYPE.get(model.config.model_type, Family)(model, processor)
