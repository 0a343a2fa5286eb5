"""Requests and replies as the chat completions API writes them."""

import base64
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel, Field, ValidationError

from eyechart.core.calls import Reply, Request, Turn
from eyechart.core.errors import SampleError
from eyechart.core.images import to_png
from eyechart.core.views import Picture, View
from eyechart.models.served.keys import OPENAI_URL


class RequestWriter:
    """Writes requests. An image is encoded once, and remembered while its picture is in use."""

    def __init__(self, model: str, url: str, detail: str | None, reasoning_tokens: int) -> None:
        self._model, self._base_url, self._detail = model, url, detail
        self.reasoning_tokens = reasoning_tokens
        self._urls: WeakKeyDictionary[Picture, dict[str, str]] = WeakKeyDictionary()

    def body(self, request: Request) -> dict[str, Any]:
        body = {"model": self._model, "messages": [self._message(turn) for turn in request.turns]}
        limit = request.max_new_tokens + self.reasoning_tokens
        if self.reasoning_tokens:  # OpenAI's reasoning models refuse temperature and max_tokens.
            return body | {"max_completion_tokens": limit}
        # Some servers know only the older name, and would silently apply no limit.
        name = "max_completion_tokens" if self._base_url == OPENAI_URL else "max_tokens"
        return body | {"temperature": 0, name: limit}

    def _message(self, turn: Turn) -> dict[str, Any]:
        if not turn.images:
            return {"role": turn.role, "content": turn.text}
        detail = {"detail": self._detail} if self._detail else {}
        images = [
            {"type": "image_url", "image_url": {"url": self._url(view)} | detail}
            for view in turn.images
        ]
        return {"role": turn.role, "content": [*images, {"type": "text", "text": turn.text}]}

    def _url(self, view: View) -> str:
        urls = self._urls.setdefault(view.picture, {})
        if view.key not in urls:
            encoded = base64.b64encode(to_png(view.pixels)).decode()
            urls[view.key] = f"data:image/png;base64,{encoded}"
        return urls[view.key]


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _CompletionChoice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(None, ge=0, lt=2**31)
    completion_tokens: int | None = Field(None, ge=0, lt=2**31)


class _Completion(BaseModel):
    choices: list[_CompletionChoice] = Field(min_length=1)
    usage: _Usage | None = None


def read_reply(content: bytes, *, reasons: bool) -> tuple[Reply, bool]:
    """The reply, and whether the token limit cut it short. Raises SampleError if there is none."""
    try:
        completion = _Completion.model_validate_json(content)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "body"
        raise SampleError(f"The server's reply is malformed ({where}: {problem['msg']}).") from None
    choice, usage = completion.choices[0], completion.usage or _Usage.model_construct()
    if choice.finish_reason in ("error", "abort"):
        raise SampleError(f"The server broke off its reply ({choice.finish_reason}).")
    if not choice.message.model_fields_set and not choice.finish_reason:
        raise SampleError("The server's reply is malformed (its message has no content).")
    text = (choice.message.content or choice.message.refusal or "").strip()
    reply = Reply(_after_thinking(text, reasons), usage.prompt_tokens, usage.completion_tokens)
    return reply, choice.finish_reason == "length"


def _after_thinking(text: str, reasons: bool) -> str:
    """A server without a reasoning parser leaves the thoughts in. A template may open them."""
    has_thoughts = text.startswith("<think>") or (reasons and "</think>" in text)
    return text.partition("</think>")[2].strip() if has_thoughts else text
