"""A transformers detector, by hub id or folder."""

from dataclasses import replace
from functools import cached_property

from pydantic import Field

from eyechart.core.errors import InputError
from eyechart.core.keys import key_of
from eyechart.core.models import Detector, DetectorSpec, Runtime
from eyechart.runtime.checkpoints import Checkpoint, locate

_MODEL_TYPES = ("grounding-dino", "owlvit", "owlv2")


class PretrainedDetector(DetectorSpec):
    """Grounding DINO, OWL-ViT or OWLv2, from the hub or a folder."""

    keyword = "detector"

    id: str = Field(exclude=True, description="A hub id or a folder.")
    revision: str | None = Field(None, description="A branch, tag or commit on the hub.")

    @property
    def head(self) -> str:
        return self.id

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        checkpoint = locate(self.id, self.revision)
        if (kind := checkpoint.config.get("model_type")) not in _MODEL_TYPES:
            raise InputError(
                f"{self.id} is a model of type '{kind}', and no detector. Name a Grounding DINO, "
                "OWL-ViT or OWLv2 checkpoint, such as google/owlvit-base-patch32."
            )
        checkpoint.refuse_lora()
        return checkpoint

    def identity(self, *ignored: str) -> str:
        return key_of(self.keyword, self.version, self._checkpoint.fingerprint)

    def load(self, runtime: Runtime) -> Detector:
        from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor

        from eyechart.detectors.grounding_dino import GroundingDino
        from eyechart.detectors.owl import Owl
        from eyechart.runtime.loading import load_model, load_processor

        # They are small, and half precision would round a box's edges by several pixels.
        exact = replace(runtime, precision="fp32")
        processor = load_processor(self._checkpoint, AutoProcessor)
        network = load_model(self._checkpoint, AutoModelForZeroShotObjectDetection, exact)
        network.requires_grad_(False)
        is_dino = network.config.model_type == "grounding-dino"
        return (GroundingDino if is_dino else Owl)(network, processor)
