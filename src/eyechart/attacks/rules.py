"""Step rules: where to go from a probe. Each instance serves one climb."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from eyechart.attacks.ascent import Ascent, Probe

if TYPE_CHECKING:
    from torch import Tensor

REACH = 2.5
"""How many times its budget an attack must be able to travel, so as to cross the ball."""


@dataclass
class Steepest:
    """FGSM, BIM and PGD: under L∞, the gradient's sign."""

    size: float

    def __call__(self, probe: Probe, best: Probe, ascent: Ascent) -> Tensor:
        return ascent.threat.steepest(probe.gradient).mul_(self.size).add_(probe.point)


class AutoPgd:
    """Croce and Hein's rule: momentum, and a step that halves when progress stalls."""

    def __init__(self, size: float, steps: int) -> None:
        self.size = size
        self._window, self._shrink, self._shortest = (
            max(int(share * steps), 1) for share in (0.22, 0.03, 0.06)
        )
        self._previous: Tensor | None = None
        self._seen = self._rises = 0
        # As in AutoAttack, the first step counts as a rise and the first check asks for no gain.
        self._last_loss = self._best_at_check = -math.inf
        self._just_halved = True

    def __call__(self, probe: Probe, best: Probe, ascent: Ascent) -> Tensor:
        if self._previous is not None and self._stalled(probe.loss, best.loss):
            self.size /= 2
            probe = best
        point, previous = probe.point, self._previous
        self._previous = point
        ahead = ascent.project(point + self.size * ascent.threat.steepest(probe.gradient))
        if previous is None:
            return ahead
        return point + (ahead - point) * 0.75 + (point - previous) * 0.25

    def _stalled(self, loss: float, best_loss: float) -> bool:
        self._seen += 1
        self._rises += loss > self._last_loss
        self._last_loss = loss
        if self._seen < self._window:
            return False
        no_gain = not self._just_halved and best_loss <= self._best_at_check
        self._just_halved = self._rises <= 0.75 * self._window or no_gain
        self._best_at_check = best_loss
        self._seen = self._rises = 0
        self._window = max(self._window - self._shrink, self._shortest)
        return self._just_halved


@dataclass
class PenalisedAdam:
    """Carlini and Wagner's rule: Adam on the loss less the mean of (change / `size`)²."""

    rate: float
    size: float
    _taken: int = 0
    _mean: Tensor | float = 0.0
    _square: Tensor | float = 0.0

    def __call__(self, probe: Probe, best: Probe, ascent: Ascent) -> Tensor:
        change = probe.point - ascent.origin
        # Scaled from a mean to a sum, so that Adam's epsilon is negligible at any image size.
        gradient = probe.gradient * change.numel() - 2 * change / self.size**2
        self._taken += 1
        self._mean = mean = 0.9 * self._mean + 0.1 * gradient
        self._square = square = 0.999 * self._square + 0.001 * gradient.square()
        spread = (square / (1 - 0.999**self._taken)).sqrt() + 1e-8
        return probe.point + self.rate / (1 - 0.9**self._taken) * mean / spread


@dataclass
class Annealed:
    """`auto`'s rule: signs of averaged gradients, in steps that swell and then shrink.

    A VLM's loss is so rough that one level often gains more than the whole budget, so the steps
    start there. Points lie on whole levels: each is a real image, and loses nothing to rounding.
    """

    steps: int
    _taken: int = 0
    _heading: Tensor | float = 0.0
    _remainder: Tensor | float = 0.0

    def __call__(self, probe: Probe, best: Probe, ascent: Ascent) -> Tensor:
        swell = min(5 * (self._taken + 1) / self.steps, 1)
        shrink = (1 + math.cos(math.pi * self._taken / self.steps)) / 2
        size = max(swell * ascent.threat.eps * min(2 * REACH / self.steps, 1), 1 / 255) * shrink
        self._taken += 1
        self._heading = heading = 0.5 * self._heading + probe.gradient / probe.gradient.abs().mean()
        exact = ascent.project(probe.point + self._remainder + size * heading.sign())
        rounded = (exact * 255).round() / 255
        self._remainder = exact - rounded
        return rounded
