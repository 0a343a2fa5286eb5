"""The exact tests behind `compare`: of each cell, and of all the cells together."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from eyechart.stats.figures import Difference, Floats
from eyechart.stats.intervals import FALSE_ALARM_RATE

_STEPS = 4096
_MOST_IMAGES = 100_000


def regression_p_values(drops: Sequence[Difference], max_drop: float = 0.0) -> tuple[float, Floats]:
    """That the cells together, and that each alone, fell by over `max_drop` points.

    A code must name the same image in every cell. The cells share their part of the false alarm
    rate by Holm's method for discrete tests: a cell takes only as much as its p-value can use.
    """
    (pooled, _), *tests = (_sign_flip_test(excess) for excess in _excesses(drops, max_drop))
    raw, (of_pool, of_cells) = np.array([p for p, _ in tests]), _shares(len(tests))
    order, corrected = np.argsort(raw), np.empty(len(raw))
    ranked, chances = raw[order], np.zeros(len(raw))
    for rank, at in enumerate(order, 1):
        possible = tests[at][1]
        chances[:rank] += possible[np.searchsorted(possible, ranked[:rank], "right") - 1]
    corrected[order] = np.maximum.accumulate(chances)
    return min(pooled / of_pool, 1.0), np.minimum(corrected / of_cells, 1)


def images_needed(drops: Sequence[Difference], max_drop: float = 0.0) -> int:
    """How many images like these it takes to show such drops: as many as there are, or more."""
    excesses = [np.sort(excess) for excess in _excesses(drops, max_drop)]
    images, (of_pool, of_cells) = len(excesses[0]), _shares(len(drops))

    def suffice(count: int) -> bool:
        grown = (own[np.arange(0, len(own) * count, images) // count] for own in excesses)
        return any(
            p <= FALSE_ALARM_RATE * (of_cells / len(drops) if at else of_pool)
            for at, (p, _) in enumerate(map(_sign_flip_test, grown))
        )

    more = range(images, _MOST_IMAGES)
    return images if suffice(images) else images + bisect_left(more, True, key=suffice)


def _shares(cells: int) -> tuple[float, float]:
    """Of the false alarm rate, for the pool and the cells. A third is enough on 6 images."""
    return (1 / 3, 2 / 3) if cells > 1 else (1, 1)


def _excesses(drops: Sequence[Difference], max_drop: float) -> Iterator[Floats]:
    """Each image's loss beyond what is tolerated: over all the cells, then in each."""
    cells = [(drop.images, drop.columns[0] - drop.columns[1] - max_drop) for drop in drops]
    pooled = tuple(map(np.concatenate, zip(*cells, strict=True)))
    for images, losses in (pooled, *cells):
        yield np.asarray(np.bincount(np.unique(images, return_inverse=True)[1], losses), float)


def _sign_flip_test(excess: Floats) -> tuple[float, Floats]:
    """The chance of so large a sum if each image's change had a random sign, and all the
    values that this chance could have taken.

    For independent right-or-wrong scores this is McNemar's exact test.
    """
    # In millionths, so that two runs that differ in the last bit count as equal.
    changes = np.rint(excess * 1e6).astype(np.int64)
    if not len(changes := changes[changes != 0]):
        return 1.0, np.array([0.0, 1.0])
    weights = _whole_weights(np.abs(changes))
    # The distribution of the sum of a random subset of the weights, from its Fourier transform.
    size = 1 << int(weights.sum()).bit_length()
    angles = np.pi / size * np.arange(size // 2 + 1)
    transform = np.exp(-1j * angles * weights.sum())
    for weight, count in zip(*np.unique(weights, return_counts=True), strict=True):
        transform *= np.cos(angles * weight) ** count
    tails = np.fft.irfft(transform, size)[::-1].cumsum()[::-1].round(12).clip(1e-12, 1)
    return float(tails[weights[changes > 0].sum()]), np.append(0, np.unique(tails))


def _whole_weights(sizes: NDArray[np.int64]) -> NDArray[np.int64]:
    """Small whole numbers in proportion. They ignore the signs, so the test stays exact."""
    unit = np.gcd.reduce(sizes)
    step = unit * math.ceil(sizes.sum() / unit / max(_STEPS, 4 * len(sizes)))
    # Rounding the running total keeps many small changes from all being rounded the same way.
    return np.asarray(np.diff(np.cumsum(sizes) // step, prepend=0))
