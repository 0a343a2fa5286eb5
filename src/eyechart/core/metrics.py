"""What a metric is. Scores are on the ×100 scale everywhere."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, TypeAlias

from eyechart.core.calls import Reply, Request
from eyechart.core.component import Component
from eyechart.core.errors import InputError
from eyechart.core.models import NestedModel
from eyechart.core.records import Measure
from eyechart.core.samples import Sample

References: TypeAlias = Sequence[Sequence[str]]
"""The references of each sample of a corpus."""
Outcome: TypeAlias = Literal["right", "partial", "wrong", "abstained", "cut_off", "blocked"]
Verdict: TypeAlias = Literal[
    "right", "wrong", "omitted", "invented", "unparsable", "abstained", "cut_off", "blocked"
]
"""On one field of a JSON reply."""
Apart: TypeAlias = Literal[
    "as_blank", "abstained", "empty", "unparsable", "cut_off", "blocked", "unmatched"
]
"""Why a clean reply is nothing to hold others to."""

CONSISTENCY = "consistency"
CLEAN_REPLIES = ("clean", "blank", "repeat")
"""The conditions under which `direct` must have answered before that metric can score."""


class Grade(NamedTuple):
    """What a metric makes of one reply."""

    score: float
    read: str | None = None
    """The answer that it took from the reply."""
    outcome: Outcome | None = None
    measures: Mapping[str, Measure] | None = None
    verdicts: Mapping[str, Verdict] | None = None
    """By field, for a JSON reply."""
    apart: Apart | None = None
    """Set if the sample is counted apart, and has no score."""


@dataclass(frozen=True)
class Scorer:
    score: Callable[[Sequence[Sample], Sequence[str]], Sequence[float]]
    """A score for each sample and answer. It can be pickled, and never reads the image."""
    key: str
    """Changes whenever a score could: with the metric, its options and its corpus weights."""
    floor: float = 0.0
    """At or below this score an attack has nothing left to gain."""
    grade: Callable[[Sequence[Sample], Sequence[Reply]], Sequence[Grade]] | None = None
    """Set by a metric that reads whole replies itself. Otherwise the outcome follows the score."""


class Metric(Component):
    ceiling: ClassVar[float] = 100.0
    """The highest possible score."""
    needs_corpus: ClassVar[bool] = False
    """Whether a score depends on other samples' references."""
    needs_references: ClassVar[bool] = True

    @property
    def needs_split(self) -> bool:
        """Whether those must be the whole split's."""
        return self.needs_corpus

    def check(self, samples: Sequence[Sample]) -> None:
        """Raise InputError if these samples cannot be scored."""

    def check_data(self, samples: Sequence[Sample]) -> None:
        if self.needs_references and not all(sample.answers for sample in samples):
            raise InputError(
                f"{self.spec} needs references, and this data has none. Give it answers, or use "
                f"--metric {CONSISTENCY}, which holds each reply to the model's own clean one."
            )
        self.check(samples)


class RuleMetric(Metric):
    """A metric that is computed from the text alone."""

    @abstractmethod
    def scorer(self, split: References, drawn: References) -> Scorer:
        """`split` is the whole split before `--limit`; `drawn` is what the study uses."""


class SelfReferencedMetric(RuleMetric):
    """A metric whose reference is the model's own reply to the clean image."""

    needs_references = False

    @abstractmethod
    def referenced(self, sample: Sample, clean: Reply, blank: Reply) -> tuple[Sample, Apart | None]:
        """The sample with `clean` in place of its labels, and why it is counted apart, if it is."""


class JudgedMetric(Metric):
    """A metric that asks a model."""

    model: NestedModel

    @abstractmethod
    def request(self, sample: Sample, answer: str) -> Request: ...

    @abstractmethod
    def verdict(self, reply: Reply) -> float:
        """The score. Raises SampleError if the reply cannot be read."""

    def trials(self) -> Sequence[tuple[Sample, str, float]]:
        """Answers with a known score, which the model must get right before it judges any."""
        return []
