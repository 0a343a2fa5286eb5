"""Writes requests as the chat completions API takes them."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from eyechart.core.calls import Request, Turn
from eyechart.core.images import to_png
from eyechart.core.views import View
from eyechart.models.facts import ROOM_TO_THINK
from eyechart.models.lru import LruCache

_CACHED_BYTES = 64 << 20
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


@dataclass(frozen=True)
class Decoding:
    """How a request asks for a greedy reply of limited length. Servers differ in what they take."""

    limit_name: str
    reasoning_tokens: int
    temperature: float | None = 0

    def after_refusal(self, said: str, first: Self) -> Self | None:
        """The next thing to try, if the server's words name a part of this one."""
        if "limit was reached" in said:  # OpenAI, when thoughts took every token.
            return None if self.reasoning_tokens else replace(self, reasoning_tokens=ROOM_TO_THINK)
        names_limit = self.limit_name in said and self.limit_name == first.limit_name
        # A limit that is too large has the right name, and the other name may be ignored.
        if names_limit and not any(sign in said for sign in ("too large", "exceed", "range")):
            return replace(self, limit_name=_OTHER_NAME[self.limit_name])
        if "temperature" in said and self.temperature is not None:
            return replace(self, temperature=None if self.temperature else 0.01)
        return None


class RequestWriter:
    """For one thread. An image that is asked about several times is encoded once."""

    def __init__(self, fields: Mapping[str, Any], detail: str | None) -> None:
        """`fields` go into every request."""
        self._fields = fields
        self._detail = {"detail": detail} if detail else {}
        self._urls: LruCache[str] = LruCache(_CACHED_BYTES)

    def body(self, request: Request, decoding: Decoding) -> bytes:
        body: dict[str, Any] = {
            "messages": [self._message(turn) for turn in request.turns],
            decoding.limit_name: request.max_new_tokens + decoding.reasoning_tokens,
        }
        if decoding.temperature is not None:
            body["temperature"] = decoding.temperature
        return json.dumps({**body, **self._fields}).encode()

    def _message(self, turn: Turn) -> dict[str, Any]:
        if not turn.images:
            return {"role": turn.role, "content": turn.text}
        # Some servers refuse a text part that is blank.
        parts = [part for part in turn.parts if isinstance(part, View) or part.strip()]
        return {"role": turn.role, "content": [self._part(part) for part in parts]}

    def _part(self, part: str | View) -> dict[str, Any]:
        if isinstance(part, str):
            return {"type": "text", "text": part}
        if not (url := self._urls.get(part.key)):
            url = f"data:image/png;base64,{base64.b64encode(to_png(part.pixels)).decode()}"
            self._urls.put(part.key, url, len(url))
        return {"type": "image_url", "image_url": {"url": url} | self._detail}
