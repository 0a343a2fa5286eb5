"""The ways in which servers limit a rate. Each is called with the time of a request, and returns
0 to accept it, or else the seconds until it would."""

from collections import deque


class TokenBucket:
    def __init__(self, rate, burst):
        self.rate, self.burst, self.tokens, self.last = rate, burst, burst, None

    def __call__(self, now):
        passed = 0 if self.last is None else now - self.last
        self.tokens, self.last = min(self.burst, self.tokens + passed * self.rate), now
        if self.tokens < 1:
            return (1 - self.tokens) / self.rate
        self.tokens -= 1
        return 0


class FixedWindow:
    def __init__(self, rate, seconds):
        self.most, self.seconds, self.window, self.count = rate * seconds, seconds, None, 0

    def __call__(self, now):
        if self.window != now // self.seconds:
            self.window, self.count = now // self.seconds, 0
        self.count += 1
        return 0 if self.count <= self.most else self.seconds - now % self.seconds


class SlidingWindow:
    def __init__(self, rate, seconds, counts_refusals=False):
        self.seconds, self.counts_refusals = seconds, counts_refusals
        self.times = deque(maxlen=round(rate * seconds))

    def __call__(self, now):
        is_full = len(self.times) == self.times.maxlen
        wait = max(0, self.times[0] + self.seconds - now) if is_full else 0
        if not wait or self.counts_refusals:
            self.times.append(now)
        return wait


LIMITS = {
    "token bucket": lambda rate: TokenBucket(rate, 10),
    "no bursts": lambda rate: TokenBucket(rate, 1),
    "fixed second": lambda rate: FixedWindow(rate, 1),
    "sliding second": lambda rate: SlidingWindow(rate, 1),
    "refusals count": lambda rate: SlidingWindow(rate, 1, counts_refusals=True),
}
