"""Metrics. Each gives one answer a score on the ×100 scale."""

from eyechart.metrics.anls import Anls
from eyechart.metrics.benchmarks import Ocrbench, Relaxed, YesNo
from eyechart.metrics.choice import Choice
from eyechart.metrics.cider import Cider
from eyechart.metrics.consistency import Consistency
from eyechart.metrics.fields import Fields
from eyechart.metrics.judge import Judge
from eyechart.metrics.matching import Contains, Exact, Match
from eyechart.metrics.vqa import Vqa

BUILTIN = (
    *(Match, Fields, Consistency, Vqa, Exact, Contains, Choice, Anls, Cider, Judge),
    *(Relaxed, Ocrbench, YesNo),
)

__all__ = ["BUILTIN", "Anls", "Choice", "Cider", "Contains", "Exact", "Judge", "Match", "Vqa"]
