"""The `prismatic:` spec."""

import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import get_args

from pydantic import DirectoryPath, Field

from eyechart.core.errors import InputError, unknown_name
from eyechart.core.keys import key_of
from eyechart.core.models import Capability, Model, ModelInfo, Runtime
from eyechart.models.prismatic.backbones import BACKBONES, LANGUAGE_MODELS, SHORT_NAMES, Backbone
from eyechart.models.vicuna.spec import VicunaSpec, axes_of
from eyechart.runtime.checkpoints import Checkpoint, file_digest, locate

_REPOSITORY = "TRI-ML/prismatic-vlms"
_WEIGHTS = "checkpoints/latest-checkpoint.pt"
_PLAIN_ID = re.compile(r"[\w./+-]+")


class PrismaticModel(VicunaSpec):
    """A Prismatic VLM by its id, such as clip-224px+7b, or a run's folder."""

    keyword = "prismatic"

    root: DirectoryPath | None = Field(
        None, description="Local copies of hub repositories, each at root/OWNER/NAME."
    )

    def spec_without(self, *hidden: str) -> str:
        """Every id has a `+`, which needs no brackets in a model's own spec."""
        spec = super().spec_without(*hidden)
        return spec.replace(f"[{self.id}]", self.id, 1) if _PLAIN_ID.fullmatch(self.id) else spec

    def local_copy(self, repository: str) -> str | None:
        found = self.root and (self.root / repository).is_dir()
        return f"{self.root}/{repository}" if found else None

    @cached_property
    def _run(self) -> tuple[Checkpoint, str]:
        """The checkpoint, and the run's place in it."""
        name = SHORT_NAMES.get(self.id, self.id)
        folder = self.id if Path(self.id).is_dir() else self.local_copy(f"{_REPOSITORY}/{name}")
        if folder:
            return locate(folder, self.revision), ""
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise InputError(f"'{name}' is neither a folder nor an id such as clip-224px+7b.")
        return locate(_REPOSITORY, self.revision, f"{name}/config.json"), f"{name}/"

    def setting(self, name: str, supported: Collection[str]) -> str:
        settings = self._run[0].config.get("model")
        if not isinstance(settings, dict) or name not in settings:
            raise InputError(f"{self.id} is no Prismatic run: its config.json has no model.{name}.")
        value = str(settings[name]).removeprefix("no-align+")
        if value not in supported:
            raise InputError(f"{self.id}: {unknown_name(name, value, supported)}")
        return value

    @property
    def backbone(self) -> Backbone:
        return BACKBONES[self.setting("vision_backbone_id", BACKBONES)]

    @property
    def resizing(self) -> str:
        return self.setting("image_resize_strategy", ("letterbox", "resize-naive", "resize-crop"))

    @property
    def has_fused_projector(self) -> bool:
        return self.setting("arch_specifier", ("gelu-mlp", "fused-gelu-mlp")) == "fused-gelu-mlp"

    @cached_property
    def vicuna(self) -> Checkpoint:
        """Gives the language model's shape and tokenizer. The weights are the run's own."""
        repository = LANGUAGE_MODELS[self.setting("llm_backbone_id", LANGUAGE_MODELS)]
        return locate(self.local_copy(repository) or repository)

    def weights_file(self) -> Path:
        checkpoint, place = self._run
        return checkpoint.file(place + _WEIGHTS)

    def describe(self) -> ModelInfo:
        (checkpoint, place), backbone = self._run, self.backbone
        design = (self.resizing, self.has_fused_projector, self.box_frame or "padded")
        self.vicuna.file("tokenizer.model")
        weights = place if checkpoint.revision else file_digest(self.weights_file())
        towers = [
            locate(copy).fingerprint if (copy := self.local_copy(f"timm/{name}")) else name
            for name in backbone.towers.values()
        ]
        content = (checkpoint.fingerprint, weights, towers, self.vicuna.fingerprint)
        return ModelInfo(
            key_of(self.keyword, self.version, content, design),
            frozenset(get_args(Capability)),
            local=True,
            revision=checkpoint.revision,
            box_frame=self.box_frame or "padded",
            encoders=tuple(backbone.towers) if len(backbone.towers) > 1 else (),
            axes=axes_of(self.vicuna, backbone.label, backbone.side),
        )

    def load(self, runtime: Runtime) -> Model:
        from eyechart.models.adapter import adapt
        from eyechart.models.prismatic.loading import load_family, load_tower

        towers = {
            name: load_tower(tag, self.local_copy(f"timm/{tag}"), self.backbone, self.resizing)
            for name, tag in self.backbone.towers.items()
        }
        file, fused = self.weights_file(), self.has_fused_projector
        family = load_family(file, self.vicuna, towers, fused, runtime, self.device_map)
        return adapt(family, runtime, self.checkpointing)
