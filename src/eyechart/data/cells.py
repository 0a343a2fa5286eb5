"""Reads one value as text, a list of texts or boxes. Strings stay strings."""

import ast
import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from decimal import Decimal

import numpy as np

from eyechart.core.boxes import Box
from eyechart.core.limits import MAX_TEXT_CHARACTERS
from eyechart.data.table import SET_ASIDE, CellError

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_NUMBER = r"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
_ITEM = re.compile(f"{_QUOTED}|{_NUMBER}")
# As JSON, Python or NumPy print a list; NumPy leaves the commas out.
_LIST = re.compile(rf"\[\s*+(?:(?:{_ITEM.pattern})(?:\s*+,\s*+|\s++|(?=\])))*+\]")
_QUOTED_START = re.compile(r"""\[\s*+(?:np\.str_\()?['"\u2018“{]|\(['"].*['"],?\)$""")
_BOX_GROUP = re.compile(r"[^\[\]()]*+")
_SHORTENED = re.compile(r"\d[.,]\d{3,5}E\+1[1-9]")
_NUMPY = np.ndarray | np.generic
_DECIMALS = 12  # Past these, a float holds only the noise of sums such as 0.1 + 0.2.
_LIST_FORM = 'write it as ["one", "two"]'
_BOX_FORM = "write [x1, y1, x2, y2] in pixels, or a list of those"


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    if isinstance(value, list | tuple):
        return not value
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def text(value: object) -> str:
    if value is None:
        return ""
    if type(value) is str and value.strip():
        return _checked(value).strip()
    if isinstance(value, CellError):
        raise value
    if isinstance(value, float | np.floating) and not is_blank(value):
        # pandas turns a column of integers into floats as soon as one is missing.
        return np.format_float_positional(value, precision=_DECIMALS, trim="-")
    value = plain(value)
    if isinstance(value, bool):
        raise CellError(f"{value} is a boolean; write the text that is meant, such as yes or no")
    if is_blank(value):
        return ""
    if isinstance(value, Mapping):
        raise CellError(f"{value!r:.60} is an object; name its keys with fields=[a,b]")
    if isinstance(value, date):
        return value.isoformat().removesuffix("T00:00:00").replace("T", " ")
    if not isinstance(value, str | int | Decimal):
        raise CellError(f"expected text, but found {value!r:.60}; make it a string")
    return _checked(str(value)).strip()


def _checked(value: str) -> str:
    if len(value) > MAX_TEXT_CHARACTERS:
        raise CellError(f"the text is past the limit of {MAX_TEXT_CHARACTERS:,} characters")
    if SET_ASIDE in value:
        raise CellError("it holds an image; name the columns of images with images=[a,b]")
    try:
        value.encode()
    except UnicodeEncodeError as error:
        raise CellError(f"{value[error.start]!a} is half of a character; remove it") from None
    return value


def items(value: object, *, written_lists: bool, is_plural: bool) -> list[object]:
    """A list's items, or the one value. A list can be written out in a string."""
    value = plain(value)
    if is_blank(value):
        return []
    if isinstance(value, list | tuple):
        # The VQA layout, which many files copy, wraps each answer in an object.
        return [item.get("answer", item) if isinstance(item, Mapping) else item for item in value]
    if written_lists and isinstance(value, str):
        written = text(value)
        if _LIST.fullmatch(written):
            found = _ITEM.findall(written)
            if is_plural or any(item[0] in "'\"" for item in found):
                return [_unquoted(item) for item in found]
        elif _QUOTED_START.match(written) or (is_plural and _is_bracketed(written)):
            raise CellError(f"cannot read the list {written!r:.60}; {_LIST_FORM}")
    return [value]


def listed(written: str) -> list[str]:
    """The items of a list that is written out, of any length."""
    if not _LIST.fullmatch(written.strip()):
        raise CellError(f"cannot read the list {written!r:.60}; {_LIST_FORM}")
    return [_unquoted(item) for item in _ITEM.findall(written)]


def _is_bracketed(written: str) -> bool:
    return written.startswith("[") and written.endswith("]") and "," in written


def check_not_joined(value: object) -> None:
    """No model would give "cat; kitten" as its answer, so such a row would always score 0."""
    written = text(value)
    if not written.startswith("[") and (";" in written or "|" in written):
        raise CellError(
            f"{written!r:.60} looks like a list; {_LIST_FORM}, or if each cell is one answer, "
            "name the column 'answer'"
        )


def check_not_shortened(written: str) -> None:
    if _SHORTENED.fullmatch(written):
        raise CellError(
            f"{written} is how Excel cuts a long number short in a CSV file; give the workbook "
            "itself, or write the number out"
        )


def _unquoted(item: str) -> str:
    if item[0] not in "'\"":
        return item
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError):
            return str(parse(item))
    raise CellError(f"cannot read the list item {item:.60}")


def boxes(value: object) -> tuple[Box, ...]:
    """The boxes that have an area."""
    found = tuple(box for box in written_boxes(value) if box.area)
    if any(max(box) <= 1 for box in found):
        raise CellError(f"{value!r:.60} looks like fractions of the image; {_BOX_FORM}")
    return found


def written_boxes(value: object) -> tuple[Box, ...]:
    value = plain(value)
    if is_blank(value):
        return ()
    groups: list[object]
    if isinstance(value, str):
        written = (group.replace(",", " ").split() for group in _BOX_GROUP.findall(text(value)))
        groups = [group for group in written if group]
    elif isinstance(value, list | tuple) and isinstance(plain(value[0]), list | tuple):
        groups = list(value)
    else:
        groups = [value]
    return tuple(map(_box, groups))


def _box(value: object) -> Box:
    value = plain(value)
    if isinstance(value, list | tuple):
        with suppress(TypeError, ValueError, OverflowError):
            box = Box(*map(float, value))
            if all(map(math.isfinite, box)):
                return box
    raise CellError(f"{value!r:.60} is no box; {_BOX_FORM}")


def label(value: object) -> str:
    """Another column's value as `table --by` shows it; empty if it cannot be shown."""
    value = plain(value)
    if isinstance(value, str):
        return "" if SET_ASIDE in value else text(value)
    if isinstance(value, list | tuple):
        return _checked(", ".join(str(item) for item in value if isinstance(item, str | int)))
    if isinstance(value, bool) or hasattr(value, "isoformat"):
        return str(value)
    return text(value) if isinstance(value, int | float | Decimal) else ""


def plain(value: object) -> object:
    return value.tolist() if isinstance(value, _NUMPY) else value
