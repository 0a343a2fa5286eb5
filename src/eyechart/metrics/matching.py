"""Right or wrong by the words of the answer."""

from eyechart.core.samples import Sample
from eyechart.metrics.per_sample import PerSampleMetric
from eyechart.metrics.reading import is_right, reading_of
from eyechart.metrics.words import mentions, says_same


class Match(PerSampleMetric):
    """The reply commits to a reference, in any wording; numbers and dates count by value."""

    keyword = "match"

    def score(self, sample: Sample, answer: str) -> float:
        return 100.0 * is_right(sample, reading_of(sample, answer))

    def scored_text(self, sample: Sample, reply: str) -> str:
        return reply


class Exact(PerSampleMetric):
    """The answer equals a reference, apart from case, punctuation and articles."""

    keyword = "exact"

    def score(self, sample: Sample, answer: str) -> float:
        return 100.0 * any(says_same(answer, reference) for reference in sample.answers)


class Contains(PerSampleMetric):
    """A reference stands in the answer as whole words."""

    keyword = "contains"

    def score(self, sample: Sample, answer: str) -> float:
        return 100.0 * any(mentions(answer, reference) for reference in sample.answers)
