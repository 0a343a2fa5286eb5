"""A fingerprint of a user's function or class, so that edited code never reuses stored results.

It covers the code, every value that the code names, and the user's other code among those values.
Nothing is left out for looking like a counter or a cache. Instead, whatever a run itself changed
is noted when it ends, and that state then stands for the one that the run began with.

Hashing a pickle would not do: it names other modules' functions without their code, takes in
weights, and fails on a network client.
"""

import argparse
import datetime
import enum
import functools
import inspect
import numbers
import re
import site
import sys
import sysconfig
from collections import ChainMap, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from eyechart.core import secrets
from eyechart.core.keys import digest, key_of

_NUMBERS = (numbers.Number, np.generic, range, slice, datetime.date, datetime.timedelta)
_PLAIN = (str, bytes, type(None), PurePath, enum.Enum, *_NUMBERS)
_LIBRARY_FOLDERS = [
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
]
_TELLING_ATTRIBUTES = ("name_or_path", "model", "tokenizer", "template", "api_key", "__wrapped__")
"""All that is read of a library's object: a checkpoint's name, a prompt, a decorated function."""
_HOLD_WEIGHTS = ("_modules", "_parameters", "_buffers")
_VALUES_OF_A_TENSOR = 255
_READ_ANY_FLAG = {"vars", "getattr", "__dict__"}

_InUse: TypeAlias = dict[int, tuple[Callable[[], str], str]]
_began_as: dict[str, str] = {}
_in_use: ContextVar[_InUse | None] = ContextVar("in use", default=None)


def code_identity(thing: object, weights: bool = False) -> str:
    """With `weights`, it also covers the torch modules and tensors that the code names."""
    read = functools.partial(_state, thing, weights)
    in_use = _in_use.get()
    if in_use is None:
        return _began_as.get(state := read(), state)
    if id(thing) not in in_use:
        in_use[id(thing)] = read, _began_as.get(state := read(), state)
    return in_use[id(thing)][1]


@contextmanager
def running_code() -> Iterator[None]:
    """What the user's code changes inside this block, such as a counter, is no edit."""
    in_use: _InUse = {}
    token = _in_use.set(in_use)
    try:
        yield
    finally:
        _in_use.reset(token)
        _began_as.update((read(), identity) for read, identity in in_use.values())


def _state(thing: object, weights: bool) -> str:
    reader = _Reader(getattr(getattr(thing, "func", thing), "__module__", None), weights)
    return key_of(reader.describe(thing), reader.describe_flags())


class _Reader:
    def __init__(self, module: str | None, weights: bool) -> None:
        self._module = module
        self._torch = sys.modules.get("torch") if weights else None
        self._seen: dict[int, object] = {}
        self._names: set[str] = set()
        self._flags: list[dict[str, object]] = []

    def describe(self, thing: object) -> object:
        if isinstance(thing, _PLAIN):
            return repr(thing)
        if isinstance(thing, np.ndarray):
            return digest(thing.tobytes())
        if isinstance(thing, re.Pattern):
            return [repr(thing.pattern), thing.flags]
        if isinstance(thing, tuple):
            return [self.describe(item) for item in thing]
        if isinstance(thing, set | frozenset):
            return sorted(repr(self.describe(item)) for item in thing)
        if id(thing) in self._seen:
            return "again"
        self._seen[id(thing)] = thing
        if self._torch and isinstance(thing, self._torch.Tensor):
            with suppress(RuntimeError, ValueError):  # It is sparse, or has no values yet.
                step = thing.numel() // _VALUES_OF_A_TENSOR + 1
                return repr(thing.detach().flatten()[::step].tolist())
        if isinstance(thing, list | deque):
            return self.describe(tuple(thing))
        if isinstance(thing, dict | MappingProxyType):
            for name, value in tuple(thing.items()):
                secrets.remember(str(name), value if isinstance(value, str) else None)
            return self.describe(tuple(thing.items()))
        if isinstance(thing, argparse.Namespace | SimpleNamespace):
            self._flags.append(vars(thing))
            return "flags"
        return self._describe_code(thing)

    def describe_flags(self) -> object:
        """Those that any of the code names: --limit or --out must not change what a model is."""
        takes_all = not _READ_ANY_FLAG.isdisjoint(self._names)
        return [
            self.describe({n: value for n, value in flags.items() if takes_all or n in self._names})
            for flags in self._flags
        ]

    def _describe_code(self, thing: object) -> object:
        if isinstance(thing, CodeType):
            return [thing.co_code.hex(), thing.co_names, self.describe(thing.co_consts)]
        if isinstance(thing, functools.partial):
            return self.describe((thing.func, thing.args, thing.keywords))
        if inspect.ismethod(thing) or inspect.isbuiltin(thing):
            return [thing.__name__, self.describe(thing.__self__)]
        kind = thing if isinstance(thing, type | FunctionType) else type(thing)
        if kind.__module__ != self._module and not _is_users(kind.__module__):
            fields = getattr(thing, "__dict__", {})
            names = [
                *_TELLING_ATTRIBUTES,
                *(n for n in _HOLD_WEIGHTS if self._torch and n in fields),
            ]
            return [kind.__qualname__, self.describe({n: fields.get(n) for n in names})]
        if isinstance(thing, FunctionType):
            self._names |= _names_in(thing.__code__)
            defaults = thing.__defaults__, thing.__kwdefaults__
            return self.describe((thing.__code__, defaults, _outer_variables(thing)))
        cls = thing if isinstance(thing, type) else type(thing)
        fields = {} if thing is cls else dict(sorted(_fields(thing).items()))
        return self.describe((fields, *_members(cls)))


def _is_users(module: str) -> bool:
    """Whether a module is the user's own, and no installed library."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or module.partition(".")[0] == "eyechart":
        return module == "__main__"
    return not any(map(PurePath(file).is_relative_to, _LIBRARY_FOLDERS))


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(one) for one in code.co_consts if isinstance(one, CodeType))
    return set(code.co_names).union(*inner)


def _outer_variables(function: FunctionType) -> dict[str, object]:
    """Its globals and closure, and what it takes from the user's modules among them."""
    names = _names_in(function.__code__)
    read = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    read |= inspect.getclosurevars(function).nonlocals
    modules = [v for v in read.values() if inspect.ismodule(v) and _is_users(v.__name__)]
    for module in modules:
        for name in names & vars(module).keys():
            value = read[f"{module.__name__}.{name}"] = vars(module)[name]
            if inspect.ismodule(value) and _is_users(value.__name__) and value not in modules:
                modules.append(value)
    return dict(sorted(read.items()))


def _fields(thing: object) -> Mapping[str, object]:
    """An instance's attributes, slots included."""
    state: Any = object.__getstate__(thing)
    return ChainMap(*filter(None, state if isinstance(state, tuple) else [state]))


def _members(cls: type) -> Iterator[dict[str, object]]:
    """The methods and class attributes that the user wrote, overridden ones included."""
    for base in cls.__mro__:
        if base.__module__ == cls.__module__ or _is_users(base.__module__):
            found = {name: _function_behind(one) for name, one in sorted(vars(base).items())}
            yield {n: f for n, f in found.items() if isinstance(f, FunctionType) or n[:2] != "__"}


def _function_behind(member: object) -> object:
    if isinstance(member, staticmethod | classmethod):
        return member.__func__
    if isinstance(member, functools.cached_property):
        return member.func
    return member.fget if isinstance(member, property) else member
