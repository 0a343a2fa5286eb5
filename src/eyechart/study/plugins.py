"""Users' own strategies, corruptions, attacks, metrics, models and data sets."""

import inspect
import re
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias, cast

from pydantic import Field, create_model

from eyechart.core.code_identity import code_identity
from eyechart.core.component import Component
from eyechart.core.errors import FAILURES, InputError, explain, unknown_name
from eyechart.core.images import Pixels
from eyechart.core.keys import key_of
from eyechart.core.metrics import Metric, References, RuleMetric, Scorer
from eyechart.core.models import Model, ModelInfo, ModelSpec, Runtime
from eyechart.core.perturbations import Context, Perturbation, Severity
from eyechart.core.samples import DataSet, DataSource, Sample
from eyechart.core.strategies import Query, Strategy
from eyechart.study import catalog
from eyechart.study.builder import Builder

PluginKind: TypeAlias = Literal["strategy", "corruption", "attack", "metric", "model", "data"]

_files: dict[str, None] = {}


class _Plugged(Component):
    """Is known by its code too, read at first use: what it calls may be defined below it."""

    plugin: ClassVar[Callable[..., Any]]

    @cached_property
    def _code(self) -> str:
        return code_identity(type(self).plugin)

    def identity(self, *ignored: str) -> str:
        return key_of(super().identity(*ignored), self._code)


class _FromFunction(_Plugged):
    """The function's parameters after the first `given` ones become the options."""

    given: ClassVar[int]
    own_options: ClassVar[tuple[str, ...]]

    def call(self, *arguments: object) -> Any:
        options = {name: getattr(self, name) for name in self.own_options}
        return type(self).plugin(*arguments, **options)


class _Strategy(_FromFunction, Strategy):
    given = 1

    def apply(self, query: Query) -> Any:
        return self.call(query)


class _Corruption(_FromFunction, Perturbation):
    given = 3
    scope = "image"
    main = "severity"

    severity: Severity

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        return sample.with_images(
            self.call(pixels.copy(), self.severity, self.random(context.seed, pixels))
            for pixels in sample.images
        )


class _Metric(_FromFunction, RuleMetric):
    given = 2

    def scorer(self, split: References, drawn: References) -> Scorer:
        return Scorer(self._score, self.identity())

    def _score(self, samples: Sequence[Sample], answers: Sequence[str]) -> list[float]:
        scores = [
            float(self.call(a, list(s.answers))) for s, a in zip(samples, answers, strict=True)
        ]
        if outside := [score for score in scores if not 0 <= score <= 1]:
            raise InputError(f"The metric {self.keyword} must return 0 to 1, not {outside[0]}.")
        return [100 * score for score in scores]


class _Model(_FromFunction, ModelSpec):
    given = 2

    def describe(self) -> ModelInfo:
        return ModelInfo(Component.identity(self, "name"), frozenset({"images"}), local=False)

    def load(self, runtime: Runtime) -> Model:
        from eyechart.models.function import FunctionModel

        options = {name: getattr(self, name) for name in self.own_options}
        return FunctionModel(function=partial(type(self).plugin, **options)).load(runtime)


class _Data(_FromFunction, DataSource):
    given = 0

    def load(self) -> DataSet:
        loaded = Builder().data(self.call()).load()
        return DataSet(self.spec_without("metric"), loaded.samples, loaded.metric)


_KINDS: dict[str, tuple[catalog.Section, type[Component], type[_FromFunction] | None]] = {
    "strategy": ("strategy", Strategy, _Strategy),
    "corruption": ("perturbation", Perturbation, _Corruption),
    "attack": ("perturbation", Perturbation, None),
    "metric": ("metric", Metric, _Metric),
    "model": ("model", ModelSpec, _Model),
    "data": ("data", DataSource, _Data),
}


def add_plugin(kind: PluginKind, name: str, plugin: Callable[..., Any]) -> None:
    if kind not in _KINDS:
        raise InputError(unknown_name("kind of plug-in", kind, _KINDS))
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"A plug-in's name has lower-case letters, digits and _, unlike '{name}'.")
    from eyechart.corruptions.libraries import library_of
    from eyechart.corruptions.transforms import LibraryTransform, frozen_copy

    section, base, wrapper = _KINDS[kind]
    cls: type[_Plugged]
    if isinstance(plugin, type) and issubclass(plugin, base):
        bases: Any = (_Plugged, plugin)
        cls = create_model(plugin.__name__, __base__=bases, __doc__=plugin.__doc__)
    elif kind == "corruption" and library_of(plugin):
        kept = Field(default_factory=partial(frozen_copy, frozen_copy(plugin)), exclude=True)
        bases, plugin = (_Plugged, LibraryTransform), type(plugin)
        cls = create_model(name, __base__=bases, __doc__=plugin.__name__, transform=(Any, kept))
    elif wrapper is None or isinstance(plugin, type):
        raise InputError(f"The {kind} '{name}' must subclass eyechart's {base.__name__}.")
    else:
        cls = _wrapped(wrapper, name, plugin)
    cls.keyword = name
    cls.plugin = plugin
    cls.is_named = catalog.is_loading_plugins()
    catalog.add(section, cls)


def _wrapped(
    wrapper: type[_FromFunction], name: str, function: Callable[..., Any]
) -> type[_Plugged]:
    parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    parameters = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    taken = {*dir(wrapper), *wrapper.model_fields}
    if clashes := [p.name for p in parameters[wrapper.given :] if p.name in taken]:
        raise InputError(f"'{clashes[0]}' is eyechart's own name. Rename that parameter of {name}.")
    if len(parameters) < wrapper.given:
        raise InputError(f"The function for '{name}' must take {wrapper.given} arguments.")
    fields: dict[str, Any] = {p.name: _as_field(p) for p in parameters[wrapper.given :]}
    cls = create_model(name, __base__=wrapper, __doc__=function.__doc__ or "", **fields)
    cls.own_options = tuple(fields)
    cls.main = wrapper.main or next(iter(fields), None)
    return cast(type[_Plugged], cls)


def _as_field(parameter: inspect.Parameter) -> tuple[Any, Any]:
    has_default = parameter.default is not parameter.empty
    annotation = parameter.annotation
    if annotation is parameter.empty:
        annotation = (
            type(parameter.default) if has_default and parameter.default is not None else Any
        )
    return annotation, parameter.default if has_default else ...


def load_plugin_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"There is no plug-in file {path}.")
    sys.path.append(str(path.resolve().parent))  # For the modules beside it.
    try:
        with catalog.loading_plugins():
            runpy.run_path(str(path), run_name=f"eyechart_plugin_{path.stem}")
    except FAILURES as error:
        raise InputError(f"The plug-in {path} failed to load: {explain(error)}") from error
    _files[str(path)] = None


def plugin_flags() -> list[str]:
    return [word for file in _files for word in ("--plugin", file)]
