"""Reads a chat completion, in each of the shapes that servers give it."""

import re

from pydantic import BaseModel, Field, ValidationError

from eyechart.core.calls import THOUGHT_MARK, Finish, Reply, without_thoughts
from eyechart.core.errors import SampleError

_BLOCKED = re.compile("filter|safety|prohibited|recitation|refusal|sensitive|guardrail|block|spii")
_AT_LIMIT = re.compile("length|max_.*tokens")
_THOUGHT_PARTS = ("thinking", "reasoning")


class _ContentPart(BaseModel):
    type: str = "text"
    text: str | None = None
    refusal: str | None = None
    thinking: "str | list[_ContentPart] | None" = None

    @property
    def words(self) -> str:
        if isinstance(self.thinking, list):
            return "".join(part.words for part in self.thinking)
        return self.thinking or self.text or self.refusal or ""


class _Message(BaseModel):
    content: str | list[_ContentPart] | None = None
    refusal: str | None = None
    reasoning_content: object = None
    reasoning: object = None

    @property
    def parts(self) -> list[_ContentPart]:
        content = self.content
        parts = content if isinstance(content, list) else [_ContentPart(text=content)]
        thought = self.reasoning_content or self.reasoning  # Some servers fill both alike.
        if isinstance(thought, str):
            parts = [_ContentPart(type="thinking", text=thought), *parts]
        if self.refusal and not self.content:
            parts = [*parts, _ContentPart(type="refusal", refusal=self.refusal)]
        return parts


class _CompletionChoice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


class _TokenDetails(BaseModel):
    reasoning_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = Field(None, ge=0, lt=2**31)
    completion_tokens: int | None = Field(None, ge=0, lt=2**31)
    completion_tokens_details: _TokenDetails | None = None


class _Completion(BaseModel):
    choices: list[_CompletionChoice] = Field(min_length=1)
    usage: _Usage | None = None


def read_reply(content: bytes, limit: int) -> tuple[Reply, bool]:
    """The reply, and whether thoughts took any of its tokens. SampleError if there is none."""
    try:
        completion = _Completion.model_validate_json(content)
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "body"
        raise SampleError(f"The server's reply is malformed ({where}: {problem['msg']}).") from None
    choice, usage = completion.choices[0], completion.usage or _Usage.model_construct()
    reason, message = (choice.finish_reason or "").lower(), choice.message or _Message()
    if reason in ("error", "abort", "insufficient_system_resource"):
        raise SampleError(f"The server broke off its reply ({reason}).")
    finish: Finish | None = "stop" if reason else None
    if _BLOCKED.search(reason) or any(part.refusal for part in message.parts):
        finish = "blocked"
    elif _AT_LIMIT.search(reason) or (not reason and (usage.completion_tokens or 0) >= limit):
        finish = "length"
    elif not choice.message or not (message.model_fields_set or reason):
        raise SampleError("The server's reply is malformed (its message has no content).")
    text = _whole_text(message.parts)
    hidden = usage.completion_tokens_details and usage.completion_tokens_details.reasoning_tokens
    thought = bool(hidden) or not text or without_thoughts(text) != text
    return Reply(text, usage.prompt_tokens, usage.completion_tokens, finish), thought


def _whole_text(parts: list[_ContentPart]) -> str:
    said = "".join(part.words for part in parts if part.type not in _THOUGHT_PARTS).strip()
    thoughts = "".join(part.words for part in parts if part.type in _THOUGHT_PARTS)
    # A closing mark inside them would turn the rest of the thoughts into the answer.
    thoughts = THOUGHT_MARK.sub("", thoughts).strip()
    return f"<think>{thoughts}</think>\n\n{said}".rstrip() if thoughts else said
