"""What writes to a run folder: running a study, scoring it again, and joining runs."""

import logging
import re
import shlex
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from eyechart.api.results import Results, load
from eyechart.core.code_identity import running_code
from eyechart.core.errors import InputError
from eyechart.core.keys import key_of
from eyechart.core.metrics import CONSISTENCY, JudgedMetric, RuleMetric, SelfReferencedMetric
from eyechart.core.models import Runtime
from eyechart.core.records import RunData
from eyechart.engine.checks import read_inputs
from eyechart.engine.clean_replies import Borrowed
from eyechart.engine.driver import Driver, StudyRun
from eyechart.engine.scoring import Scoring
from eyechart.engine.units import RunSettings
from eyechart.engine.worker import Executor
from eyechart.executors import open_executor
from eyechart.report.outputs import REPORT, check_output
from eyechart.store.merging import merge_stores
from eyechart.store.schema import database_of
from eyechart.store.writer import Store, check_writable, rehearsing, writing
from eyechart.study.builder import Builder
from eyechart.study.catalog import plugin_flags
from eyechart.study.history import history_entry
from eyechart.study.settings import Settings
from eyechart.study.study import Study, resolve_study

_log = logging.getLogger(__name__)


@running_code()
def run(
    study: str | Path | None = None,
    *,
    model: Any = None,
    data: Any = None,
    perturb: Any = None,
    strategy: Any = None,
    metric: Any = None,
    out: str | Path | None = None,
    limit: int | None = None,
    seed: int | None = None,
    severity: str | None = None,
    attention: bool | None = None,
    save_images: bool | None = None,
    device: str | None = None,
    precision: str | None = None,
    batch_size: int | None = None,
    max_requests: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    ray: str | None = None,
    progress: bool = True,
    report: bool = True,
) -> Results:
    """Run a study, or what is left of it, and write its report.

    `study` is a study file or a recipe's name; the other arguments override it. `model`, `data`,
    `perturb` and `strategy` each take a spec or a list of them. A model may also be a loaded
    `(model, processor)` pair or a function `f(images, prompt) -> str`, and data may be a list
    of dicts, a DataFrame or a `datasets.Dataset`.
    """
    overrides = {name: value for name, value in locals().items() if name in Settings.model_fields}
    resolved = resolve_study(study, overrides)
    if resolved.settings.max_requests and (ray or (workers or 1) > 1):
        raise InputError(
            "--max-requests is counted in one process. Leave out --workers and --ray: a server is "
            "asked many things at once all the same."
        )
    check_output(folder_of(resolved) / REPORT, "report")
    with closing(open_executor(workers, ray)) as executor:
        complete = fill_store(resolved, executor, progress)
    results = load(folder_of(resolved))
    results.complete = complete
    if not complete:
        _log.warning("Some records are errors. Running again retries them.")
    if report:
        results.report()
    return results


def fill_store(study: Study, executor: Executor, progress: bool) -> bool:
    """Compute what the study's folder lacks, and say whether every record now has a score."""
    inputs = read_inputs(study)
    with writing(folder_of(study)) as store:
        entered = StudyRun(store, executor, study, inputs, progress)
        entered.execute()
        return entered.is_complete()


def dry_run(
    study: str | Path | None = None,
    *,
    workers: int | None = None,
    ray: str | None = None,
    **overrides: Any,
) -> pd.DataFrame:
    """Check a study as `run` would, and count what is still to do. Nothing is written.

    Steps, queries and judge calls are upper bounds: attacks stop early, and equal answers
    share a verdict. Rewrites serve all models and data sets, and stand in the first row.
    """
    resolved = resolve_study(study, overrides)
    inputs = read_inputs(resolved)
    check_writable(folder_of(resolved))
    check_output(folder_of(resolved) / REPORT, "report")
    with closing(open_executor(workers, ray)) as executor, rehearsing(folder_of(resolved)) as store:
        planned = StudyRun(store, executor, resolved, inputs, rechecks=False)
        planned.check_servers()
        rewrites = sum(len(jobs) for _, jobs in planned.missing_rewrites())
        stored_verdicts = {data: s.judge_calls() for data, s in planned.scorings.items()}
        rows: list[dict[str, object]] = []
        for block in planned.blocks:
            drawn = block.data
            judged = block.answers if isinstance(drawn.metric, JudgedMetric) else 0
            rows.append(
                {
                    "model": block.model.label,
                    "data": drawn.name,
                    "metric": drawn.metric.spec,
                    "samples": len(drawn.drawn),
                    "cells": len(block.cell_ids),
                    "reused": block.reused,
                    "answers": block.answers,
                    "attack_images": block.crafts.total(),
                    "gradient_steps": block.gradient_steps,
                    "attack_queries": block.attack_queries,
                    "rewrites": 0 if rows else rewrites,
                    "judge_calls": judged + stored_verdicts.pop(block.data_id, 0),
                }
            )
    return pd.DataFrame(rows)


