"""The openai client, set up so that secrets stay with their server, and its failures in words."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import httpx2
import openai

from eyechart.core import secrets
from eyechart.core.errors import EyechartError, SampleError
from eyechart.models.served import keys
from eyechart.models.served.pacing import RateLimited

_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "content-type", "content-length"}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_CONNECT_SECONDS = 10
_LONGEST_QUOTE = 300
_CONTENT_POLICY = re.compile(
    r"content.?(filter|policy|management|moderation|risk)|responsibleai|usage polic|safety system"
    r"|data.?inspection.?failed|(unsafe|inappropriate|prohibited).content|moderation.blocked"
    r"|input was flagged"
)


class BadRequest(SampleError):
    """HTTP 400 or 422. `said` is all that the server said, in lower case."""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.said = said


class Blocked(SampleError):
    """The server's content policy refused the request."""


class Connection:
    def __init__(self, url: str, model: str, places: int, timeout: float, retries: int) -> None:
        self._url, self._model, self._timeout = url, model, timeout
        self._key = keys.key_for(url)
        secrets.remember("api_key", self._key)
        self._is_default_server = url == keys.default_url()
        self._client = openai.AsyncOpenAI(
            api_key="set-by-authorise",
            base_url=url,
            max_retries=retries,
            timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
            http_client=httpx2.AsyncClient(
                follow_redirects=False,
                trust_env=urlsplit(url).hostname not in _LOOPBACK,  # No proxy for these.
                limits=httpx2.Limits(max_keepalive_connections=places),
                event_hooks={"request": [self._authorise], "response": [_leave_429_to_pacer]},
            ),
        )

    async def _authorise(self, request: httpx2.Request) -> None:
        if not self._is_default_server:
            # The client adds headers from OPENAI_CUSTOM_HEADERS, OPENAI_ORG_ID and the like.
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
            request.headers["user-agent"] = "eyechart"
        request.headers.pop("authorization", None)
        if self._key:
            request.headers["authorization"] = f"Bearer {self._key}"

    async def complete(self, body: bytes) -> bytes:
        """Raises RateLimited, SampleError, or EyechartError if every request would fail alike."""
        try:
            response = await self._client.post(
                "/chat/completions", cast_to=httpx2.Response, content=body
            )
            return response.content
        except openai.APIError as error:
            failure = self._failure(error)
        raise failure  # Outside the handler, so that it does not carry the server's own text.

    async def check(self) -> None:
        """A free request. Not every server lists its models, so only two failures count."""
        try:
            await self._client.get("/models", cast_to=httpx2.Response)
        except openai.APIError as error:
            if isinstance(error, openai.AuthenticationError) or _never_connected(error):
                raise self._failure(error) from None

    async def close(self) -> None:
        await self._client.close()

    def _failure(self, error: openai.APIError) -> Exception:
        if isinstance(error, openai.APIStatusError):
            return self._refusal(error)
        cause = self._quoted(str(error.__cause__ or "") or error.message)
        if _never_connected(error):
            return EyechartError(
                f"Cannot reach {self._url} ({cause}). Start the server, or correct base_url."
            )
        if isinstance(error, openai.APITimeoutError):
            return SampleError(f"The request timed out after {self._timeout:g} s. Raise timeout=.")
        return SampleError(f"The connection to the server broke: {cause}")

    def _refusal(self, error: openai.APIStatusError) -> Exception:
        url, status = self._url, error.status_code
        if status == 401:  # Its text is left out: servers quote parts of the key.
            problem = "rejected the key" if self._key else "needs a key"
            return EyechartError(f"{url} {problem} (HTTP 401). {keys.key_advice(url)}")
        if 300 <= status < 400:
            return EyechartError(
                f"{url} answered with a redirect (HTTP {status}), which is never followed. "
                "Give the server's final address as base_url."
            )
        body = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
        said = f"HTTP {status}: {self._quoted(str(body or 'no message'))}"
        if status in (404, 405) or error.code == "model_not_found":
            advice = f"Check the name '{self._model}', and base_url, which often ends in /v1."
        elif status == 402 or error.code == "insufficient_quota":
            advice = "Add credit to the account."
        else:
            return _refusal_of_one(error, f"The server answered {said}")
        return EyechartError(f"{url} answered {said.rstrip('.')}. {advice}")

    def _quoted(self, text: str) -> str:
        """Secrets go before it is cut, which could leave half of one. A short key goes too."""
        hidden = secrets.out_of_message(
            text.replace(self._key, secrets.MASK) if self._key else text
        )
        return "".join(c if c.isprintable() else " " for c in hidden[:_LONGEST_QUOTE])


async def _leave_429_to_pacer(response: httpx2.Response) -> None:
    if response.status_code == 429:
        response.headers["x-should-retry"] = "false"


def _refusal_of_one(error: openai.APIStatusError, message: str) -> Exception:
    status, said = error.status_code, _said(error.body).lower()
    # A request with more tokens than a minute allows gets a 429 too, however long it waits.
    if status == 429 and "request too large" not in said:
        return RateLimited(message, _retry_after(error.response.headers))
    if status in (400, 403, 422, 451) and _CONTENT_POLICY.search(said):
        return Blocked(message)
    return BadRequest(message, said) if status in (400, 422) else SampleError(message)


def _said(body: object) -> str:
    """Without `input`, under which FastAPI's servers quote the request."""
    if isinstance(body, dict):
        body = [value for name, value in body.items() if name != "input"]
    return " ".join(map(_said, body)) if isinstance(body, list) else str(body)


def _retry_after(headers: httpx2.Headers) -> float:
    """In seconds; 0 if the server does not say."""
    for name, unit in ("retry-after-ms", 0.001), ("retry-after", 1):
        if re.fullmatch(r"\d+(\.\d+)?", headers.get(name, ""), re.ASCII):
            return float(headers[name]) * unit
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    return 0


def _never_connected(error: openai.APIError) -> bool:
    return isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
