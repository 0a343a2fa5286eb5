"""Single figures with their intervals. Scores are × 100; `images` has a code for each score."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from eyechart.stats.figures import DropRate, Mean
from eyechart.stats.intervals import Estimate, mean_over


def mean_score(scores: ArrayLike, images: ArrayLike, ceiling: float) -> Estimate:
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
