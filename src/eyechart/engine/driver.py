"""Runs a study's stages in order: rewrite, craft, answer, score. Only the driver writes."""

import logging
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from eyechart.core.calls import Reply
from eyechart.core.errors import EyechartError, InputError, SampleError
from eyechart.core.metrics import CLEAN_REPLIES, JudgedMetric, Metric, SelfReferencedMetric
from eyechart.core.models import ModelSpec
from eyechart.core.progress import progress_bar
from eyechart.core.records import SeverityScale
from eyechart.core.strategies import Chain, Rewriter
from eyechart.engine.checks import models_used, needs_of
from eyechart.engine.drawing import DrawnData
from eyechart.engine.plan import Block, enter_study
from eyechart.engine.reuse import (
    Finder,
    Recheck,
    StoredAnswers,
    stored_rewrites,
    stored_verdicts,
    with_kept_defaults,
)
from eyechart.engine.scheduler import Allowance
from eyechart.engine.scoring import Scoring
from eyechart.engine.units import Result, RunSettings, Stage, TextJob, TextUnit, Unit
from eyechart.engine.worker import Executor
from eyechart.store.crashes import Crashes
from eyechart.store.writer import Store
from eyechart.study.history import history_entry, run_command
from eyechart.study.study import Study

_log = logging.getLogger(__name__)


