"""Scores stored answers, and finds the best constant answer."""

import json
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from eyechart.core.calls import Reply, without_thoughts
from eyechart.core.errors import EyechartError, InputError, SampleError, explain
from eyechart.core.keys import key_of
from eyechart.core.metrics import Grade, JudgedMetric, Metric, RuleMetric, Scorer
from eyechart.core.samples import Sample
from eyechart.engine.units import Result, RunSettings, TextJob, TextUnit
from eyechart.metrics.grading import grade
from eyechart.store.scores import Unscored
from eyechart.store.writer import Store
from eyechart.study.builder import Builder

_CONSTANT_CELL = -1
"""Marks the constant answer among the records that wait for a verdict."""
_CONSTANT_SCORINGS = 50_000


class Scoring:
    """One data set under one metric. Making it turns the stored scores over to that metric."""

    def __init__(self, store: Store, data: int, metric: Metric, settings: RunSettings) -> None:
        self.metric = metric
        self._store = store
        self._settings = settings
        self._scores = store.scores(data)
        self._samples = self._scores.samples()
        self._waiting: dict[str, list[Unscored]] = {}
        metric.check(list(self._samples.values()))
        if isinstance(metric, JudgedMetric):
            key = key_of(metric.identity(), settings.of_model(metric.model))
        else:
            key = key_of(metric.identity(), self._rule.key)
        self._scores.use_metric(metric.spec, metric.ceiling, key, isinstance(metric, JudgedMetric))
        references = [(s.id, s.answers, s.options) for s in self._samples.values()]
        self._constant_key = key_of(key, references)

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

    def _score(self, page: list[Unscored]) -> None:
        if not page:
            return None
        replies = [Reply(record.answer, finish=record.finish) for record in page]
        try:
            grades = grade(self._rule, [*map(self._as_asked, page)], replies)
        except EyechartError:
            raise
        except Exception as error:  # A plug-in metric can fail on one answer.
            if len(page) == 1:
                return self._add([(page[0], f"No score: {explain(error)}")])
            for record in page:
                self._score([record])
        else:
            self._add(zip(page, grades, strict=True))

    def _as_asked(self, record: Unscored) -> Sample:
        return self._samples[record.sample].with_changes(json.loads(record.changes or "{}"))

    def _add(self, graded: Iterable[tuple[Unscored, Grade | str]]) -> None:
        listed = list(graded)
        self._scores.add(one for one in listed if one[0].cell != _CONSTANT_CELL)
        self._scores.add_constant_scores(
            (given.score, record.sample)
            for record, given in listed
            if record.cell == _CONSTANT_CELL and isinstance(given, Grade)
        )

    def _unscored_constant(self) -> list[Unscored]:
        if not self._samples or self._scores.has_constant(self._constant_key):
            return []
        answer = best_constant(list(self._samples.values()), self._rule.score)
        self._scores.set_constant(self._constant_key, answer)
        return [Unscored(_CONSTANT_CELL, sample, answer) for sample in self._samples]

    def judge_calls(self) -> int:
        """How many verdicts the answers that are stored so far still need."""
        if not isinstance(self.metric, JudgedMetric):
            return 0
        keys = {job.key for _, job in self._judge_jobs(self.metric)}
        return sum(self._store.outputs.reply(key) is None for key in keys)

    def judge_units(self) -> Iterator[TextUnit]:
        """What the judge has yet to see. Answers with a stored verdict are scored on the way."""
        assert isinstance(self.metric, JudgedMetric)
        for record, job in self._judge_jobs(self.metric):
            if (reply := self._store.outputs.reply(job.key)) is not None:
                self._add([(record, Grade(self.metric.verdict(Reply(reply))))])
            elif job.key in self._waiting:
                self._waiting[job.key].append(record)
            else:
                self._waiting[job.key] = [record]
                yield TextUnit([job])

    def _judge_jobs(self, judge: JudgedMetric) -> Iterator[tuple[Unscored, TextJob]]:
        model_key = self._settings.of_model(judge.model)
        for pages in (self._scores.unscored(), [self._unscored_constant()]):
            for record in (record for page in pages for record in page):
                request = judge.request(self._as_asked(record), without_thoughts(record.answer))
                yield record, TextJob.of(model_key, request)

    def keep_verdict(self, result: Result) -> None:
        """An unreadable verdict is an error and is not stored, so the next run asks again."""
        assert isinstance(self.metric, JudgedMetric)
        try:
            given: Grade | str = Grade(self.metric.verdict(result.reply()))
            self._store.outputs.add_reply(result.key, result.reply().text)
        except SampleError as error:
            given = f"No verdict: {error}"
        self._add((record, given) for record in self._waiting.pop(result.key))


def best_constant(
    samples: Sequence[Sample], score: Callable[[Sequence[Sample], Sequence[str]], Sequence[float]]
) -> str:
    """Of the commonest references and the options' letters, the one that scores most overall."""
    counts = Counter(answer for sample in samples for answer in dict.fromkeys(sample.answers))
    room = min(max(_CONSTANT_SCORINGS // len(samples), 5), 100)
    letters = string.ascii_uppercase[: max(len(sample.options) for sample in samples)]
    candidates = [*letters, *(answer for answer, _ in counts.most_common(room))]

    def total(answer: str) -> float:
        with suppress(Exception):  # Scoring the winner reports the cause.
            return sum(score(samples, [answer] * len(samples)))
        return -1.0

    return max(candidates, key=total)
