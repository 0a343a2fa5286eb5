"""Gathers a row's images and their pages, and gives each its place in the prompt."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from PIL import Image

from eyechart.core.calls import IMAGE_MARK
from eyechart.core.errors import InputError
from eyechart.core.images import ImageSource
from eyechart.core.limits import MAX_SAMPLE_IMAGES
from eyechart.core.samples import Sample
from eyechart.data.embedded import is_embedded
from eyechart.data.images import ImageFinder, has_image_suffix
from eyechart.data.table import CellError, Row, StoredImage, Table, folded

Slots: TypeAlias = list[ImageSource | None]
"""What `<image 1>`, `<image 2>` and so on stand for. An empty column keeps its number."""

_ROWS_PROBED = 100


class ImageColumns:
    def __init__(self, finder: ImageFinder, columns: Sequence[str], origin: str) -> None:
        self._finder, self._columns, self._origin = finder, columns, origin

    def slots(self, number: int, row: Row) -> Slots:
        name = f"row {number} of {self._origin}"
        slots: Slots = []
        for column in self._columns:
            slots += self._finder.find_all(row.get(column), name) or [None]
        if not any(slots):
            raise CellError("it is empty; give the image's path")
        return slots

    def key(self, slots: Slots) -> str | list[str]:
        keys = [self._finder.key(image) for image in slots if image]
        return keys if len(keys) > 1 else keys[0]

    def can_be_several(self, table: Table) -> bool:
        if len(self._columns) > 1 or folded(self._columns[0]) == "images":
            return True
        values = (row.get(self._columns[0]) for _, row in table.rows)
        return any(map(_is_several, values))

    def placed(self, sample: Sample, slots: Slots, uses_marks: bool) -> Sample:
        pages = [self._finder.pages(image) if image else () for image in slots]
        starts = list(accumulate(map(len, pages), initial=0))
        if starts[-1] > MAX_SAMPLE_IMAGES:
            raise CellError(f"{starts[-1]} images are past the limit of {MAX_SAMPLE_IMAGES}")

        def renumbered(mark: re.Match[str]) -> str:
            number = int(mark[1])
            if not 0 < number <= len(pages) or not pages[number - 1]:
                raise CellError(f"the prompt has {mark[0]}, and the row has no such image")
            return "".join(f"<image {at + 1}>" for at in range(*starts[number - 1 : number + 1]))

        images = [page for each in pages for page in each]
        if len(images) > 1 or images[0] is not sample.image:
            sample = sample.with_images(images)
        if not uses_marks or not IMAGE_MARK.search(sample.question + sample.instruction):
            return sample
        question, instruction = (
            IMAGE_MARK.sub(renumbered, text) for text in (sample.question, sample.instruction)
        )
        return replace(sample, question=question, instruction=instruction, marks_images=True)

    def check_none_overlooked(self, table: Table, others: Collection[str]) -> None:
        """A column of further images would be left out of every prompt."""
        for number, row in table.rows[:_ROWS_PROBED]:
            for column, value in row.items():
                if column in others and self._holds_other_image(number, row, value):
                    shown = ",".join(self._columns)
                    raise InputError(
                        f"{self._origin}: the column {column!r} holds images too. Add "
                        f"images=[{shown},{column}] to show them, or images=[{shown}] not to."
                    )

    def _holds_other_image(self, number: int, row: Row, value: object) -> bool:
        with suppress(CellError):
            found = self._finder.find_all(value, "") if _may_be_image(value) else []
            own = list(filter(None, self.slots(number, row))) if found else []
            return any(all(image.read() != other.read() for other in own) for image in found)
        return False


def _is_several(value: object) -> bool:
    if isinstance(value, str):
        return value.startswith("[") and "," in value
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and len(value) > 1
    return isinstance(value, list | tuple) and len(value) > 1


def _may_be_image(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_may_be_image, value[:1]))
    if isinstance(value, Mapping):
        return _may_be_image(value.get("bytes"))
    if isinstance(value, str | os.PathLike):
        text = str(value).strip("[]'\" ")
        return has_image_suffix(text) or is_embedded(text)
    return isinstance(value, StoredImage | Image.Image | bytes)
