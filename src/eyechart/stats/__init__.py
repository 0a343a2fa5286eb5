"""Figures with their 95% intervals, and the tests behind `compare`."""

from eyechart.stats.estimates import correlation, drop_rate, mean_score
from eyechart.stats.figures import Difference, DropRate, DropRateDifference, Figure, Mean
from eyechart.stats.intervals import FALSE_ALARM_RATE, Estimate, mean_over
from eyechart.stats.regressions import images_needed, regression_p_values

__all__ = [
    "FALSE_ALARM_RATE",
    "Difference",
    "DropRate",
    "DropRateDifference",
    "Estimate",
    "Figure",
    "Mean",
    "correlation",
    "drop_rate",
    "images_needed",
    "mean_over",
    "mean_score",
    "regression_p_values",
]
