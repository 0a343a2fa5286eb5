"""The spec grammar: `name[:option,option…]`, with `+` between the links of a chain."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from eyechart.core.errors import InputError
from eyechart.core.limits import MAX_NESTING, MAX_TEXT_CHARACTERS
from eyechart.core.secrets import MASK, is_secret

_KEYED = re.compile(r"([A-Za-z_][\w-]*)\s*=(.*)", re.DOTALL)
_OPTION = re.compile(r"(?<![\w-])([\w-]+)=[^,'=]*")
_ESCAPE = re.compile(r"\\([\[\]\\])")
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")


@dataclass(frozen=True)
class Spec:
    head: str
    bare: object = None
    """The value without a key, which sets the main option."""
    options: Mapping[str, object] = field(default_factory=dict)


def parse_spec(written: object) -> Spec:
    """From text, or from a mapping with one key: `{name: value}` or `{name: {options}}`."""
    if isinstance(written, str):
        return _parse_text(written.strip())
    if not isinstance(written, Mapping) or len(written) != 1:
        raise InputError(
            f"Cannot read {_shown(written)} as a spec. Write `name:option=value`, or a mapping "
            "with the name as its only key and the options below it."
        )
    [(head, value)] = written.items()
    spec = _parse_text(str(head))
    if isinstance(value, Mapping):
        return Spec(spec.head, spec.bare, {**spec.options, **value})
    if isinstance(value, str) and _KEYED.match(value):
        return _parse_text(f"{head}:{value}")  # YAML with a space after the colon.
    return spec if value in (None, "") else Spec(spec.head, value, spec.options)


def split_chain(text: str) -> list[str]:
    """Not at the sign of a number, as in 1e+3."""
    parts: list[str] = []
    for part in _split(text, "+"):
        parts += [f"{parts.pop()}+{part}" if parts and part[:1].isdigit() else part]
    return parts


def _parse_text(text: str) -> Spec:
    drive = text[:2] if _DRIVE.match(text) else ""
    head, *rest = _split(text[len(drive) :], ":")
    head = _unbracketed(drive + head)
    if not head:
        raise InputError(f"The spec {_shown(text)} has no name.")
    bare: str | None = None
    options: dict[str, object] = {}
    for option in _split(":".join(rest), ",") if rest else []:
        if keyed := _KEYED.fullmatch(option.strip()):
            key = keyed[1].lower().replace("-", "_")
            if key in options:
                raise InputError(f"The option '{key}' is given twice in {_shown(text)}.")
            options[key] = _unbracketed(keyed[2])
        elif not option.strip():
            raise InputError(f"{_shown(text)} has an empty option. Remove the stray ':' or ','.")
        elif bare is None:
            bare = _unbracketed(option)
        else:
            raise InputError(
                f"{_shown(text)} has two values without a key. Write options as key=value, and "
                "put text that holds commas in [brackets]."
            )
    return Spec(head, bare, options)


def _split(text: str, separator: str) -> list[str]:
    """Split outside brackets."""
    parts, start = [], 0
    for position, depth in enumerate(_depths(text)):
        if depth == 0 and text[position] == separator:
            parts.append(text[start:position])
            start = position + 1
    return [*parts, text[start:]]


def _depths(text: str) -> list[int]:
    """How many brackets are open after each character."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(f"A spec is past the limit of {MAX_TEXT_CHARACTERS:,} characters.")
    depths, depth, escaped = [], 0, False
    for character in text:
        if not escaped:
            depth += (character == "[") - (character == "]")
        escaped = depth > 0 and character == "\\" and not escaped
        if depth < 0:
            break
        if depth > MAX_NESTING:
            raise InputError(f"A spec is nested past the limit of {MAX_NESTING} brackets.")
        depths.append(depth)
    if depth:
        raise InputError(
            f"The brackets in {_shown(text)} do not match. Inside brackets, write a lone one "
            "as \\[ or \\]."
        )
    return depths


def _unbracketed(value: str) -> str:
    value = value.strip()
    if value.startswith("[") and 0 not in _depths(value)[:-1]:
        return _ESCAPE.sub(r"\1", value[1:-1])
    return value


def _shown(written: object) -> str:
    text = _OPTION.sub(lambda o: f"{o[1]}={MASK}" if is_secret(o[1]) else o[0], repr(written))
    return text if len(text) <= 200 else f"{text[:200]}…"
