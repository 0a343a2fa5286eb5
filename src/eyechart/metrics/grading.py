"""From replies to grades: the score, what was read, and how the record came out."""

from collections.abc import Sequence
from string import ascii_uppercase

from eyechart.core.calls import Reply, without_thoughts
from eyechart.core.metrics import Grade, Outcome, Scorer
from eyechart.core.records import Measure
from eyechart.core.samples import Sample
from eyechart.metrics.markup import unwrapped
from eyechart.metrics.reading import Reading, gives, read, reading_of
from eyechart.metrics.words import mentions


def grade(
    scorer: Scorer, samples: Sequence[Sample], replies: Sequence[Reply], ceiling: float = 100.0
) -> list[Grade]:
    """A scorer that only gives scores, as a plug-in's does, sees each reply without thoughts."""
    if scorer.grade:
        return list(map(with_hit, scorer.grade(samples, replies), samples, replies))
    scores = scorer.score(samples, [without_thoughts(reply.text) for reply in replies])
    scored = zip(samples, replies, scores, strict=True)
    return [grade_of(sample, reply, float(score), ceiling) for sample, reply, score in scored]


def grade_of(sample: Sample, reply: Reply, score: float, ceiling: float = 100.0) -> Grade:
    """For a score that came from elsewhere: a plug-in or a judge."""
    outcome = outcome_of(100 * score / ceiling, read_reply(sample, reply), reply)
    return with_hit(Grade(score, without_thoughts(reply.text), outcome), sample, reply)


def read_reply(sample: Sample, reply: Reply) -> Reading:
    return reading_of(sample, reply.text, is_broken_off(reply))


def is_broken_off(reply: Reply) -> bool:
    return reply.finish in ("length", "blocked")


def outcome_of(credit: float, reading: Reading, reply: Reply) -> Outcome:
    """`credit` is how much of the answer the reply has, from 0 to 100."""
    if reply.finish == "blocked" and not (reading.is_final and credit > 0):
        return "blocked"  # What a filter leaves in the reply's place is no wrong answer.
    if not reading.is_final:
        return "cut_off"
    if credit > 0:
        return "right" if credit >= 100 else "partial"
    return "abstained" if reading.abstains else "wrong"


def with_hit(graded: Grade, sample: Sample, reply: Reply) -> Grade:
    if sample.target is None:
        return graded
    hit = Measure(float(hits(sample, sample.target, reply.text)), "lower")
    return graded._replace(measures={"hit": hit, **(graded.measures or {})})


def hits(sample: Sample, target: str, reply: str) -> bool:
    if sample.is_caption or sample.fields:  # These have no single answer.
        return mentions(unwrapped(reply), target)
    options = sample.options
    by_letter = dict(zip(ascii_uppercase, options, strict=False))
    if option := target if target in options else by_letter.get(target):
        return option in read(reply, options, sample.question, lettered=True).given
    return gives(reply, target, sample.question)
