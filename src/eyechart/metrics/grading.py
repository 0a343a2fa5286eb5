"""From replies to grades."""

from collections.abc import Sequence

from eyechart.core.calls import Reply, without_thoughts
from eyechart.core.metrics import Grade, Scorer
from eyechart.core.samples import Sample


def grade(scorer: Scorer, samples: Sequence[Sample], replies: Sequence[Reply]) -> list[Grade]:
    read = [without_thoughts(reply.text) for reply in replies]
    scores = scorer.score(samples, read)
    return [Grade(float(score), text) for score, text in zip(scores, read, strict=True)]
