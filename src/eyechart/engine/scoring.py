"""Scores stored answers, and finds the best constant answer."""

import json
import logging
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from eyechart.core.calls import Reply, without_thoughts
from eyechart.core.errors import FAILURES, EyechartError, InputError, SampleError, explain
from eyechart.core.keys import key_of
from eyechart.core.metrics import (
    Grade,
    JudgedMetric,
    Metric,
    RuleMetric,
    Scorer,
    SelfReferencedMetric,
)
from eyechart.core.samples import Sample
from eyechart.engine.clean_replies import Borrowed, CleanReplies, Pairing
from eyechart.engine.units import Result, RunSettings, TextJob, TextUnit
from eyechart.metrics.grading import grade, grade_of, is_broken_off, read_reply
from eyechart.store.scores import Unscored
from eyechart.store.writer import Store
from eyechart.study.builder import Builder

_CONSTANT_CELL = -1
"""Marks the constant answer among the records that wait for a verdict."""
_CONSTANT_SCORINGS = 50_000
_CONSTANT_VERSION = 2
_log = logging.getLogger(__name__)


class Scoring:
    """One data set under one metric. Making it turns the stored scores over to that metric."""

    def __init__(
        self,
        store: Store,
        data: int,
        metric: Metric,
        settings: RunSettings,
        borrowed: Borrowed | None = None,
    ) -> None:
        self.metric = metric
        self._store = store
        self._settings = settings
        self._scores = store.scores(data)
        self._samples = self._scores.samples()
        self._waiting: dict[str, list[Unscored]] = {}
        self._keeps_metric = store.metrics().get(data) == metric.spec
        self._rescored = 0
        metric.check_data(list(self._samples.values()))
        if isinstance(metric, JudgedMetric):
            key = key_of(metric.identity(), settings.of_model(metric.model))
        else:
            key = key_of(metric.identity(), self._rule.key)
        self._scores.use_metric(metric.spec, metric.ceiling, key, isinstance(metric, JudgedMetric))
        references = [(s.id, s.answers, s.options) for s in self._samples.values()]
        self._constant_key = key_of(key, references, _CONSTANT_VERSION)
        self._clean_replies = None
        if isinstance(metric, SelfReferencedMetric):
            self._clean_replies = CleanReplies(metric, self._scores, borrowed)
            self._scores.set_constant(self._constant_key, None)  # `blank` is its control.

    @cached_property
    def _rule(self) -> Scorer:
        """The metric itself, or what picks the constant answer for a judge."""
        rule = self.metric if isinstance(self.metric, RuleMetric) else Builder().metric("exact")
        assert isinstance(rule, RuleMetric)
        drawn = [sample.answers for sample in self._samples.values()]
        corpus = self._scores.corpus() if rule.needs_corpus else drawn
        if corpus is None and rule.needs_split:
            raise InputError(
                f"{rule.spec} takes its weights from the whole split, which this run did not "
                f"store. Use {rule.keyword}:corpus=sample, or run again with --metric {rule.spec}."
            )
        return rule.scorer(corpus or drawn, drawn)

    def score_new(self, answer_keys: Sequence[str]) -> None:
        """Rules score answers as they come, so that `table` works during a run."""
        if isinstance(self.metric, RuleMetric):
            self._score(self._scores.unscored_among(answer_keys))

    def score_by_rule(self) -> None:
        for page in self._scores.unscored():
            self._score(page)
        self._score(self._unscored_constant())
        if self._rescored and self._keeps_metric:
            _log.warning(
                "%d stored scores changed: %s now reads replies more carefully, and all of this "
                "run's must be read alike.",
                self._rescored,
                self.metric.spec,
            )

    def _score(self, page: list[Unscored]) -> None:
        if not page:
            return None
        paired = [Pairing(record, self._samples[record.sample], _reply(record)) for record in page]
        if self._clean_replies:
            paired, rest = self._clean_replies.pair(paired)
            self._add(rest)
        page, replies = [one.record for one in paired], [one.reply for one in paired]
        samples = [self._as_asked(record, sample) for record, sample, _ in paired]
        try:
            grades = grade(self._rule, samples, replies, self.metric.ceiling)
        except EyechartError:
            raise
        except FAILURES as error:  # A plug-in metric can fail on one answer.
            if len(page) == 1:
                return self._add([(page[0], f"No score: {explain(error)}")])
            for record in page:
                self._score([record])
        else:
            graded = list(zip(page, grades, strict=True))
            self._rescored += sum(r.ungraded_score not in (None, g.score) for r, g in graded)
            self._add(graded)

    def _as_asked(self, record: Unscored, referenced: Sample | None = None) -> Sample:
        sample = referenced or self._samples[record.sample]
        if not record.changes:
            return sample
        kept = {"answers": sample.answers} if self._clean_replies else {}
        return sample.with_changes(json.loads(record.changes) | kept)

    def _judged(self, record: Unscored, score: float) -> tuple[Unscored, Grade]:
        return record, grade_of(self._as_asked(record), _reply(record), score, self.metric.ceiling)

    def _add(self, graded: Iterable[tuple[Unscored, Grade | str]]) -> None:
        listed = list(graded)
        self._scores.add(one for one in listed if one[0].cell != _CONSTANT_CELL)
        self._scores.add_constant_scores(
            (given.score, record.sample)
            for record, given in listed
            if record.cell == _CONSTANT_CELL and isinstance(given, Grade)
        )

    def _unscored_constant(self) -> list[Unscored]:
        if (
            self._clean_replies
            or not self._samples
            or self._scores.has_constant(self._constant_key)
        ):
            return []
        answer = best_constant(list(self._samples.values()), self._rule.score)
        self._scores.set_constant(self._constant_key, answer)
        captioned = _captioned(self._samples.values(), answer)
        own = [number for number, sample in self._samples.items() if sample is captioned]
        self._scores.add_constant_scores((0.0, number) for number in own)
        return [Unscored(_CONSTANT_CELL, n, answer) for n in self._samples if n not in own]

    def judge_calls(self) -> int:
        """How many verdicts the answers that are stored so far still need."""
        if not isinstance(self.metric, JudgedMetric):
            return 0
        keys = {job.key for _, job in self._judge_jobs(self.metric) if job}
        return sum(self._store.outputs.reply(key) is None for key in keys)

    def judge_units(self) -> Iterator[TextUnit]:
        """What the judge has yet to see. Answers with a stored verdict are scored on the way."""
        assert isinstance(self.metric, JudgedMetric)
        for record, job in self._judge_jobs(self.metric):
            if job is None:
                self._add([self._judged(record, 0.0)])
            elif (reply := self._store.outputs.reply(job.key)) is not None:
                self._add([self._judged(record, self.metric.verdict(Reply(reply)))])
            elif job.key in self._waiting:
                self._waiting[job.key].append(record)
            else:
                self._waiting[job.key] = [record]
                yield TextUnit([job])

    def _judge_jobs(self, judge: JudgedMetric) -> Iterator[tuple[Unscored, TextJob | None]]:
        """A reply that was broken off before its answer has nothing to judge."""
        model_key = self._settings.of_model(judge.model)
        for pages in (self._scores.unscored(), [self._unscored_constant()]):
            for record in (record for page in pages for record in page):
                sample, reply = self._as_asked(record), _reply(record)
                if is_broken_off(reply) and not read_reply(sample, reply).is_final:
                    yield record, None
                else:
                    request = judge.request(sample, without_thoughts(reply.text))
                    yield record, TextJob.of(model_key, request)

    def keep_verdict(self, result: Result) -> None:
        """An unreadable verdict is an error and is not stored, so the next run asks again."""
        assert isinstance(self.metric, JudgedMetric)
        waiting = self._waiting.pop(result.key)
        try:
            score = self.metric.verdict(result.reply())
        except SampleError as error:
            self._add([(record, f"No verdict: {error}") for record in waiting])
        else:
            self._store.outputs.add_reply(result.key, result.reply().text)
            self._add(self._judged(record, score) for record in waiting)


def _reply(record: Unscored) -> Reply:
    return Reply(record.answer, finish=record.finish)


def _captioned(samples: Iterable[Sample], answer: str) -> Sample | None:
    """The one that this caption was written for. There it is no guess, and outweighs the rest."""
    found = [sample for sample in samples if sample.is_caption and answer in sample.answers]
    return found[0] if len(found) == 1 else None


def best_constant(
    samples: Sequence[Sample], score: Callable[[Sequence[Sample], Sequence[str]], Sequence[float]]
) -> str:
    """Of the commonest references and the options' letters, the one that scores most overall."""
    counts = Counter(answer for sample in samples for answer in dict.fromkeys(sample.answers))
    room = min(max(_CONSTANT_SCORINGS // len(samples), 5), 100)
    letters = string.ascii_uppercase[: max(len(sample.options) for sample in samples)]
    candidates = [*letters, *(answer for answer, _ in counts.most_common(room))]

    def total(answer: str) -> float:
        with suppress(*FAILURES):  # Scoring the winner reports the cause.
            captioned = _captioned(samples, answer)
            others = [sample for sample in samples if sample is not captioned]
            return sum(score(others, [answer] * len(others)))
        return -1.0

    return max(candidates, key=total)
