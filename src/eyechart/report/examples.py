"""The records that have pictures, and those that the page embeds within their share of it."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from eyechart.report.cells import Cell, Panel

PICTURE_FIELDS = ["thumbnail", "difference"]
_PICTURE_BYTES = 10_000_000
_SMALL_SIDE = 224


@dataclass(frozen=True)
class Example:
    cell: Cell
    place: int
    """Its sample, among those of the data set."""
    row: int

    def __getitem__(self, field: str) -> Any:
        return self.cell.panel.run.records[field].iloc[self.row]

    @property
    def thumbnail(self) -> Path | None:
        return stored_file(self.cell.panel, self["thumbnail"])


def stored_file(panel: Panel, name: object) -> Path | None:
    """None unless the file is there and, links followed, inside the run's folder."""
    if not isinstance(name, str):
        return None
    folder = panel.run.folder.resolve()
    path = (folder / name).resolve()
    return path if path.is_relative_to(folder) and path.is_file() else None


def examples_of(cell: Cell) -> dict[int, Example]:
    """By sample."""
    found = np.flatnonzero(cell.column("thumbnail").notna())
    examples = (Example(cell, int(cell.places[at]), int(cell.rows[at])) for at in found)
    return {example.place: example for example in examples}


def gallery_of(panel: Panel) -> list[Example]:
    """One sample in every condition: the first that has the most pictures."""
    by_sample: dict[int, list[Example]] = {}
    for cell in panel.under(panel.reference):
        for place, example in examples_of(cell).items():
            by_sample.setdefault(place, []).append(example)
    return [e for e in max(by_sample.values(), key=len, default=[]) if e.thumbnail]


class Pictures:
    """Each file once. If they would not all fit, they are made smaller, and the last left out."""

    def __init__(self, panels: Sequence[Panel]) -> None:
        self.encoded: list[str] = []
        self._numbers: dict[Path, int] = {}
        self._room = _PICTURE_BYTES
        runs = {id(panel.run): panel for panel in panels}.values()
        files = {
            stored_file(panel, name)
            for panel in runs
            for field in PICTURE_FIELDS
            for name in panel.run.records[field].dropna().unique()
        }
        self._shrinks = sum(path.stat().st_size for path in files if path) * 4 / 3 > self._room

    def number(self, path: Path | None) -> int | None:
        if path is None:
            return None
        if path not in self._numbers and self._room > 0:
            encoded = base64.b64encode(self._read(path)).decode()
            self._room -= len(encoded) + 3
            if self._room > 0:
                self._numbers[path] = len(self.encoded)
                self.encoded.append(encoded)
        return self._numbers.get(path)

    def _read(self, path: Path) -> bytes:
        if not self._shrinks:
            return path.read_bytes()
        written = io.BytesIO()
        with Image.open(path) as image:
            image.thumbnail((_SMALL_SIDE, _SMALL_SIDE))
            image.save(written, "JPEG", quality=65)
        return written.getvalue()
