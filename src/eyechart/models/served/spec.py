"""The `openai:` spec."""

import json
import re
import warnings
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from eyechart.core import secrets
from eyechart.core.errors import InputError
from eyechart.core.keys import key_of
from eyechart.core.models import ModelInfo, ModelSpec, Runtime
from eyechart.models.served import keys

_TRANSPORT = ("concurrency", "timeout", "retries")
"""Options that cannot change an answer, and so are in neither the label nor the fingerprint."""
_LATER = ("max_pixels", "schema", "extra")
"""Options that are in the fingerprint only when they are set."""
_MAX_PIXELS = 1280 * 960
"""As a PNG of pure noise in base64, just under the 5 MB that Anthropic and Bedrock take."""
_OWN_FIELDS = {"model", "messages", "stream", "max_tokens", "max_completion_tokens"}

# The option hides a deprecated method of pydantic's.
warnings.filterwarnings("ignore", 'Field name "schema" in "ServedModel"')


def _as_text(value: object) -> object:
    return json.dumps(value) if isinstance(value, dict) else value


JsonOrFile = Annotated[str | None, BeforeValidator(_as_text)]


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
        None, description="Any text that names the served weights. Each has its own results."
    )
    box_frame: Literal["padded", "unit", "thousand", "loc"] | None = Field(
        None, description="How the model writes boxes, for visual_cot."
    )
    detail: Literal["auto", "low", "high"] | None = Field(
        None, description="OpenAI's image detail; by default the server chooses."
    )
    reasoning_tokens: int = Field(
        0, ge=0, le=1_000_000, description="Tokens added to each limit for thoughts. 0: as needed."
    )
    max_pixels: int | None = Field(
        None, ge=32 * 32, description=f"Larger images are shrunk to this; {_MAX_PIXELS} by default."
    )
    schema: JsonOrFile = Field(  # type: ignore[assignment]
        None, description="A JSON schema for the replies: a file, or the JSON itself."
    )
    extra: JsonOrFile = Field(
        None, description="More fields for each request: a JSON file, or the JSON itself."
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
        options = self.model_dump(exclude={"name", *_TRANSPORT, *_LATER})
        if self._fields:  # As text, since the order of a schema's keys is that of the reply.
            options["fields"] = json.dumps(self._fields)
        if self.max_pixels:
            options["max_pixels"] = self.max_pixels
        if self.reasoning_tokens and self.base_url != keys.OPENAI_URL:
            options["temperature"] = 0  # Stored answers without this were sampled.
        return ModelInfo(
            key_of(self.keyword, self.version, options),
            frozenset({"images"}),
            local=False,
            revision=self.revision,
            box_frame=self.box_frame,
            max_pixels=self.max_pixels or _MAX_PIXELS,
            is_max_pixels_named=bool(self.max_pixels),
        )

    @cached_property
    def _fields(self) -> dict[str, Any]:
        """What `extra` and `schema` add to each request."""
        fields = _json_object("extra", self.extra) if self.extra else {}
        secrets.remember("extra", fields)
        if any(map(secrets.is_secret, re.findall(r'"([^"]*)"\s*:', self.extra or ""))):
            raise InputError("extra= is stored with the results. Put JSON with a secret in a file.")
        if taken := fields.keys() & _OWN_FIELDS:
            raise InputError(f"extra= cannot set '{min(taken)}', which eyechart sets itself.")
        if self.schema:
            fields["response_format"] = _response_format(_json_object("schema", self.schema))
        return fields

    def check_reachable(self) -> None:
        self.load(Runtime()).check_reachable()

    def load(self, runtime: Runtime) -> Any:
        from eyechart.models.served import client, connection, requests

        url, places = self.base_url, self.concurrency
        server = connection.Connection(url, self.model, places, self.timeout, self.retries)
        writer = requests.RequestWriter({"model": self.model} | self._fields, self.detail)
        # Ollama and others know only the older name, and would silently apply no limit.
        limit_name = "max_completion_tokens" if url == keys.OPENAI_URL else "max_tokens"
        decoding = requests.Decoding(limit_name, self.reasoning_tokens)
        return client.ChatClient(self.label, server, writer, decoding, places)


def _json_object(option: str, written: str) -> dict[str, Any]:
    is_inline = written.lstrip().startswith("{")
    named = f"{option}={'' if is_inline else written}"
    try:
        found = json.loads(written if is_inline else Path(written).expanduser().read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {named:.200} as JSON: {error}") from None
    if not isinstance(found, dict):
        raise InputError(f"{named:.200} must hold a JSON object.")
    return found


def _response_format(given: dict[str, Any]) -> dict[str, Any]:
    """From a bare schema, or from either of the API's wrappers around one."""
    if given.get("type") in ("json_schema", "json_object"):
        return given
    named = given if "schema" in given else {"schema": given}
    return {"type": "json_schema", "json_schema": {"name": "reply"} | named}
