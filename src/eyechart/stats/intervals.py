"""Score intervals, with the image as the unit.

A value is outside the interval if Pearson's chi-square test rejects the likeliest distribution of
images that has this value. That distribution reweights the images that were seen, as in empirical
likelihood, and may add an extreme one that was not. For one right-or-wrong answer an image, this
is Wilson's interval for a score, Tango's for a difference, and the score interval for a ratio.
"""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from eyechart.stats.figures import DropRate, Figure, Floats, Mean

FALSE_ALARM_RATE = 0.05
_HALVINGS = 36
# An unseen image with every answer extreme is rarer than an extreme answer. Set by simulation.
_UNSEEN = 0.95


class Estimate(NamedTuple):
    """A value with its 95% interval and its number of samples. NaN where undefined."""

    value: float
    low: float
    high: float
    n: int

    @classmethod
    def undefined(cls, n: int) -> "Estimate":
        return cls(math.nan, math.nan, math.nan, n)


def mean_over(data_sets: Sequence[Sequence[Figure]], among: float = 1) -> Estimate:
    """The mean over data sets of the mean of each one's figures; undefined if any of them is.

    Within a data set, a code must name the same image in every figure, though a figure may lack
    some samples. Data sets are independent. n adds up the largest n of each. The interval holds
    together with those of `among` figures in all, by Bonferroni's method.
    """
    groups = [figures for figures in data_sets if figures]
    n = sum(max(figure.n for figure in figures) for figures in groups)
    values = [math.fsum(figure.value for figure in figures) / len(figures) for figures in groups]
    if not values or math.isnan(value := math.fsum(values) / len(values)):
        return Estimate.undefined(n)
    parts = [_influence(figures) / len(groups) for figures in groups]
    seen = np.hstack([part[:, :-2] for part in parts])
    pulls, shares = np.hstack([seen, *(part[:, -2:] for part in parts)])
    z = t = NormalDist().inv_cdf(1 - FALSE_ALARM_RATE / 2 / among)
    if not all(_is_binomial(figure) for figures in groups for figure in figures):
        t *= math.sqrt(1 + len(groups) / max(_effective_images(groups) - len(groups), 1))
        z *= _UNSEEN
    down, up = _reach(np.array([pulls, -pulls]), shares, seen.shape[1], z, t)
    low, high = (round(float(end), 9) + 0.0 for end in (value - down, value + up))
    return Estimate(value, min(low, value), max(high, value), n)


def _influence(figures: Sequence[Figure]) -> Floats:
    """Rows of pulls and shares for the mean of one data set's figures."""
    codes = np.unique(np.concatenate([figure.images for figure in figures]))
    total = np.zeros((2, len(codes) + 2))
    for figure in figures:
        places = np.searchsorted(codes, figure.images)
        rows = (np.ones(figure.n), *figure.columns)
        totals = np.array([np.bincount(places, row, len(codes)) for row in rows], np.float64)
        total += figure.influence(totals[0], totals[1:])
    return total / len(figures)


def _is_binomial(figure: Figure) -> bool:
    """Then the value fixes the variance. Otherwise that is estimated, with Bessel's correction."""
    is_right_or_wrong = (figure.columns == 0) | (figure.columns == figure.ceiling)
    return bool(is_right_or_wrong.all()) and len(np.unique(figure.images)) == figure.n


def _effective_images(groups: Sequence[Sequence[Figure]]) -> float:
    """Kish's count: fewer than there are, where some have most of the questions."""
    images = (np.concatenate([figure.images for figure in figures]) for figures in groups)
    sizes = (np.unique(codes, return_counts=True)[1] for codes in images)
    return float(sum(own.sum() ** 2 / (own @ own) for own in sizes))


def _reach(pulls: Floats, shares: Floats, seen: int, z: float, t: float) -> Floats:
    """For each row of pulls, how far below the estimate the truth may be.

    `t` is the critical value for the seen images, which come first, and `z` for the unseen. At a
    distance d, an image's residual is r = pull / d + share. The test rejects d if every 1 + z²r
    is positive, so that no extreme image explains it, and the sum of r / (1 + t²r) over the seen
    images is positive too. Both hold from some d on.
    """
    quantiles = np.where(np.arange(len(shares)) < seen, t, z) ** 2
    least = np.maximum(-pulls * quantiles / (1 + quantiles * shares), 0).max(axis=1)
    scaled = pulls[:, :seen] / np.where(least > 0, least, np.inf)[:, None]
    rejected = np.zeros((len(pulls), 1))  # As least / d.
    for step in 0.5 ** np.arange(1, _HALVINGS):
        residuals = scaled * (rejected + step) + shares[:seen]
        rejected += step * ((residuals / (1 + t**2 * residuals)).sum(axis=1, keepdims=True) > 0)
    return np.asarray(least / (rejected[:, 0] + 2 * 0.5**_HALVINGS))


def mean_score(scores: ArrayLike, images: ArrayLike, ceiling: float) -> Estimate:
    """Scores are × 100; `images` has a code for each score."""
    return mean_over([[Mean([scores], images, ceiling)]])


def drop_rate(
    clean: ArrayLike, perturbed: ArrayLike, images: ArrayLike, ceiling: float
) -> Estimate:
    """PDR × 100 of paired scores; undefined when the clean score is 0."""
    return mean_over([[DropRate([clean, perturbed], images, ceiling)]])


def correlation(x: ArrayLike, y: ArrayLike) -> Estimate:
    """Pearson's r of points taken as independent, with Fisher's interval. NaNs are left out."""
    points = np.array([x, y], dtype=np.float64)
    points = points[:, np.isfinite(points).all(axis=0)]
    n = points.shape[1]
    if n < 3 or not np.ptp(points, axis=1).all():
        return Estimate.undefined(n)
    r = float(np.corrcoef(*points[:, np.lexsort(points)])[0, 1])
    if n == 3:
        return Estimate(r, -1.0, 1.0, n)
    # A few points can fall on a line by chance, and the interval must not collapse if they do.
    nearly_one = 1 - 1 / n**2
    centre = math.atanh(max(-nearly_one, min(r, nearly_one)))
    reach = NormalDist().inv_cdf(0.975) / math.sqrt(n - 3)
    return Estimate(r, min(r, math.tanh(centre - reach)), max(r, math.tanh(centre + reach)), n)
