"""Asks a server many things at once, and stops a run that can only fail."""

import asyncio
import logging
import threading
import weakref
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace

import numpy as np

from eyechart.core.calls import Reply, Request, Turn
from eyechart.core.errors import EyechartError, SampleError
from eyechart.core.views import Picture, View
from eyechart.models.served.connection import Connection
from eyechart.models.served.wire import RequestWriter, read_reply

_log = logging.getLogger(__name__)

_SUSPICIOUS_FAILURES = 50


class ChatClient:
    """Its event loop has a thread of its own, so that it also works in a notebook."""

    def __init__(self, label: str, writer: RequestWriter, server: Connection, places: int) -> None:
        self.batch_size = 2 * places  # A request waits for each one in flight.
        self._label, self._writer, self._connection = label, writer, server
        self._places = asyncio.Semaphore(places)
        self._failures_in_a_row = 0
        self._fatal: EyechartError | None = None
        self._has_warned = False
        self._loop = loop = asyncio.new_event_loop()
        threading.Thread(target=_serve, args=(loop, self._connection), daemon=True).start()
        weakref.finalize(self, loop.call_soon_threadsafe, loop.stop).atexit = False

    def check_reachable(self) -> None:
        asyncio.run_coroutine_threadsafe(self._connection.check(), self._loop).result()

    def generate(self, requests: Sequence[Request]) -> list[Future[Reply | Exception]]:
        """Cancelling a future drops its request, also in flight."""
        return [asyncio.run_coroutine_threadsafe(self._answer(r), self._loop) for r in requests]

    async def _answer(self, request: Request) -> Reply | Exception:
        async with self._places:
            try:
                if self._fatal:
                    return self._fatal
                answer = await self._ask(request)
                await self._keep_count(request, answer)
                return answer
            except EyechartError as error:
                self._fatal = error
                return error

    async def _ask(self, request: Request) -> Reply | SampleError:
        try:
            content = await self._connection.complete(self._writer.body(request))
            reply, was_cut = read_reply(content, reasons=self._writer.reasoning_tokens > 0)
        except SampleError as error:
            return SampleError(str(error))  # Without the traceback, which holds the images.
        if was_cut and not reply.text and not self._has_warned:
            self._has_warned = True
            _log.warning(
                "%s reached its token limit before it wrote anything, which counts as an empty "
                "answer. If it is a reasoning model, raise reasoning_tokens=.",
                self._label,
            )
        return replace(reply, text=self._connection.without_key(reply.text))

    async def _keep_count(self, request: Request, answer: Reply | SampleError) -> None:
        """After many failures, a trivial request tells a broken server from refused samples."""
        self._failures_in_a_row = 0 if isinstance(answer, Reply) else self._failures_in_a_row + 1
        if self._failures_in_a_row < _SUSPICIOUS_FAILURES:
            return
        self._failures_in_a_row = 0
        grey = View(Picture(np.full((64, 64, 3), 128, np.uint8)))
        trivial = Request((Turn("user", "Say OK.", (grey,) * len(request.images)),), 16)
        if isinstance(await self._ask(trivial), SampleError):
            raise EyechartError(
                f"{_SUSPICIOUS_FAILURES} requests in a row to {self._label} failed, and so "
                f"did a trivial one. Run again to resume. The last failure: {answer}"
            )


def _serve(loop: asyncio.AbstractEventLoop, connection: Connection) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
        runner.run(connection.close())
