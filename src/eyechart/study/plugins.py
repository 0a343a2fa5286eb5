"""Users' own strategies, corruptions, attacks, metrics, models and data sets."""

import inspect
import re
import runpy
import sys
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Literal, TypeAlias, cast, get_args

from pydantic import Field, create_model, model_validator

from eyechart.core.code_identity import code_identity
from eyechart.core.component import Component
from eyechart.core.errors import FAILURES, InputError, explain, unknown_name
from eyechart.core.images import Pixels
from eyechart.core.keys import key_of
from eyechart.core.metrics import Metric, References, RuleMetric, Scorer
from eyechart.core.models import Capability, Model, ModelInfo, ModelSpec, Runtime
from eyechart.core.perturbations import Context, Perturbation, Scope, Severity
from eyechart.core.samples import DataSet, DataSource, Sample
from eyechart.core.strategies import Query, Strategy
from eyechart.study import catalog
from eyechart.study.builder import Builder

PluginKind: TypeAlias = Literal["strategy", "corruption", "attack", "metric", "model", "data"]

_FOR_ATTACKS = {"source", "encoder", "against"}
"""Options that no plain function takes from us."""


class _Plugged(Component):
    """Is known by its code too, read at first use: what it calls may be defined below it."""

    plugin: ClassVar[Callable[..., Any]]

    @cached_property
    def _code(self) -> str:
        # A model is asked again instead: its weights are many, and unused ones may be random.
        return code_identity(type(self).plugin, weights=not isinstance(self, ModelSpec))

    def identity(self, *ignored: str) -> str:
        return key_of(super().identity(*ignored), self._code)


class _FromFunction(_Plugged):
    """The function's parameters after the first `given` ones become the options."""

    given: ClassVar[int]
    own_options: ClassVar[dict[str, str]]
    """The field of each parameter. One that is named like an attribute of ours ends in `_`."""

    @model_validator(mode="before")
    @classmethod
    def _by_field(cls, options: dict[str, Any]) -> dict[str, Any]:
        return {cls.own_options.get(name, name): value for name, value in options.items()}

    def _bound(self) -> Callable[..., Any]:
        options = {name: getattr(self, field) for name, field in self.own_options.items()}
        return partial(type(self).plugin, **options)

    def call(self, *arguments: object) -> Any:
        return self._bound()(*arguments)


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

        return FunctionModel(function=self._bound()).load(runtime)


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
        if issubclass(plugin, Perturbation):
            _check_declarations(name, plugin.scope, plugin.needs)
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
    catalog.add(section, cls)


def _check_declarations(name: str, scope: object, needs: object) -> None:
    if isinstance(needs, str):
        raise InputError(f"In {name}, needs must be a tuple: write needs = ({needs!r},).")
    listed = needs if isinstance(needs, tuple | list) else ()
    declared = [("need", need, get_args(Capability)) for need in listed]
    for what, value, known in [("scope", scope, get_args(Scope)), *declared]:
        if isinstance(value, str) and value not in known:
            raise InputError(f"In {name}: {unknown_name(what, value, known)}")


def _wrapped(
    wrapper: type[_FromFunction], name: str, function: Callable[..., Any]
) -> type[_Plugged]:
    parameters = list(inspect.signature(function, eval_str=True).parameters.values())
    parameters = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    own, taken = parameters[wrapper.given :], {*dir(wrapper), *wrapper.model_fields}
    options = wrapper.model_fields.keys() - _FOR_ATTACKS
    if clashes := [p.name for p in own if p.name in options]:
        raise InputError(f"'{clashes[0]}' is eyechart's own name. Rename that parameter of {name}.")
    if len(parameters) < wrapper.given:
        raise InputError(f"The function for '{name}' must take {wrapper.given} arguments.")
    names = {p.name: p.name + "_" * (p.name in taken) for p in own}
    fields: dict[str, Any] = {names[p.name]: _as_field(p) for p in own}
    if wrapper is _Model and fields.get("system", (str, ""))[1] is ...:
        fields["system"] = str, ""  # The data gives it.
    cls = create_model(name, __base__=wrapper, __doc__=function.__doc__ or "", **fields)
    cls.own_options = names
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
        with catalog.loading_plugins(str(path)):
            runpy.run_path(str(path), run_name=f"eyechart_plugin_{path.stem}")
    except FAILURES as error:
        raise InputError(f"The plug-in {path} failed to load: {explain(error)}") from error
