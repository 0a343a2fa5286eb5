"""What a perturbation is: it gets a sample with 8-bit RGB images, and gives the changed sample."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeAlias, cast

import numpy as np
from pydantic import Field, model_validator

from eyechart.core.calls import Steps
from eyechart.core.component import Component
from eyechart.core.errors import InputError, SampleError
from eyechart.core.images import ImageFile, Pixels, pixel_digest, to_pixels
from eyechart.core.keys import key_of, random_for
from eyechart.core.models import Capability, Differentiable, NestedModel
from eyechart.core.records import Direction, Kind, Measure, Record, SeverityScale
from eyechart.core.samples import Sample
from eyechart.core.threats import Threat
from eyechart.core.victims import Victim

Scope: TypeAlias = Literal["image", "sample", "strategy"]
Severity: TypeAlias = Annotated[int, Field(ge=1, le=5)]
"""A field `severity` of this type may be given as a range, and stands for all five if absent."""

PLACEMENT = ("canvas", "on", "source", "encoder", "against")
"""The options that say where a perturbation applies, and not what it does."""
USUAL_SIDE = 640
_SCOPES: tuple[Scope, ...] = ("image", "sample", "strategy")


class Level(NamedTuple):
    """A perturbation's place on a curve."""

    option: str
    value: float
    unit: str
    falls: bool = False
    """Whether a lower value does more harm."""


@dataclass(frozen=True)
class Context:
    """What a perturbation works with, besides its sample."""

    seed: int = 0
    severity: SeverityScale = "picture"
    model: Differentiable = cast(Any, None)  # noqa: RUF009
    """Set if it needs a model."""
    victim: Victim = cast(Any, None)  # noqa: RUF009
    """Set if its scope is `strategy`."""
    encoder: str | None = None
    supplied: Pixels | None = None
    """The image that its `supplied` named."""
    record: Record = field(default_factory=Record)

    def scale(self, pixels: Pixels) -> float:
        """What a severity's lengths are multiplied by, to do the same damage at any pixel count."""
        side = math.sqrt(pixels.shape[0] * pixels.shape[1])
        return max(side / USUAL_SIDE, 1.0) if self.severity == "picture" else 1.0

    def note(self, name: str, value: float, better: Direction = None) -> None:
        """Keep a figure with the sample's records."""
        self.record.measures = {**(self.record.measures or {}), name: Measure(float(value), better)}


