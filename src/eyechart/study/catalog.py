"""The catalog of names: the built-in components, and those that plug-ins add."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Literal, TypeAlias

from eyechart.core.component import Component
from eyechart.core.errors import InputError
from eyechart.core.perturbations import Clean

Section: TypeAlias = Literal["model", "data", "perturbation", "strategy", "metric"]

# Imported on first use, so that `corrupt` pays for no data reader or model.
_PACKAGES: dict[Section, tuple[str, ...]] = {
    "model": ("models",),
    "data": ("data",),
    "perturbation": ("corruptions", "attacks"),
    "strategy": ("strategies",),
    "metric": ("metrics",),
}
_registered: dict[Section, dict[str, type[Component]]] = {section: {} for section in _PACKAGES}
_loading: ContextVar[str | None] = ContextVar("plug-in file", default=None)
_files: dict[type[Component], str | None] = {}


@cache
def builtin(section: Section) -> dict[str, type[Component]]:
    classes: list[type[Component]] = [Clean] if section == "perturbation" else []
    for package in _PACKAGES[section]:
        classes += import_module(f"eyechart.{package}").BUILTIN
    return {cls.keyword: cls for cls in classes}


def groups() -> Mapping[str, Sequence[str]]:
    from eyechart.corruptions import GROUPS

    return GROUPS


def add(section: Section, cls: type[Component]) -> None:
    reserved = {"perturbation": groups(), "strategy": ["direct"]}.get(section, [])
    if cls.keyword in builtin(section) or cls.keyword in reserved:
        raise InputError(f"'{cls.keyword}' is a built-in {section}. Choose another name.")
    _registered[section][cls.keyword], _files[cls] = cls, _loading.get()
    cls.is_named = _loading.get() is not None


@contextmanager
def loading_plugins(file: str = "") -> Iterator[None]:
    """What is registered meanwhile is there for commands too."""
    token = _loading.set(file)
    try:
        yield
    finally:
        _loading.reset(token)


def plugin_flags() -> list[str]:
    """What a command needs, to have the names that are registered now."""
    files = (_files[cls] for section in _registered.values() for cls in section.values())
    return [word for file in dict.fromkeys(files) if file for word in ("--plugin", file)]


def entries(section: Section) -> dict[str, type[Component]]:
    _load_entry_points()
    return builtin(section) | _registered[section]


@cache
def _load_entry_points() -> None:
    for plugin in entry_points(group="eyechart.plugins"):
        try:
            with loading_plugins():
                plugin.load()
        except Exception as error:
            raise InputError(
                f"The plug-in '{plugin.name}' ({plugin.value}) failed to load: {error!r}. "
                "Repair or uninstall it."
            ) from error
