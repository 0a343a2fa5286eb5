"""The base of the metrics that need nothing but one sample and its answer."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from eyechart.core.calls import Reply
from eyechart.core.metrics import Grade, References, RuleMetric, Scorer
from eyechart.core.records import Measure
from eyechart.core.samples import Sample
from eyechart.metrics.grading import outcome_of, read_reply
from eyechart.metrics.markup import unwrapped
from eyechart.metrics.reading import Reading, is_right, reading_of


class PerSampleMetric(RuleMetric):
    """A rule on the reply's wording. The reading stands beside its score, and sets the outcome."""

    is_official: ClassVar[bool] = True
    """Whether its scores must equal published ones, even for a reply that was cut off."""

    @abstractmethod
    def score(self, sample: Sample, answer: str) -> float: ...

    def credit(self, sample: Sample, reading: Reading) -> float:
        """What the reply would earn if wording did not count."""
        return 100.0 * is_right(sample, reading)

    def score_reply(self, sample: Sample, reply: str) -> float:
        """With options, the prompt asks for a letter, but the references are texts."""
        if sample.options and len(chosen := reading_of(sample, reply).given) == 1:
            return self.score(sample, min(chosen))
        return self.score(sample, unwrapped(reply))

    def grade_reply(self, sample: Sample, reply: Reply) -> Grade:
        reading = read_reply(sample, reply)
        credit = self.credit(sample, reading)
        counts = reading.is_final or self.is_official
        score = self.score_reply(sample, reply.text) if counts else 0.0
        outcome = outcome_of(credit, reading, reply)
        return Grade(score, reading.text, outcome, {"reading": Measure(credit, "higher")})

    def scorer(self, split: References, drawn: References) -> Scorer:
        return Scorer(self._score_all, self.identity(), grade=self._grade_all)

    def _score_all(self, samples: Sequence[Sample], replies: Sequence[str]) -> list[float]:
        return [self.score_reply(*pair) for pair in zip(samples, replies, strict=True)]

    def _grade_all(self, samples: Sequence[Sample], replies: Sequence[Reply]) -> list[Grade]:
        return [self.grade_reply(*pair) for pair in zip(samples, replies, strict=True)]