class Perturbation(Component):
    kind: ClassVar[Kind] = "corruption"
    group: ClassVar[str] = ""
    """For means per group, such as `noise` or `blur`."""
    scope: ClassVar[Scope] = "sample"
    """How often it is made. Per `image`, it sees no text, and gives back every box in its order."""
    needs: ClassVar[tuple[Capability, ...]] = ()
    """Of a model. What needs one is made once and stored; the rest is made again from its seed."""
    knows_metric: ClassVar[bool] = False
    """Whether it scores replies or stops early. The metric is then part of its results' keys."""
    ranged: ClassVar[str] = ""
    """An option besides `severity` that may be given as a range or a list."""

    canvas: Literal["image", "model"] = "image"
    on: Literal["input", "both", "overview"] = "input"
    source: NestedModel | None = None
    """The model that the images are made on, if not the one under test."""
    encoder: str | None = None
    """Perturb the input of this vision encoder alone."""
    against: Literal["adaptive", "direct"] = "adaptive"

    @abstractmethod
    def apply(
        self, sample: Sample[Pixels], context: Context
    ) -> Sample[Pixels] | Steps[Sample[Pixels]]:
        """The changed sample; as a generator if it asks a model. Never change pixels in place."""

    @property
    def threat(self) -> Threat | None:
        """How far it may move the images, if it is bounded."""
        return None

    @property
    def control(self) -> object:
        """What runs beside it to show how much of its effect is its own: a spec, or None."""
        threat = self.threat
        return threat.control if threat and threat.eps and self.kind == "attack" else None

    @property
    def level(self) -> Level | None:
        if severity := dict(self).get("severity"):
            return Level("severity", severity, "severity")
        return Level("eps", self.threat.budget, self.threat.unit) if self.threat else None

    @property
    def series(self) -> str:
        """The name of the curve that it lies on."""
        return self.spec_without(self.level.option) if self.level else self.spec

    @property
    def may_change(self) -> str:
        """What it alters so that the right answer may be another, such as `colours`."""
        return ""

    @property
    def may_hide(self) -> bool:
        """Whether it may remove the answer from a sample that has no true box."""
        return False

    @property
    def max_steps(self) -> int:
        """The gradient steps that one sample may take."""
        return 0

    def max_queries(self, sample: Sample) -> int:
        """The answers that a search without gradients may ask for, to make this sample's image."""
        return 0

    def check(self, samples: Sequence[Sample[Any]]) -> None:
        """Raise InputError if it cannot run on this data."""

    @property
    def links(self) -> Sequence[Perturbation]:
        return [self]

    def split(self) -> tuple[Perturbation | None, Sequence[Perturbation]]:
        """The links up to the last that needs a model, as one; and those that follow."""
        count = max((at for at, link in enumerate(self.links, 1) if link.needs), default=0)
        return chained(self.links[:count]) if count else None, self.links[count:]

    def supplied(self, sample: Sample) -> ImageFile | None:
        """A file that it reads for this sample. Raises InputError if that is missing."""
        return None

    def random(self, seed: int, pixels: Pixels, *more: object) -> np.random.Generator:
        """Keyed by seed, image and perturbation alone."""
        return random_for([seed, pixel_digest(pixels), self.spec_without(*PLACEMENT), *more])

    def run(self, sample: Sample[Pixels], context: Context) -> Steps[Sample[Pixels]]:
        """`apply`, with what it gives checked and measured."""
        victim = context.victim and replace(context.victim, sample=sample)
        step = self.apply(sample, replace(context, victim=victim))
        changed = (yield from step) if isinstance(step, Generator) else step
        if not isinstance(changed, Sample):
            raise InputError(f"{self.keyword} must give a sample, not {type(changed).__name__}.")
        changed = changed.with_images(map(to_pixels, changed.images))
        if changed.image.shape != sample.image.shape and changed.boxes is sample.boxes:
            changed = replace(changed, boxes=())  # They would now point at the wrong place.
        if self.threat and len(self.links) == 1:
            if not have_one_size(sample.images, changed.images):
                raise SampleError(f"{self.spec} is bounded, so it must keep the image's size.")
            context.record.distance = self.threat.distance(sample.images, changed.images)
        return changed

    def run_alone(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        """For one that needs no model."""
        try:
            next(self.run(sample, context))
        except StopIteration as stop:
            return cast(Sample[Pixels], stop.value)
        raise InputError(f"{self.keyword} asks a model, so it must declare its `needs`.")

    def _unused(self) -> set[str]:
        unused = {"source", "encoder"} if not self.needs else set()
        return unused | ({"against"} if self.scope != "strategy" else set())

    @model_validator(mode="after")
    def _takes_its_options(self) -> Self:
        if given := self._unused() & self.model_fields_set:
            aim = "an answer" if self.needs else "a model"
            raise ValueError(f"{min(given)}= is for attacks on {aim}")
        return self

    def _written(self) -> Mapping[str, Any]:
        unused = self._unused()
        return {name: value for name, value in super()._written().items() if name not in unused}

    def _rank(self, option: str) -> int:
        return 2 if option in PLACEMENT else super()._rank(option)


class Clean(Perturbation):
    """The image as it is. It always runs."""

    keyword = "clean"
    kind = "clean"
    scope = "image"

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        return sample


class Attack(Perturbation):
    """The usual declarations of an attack on the answer."""

    kind = "attack"
    scope: ClassVar[Scope] = "strategy"
    needs: ClassVar[tuple[Capability, ...]] = ("gradients",)
    knows_metric = True


class PerturbationChain(Perturbation):
    """Perturbations joined by `+`, each on what the one before it gave."""

    keyword = "chain"
    group = "mixture"

    members: tuple[Perturbation, ...] = Field(exclude=True)
    swept: int | None = Field(None, exclude=True)
    """The link whose level is the chain's, where that link alone was given a range."""

    @property
    def links(self) -> Sequence[Perturbation]:
        return self.members

    @property
    def kind(self) -> Kind:  # type: ignore[override]
        kinds = [link.kind for link in self.links]
        return min(kinds, key=["attack", "control", "corruption", "clean"].index)

    @property
    def scope(self) -> Scope:  # type: ignore[override]
        least: Scope = "sample" if self.needs else "image"  # Stored boxes are one sample's.
        return max(least, *(link.scope for link in self.links), key=_SCOPES.index)

    @property
    def needs(self) -> tuple[Capability, ...]:  # type: ignore[override]
        return tuple(need for link in self.links for need in link.needs)

    @property
    def knows_metric(self) -> bool:  # type: ignore[override]
        return any(link.knows_metric for link in self.links)

    @property
    def threat(self) -> Threat | None:
        return next((link.threat for link in reversed(self.links) if link.threat), None)

    @property
    def control(self) -> object:
        controls = [link.control for link in self.links]
        return (
            [a or b for a, b in zip(controls, self.links, strict=True)] if any(controls) else None
        )

    @property
    def level(self) -> Level | None:
        """A mixture of corruptions has one, if its links share a severity."""
        if self.swept is not None:
            return self.links[self.swept].level
        severities = {dict(link).get("severity") for link in self.links} - {None}
        is_graded = self.kind == "corruption" and len(severities) == 1
        return Level("severity", cast(int, severities.pop()), "severity") if is_graded else None

    @property
    def series(self) -> str:
        if self.swept is None or not (level := self.level):
            return super().series
        specs = [link.spec for link in self.links]
        specs[self.swept] = self.links[self.swept].spec_without(level.option)
        return f"{'+'.join(specs)} by {level.unit}"

    @property
    def may_change(self) -> str:
        return " and ".join(sorted({link.may_change for link in self.links} - {""}))

    @property
    def may_hide(self) -> bool:
        return any(link.may_hide for link in self.links)

    @property
    def max_steps(self) -> int:
        return sum(link.max_steps for link in self.links)

    def max_queries(self, sample: Sample) -> int:
        return sum(link.max_queries(sample) for link in self.links)

    def check(self, samples: Sequence[Sample[Any]]) -> None:
        for link in self.links:
            link.check(samples)

    def supplied(self, sample: Sample) -> ImageFile | None:
        return next(filter(None, (link.supplied(sample) for link in self.links)), None)

    def apply(self, sample: Sample[Pixels], context: Context) -> Steps[Sample[Pixels]]:
        for link in self.links:
            sample = yield from link.run(sample, context)
        return sample

    def spec_without(self, *hidden: str) -> str:
        return "+".join(link.spec_without(*hidden) for link in self.links)

    def identity(self, *ignored: str) -> str:
        return key_of([link.identity(*ignored) for link in self.links])


def chained(links: Sequence[Perturbation], **placed: Any) -> Perturbation:
    """A placement option on any link holds for them all."""
    for link, name in product(links, PLACEMENT):
        value = dict(link)[name]
        is_set = value != Perturbation.model_fields[name].default
        if is_set and placed.setdefault(name, value) != value:
            raise InputError(f"The links of a chain cannot differ in {name}=.")
    shared = {name: value for name, value in placed.items() if name in ("canvas", "on")}
    members = tuple(link.model_copy(update=shared) if shared else link for link in links)
    if len(members) > 1 and "encoder" in placed:
        raise InputError("With encoder=, no one image is shown, so it cannot be part of a chain.")
    return PerturbationChain(members=members, **placed) if len(members) > 1 else members[0]


def have_one_size(before: Sequence[Pixels], after: Sequence[Pixels]) -> bool:
    return [image.shape for image in before] == [image.shape for image in after]
