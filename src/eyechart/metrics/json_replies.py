"""Finds the JSON in a reply: fenced, amid prose, slightly broken or cut off."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import json_repair

from eyechart.core.calls import without_thoughts

MOST_REPAIRED = 10_000
"""Characters a reply. Repair can take quadratic time; valid JSON is read at any length."""
_DEEPEST = 32
_OPENS = re.compile(r"(?:\[\s*+)?\{")
_STRING = r""""(?:[^"\\\n]|\\.)*+(?P<closed>")?|(?<=[{\[,:])\s*+'(?:[^'\\\n]|\\.)*+(?P<shut>')?"""
# A comma that may lie inside a number, as in 1,234.50, ends no value.
_MARKS = re.compile(rf"{_STRING}|[{{}}\[\]:]|(?<!\d),|,(?=\D)|```")
_NUMBER = r"[-$€£]?\d(?:[\d.:/%-]|,\d)*+"
_BARE_NUMBER = re.compile(rf"{_STRING}|:[ \t]*+(?P<number>{_NUMBER})(?=[ \t]*+[,}}\n])")
_FENCE = re.compile(r"```json\s*$")
_CLOSER = {"{": "}", "[": "]"}
_decode = json.JSONDecoder(parse_float=str, parse_int=str, strict=False).decode  # Keeps 1.50.


class JsonReply(NamedTuple):
    members: dict[str, Any] | None
    """None if the reply holds no object. Those of several objects are joined; the last holds."""
    is_cut: bool
    """Whether it ends inside the JSON. Only the values that were complete are kept."""


@dataclass
class _Span:
    """An object or list, from its first bracket on."""

    start: int
    end: int = 0
    whole: tuple[int, str] = (0, "")
    """Where its last complete value ends, and the brackets that would close it there."""
    open: list[str] = field(default_factory=list)
    ends_in_text: bool = False
    is_too_deep: bool = False


@lru_cache(maxsize=1 << 10)
def json_in(reply: str, broken_off: bool = False) -> JsonReply:
    said = without_thoughts(reply)
    members: dict[str, Any] | None = None
    is_cut, room = False, MOST_REPAIRED
    spans = list(_spans(said))
    # Beside a fenced object, one in the prose is a remark on it.
    fenced = [span for span in spans if _FENCE.search(said, max(0, span.start - 16), span.start)]
    for span in fenced or spans:
        text = said[span.start : span.end]
        is_cut = bool(span.open) and span.end == len(said) and (broken_off or span.ends_in_text)
        if is_cut:
            text = said[span.start : span.whole[0]] + span.whole[1]
        if span.is_too_deep or (":" not in text and text.strip("[{}] \n")):
            continue
        try:
            found = _decode(text)
        except (ValueError, RecursionError):
            room -= len(text)
            found = _repaired(text) if room >= 0 else None
        if isinstance(found, list):
            found = found[0] if len(found) == 1 else {str(n): one for n, one in enumerate(found)}
        if isinstance(found, dict):
            members = {} if members is None else members
            members |= found
    return JsonReply(members, is_cut or (broken_off and members is None))


def _spans(text: str) -> Iterator[_Span]:
    at = 0
    while opening := _OPENS.search(text, at):
        span = _span(text, opening.start())
        at = span.end
        yield span


def _span(text: str, start: int) -> _Span:
    span, before = _Span(start, len(text), (start, "")), ""
    for mark in _MARKS.finditer(text, start):
        sign, ends = mark[0].lstrip()[0], 0
        if sign in _CLOSER:
            span.open.append(_CLOSER[sign])
            span.is_too_deep |= len(span.open) > _DEEPEST
        elif sign in "}]":
            span.open.pop()
            ends = mark.end()
        elif sign == ",":
            ends = mark.start()
        elif sign in "\"'":
            is_closed = mark["closed"] or mark["shut"]
            span.ends_in_text = not is_closed and "}" not in mark[0]
            ends = mark.end() if is_closed and (before == ":" or span.open[-1] == "]") else 0
        span.ends_in_text &= sign in "\"'"
        if ends and not span.is_too_deep:
            span.whole = ends, "".join(reversed(span.open))
        if sign == "`" or not span.open:
            span.end = mark.start() if span.open else mark.end()
            break
        before = sign
    return span


def _repaired(text: str) -> object:
    """Numbers are quoted first, or repair would turn 007 into 7 and 12:30 into 12."""
    quoted = _BARE_NUMBER.sub(lambda m: f': "{m["number"]}"' if m["number"] else m[0], text)
    with suppress(ValueError, RecursionError):
        return json_repair.loads(quoted, skip_json_loads=True) or None
    return None
