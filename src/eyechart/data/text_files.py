"""Reads JSON lines, JSON and delimited text into a table."""

import codecs
import csv
import json
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import TextIO

from eyechart.core.errors import InputError
from eyechart.core.limits import MAX_ROW_BYTES, MAX_ROW_BYTES_WITH_IMAGES, MAX_TEXT_CHARACTERS
from eyechart.data.embedded import with_images_set_aside
from eyechart.data.table import (
    LINES_ABOVE_HEADER,
    Table,
    check_row_count,
    checked_header,
    header_fit,
)

_SEPARATORS = ",\t;|"
_WIDE = ("utf-16", "utf-32")
# An answer of 1.50 stays as it is written.
_parse = json.JSONDecoder(parse_float=str).decode


def read_json_lines(file: TextIO, table: Table) -> None:
    for number, line in enumerate(_lines(file, table), 1):
        if not line.strip():
            continue
        if not table.rows and line.lstrip().startswith("["):
            raise InputError(
                f"{table.origin} starts with a list, but JSON lines are one object a line. "
                "If it is one list of rows, rename it to .json."
            )
        try:
            row = _parse(line)
        except (ValueError, RecursionError) as error:
            table.problems.append((number, f"not one JSON object on a line: {_cause(error)}"))
        else:
            table.add(number, row)


def read_json(file: TextIO, table: Table) -> None:
    try:
        content = _parse(file.read().removeprefix("\ufeff"))
    except UnicodeError:
        raise
    except (ValueError, RecursionError) as error:
        if isinstance(error, json.JSONDecodeError) and error.msg == "Extra data":
            # pandas and datasets write JSON lines under this extension.
            file.seek(0)
            return read_json_lines(file, table)
        line = f" in line {error.lineno}" if isinstance(error, json.JSONDecodeError) else ""
        raise InputError(f"{table.origin} is not valid JSON{line}: {_cause(error)}.") from None
    table.add_all(_listed_rows(content, table.origin))
    return None


def _listed_rows(content: object, origin: str) -> list[object]:
    if isinstance(content, list):
        return content
    if isinstance(content, dict):
        lists = [
            v for v in content.values() if v and isinstance(v, list) and isinstance(v[0], dict)
        ]
        if len(lists) == 1:
            return lists[0]
        if not all(isinstance(value, list | dict) for value in content.values()) and not lists:
            return [content]
    raise InputError(
        f"{origin} must hold one list of rows, as pandas writes with orient='records'. For a "
        "published data set's own files, give its name and folder, as in coco:root=DIR."
    )


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"{error.msg.removesuffix(' at')} at column {error.colno}"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error)


def read_delimited(file: TextIO, table: Table, known: Collection[str]) -> None:
    """The header is the line, and the separator the one, that show the most `known` names."""
    lines = _lines(file, table)
    top = list(islice(lines, LINES_ABOVE_HEADER))
    if not top:
        return
    start, separator = _find_header(top, known)
    reader = csv.reader(
        chain(top[start:], lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    header: list[str] = []
    number = start
    try:
        for number, values in enumerate(reader, start + 1):
            if not header:
                header = checked_header(values, table.origin)
            elif any(value.strip() for value in values[len(header) :]):
                problem = f"{len(values)} cells under {len(header)} columns"
                table.problems.append((number, f"{problem}; quote text that holds {separator!r}"))
            else:
                table.add(number, dict(zip(header, values, strict=False)))
    except csv.Error as error:
        cause = f"a cell is past the limit of {MAX_TEXT_CHARACTERS:,} characters"
        cause = cause if "field limit" in str(error) else str(error)
        problem = f'{cause}; check that each " is closed, and doubled inside a cell'
        table.problems.append((number + 1, problem))


def _find_header(top: list[str], known: Collection[str]) -> tuple[int, str]:
    def fit(candidate: tuple[int, str]) -> tuple[int, int]:
        at, separator = candidate
        return header_fit(top[at].split(separator), known)

    return max(((at, each) for at in range(len(top)) for each in _SEPARATORS), key=fit)


def _lines(file: TextIO, table: Table) -> Iterator[str]:
    """The file is open with newline="", so that each line's place in it can be counted."""
    holds_images = table.is_text and not codecs.lookup(file.encoding).name.startswith(_WIDE)
    limit = MAX_ROW_BYTES_WITH_IMAGES if holds_images else MAX_ROW_BYTES
    offset = 0
    for number, raw in enumerate(iter(lambda: file.readline(limit + 1), ""), 1):
        check_row_count(number, table.origin)
        size = len(raw) if raw.isascii() else len(raw.encode(file.encoding))
        line = with_images_set_aside(raw, offset, file.encoding) if holds_images else raw
        offset += size
        if len(raw) > limit or len(line.encode()) > MAX_ROW_BYTES:
            raise InputError(
                f"Line {number} of {table.origin} is past the limit of "
                f"{limit if len(raw) > limit else MAX_ROW_BYTES:,} bytes. "
                "Write one sample a line, and keep images in their own files."
            )
        # Joined files each bring their own byte-order mark.
        yield line.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