@running_code()
def rescore(
    folder: str | Path,
    metric: Any,
    *,
    device: str | None = None,
    batch_size: int | None = None,
    progress: bool = True,
    report: bool = True,
) -> Results:
    """Score a run's stored answers with another metric. The model under test is not loaded."""
    chosen = Builder().metric(metric)
    folder = Path(folder).expanduser()
    database_of(folder)
    check_output(folder / REPORT, "report")
    with closing(open_executor(None, None)) as executor, writing(folder) as store:
        settings = RunSettings(Runtime(device, None, batch_size))
        Driver(store, executor, settings, progress).rescore(dict.fromkeys(store.metrics(), chosen))
        _note_rescoring(store, chosen.spec)
    results = load(folder)
    if report:
        results.report()
    return results


def scored_by(
    folder: Path, metrics: Mapping[str, str], borrowed: Mapping[str, Borrowed] | None = None
) -> RunData:
    """The run as these metrics score it, by data set. The folder stays as it is.

    The data sets in `borrowed` are scored by their consistency with those clean replies.
    """
    database_of(folder)
    with closing(open_executor(None, None)) as executor, rehearsing(folder) as store:
        ids = store.grid.data_ids()
        for name, replies in (borrowed := borrowed or {}).items():
            store.scores(ids[name]).forget()
            metric = Builder().metric(CONSISTENCY)
            Scoring(store, ids[name], metric, RunSettings(), replies).score_by_rule()
        chosen = {
            ids[n]: Builder().metric(spec) for n, spec in metrics.items() if n not in borrowed
        }
        Driver(store, executor, RunSettings(), False).rescore(chosen, rechecks=False)
        return store.read()


def _note_rescoring(store: Store, metric: str) -> None:
    """So that the commands in the report repeat the figures that it shows."""
    for last in store.grid.history()[-1:]:
        command = shlex.join(
            ["eyechart", "rescore", str(store.folder), "--metric", metric, *plugin_flags()]
        )
        store.grid.add_history(history_entry(last["study"] | {"metric": metric}, command, {}))


def folder_of(study: Study) -> Path:
    """Without `out`, one named after what cannot change within a run, so that it resumes."""
    if study.settings.out:
        return study.settings.out.expanduser()
    labels = [model.label for model in study.models]
    key = key_of(
        labels, [d.spec for d in study.data], study.settings.seed, study.settings.precision
    )
    name = re.sub(r"[^\w.-]+", "-", labels[0].split("/")[-1])[:48].strip(".-")
    return Path("runs", f"{name}-{key[:6]}")


def merge(
    *folders: str | Path, out: str | Path, prefer_first: bool = False, report: bool = True
) -> Results:
    """Join runs into a new folder, or refuse if they conflict. No model or judge is called."""
    target = Path(out).expanduser()
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target} exists already. Merge into a new folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".merging-") as scratch:
        merged = Path(scratch, "run")
        merged.mkdir()
        merge_stores([Path(folder).expanduser() for folder in folders], merged, prefer_first)
        _score_the_union(merged)
        merged.replace(target)
    results = load(target)
    if report:
        results.report()
    return results


def _score_the_union(folder: Path) -> None:
    """The best constant answer, and weights from the sample, depend on all the samples."""
    with writing(folder) as store:
        for data, spec in store.metrics().items():
            with suppress(InputError):  # A plug-in metric that is not loaded keeps its scores.
                metric = Builder().metric(spec)
                if isinstance(metric, SelfReferencedMetric):  # Another clean reply may be kept.
                    store.scores(data).forget()
                if isinstance(metric, RuleMetric):
                    Scoring(store, data, metric, RunSettings()).score_by_rule()
