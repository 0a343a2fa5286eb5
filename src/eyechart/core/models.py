"""What a model must do, and what it may do besides. `models.adapter.base` has every capability."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, TypeAlias

from pydantic import BeforeValidator, Field, ValidationInfo

from eyechart.core.boxes import BoxFrame
from eyechart.core.calls import Detect, Detection, Reply, Request
from eyechart.core.component import Component
from eyechart.core.views import View

if TYPE_CHECKING:
    from torch import Tensor

Precision: TypeAlias = Literal["fp32", "bf16", "fp16"]
Capability: TypeAlias = Literal[
    "images", "answers", "gradients", "embeddings", "attention", "canvas"
]
Tokens: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Runtime:
    """Where and how local models run. None follows the hardware."""

    device: str | None = None
    precision: Precision | None = None
    batch_size: int | None = None
    timeout: float | None = None
    """The seconds that a function may take for one answer."""


@dataclass(frozen=True)
class ModelInfo:
    """What is known of a model without loading its weights."""

    fingerprint: str
    """Changes whenever the answers could: weights, template, options. Not with precision."""
    capabilities: frozenset[Capability]
    local: bool
    """Whether it runs on torch in this process, so that device and precision apply."""
    revision: str | None = None
    precision: str | None = None
    """Set if the model brings its own, as one that the user has loaded does."""
    box_frame: BoxFrame | None = None
    """How it writes boxes; None if it cannot."""
    encoders: tuple[str, ...] = ()
    """The names of its vision encoders, if it has several."""
    axes: Mapping[str, str] = field(default_factory=dict)
    """Design axes: encoder, resolution, language_model, size."""
    max_pixels: int | None = None
    """Larger clean images are shrunk to this before they are perturbed."""
    is_max_pixels_named: bool = False

    def offers(self, capability: Capability) -> bool:
        return capability == "answers" or capability in self.capabilities


class Model(Protocol):
    @property
    def batch_size(self) -> int:
        """How many requests `generate` likes to get at once."""

    def generate(
        self, requests: Sequence[Request]
    ) -> Sequence[Reply | Exception | Future[Reply | Exception]]:
        """Greedy replies. An exception stands in the place of a request that failed alone.

        A server gives futures, so that no request waits for another.
        """


class Differentiable(Model, Protocol):
    """The `gradients` and `embeddings` capabilities. Weights are frozen."""

    @property
    def gradient_batch_size(self) -> int: ...

    @property
    def device(self) -> str:
        """Where an attack should keep its tensors."""

    @property
    def loss_scale(self) -> float:
        """What to multiply a loss by before backward, so that fp16 does not underflow."""

    def answer_tokens(self, text: str) -> Tokens:
        """The tokens of a whole reply with this text, ending with the one that stops it."""

    def token_text(self, tokens: Sequence[int]) -> str:
        """The inverse, as `Reply.text` has it."""

    def logits(
        self, requests: Sequence[Request], replies: Sequence[Sequence[Tokens]]
    ) -> list[list[Tensor]]:
        """Teacher-forced logits, with gradients to the requests' differentiable views.

        `result[i][j]` is float32, len(replies[i][j]) × vocabulary; its row t predicts token t.
        The replies to one request share the work on its prompt.
        """

    def embed(self, images: Sequence[View]) -> list[Tensor]:
        """The vision encoder's output before the projector, float32, with gradients."""


class Detector(Protocol):
    def detect(self, calls: Sequence[Detect]) -> list[list[Detection]]: ...


class ModelSpec(Component):
    """A model by name. It is cheap and can be pickled; `load` does the heavy work."""

    name: str | None = None
    """Overrides what tables call this model."""
    axes: dict[str, str] = Field(default={}, exclude=True)
    """Overrides design axes."""

    @abstractmethod
    def describe(self) -> ModelInfo:
        """Check that the model can be had, without torch if possible. Raises InputError."""

    @abstractmethod
    def load(self, runtime: Runtime) -> Model: ...

    def lacking(self, model: Any) -> Mapping[Capability, str]:
        """The capabilities that turned out not to work in the loaded model, and why."""
        return {}

    def check_reachable(self) -> None:
        """Raise EyechartError if the model is on a server that is down or refuses the key.

        Unlike `describe`, it is only called when the study has work left.
        """

    @cached_property
    def info(self) -> ModelInfo:
        return self.describe()

    @property
    def label(self) -> str:
        return self.name or self.spec

    def identity(self, *ignored: str) -> str:
        return self.info.fingerprint


class TorchModelSpec(ModelSpec):
    """Loads an adapter, which finds out for itself what it lacks."""

    def lacking(self, model: Any) -> Mapping[Capability, str]:
        return dict(model.lacking)


class DetectorSpec(Component):
    """A detector by name. `identity` covers its weights, and raises InputError without them."""

    @abstractmethod
    def load(self, runtime: Runtime) -> Detector: ...


def _resolved(kind: str) -> Callable[[Any, ValidationInfo], Any]:
    def resolve(value: Any, info: ValidationInfo) -> Any:
        # The catalog passes its own builders as the context: core cannot import it.
        return info.context[kind](value) if info.context else value

    return resolve


NestedModel: TypeAlias = Annotated[ModelSpec, BeforeValidator(_resolved("model"))]
"""An option that names a model, such as a judge."""
NestedDetector: TypeAlias = Annotated[DetectorSpec, BeforeValidator(_resolved("detector"))]
