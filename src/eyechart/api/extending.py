"""Adding names to the catalog, and listing them."""

from collections.abc import Callable
from typing import Any, TypeVar, overload

from eyechart.core.component import Component
from eyechart.core.errors import InputError, unknown_name
from eyechart.core.perturbations import PLACEMENT
from eyechart.study import catalog
from eyechart.study.files import read_study, recipes
from eyechart.study.options import option_names
from eyechart.study.plugins import PluginKind, add_plugin

P = TypeVar("P", bound=Callable[..., Any])

SECTIONS: dict[str, catalog.Section] = {
    "perturbations": "perturbation",
    "strategies": "strategy",
    "data": "data",
    "metrics": "metric",
    "models": "model",
}


@overload
def register(kind: PluginKind, name: str | None = None) -> Callable[[P], P]: ...
@overload
def register(kind: PluginKind, name: str, plugin: P) -> P: ...
def register(kind: PluginKind, name: str | None = None, plugin: Any = None) -> Any:
    """Add a strategy, corruption, attack, metric, model or data set; also as a decorator."""

    def add(given: P) -> P:
        add_plugin(kind, name or getattr(given, "keyword", None) or given.__name__, given)
        return given

    return add if plugin is None else add(plugin)


def names(section: str) -> list[tuple[str, str, str]]:
    """The name, options and summary of each entry in a section of the catalog."""
    if section == "recipes":
        return [(name, "", read_study(path).title or "") for name, path in recipes().items()]
    if section not in SECTIONS:
        raise InputError(unknown_name("list", section, [*SECTIONS, "recipes"]))
    rows = [_row(name, cls) for name, cls in catalog.entries(SECTIONS[section]).items()]
    if section == "strategies":
        rows.insert(0, ("direct", "", "Ask the question as it is. The default."))
    if section == "perturbations":
        rows += [(name, "severity", ", ".join(of)) for name, of in catalog.groups().items()]
    return rows


def _row(name: str, cls: type[Component]) -> tuple[str, str, str]:
    common = {*PLACEMENT, "name", "metric"}
    options = sorted((o for o in option_names(cls) if o not in common), key=lambda o: o != cls.main)
    return name, ", ".join(options), (cls.__doc__ or "").strip().partition("\n")[0]
