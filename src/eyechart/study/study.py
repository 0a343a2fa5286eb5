"""A study: models × data sets × perturbations × strategies, with every name resolved."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from eyechart.core.errors import InputError
from eyechart.core.limits import MAX_CELLS
from eyechart.core.metrics import Metric
from eyechart.core.models import ModelSpec
from eyechart.core.perturbations import Clean, Perturbation, chained
from eyechart.core.records import Condition
from eyechart.core.samples import DataSource
from eyechart.core.secrets import MASK
from eyechart.core.strategies import Chain
from eyechart.study.builder import Builder
from eyechart.study.files import find_study, read_study
from eyechart.study.settings import Settings, checked_settings

T = TypeVar("T", Perturbation, Chain)

_ADVICE = {
    "model": "Give one with --model, such as HuggingFaceTB/SmolVLM-256M-Instruct:tiles=off.",
    "data": "Give a file or a name with --data, such as builtin.",
}


@dataclass(frozen=True)
class Study:
    models: list[ModelSpec]
    data: list[DataSource]
    perturbations: list[Perturbation]
    """With the baselines and controls that they need."""
    strategies: list[Chain]
    metric: Metric | None
    settings: Settings
    perturb_flags: list[str]
    """The perturbations in few words: groups and ranges stay as they were written."""

    @property
    def cells_per_data_set(self) -> int:
        return len(self.models) * len(self.perturbations) * len(self.strategies)

    def as_written(self) -> dict[str, Any]:
        """The resolved study, as a study file has it."""
        named = {
            "model": [{m.spec: {"axes": m.axes}} if m.axes else m.spec for m in self.models],
            "data": [source.spec for source in self.data],
            "perturb": [perturbation.spec for perturbation in self.perturbations],
            "strategy": [chain.spec for chain in self.strategies],
            "metric": self.metric.spec if self.metric else None,
        }
        rest = self.settings.model_dump(mode="json", exclude={*named, "out", "required"})
        return {key: value for key, value in (named | rest).items() if value is not None}


def resolve_study(source: str | Path | None, overrides: Mapping[str, Any]) -> Study:
    """From a study file or recipe, if any, and the settings that override it."""
    given = checked_settings(overrides, "")
    path = find_study(source) if source else None
    stored = read_study(path) if path else Settings()
    if path and stored.out:
        stored.out = path.parent / stored.out.expanduser()
    settings = stored.model_copy(
        update={key: getattr(given, key) for key in given.model_fields_set}
    )
    for key, advice in (_ADVICE | {str(k): v for k, v in settings.required.items()}).items():
        if not getattr(settings, key):
            raise InputError(f"The study names no {key}. {advice}")

    def builder(key: str) -> Builder:
        return Builder(path.parent) if path and key not in given.model_fields_set else Builder()

    asked: list[Perturbation] = []
    flags = []
    for item in settings.perturb:
        built = builder("perturb").perturbations(item)
        asked += built
        flags += (
            [item]
            if isinstance(item, str) and len(built) > 1 and MASK not in built[0].spec
            else [p.spec for p in built]
        )
        _check_size(len(asked))
    study = Study(
        models=_distinct_models(map(builder("model").model, settings.model)),
        data=[builder("data").data(item) for item in settings.data],
        perturbations=_distinct(_with_controls(asked)),
        strategies=_distinct(map(builder("strategy").chain, settings.strategy)) or [Chain()],
        metric=builder("metric").metric(settings.metric) if settings.metric else None,
        settings=settings,
        perturb_flags=flags,
    )
    _check_size(study.cells_per_data_set * len(study.data))
    return study


def condition_of(perturbation: Perturbation) -> Condition:
    level, threat, control = perturbation.level, perturbation.threat, _control_of(perturbation)
    return Condition(
        spec=perturbation.spec,
        keyword="+".join(link.keyword for link in perturbation.links),
        kind=perturbation.kind,
        group=perturbation.group,
        series=perturbation.series,
        level=level.value if level else None,
        unit=level.unit if level else "",
        norm=threat.norm if threat else None,
        budget=threat.budget if threat else None,
        baseline=Clean(canvas=perturbation.canvas).spec,
        attack=perturbation.spec_without("against"),
        canvas=perturbation.canvas,
        on=perturbation.on,
        against=perturbation.against if perturbation.scope == "strategy" else None,
        source=perturbation.source.label if perturbation.source else None,
        encoder=perturbation.encoder,
        control=control.spec if control else None,
        falls=bool(level and level.falls),
        may_change=perturbation.may_change,
        may_hide=perturbation.may_hide,
    )


def _control_of(perturbation: Perturbation) -> Perturbation | None:
    """On the same canvas, and as often as the perturbation lands on a crop."""
    if perturbation.control is None:
        return None
    [control] = Builder().perturbations(perturbation.control)
    again = {"on": "both"} if perturbation.on == "both" else {}
    return chained(control.links, canvas=perturbation.canvas, **again)


def _with_controls(listed: list[Perturbation]) -> list[Perturbation]:
    baselines = [Clean(canvas=perturbation.canvas) for perturbation in listed]
    return [Clean(), *baselines, *listed, *filter(None, map(_control_of, listed))]


def _check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(f"The study is past the limit of {MAX_CELLS:,} cells. Split it.")


def _distinct(items: Iterable[T]) -> list[T]:
    found: dict[str, T] = {}
    for item in items:
        if found.setdefault(item.spec, item) != item and MASK in item.spec:
            raise InputError(f"Two specs read {item.spec}. Rename that option if it is no secret.")
    return list(found.values())


def _distinct_models(models: Iterable[ModelSpec]) -> list[ModelSpec]:
    by_label: dict[str, ModelSpec] = {}
    for model in models:
        first = by_label.setdefault(model.label, model)
        if first is not model and first.identity() != model.identity():
            raise InputError(
                f"Two different models are both called '{model.label}'. Give each its own "
                "name= option, or each function its own name."
            )
    return list(by_label.values())