@dataclass
class Driver:
    """Sends units to an executor, and stores what comes back."""

    store: Store
    executor: Executor
    settings: RunSettings
    progress: bool

    def settle_precision(self, models: Sequence[ModelSpec]) -> None:
        runtime = self.settings.runtime
        asked = runtime.precision
        precision = self.store.kept("precision", asked)
        for model in models:
            if asked and model.info.precision not in (None, asked):
                raise InputError(
                    f"{model.label} is loaded in {model.info.precision}. Load it in {asked}, or "
                    "leave out the precision."
                )
        if not precision and any(m.info.local and not m.info.precision for m in models):
            precision = self.executor.inspect(runtime)[0]
        if precision:
            self.settings = replace(self.settings, runtime=replace(runtime, precision=precision))
            self.store.grid.set_setting("precision", precision)

    def settle_generations(self, models: Sequence[ModelSpec], finders: Sequence[Finder]) -> int:
        """Returns how many questions were asked again. Without finders, the latest one holds."""
        recheck, identities = Recheck(self.store, finders, self.ask), dict[str, str]()
        self.settings = replace(self.settings, identities=identities)
        for fingerprint, model in {m.identity(): m for m in models if not m.info.local}.items():
            identities[fingerprint] = self.store.grid.generations(model.label, fingerprint)[0]
            if finders:
                identities[fingerprint] = recheck.identity_of(model, self.settings)
        return recheck.asked

    def run(
        self,
        title: str,
        stage: Stage,
        units: Iterator[Unit],
        total: int,
        keep: Callable[[Result], None],
        before_commit: Callable[[], None] = lambda: None,
    ) -> None:
        """No model is loaded unless there is a unit for it."""
        first = next(units, None)
        if first is None:
            return
        try:
            with progress_bar(title, total, self.progress) as advance:
                for results in self._results(stage, chain([first], units)):
                    for result in results:
                        for name, content in result.files.items():
                            self.store.add_file(name, content)
                        keep(result)
                    advance(len(results))
                    if self.store.is_commit_due():
                        before_commit()
                        self.store.commit()
        finally:
            # Also on Ctrl-C, or when a server or a metric fails: no finished answer is lost.
            self.store.commit()
            before_commit()
            self.store.commit()

    @cached_property
    def crashes(self) -> Crashes:
        return Crashes(self.store.folder)

    def _results(self, stage: Stage, units: Iterator[Unit]) -> Iterator[list[Result]]:
        """Jobs that a run died on come last and alone. If one kills it again, it is an error."""
        counts, suspects = self.crashes.counts, list[Unit]()

        def others() -> Iterator[Unit]:
            for unit in units:
                suspects.extend(replace(unit, jobs=[j]) for j in unit.jobs if j.key in counts)
                if jobs := [job for job in unit.jobs if job.key not in counts]:
                    yield replace(unit, jobs=jobs)

        with self.crashes.watching(patient=stage.model.info.local) as note:
            stage = replace(stage, note=note)
            yield from self.executor.run(stage, others() if counts else units)
            for unit in suspects:
                self.store.commit()
                if counts[unit.jobs[0].key] > 1:
                    yield unit.failed(f"The run hung or died twice on {unit.name}.")
                else:
                    _log.warning("The last run stopped on %s. Trying it alone.", unit.name)
                    yield from self.executor.run(stage, iter([unit]))

    def ask(self, model: ModelSpec, units: Iterable[Unit]) -> Iterator[Result]:
        """For replies that are not stored, so that nothing is committed."""
        try:
            for results in self.executor.run(Stage(model, self.settings), iter(units)):
                yield from results
        except EyechartError:
            if self.settings.allowance.left >= 0:
                raise
        if self.settings.allowance.left <= 0:
            raise InputError(
                f"Checking {model.label} used up --max-requests, so the run cannot go on. Raise "
                "it: a check takes about 8 requests, and about 80 if the answers vary."
            )

    def try_judge(self, judge: JudgedMetric) -> None:
        """A weak judge's verdicts look as valid as a good one's, so it must pass its trials."""
        trials = {}
        for sample, answer, score in judge.trials():
            job = TextJob.of(self.settings.of_model(judge.model), judge.request(sample, answer))
            if not judge.model.info.local or self.store.outputs.reply(job.key) is None:
                trials[job.key] = job, sample, answer, score
        units = [TextUnit([job]) for job, *_ in trials.values()]
        for key, record, _ in self.ask(judge.model, units) if units else ():
            _, sample, answer, score = trials[key]
            if record.answer is None:
                raise EyechartError(f"The judge {judge.model.label} failed: {record.error}")
            with suppress(SampleError):
                if judge.verdict(Reply(record.answer)) == score:
                    self.store.outputs.add_reply(key, record.answer)
                    continue
            raise InputError(
                f"{judge.model.label} cannot judge: given the answer {answer!r} and the reference "
                f"{sample.answers[0]!r}, it replied {record.answer!r}. Name a stronger model, "
                "or add trial=off to use it all the same."
            )

    def score(self, scoring: Scoring) -> None:
        if isinstance(scoring.metric, JudgedMetric):
            stage, total = Stage(scoring.metric.model, self.settings), scoring.judge_calls()
            self.run("Judging", stage, scoring.judge_units(), total, scoring.keep_verdict)
        else:
            scoring.score_by_rule()
        self.store.commit()

    def rescore(self, metrics: dict[int, Metric], rechecks: bool = True) -> None:
        judges = [metric for metric in metrics.values() if isinstance(metric, JudgedMetric)]
        self.settle_precision([judge.model for judge in judges])
        finders = [stored_verdicts(self.store, judges)] if rechecks else []
        self.settle_generations([judge.model for judge in judges], finders)
        for judge in judges:
            self.try_judge(judge)
        for scoring in [Scoring(self.store, *one, self.settings) for one in metrics.items()]:
            self.score(scoring)


