"""The base of the metrics that need nothing but one sample and its answer."""

from abc import abstractmethod
from collections.abc import Sequence

from eyechart.core.metrics import References, RuleMetric, Scorer
from eyechart.core.samples import Sample
from eyechart.metrics.markup import unwrapped
from eyechart.metrics.reading import reading_of


class PerSampleMetric(RuleMetric):
    @abstractmethod
    def score(self, sample: Sample, answer: str) -> float: ...

    def score_all(self, samples: Sequence[Sample], answers: Sequence[str]) -> list[float]:
        pairs = zip(samples, answers, strict=True)
        return [self.score(sample, self.scored_text(sample, answer)) for sample, answer in pairs]

    def scored_text(self, sample: Sample, reply: str) -> str:
        """With options, the prompt asks for a letter, but the references are texts."""
        if sample.options and len(chosen := reading_of(sample, reply).given) == 1:
            return min(chosen)
        return unwrapped(reply)

    def scorer(self, split: References, drawn: References) -> Scorer:
        return Scorer(self.score_all, self.identity())
