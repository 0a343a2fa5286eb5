"""What can be estimated from one cell's scores: each figure is a function of paired means."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]

_FULL_MARKS = 100.0


class Figure(ABC):
    """Paired columns of scores from 0 to `ceiling`, and an integer code for each row's image."""

    signs: ClassVar[tuple[int, ...]]
    """For each column, whether a higher score in it raises the figure (1) or lowers it (-1)."""

    def __init__(self, columns: Sequence[ArrayLike], images: ArrayLike, ceiling: float) -> None:
        self.columns: Floats = np.array(columns, dtype=np.float64)
        self.images: NDArray[np.int64] = np.asarray(images, dtype=np.int64)
        self.ceiling = ceiling
        if self.columns.shape[1:] != self.images.shape:
            raise ValueError("Each score needs the code of its image.")
        if not ((self.columns >= 0) & (self.columns <= ceiling)).all():
            raise ValueError(f"Scores must lie between 0 and {ceiling:g}; leave out errors.")
        self.n = len(self.images)
        # Sorted, so that not even the last digit depends on the order of samples.
        self.value = self.of(np.sort(self.columns).mean(axis=1)) if self.n else math.nan

    @abstractmethod
    def of(self, means: Floats) -> float:
        """The figure, from each column's mean."""

    @abstractmethod
    def influence(self, sizes: Floats, sums: Floats) -> tuple[Floats, Floats]:
        """How far each image pulls the figure, and its share of the figure's denominator.

        `sizes` counts each image's samples, and `sums` has a row of their scores per column. The
        results end with two unseen images: the one that would lower the figure most, and the
        one that would raise it most.
        """


class Mean(Figure):
    """The mean score."""

    signs: ClassVar[tuple[int, ...]] = (1,)

    def of(self, means: Floats) -> float:
        return float(means @ self.signs)

    def influence(self, sizes: Floats, sums: Floats) -> tuple[Floats, Floats]:
        # CIDEr's ceiling is ten times a good score: an unseen image there would swamp the rest.
        top = min(self.ceiling, max(_FULL_MARKS, 2 * self.columns.max()))
        # One image's answers can all be wrong, but seldom all change. In a pair, half of them do.
        size = (_typical(sizes) + len(self.signs) - 1) / len(self.signs)
        unseen = size * top * np.array([-self.signs.count(-1), self.signs.count(1)])
        shares = np.append(sizes, [size, size]) / self.n
        return np.append(self.signs @ sums, unseen) / self.n - self.value * shares, shares


class Difference(Mean):
    """The mean of the first column less the second."""

    signs = (1, -1)


class DropRate(Figure):
    """PDR × 100, of a clean and a perturbed column. Negative when the perturbation helps."""

    signs = (1, -1)

    def of(self, means: Floats) -> float:
        return _drop_rate(*means)

    def influence(self, sizes: Floats, sums: Floats) -> tuple[Floats, Floats]:
        return _drop_rate_influence(self.columns, sums, [[0, 1], [1, 0]])


class DropRateDifference(Figure):
    """The PDR of the first two columns less that of the last two."""

    signs = (1, -1, -1, 1)

    def of(self, means: Floats) -> float:
        return _drop_rate(*means[:2]) - _drop_rate(*means[2:])

    def influence(self, sizes: Floats, sums: Floats) -> tuple[Floats, Floats]:
        one, other = np.split(self.columns, 2)
        pulls, shares = _drop_rate_influence(one, sums[:2], [[1, 1], [1, 0]])
        other_pulls, other_shares = _drop_rate_influence(other, sums[2:], [[1, 1], [0, 1]])
        return pulls - other_pulls, (shares + other_shares) / 2


def _drop_rate(clean: float, perturbed: float) -> float:
    return float(100 * (1 - perturbed / clean)) if clean > 0 else math.nan


def _drop_rate_influence(
    scores: Floats, sums: Floats, unseen: list[list[int]]
) -> tuple[Floats, Floats]:
    """An unseen image scores nothing (0), or between a typical answer and a typical image (1)."""
    amount = (_typical(scores) + _typical(sums)) / 2
    clean, perturbed = np.hstack([sums, amount * np.array(unseen)]) / sums[0].sum()
    return 100 * (clean * perturbed[:-2].sum() - perturbed), clean


def _typical(amounts: Floats) -> float:
    """The mean, with each amount weighted by itself."""
    return float(np.sum(amounts**2) / amounts.sum())
