"""Finds the rate that a server allows, from its refusals alone."""

import asyncio
import math
import random
from collections.abc import Awaitable, Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE = 600
"""Seconds without any reply after which a rate limit is no longer waited for."""
_FIRST_GAP = 0.03
_LONGEST_STREAK = 16


class RateLimited(Exception):
    """HTTP 429."""

    def __init__(self, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Pacer:
    """Keeps a gap between the starts of requests: refusals widen it, and replies narrow it.

    As in TCP's CUBIC, it narrows slowly near the gap that was last refused, and fast far from it.
    """

    def __init__(self) -> None:
        self._queue = asyncio.Lock()
        self._gap = self._refused_gap = 0.0
        self._refusals_in_a_row = 0
        self._last_start = self._last_reply = -math.inf

    async def send(self, request: Callable[[], Awaitable[T]]) -> T:
        """Repeats the request while it raises RateLimited, until the patience is used up."""
        now = asyncio.get_running_loop().time
        started, backoff = now(), 0.25
        while True:
            async with self._queue:
                await asyncio.sleep(max(0, self._last_start + self._gap - now()))
                self._last_start = now()
            try:
                reply = await request()
            except RateLimited as refusal:
                self._slow_down()
                wait = max(refusal.retry_after, backoff * random.SystemRandom().uniform(0.75, 1))
                if now() + wait > max(started, self._last_reply) + PATIENCE:
                    raise
            else:
                self._last_reply = now()
                self._speed_up()
                return reply
            await asyncio.sleep(wait)
            backoff = min(2 * backoff, 8)

    def _slow_down(self) -> None:
        if not self._refusals_in_a_row:
            self._gap = self._refused_gap = self._gap or _FIRST_GAP
        self._refusals_in_a_row += 1
        # A longer streak is an outage or a spent window, which says nothing about the pace.
        if self._refusals_in_a_row <= _LONGEST_STREAK:
            self._gap *= 1.06

    def _speed_up(self) -> None:
        self._refusals_in_a_row = 0
        if self._gap:
            distance = abs(math.log(self._gap / self._refused_gap))
            self._gap *= 1 - min(max(0.03 * distance, 0.001), 0.2)
        if self._gap < _FIRST_GAP / 30:
            self._gap = 0
