"""Rows as a reader finds them, before they mean anything."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from eyechart.core.errors import InputError
from eyechart.core.limits import MAX_ROWS

Row: TypeAlias = Mapping[str, object]

LINES_ABOVE_HEADER = 50
SET_ASIDE = "\ufdd0"
"""Stands where a cell held an image in base64. Unicode keeps it for a program's own use."""
_PROBLEMS_SHOWN = 50


class CellError(Exception):
    """What is wrong with one value. Its row is added by whoever reads the row."""


class StoredImage(ABC):
    """An image that a table holds in place of a path."""

    has_pages: bool = False

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def read(self) -> bytes: ...


@dataclass
class Table:
    origin: str
    """What messages call it."""
    folder: Path = Path()
    """Where relative image paths start."""
    is_text: bool = False
    """Whether every cell is a string, so that a list has to be written out."""
    file: str = ""
    """The file in which images were set aside."""
    lists_files: bool = False
    """Whether it was made from a folder, so that no column is a label unless the user says so."""
    rows: list[tuple[int, Row]] = field(default_factory=list)
    """Each with the number that an editor or a spreadsheet shows."""
    problems: list[tuple[int, str]] = field(default_factory=list)

    def add(self, number: int, row: object) -> None:
        check_row_count(number, self.origin)
        if isinstance(row, Mapping):
            self.rows.append((number, row))
        else:
            self.problems.append((number, f"expected named values, but found {row!r:.40}"))

    def add_all(self, rows: Iterable[object]) -> "Table":
        for number, row in enumerate(rows, 1):
            self.add(number, row)
        return self

    def header(self) -> list[str]:
        return list(dict.fromkeys(name for _, row in self.rows for name in row))

    def raise_problems(self) -> None:
        if not (count := len(self.problems)):
            return
        shown = sorted(self.problems, key=lambda problem: problem[0])[:_PROBLEMS_SHOWN]
        lines = [f"{self.origin} has {count:,} problem{'s' * (count > 1)}:"]
        lines += [f"  row {number}: {problem}" for number, problem in shown]
        if count > len(shown):
            lines.append(f"  …and {count - len(shown):,} more.")
        raise InputError("\n".join(lines))


def folded(name: object) -> str:
    return str(name).strip().casefold()


def header_fit(values: Iterable[object], known: Collection[str]) -> tuple[int, int]:
    """How much a row looks like the header: by its `known` names, or else by having several."""
    names = {folded(value).strip('"') for value in values} - {""}
    matches = len(names.intersection(known))
    return matches, min(len(names), 2)


def checked_header(values: list[str], origin: str) -> list[str]:
    header = [value.strip() for value in values]
    while header and not header[-1]:
        header.pop()
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{origin} has two columns named {repeated[0]!r:.60}. Rename one.")
    return header


def check_row_count(count: int, origin: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{origin} is past the limit of {MAX_ROWS:,} rows. Split it.")
