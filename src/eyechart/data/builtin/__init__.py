"""A generated data set that needs no download."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import numpy as np
from pydantic import Field, field_validator

from eyechart.core.errors import unknown_name
from eyechart.core.images import to_png
from eyechart.core.samples import DataSet, Sample
from eyechart.data.builtin import charts, receipts
from eyechart.data.builtin.scene import Scene
from eyechart.data.source import WORDING_OPTIONS, WordedSource

KINDS: dict[str, Callable[[Random], Scene]] = {
    "chart": charts.eye_chart,
    "sign": charts.sign,
    "receipt": receipts.receipt,
    "shape": charts.shapes,
    "long_receipt": receipts.long_receipt,
}
_DEFAULT_KINDS = "chart,sign,receipt,shape"


@dataclass(frozen=True, slots=True)
class Generated:
    kind: str
    seed: int
    number: int

    @property
    def name(self) -> str:
        return f"{self.kind}-{self.seed}-{self.number}"

    def scene(self) -> Scene:
        return KINDS[self.kind](Random(self.name))

    def read(self) -> bytes:
        return to_png(np.asarray(self.scene().draw()))


class Builtin(WordedSource):
    """Generated eye charts, signs, receipts and coloured shapes, with true boxes."""

    keyword = "builtin"

    kinds: str = Field(_DEFAULT_KINDS, description=f"One or [several] of {', '.join(KINDS)}.")
    size: int = Field(200, ge=1, le=1_000_000, description="The number of samples.")
    seed: int = Field(0, ge=0, description="Another seed gives other pictures.")

    @field_validator("kinds", mode="before")
    @classmethod
    def _known_kinds(cls, written: object) -> str:
        parts = written if isinstance(written, list | tuple) else str(written).split(",")
        kinds = [str(part).strip() for part in parts]
        for kind in kinds or [""]:
            if kind not in KINDS:
                raise ValueError(unknown_name("kind", kind, KINDS))
        return ",".join(kind for kind in KINDS if kind in kinds)

    def load(self) -> DataSet:
        kinds = self.kinds.split(",")
        images = (
            Generated(kinds[at % len(kinds)], self.seed, at // len(kinds))
            for at in range(self.size)
        )
        name = self.spec_without("name", "metric", "size", *WORDING_OPTIONS)
        return self.data_set(name, [self._sample(image) for image in images], "match")

    def _sample(self, image: Generated) -> Sample:
        scene = image.scene()
        return self.wording.question(
            image.name, image, scene.question, (scene.answer,), {"kind": image.kind}, (scene.box,)
        )
