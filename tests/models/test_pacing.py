"""The pacer against simulated servers, on a clock that jumps over every wait."""

import asyncio
import math
import random
import selectors

import pytest
from support.rate_limits import LIMITS, FixedWindow, SlidingWindow, TokenBucket

from eyechart.models.served.pacing import Pacer, RateLimited

HINTS = {"none": lambda wait: 0, "exact": lambda wait: wait, "whole seconds": math.ceil}


class Clock(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout or 0
        return []


def simulate(limit, count, hint="none", latency=0.2, refuses=lambda number: False):
    """When each request was accepted, how many were refused, and when any was given up."""
    clock, accepted, refused, failures = Clock(), [], [], []
    loop = asyncio.SelectorEventLoop(clock)
    loop.time = lambda: clock.now
    pacer, numbers = Pacer(), iter(range(count))
    random.seed(0)

    async def request(number):
        await asyncio.sleep(random.uniform(0.01, 0.013))
        if wait := refuses(number) or limit(clock.now):
            refused.append(clock.now)
            raise RateLimited("slow down", HINTS[hint](wait))
        accepted.append(clock.now)
        await asyncio.sleep(latency * random.uniform(0.5, 1.5))

    async def lane():
        for number in numbers:
            try:
                await pacer.send(lambda number=number: request(number))
            except RateLimited:
                failures.append(clock.now)

    async def lanes():
        await asyncio.gather(*(lane() for _ in range(16)))

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(lanes())
    return accepted, len(refused), failures


@pytest.mark.parametrize("latency", [0.02, 1])
@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("kind", LIMITS)
def test_most_of_the_allowed_rate_is_used_and_few_requests_are_refused(kind, hint, latency):
    accepted, refused, failures = simulate(LIMITS[kind](10), 600, hint, latency)
    assert (len(accepted), failures) == (600, [])
    assert 600 / accepted[-1] >= 0.85 * 10
    assert refused < 0.25 * 600


@pytest.mark.parametrize("hint", HINTS)
@pytest.mark.parametrize("per_minute", [3, 60, 600])
@pytest.mark.parametrize("window", [FixedWindow, SlidingWindow])
def test_a_limit_by_the_minute_is_followed_too(window, per_minute, hint):
    count = max(5 * per_minute, 100)
    accepted, _, failures = simulate(window(per_minute / 60, 60), count, hint)
    assert not failures
    assert count / accepted[-1] >= 0.85 * per_minute / 60


@pytest.mark.parametrize("hint", HINTS)
def test_after_a_minute_of_refusals_the_rate_comes_back(hint):
    bucket = TokenBucket(10, 10)
    accepted, _, failures = simulate(lambda t: 70 - t if 10 < t < 70 else bucket(t), 900, hint)
    assert not failures
    assert sum(90 <= time < 120 for time in accepted) >= 0.85 * 300


def test_the_rate_follows_a_limit_that_is_lifted():
    bucket = TokenBucket(2, 2)
    accepted, _, _ = simulate(lambda time: bucket(time) if time < 30 else 0, 3000)
    assert (len(accepted) - 1000) / (accepted[-1] - accepted[1000]) >= 0.95 * 16 / 0.212


@pytest.mark.parametrize(("hint", "seconds"), [("none", 600), ("exact", 0)])
def test_a_spent_daily_quota_is_not_waited_for(hint, seconds):
    accepted, _, failures = simulate(FixedWindow(50 / 86400, 86400), 60, hint)
    assert len(accepted) == 50
    assert failures == pytest.approx([seconds] * 10, abs=10)


def test_a_request_that_is_always_refused_fails_alone():
    accepted, _, failures = simulate(TokenBucket(1, 1), 700, refuses=lambda number: number == 5)
    assert (len(accepted), len(failures)) == (699, 1)
