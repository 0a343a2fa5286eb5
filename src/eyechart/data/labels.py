"""Finds the label of each field of a JSON reply: in columns, or in a JSON reference."""

import ast
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, TypeAlias

from eyechart.core.limits import MAX_NESTING
from eyechart.data import cells
from eyechart.data.table import CellError, folded

Labels: TypeAlias = dict[str, tuple[str, ...]]

_STRUCTURED = re.compile(r"""\{\s*["'}]|\[\s*["'{\]]""")
_PATH = re.compile(r"\w+(\.\w+)+")
_encode = json.JSONEncoder(ensure_ascii=False).encode
_decode = json.JSONDecoder(parse_float=str, parse_int=str).decode  # 1.50 stays as it is written.


def structure(value: object) -> object:
    """The object or list that a cell holds, also if it is written out. Else the cell itself."""
    if not isinstance(value, str):
        return cells.plain(value)
    if not _STRUCTURED.match(written := cells.text(value)):
        return written
    for parse in (_decode, ast.literal_eval):  # pandas writes a dict as Python does.
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(written)
    raise CellError(f"cannot read {written!r:.60} as JSON")


def reference_object(value: object) -> Mapping[object, object]:
    reference = {} if cells.is_blank(value) else structure(value)
    if not isinstance(reference, Mapping):
        raise CellError(f"with fields=, a reference is a JSON object, not {value!r:.60}")
    return reference


def at_path(reference: object, name: str) -> list[object]:
    """The value under `a.b`, or else under the one path that ends so. Empty if there is none."""
    wanted = folded(name)
    nodes = {folded(path[1:]): node for path, node in _nodes(reference, "", 0)}
    if wanted in nodes:
        return [nodes[wanted]]
    paths = [path for path in nodes if path.endswith(f".{wanted}")]
    if len(paths) > 1:
        raise CellError(f"the field {name} can mean {' or '.join(paths[:2])}; name one in fields=")
    return [nodes[path] for path in paths]


def flattened(values: Mapping[str, object]) -> Labels:
    """A label for each value inside, under a path such as `items.0.price`."""
    return {
        path: (text,) if (text := _text(node)) else ()
        for name, value in values.items()
        for path, node in _nodes(value, name, 0)
        if not _children(node)
    }


def as_json(values: Mapping[str, object]) -> str:
    """The reply that has every field right."""

    def texts(node: object) -> object:
        if not (children := _children(node)):
            return _text(node) or None
        inner = {str(key): texts(child) for key, child in children}
        return inner if isinstance(node, Mapping) else list(inner.values())

    nested: dict[str, Any] = {}
    for name, value in values.items():
        # "No." and "Amt. due" are names, and "vendor.name" is a path.
        is_path = _PATH.fullmatch(name) and not any(
            name.startswith(f"{other}.") for other in values
        )
        *parents, key = name.split(".") if is_path else [name]
        reduce(lambda node, parent: node.setdefault(parent, {}), parents, nested)[key] = value
    return _encode(texts(nested))


def _nodes(node: object, path: str, depth: int) -> Iterator[tuple[str, object]]:
    if depth > MAX_NESTING:
        raise CellError(f"it is nested past the limit of {MAX_NESTING} levels")
    yield path, node
    for key, child in _children(node):
        yield from _nodes(child, f"{path}.{key}", depth + 1)


def _children(node: object) -> Sequence[tuple[object, object]]:
    if node is None or isinstance(node, str):
        return ()
    if isinstance(node, Mapping):
        return list(node.items())
    node = cells.plain(node)
    return list(enumerate(node)) if isinstance(node, list | tuple) else []


def _text(leaf: object) -> str:
    if isinstance(leaf, str):
        return cells.text(leaf)
    if isinstance(cells.plain(leaf), bool):
        return str(leaf).lower()
    return "" if isinstance(leaf, Mapping) else cells.text(leaf)
