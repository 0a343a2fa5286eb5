"""Right or wrong by the words of the answer."""

from eyechart.core.calls import Reply
from eyechart.core.metrics import Grade
from eyechart.core.samples import Sample
from eyechart.metrics.grading import outcome_of, read_reply
from eyechart.metrics.per_sample import PerSampleMetric
from eyechart.metrics.reading import reading_of
from eyechart.metrics.words import mentions, says_same


class Match(PerSampleMetric):
    """The reply commits to a reference, in any wording; numbers and dates count by value."""

    keyword = "match"

    def score(self, sample: Sample, answer: str) -> float:
        return self.credit(sample, reading_of(sample, answer))

    def score_reply(self, sample: Sample, reply: str) -> float:
        return self.score(sample, reply)

    def grade_reply(self, sample: Sample, reply: Reply) -> Grade:
        reading = read_reply(sample, reply)
        score = self.credit(sample, reading)
        return Grade(score, reading.text, outcome_of(score, reading, reply))


class Exact(PerSampleMetric):
    """The answer equals a reference, apart from case, punctuation and articles."""

    keyword = "exact"
    is_official = False

    def score(self, sample: Sample, answer: str) -> float:
        return 100.0 * any(says_same(answer, reference) for reference in sample.answers)


class Contains(PerSampleMetric):
    """A reference stands in the answer as whole words."""

    keyword = "contains"
    is_official = False

    def score(self, sample: Sample, answer: str) -> float:
        return 100.0 * any(mentions(answer, reference) for reference in sample.answers)
