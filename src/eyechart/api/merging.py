"""Joining runs."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from eyechart.api.results import Results, load
from eyechart.core.errors import InputError
from eyechart.core.metrics import RuleMetric, SelfReferencedMetric
from eyechart.engine.scoring import Scoring
from eyechart.engine.units import RunSettings
from eyechart.store.merging import merge_stores
from eyechart.store.writer import writing
from eyechart.study.builder import Builder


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
