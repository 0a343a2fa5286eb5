"""Asks a server many things at once, learns what it takes, and stops a run that can only fail."""

import asyncio
import logging
import threading
import weakref
from collections.abc import Awaitable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from eyechart.core.calls import Reply, Request, Turn
from eyechart.core.errors import EyechartError, SampleError
from eyechart.core.secrets import out_of_reply
from eyechart.core.views import Picture, View
from eyechart.models.facts import ROOM_TO_THINK
from eyechart.models.served.connection import BadRequest, Blocked, Connection
from eyechart.models.served.pacing import PATIENCE, Pacer, RateLimited
from eyechart.models.served.replies import read_reply
from eyechart.models.served.requests import Decoding, RequestWriter

_log = logging.getLogger(__name__)

_SUSPICIOUS_FAILURES = 50


class ChatClient:
    """Its event loop has a thread of its own, so that it also works in a notebook."""

    def __init__(
        self, label: str, server: Connection, writer: RequestWriter, decoding: Decoding, places: int
    ) -> None:
        self.batch_size = 2 * places  # A request waits for each one in flight.
        self._label, self._server, self._writer, self._decoding = label, server, writer, decoding
        self._places = asyncio.Semaphore(places)
        self._pacer = Pacer()
        self._writing = ThreadPoolExecutor(1)  # Encoding images would stall the event loop.
        self._failures_in_a_row = 0
        self._fatal: EyechartError | None = None
        self._loop = loop = asyncio.new_event_loop()
        threading.Thread(target=_serve, args=(loop, server), daemon=True).start()
        weakref.finalize(self, loop.call_soon_threadsafe, loop.stop).atexit = False

    def check_reachable(self) -> None:
        asyncio.run_coroutine_threadsafe(self._server.check(), self._loop).result()

    def generate(self, requests: Sequence[Request]) -> list[Future[Reply | Exception]]:
        """Cancelling a future drops its request, also in flight."""
        return [asyncio.run_coroutine_threadsafe(self._answer(r), self._loop) for r in requests]

    async def _answer(self, request: Request) -> Reply | Exception:
        async with self._places:
            try:
                return self._fatal or await self._reply_or_failure(request)
            except EyechartError as error:
                self._fatal = error
                return error

    async def _reply_or_failure(self, request: Request) -> Reply | SampleError:
        """A trivial request tells a broken server from one that refuses some samples."""
        try:
            reply = await self._ask(request)
        except RateLimited as error:
            failure = str(error)
            probe = self._server.complete(await self._body(_trivial(request), self._decoding))
            cause = f"The rate limit lasts more than {PATIENCE // 60} minutes: is the quota spent?"
            await self._require(probe, cause, failure)  # Unpaced, or the wait would start again.
        except SampleError as error:
            failure = str(error)
            self._failures_in_a_row += 1
            if self._failures_in_a_row >= _SUSPICIOUS_FAILURES:
                self._failures_in_a_row = 0
                cause = f"{_SUSPICIOUS_FAILURES} requests in a row failed."
                await self._require(self._ask(_trivial(request)), cause, failure)
        else:
            self._failures_in_a_row = 0
            return reply
        return SampleError(failure)  # Without the traceback, which holds the images.

    async def _require(self, probe: Awaitable[object], cause: str, failure: str) -> None:
        try:
            await probe
        except (SampleError, RateLimited):
            raise EyechartError(
                f"{self._label} fails even on a trivial request. {cause} Run again to resume. "
                f"The last failure: {failure}"
            ) from None

    async def _ask(self, request: Request) -> Reply:
        first = decoding = self._decoding
        while True:
            try:
                reply, has_thought = await self._attempt(request, decoding)
            except Blocked:
                return Reply("", finish="blocked")
            except BadRequest as refusal:
                if not (other := decoding.after_refusal(refusal.said, first)):
                    raise
                decoding = other
                continue
            if reply.finish == "length" and has_thought and not decoding.reasoning_tokens:
                decoding = replace(decoding, reasoning_tokens=ROOM_TO_THINK)
                continue
            if decoding != first:  # Only now: a change that did not help teaches nothing.
                self._adopt(decoding)
            return replace(reply, text=out_of_reply(reply.text))

    async def _attempt(self, request: Request, decoding: Decoding) -> tuple[Reply, bool]:
        body = await self._body(request, decoding)
        content = await self._pacer.send(lambda: self._server.complete(body))
        return read_reply(content, request.max_new_tokens + decoding.reasoning_tokens)

    async def _body(self, request: Request, decoding: Decoding) -> bytes:
        return await self._loop.run_in_executor(self._writing, self._writer.body, request, decoding)

    def _adopt(self, decoding: Decoding) -> None:
        known = self._decoding
        if decoding.temperature is None and known.temperature is not None:
            _log.warning("%s refuses a temperature, so its replies may vary.", self._label)
        if decoding.reasoning_tokens > known.reasoning_tokens:
            _log.warning(
                "%s thinks before it answers, so each request now allows %d more tokens. "
                "reasoning_tokens= sets another number.",
                self._label,
                decoding.reasoning_tokens,
            )
        room = max(decoding.reasoning_tokens, known.reasoning_tokens)
        self._decoding = replace(decoding, reasoning_tokens=room)


def _trivial(like: Request) -> Request:
    grey = View(Picture(np.full((64, 64, 3), 128, np.uint8)))
    return Request((Turn("user", "Say OK.", (grey,) * len(like.images)),), 16)


def _serve(loop: asyncio.AbstractEventLoop, connection: Connection) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
        runner.run(connection.close())