class StudyRun:
    """A study entered in a store. Nothing is committed, and no model loaded, before `execute`."""

    def __init__(
        self,
        store: Store,
        executor: Executor,
        study: Study,
        data: Sequence[DrawnData],
        progress: bool = False,
        rechecks: bool = True,
    ) -> None:
        is_named = study.metric is not None
        data = [with_kept_defaults(store, *d, is_named) for d in zip(study.data, data, strict=True)]
        self._store, self._study, self._data = store, study, data
        self._models = models_used(study, data)
        self._failed_rewrites: dict[str, str] = {}
        asked = study.settings
        store.grid.set_setting("seed", store.kept("seed", asked.seed))
        severity: SeverityScale = store.kept("severity", asked.severity) or "picture"
        store.grid.set_setting("severity", severity)
        settings = RunSettings(
            asked.runtime, asked.seed, severity, asked.attention, asked.save_images
        )
        if severity == "pixels" and not asked.severity:
            _log.warning("This run keeps its definition of severity: ImageNet-C's, in pixels.")
        allowance = Allowance(asked.max_requests or math.inf)
        settings = replace(settings, allowance=allowance)
        self._driver = driver = Driver(store, executor, settings, progress)
        driver.settle_precision(self._models)
        finders: list[Finder] = [
            StoredAnswers(store, study, data, self._rewritten),
            stored_rewrites(store, study.strategies),
            stored_verdicts(store, [one.metric for one in data]),
        ]
        # Rewriters come before the models under test, whose keys hold their generation.
        self.rechecked = driver.settle_generations(self._models[::-1], finders if rechecks else [])
        self.blocks = enter_study(store, study, data, driver.settings)
        self._to_do = list(self.blocks)
        metrics = {block.data_id: block.data.metric for block in self.blocks}
        for number, before in store.metrics().items():
            if number in metrics and before not in (None, metrics[number].spec):
                _log.warning(
                    "Scoring by %s; this run was scored by %s.", metrics[number].spec, before
                )
        self.scorings = {n: Scoring(store, n, m, driver.settings) for n, m in metrics.items()}

    def execute(self) -> None:
        has_work = any(block.answers for block in self.blocks)
        self.check_servers()
        self._note_history(has_work)
        for scoring in self.scorings.values():
            if isinstance(scoring.metric, JudgedMetric) and (has_work or scoring.judge_calls()):
                self._driver.try_judge(scoring.metric)
        self._store.commit()
        self._say_what_is_reused()
        for rewriter, jobs in self.missing_rewrites():
            self._rewrite(rewriter, jobs)
        sources = [p.source for p in self._study.perturbations if p.source]
        for model in self._study.models if sources else ():
            self._ask_clean_replies(model)
        for source in sources:
            self._craft(source)
        for model in self._study.models:
            if not sources:
                self._ask_clean_replies(model)
            self._craft(model)
            self._answer(model, self._to_do, f"Asking {model.label}")
        for scoring in self.scorings.values():
            self._driver.score(scoring)
        self._driver.crashes.forgive()

    def _say_what_is_reused(self) -> None:
        reused, new = (sum(b.reused for b in self.blocks), sum(b.answers for b in self.blocks))
        checked = f", after asking {self.rechecked} again as a check" if self.rechecked else ""
        said = f"Reusing {reused:,} stored answers{checked}; {new:,} to do."
        if self._driver.progress:
            print(said, file=sys.stderr)
        _log.info(said)

    def check_servers(self) -> None:
        if any(block.answers for block in self.blocks):
            for model in {model.spec: model for model in self._models}.values():
                model.check_reachable()

    def is_complete(self) -> bool:
        """Whether each record of this study has a score. The folder may hold other studies too."""
        return all(
            self._store.scores(b.data_id).are_complete(b.cell_ids.values(), b.sample_ids.values())
            for b in self.blocks
        )

    def _note_history(self, has_work: bool) -> None:
        study, settings = self._study, self._driver.settings
        written = study.as_written() | {"severity": settings.severity}
        written["precision"] = settings.runtime.precision or written["precision"]
        history = self._store.grid.history()
        if has_work or not history or history[-1]["study"] != written:
            uses_torch = has_work and any(model.info.local for model in self._models)
            hardware = self._driver.executor.inspect(settings.runtime)[1] if uses_torch else {}
            command = run_command(study, written, self._store.folder)
            self._store.grid.add_history(history_entry(written, command, hardware))

    def missing_rewrites(self) -> Iterator[tuple[Rewriter, list[TextJob]]]:
        questions = dict.fromkeys(s.question for one in self._data for s in one.samples)
        rewriters = {c.rewriter.spec: c.rewriter for c in self._study.strategies if c.rewriter}
        for rewriter in rewriters.values():
            jobs = (self._rewrite_job(rewriter, question) for question in questions)
            yield rewriter, [job for job in jobs if self._store.outputs.reply(job.key) is None]

    def _rewrite_job(self, rewriter: Rewriter, question: str) -> TextJob:
        return TextJob.of(self._driver.settings.of_model(rewriter.llm), rewriter.request(question))

    def _rewrite(self, rewriter: Rewriter, jobs: list[TextJob]) -> None:
        def keep(result: Result) -> None:
            """A failure is not stored, so the next run tries again."""
            try:
                rewriter.read(result.reply())
                self._store.outputs.add_reply(result.key, result.reply().text)
            except SampleError as error:
                self._failed_rewrites[result.key] = f"The rewrite failed: {error}"

        stage, units = Stage(rewriter.llm, self._driver.settings), (TextUnit([j]) for j in jobs)
        self._driver.run(f"Rewriting with {rewriter.llm.label}", stage, units, len(jobs), keep)

    def _rewritten(self, strategy: Chain, question: str) -> str | None:
        if (rewriter := strategy.rewriter) is None:
            return None
        key = self._rewrite_job(rewriter, question).key
        if (reply := self._store.outputs.reply(key)) is None:
            raise SampleError(self._failed_rewrites[key])
        return rewriter.read(Reply(reply))

    def _stage(self, model: ModelSpec) -> Stage:
        study = self._study
        needed = needs_of(model, study.models, study.perturbations, study.settings.attention)
        return Stage(model, self._driver.settings, needed)

    def _craft(self, model: ModelSpec) -> None:
        def keep(result: Result) -> None:
            self._store.outputs.add("crafts", result.key, result.record)

        # Popped, so that an image that failed is not tried twice in one run.
        if total := sum(block.crafts.pop(model.label, 0) for block in self._to_do):
            aims = any(p.scope == "strategy" for p in self._study.perturbations)
            scorers = {one.name: one.scorer for one in self._data if aims}
            stage = replace(self._stage(model), scorers=scorers, crafts=True)
            units = (u for block in self._to_do for u in block.craft_units(model, self._rewritten))
            self._driver.run(f"Attacking {model.label}", stage, units, total, keep)

    def _ask_clean_replies(self, model: ModelSpec) -> None:
        """The second clean reply has its own pass, so that it shares no batch with the first."""
        for at, block in enumerate(self.blocks):
            if block.model is not model or not isinstance(block.data.metric, SelfReferencedMetric):
                continue
            clean, blank, again = first = [*map(block.direct, CLEAN_REPLIES)]
            for title, cells in [("Clean and blank", (clean, blank)), ("Clean again", (again,))]:
                (part := block.part(*cells)).count_work(set())
                self._answer(model, [part], f"{title}: {model.label}")
            block.link()
            self.scorings[block.data_id].score_by_rule()
            self._to_do[at] = block.part(*(cell for cell in block.cell_ids if cell not in first))
            self._to_do[at].count_work(set())

    def _answer(self, model: ModelSpec, blocks: Sequence[Block], title: str) -> None:
        fresh: list[str] = []

        def keep(result: Result) -> None:
            self._store.outputs.add("answers", result.key, result.record)
            fresh.append(result.key)

        def score_fresh() -> None:
            keys = fresh.copy()
            fresh.clear()
            for scoring in self.scorings.values():
                scoring.score_new(keys)

        blocks = [block for block in blocks if block.model is model and block.answers]
        units = (unit for block in blocks for unit in block.answer_units(self._rewritten))
        total = sum(block.answers for block in blocks)
        self._driver.run(title, self._stage(model), units, total, keep, score_fresh)
