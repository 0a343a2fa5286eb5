"""Figures with their 95% intervals, and the tests behind `compare`."""

from eyechart.stats.figures import Difference as Difference
from eyechart.stats.figures import DropRate as DropRate
from eyechart.stats.figures import DropRateDifference as DropRateDifference
from eyechart.stats.figures import Figure as Figure
from eyechart.stats.figures import Mean as Mean
from eyechart.stats.intervals import FALSE_ALARM_RATE as FALSE_ALARM_RATE
from eyechart.stats.intervals import Estimate as Estimate
from eyechart.stats.intervals import correlation as correlation
from eyechart.stats.intervals import drop_rate as drop_rate
from eyechart.stats.intervals import mean_over as mean_over
from eyechart.stats.intervals import mean_score as mean_score
from eyechart.stats.regressions import images_needed as images_needed
from eyechart.stats.regressions import regression_p_values as regression_p_values
