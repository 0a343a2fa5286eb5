"""Statistics of values that have gaps and errors.

A gap (NaN) in any column leaves that sample out of all. An error (FAILED) leaves it out of the
value, but the interval allows for every score that it could have had.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from eyechart.core.keys import digest
from eyechart.stats import Difference, Figure, Mean, mean_over

Values: TypeAlias = NDArray[np.float64]
Places: TypeAlias = NDArray[np.intp]
F = TypeVar("F", bound=Figure)

FAILED = math.inf


@dataclass(frozen=True)
class Statistic:
    """A value on `n` samples, with its 95% interval. NaN where undefined."""

    value: float
    low: float
    high: float
    n: int
    errors: int = 0
    """The samples with an error on any side."""
    least: float = math.nan
    most: float = math.nan
    """The range that the errors leave open; without errors, the value."""
    widened: Callable[[int], "Statistic"] | None = field(default=None, compare=False, repr=False)

    def among(self, count: int) -> "Statistic":
        """With the wider interval that a claim needs if it is one of `count`, or their extreme."""
        return self.widened(count) if self.widened and count > 1 else self

    def __neg__(self) -> "Statistic":
        ends = -self.value, -self.high, -self.low
        return Statistic(*ends, self.n, self.errors, -self.most, -self.least)


NOTHING = Statistic(math.nan, math.nan, math.nan, 0)


def shared(*columns: Values) -> list[Values]:
    """The columns, each with the gaps of all."""
    has_gap = np.isnan(columns).any(axis=0)
    return [np.where(has_gap, np.nan, column) for column in columns]


def known(values: Values) -> Values:
    return np.asarray(values[np.isfinite(values)])


def paired_mean(values: Values, other: Values) -> float:
    """Over the samples that have a score in both."""
    both = known(values[np.isfinite(other)])
    return float(both.mean()) if len(both) else math.nan


def is_defined(statistic: Statistic) -> bool:
    return not math.isnan(statistic.value)


def is_shown(statistic: Statistic) -> bool:
    """A figure that errors have wiped out must not vanish."""
    return is_defined(statistic) or statistic.errors > 0


def direction(statistic: Statistic, among: int = 1) -> int:
    """1 or -1 if it is above or below zero whatever the noise and the errors; else 0."""
    if statistic.low > 0 or statistic.high < 0:
        statistic = statistic.among(among)
    return int(statistic.low > 0) - int(statistic.high < 0)


@dataclass(frozen=True, eq=False)
class Estimator:
    """What intervals need to know of a data set."""

    images: Places
    """A code for each sample's image."""
    ceiling: float
    _statistics: dict[tuple[type, str], Statistic] = field(default_factory=dict)

    def figure(self, kind: type[F], columns: Sequence[Values], lean: int = 0) -> F:
        """Errors are left out, or get the scores that make it least (-1) or most (1)."""
        scores = np.array(columns)
        if lean:
            extremes = self.ceiling * (lean * np.array(kind.signs) > 0)
            scores = np.where(scores == FAILED, extremes[:, None], scores)
        is_whole = np.isfinite(scores).all(axis=0)
        return kind(list(scores[:, is_whole]), self.images[is_whole], self.ceiling)

    def estimate(self, kind: type[Figure], *columns: Values) -> Statistic:
        """Remembered, since tables, charts and findings ask for the same ones."""
        key = kind, digest(np.array(columns).tobytes())
        if key not in self._statistics:
            self._statistics[key] = statistic_of(kind, [(self, [columns])])
        return self._statistics[key]

    def mean(self, values: Values) -> Statistic:
        return self.estimate(Mean, values)

    def difference(self, one: Values, other: Values) -> Statistic:
        return self.estimate(Difference, one, other)

    def of_range(self, top: float, kind: type[Figure], *columns: Values) -> Statistic:
        """For values from 0 to `top` that are no scores, such as IoU."""
        clipped = (np.where(c == FAILED, c, np.clip(c, 0, top)) for c in columns)
        return Estimator(self.images, top).estimate(kind, *clipped)


def statistic_of(
    kind: type[Figure],
    data_sets: Sequence[tuple[Estimator, Sequence[Sequence[Values]]]],
    among: int = 1,
) -> Statistic:
    """The mean over data sets of the mean over cells, each of which gives its columns."""

    def figures(lean: int) -> list[list[Figure]]:
        return [[own.figure(kind, cell, lean) for cell in cells] for own, cells in data_sets]

    widened, scored = partial(statistic_of, kind, data_sets), figures(0)
    failed = ([np.sum(cell, axis=0) == FAILED for cell in cells] for _, cells in data_sets)
    if not (errors := sum(int(np.any(own, axis=0).sum()) for own in failed)):
        found = mean_over(scored, among)
        return Statistic(*found, 0, found.value, found.value, widened)
    least, most = mean_over(figures(-1), among), mean_over(figures(1), among)
    value = mean_over([[f for f in own if not math.isnan(f.value)] for own in scored]).value
    n = sum(max(figure.n for figure in own) for own in scored)
    if math.isnan(least.value + most.value):
        return Statistic(math.nan, math.nan, math.nan, n, errors)
    low, high = float(np.fmin(least.low, value)), float(np.fmax(most.high, value))
    return Statistic(value, low, high, n, errors, least.value, most.value, widened)
