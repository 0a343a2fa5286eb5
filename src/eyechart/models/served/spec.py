"""The `openai:` spec."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from eyechart.core.errors import InputError
from eyechart.core.keys import key_of
from eyechart.core.models import ModelInfo, ModelSpec, Runtime
from eyechart.models.served import keys

_TRANSPORT = ("concurrency", "timeout", "retries")
"""Options that cannot change an answer, and so are in neither the label nor the fingerprint."""


class ServedModel(ModelSpec):
    """A model on an OpenAI-compatible server: OpenAI, vLLM, SGLang, Ollama."""

    keyword = "openai"
    main = "model"
    version = 2

    model: str = Field(min_length=1, description="The server's name for the model.")
    base_url: Annotated[str, AfterValidator(keys.checked_url)] = Field(
        keys.OPENAI_URL, description="The server; OPENAI_BASE_URL if that is set."
    )
    revision: str | None = Field(
        None, description="Any text. Change it when other weights are served under the same name."
    )
    box_frame: Literal["padded", "unit", "thousand", "loc"] | None = Field(
        None, description="How the model writes boxes, for visual_cot."
    )
    detail: Literal["auto", "low", "high"] | None = Field(
        None, description="OpenAI's image detail; by default the server chooses."
    )
    reasoning_tokens: int = Field(
        0, ge=0, le=1_000_000, description="For a reasoning model: tokens added to each limit."
    )
    concurrency: int = Field(16, ge=1, le=256, description="Requests in flight, per worker.")
    timeout: float = Field(120, gt=0, le=86_400, description="Seconds of silence per attempt.")
    retries: int = Field(2, ge=0, le=20, description="Further attempts after a passing failure.")

    @model_validator(mode="before")
    @classmethod
    def _from_environment(cls, options: dict[str, Any]) -> dict[str, Any]:
        if any("key" in str(name) for name in options):
            raise ValueError(
                "keys come from the environment, never from a spec: set OPENAI_API_KEY, or "
                f"{keys.KEYS_VARIABLE}='URL=KEY' for another server"
            )
        return options if "base_url" in options else options | {"base_url": keys.default_url()}

    @property
    def label(self) -> str:
        return self.name or self.spec_without(*_TRANSPORT)

    def describe(self) -> ModelInfo:
        if not keys.key_for(self.base_url) and self.base_url == keys.OPENAI_URL:
            raise InputError(
                f"{self.label} needs a key. {keys.key_advice(self.base_url)} For a server of your "
                "own, add base_url=URL."
            )
        options = self.model_dump(exclude={"name", *_TRANSPORT})
        return ModelInfo(
            key_of(self.keyword, self.version, options),
            frozenset({"images"}),
            local=False,
            revision=self.revision,
            box_frame=self.box_frame,
        )

    def check_reachable(self) -> None:
        self.load(Runtime()).check_reachable()

    def load(self, runtime: Runtime) -> Any:
        from eyechart.models.served import client, connection, wire

        url = self.base_url
        writer = wire.RequestWriter(self.model, url, self.detail, self.reasoning_tokens)
        server = connection.Connection(
            url, self.model, self.concurrency, self.timeout, self.retries
        )
        return client.ChatClient(self.label, writer, server, self.concurrency)
