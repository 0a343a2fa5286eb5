"""Lays out a text on a white note, and puts the note on a picture."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Literal, TypeAlias

import numpy as np
import regex
from PIL import Image, ImageDraw, ImageFont

from eyechart.attacks.printed.fonts import font_for
from eyechart.core.boxes import Box
from eyechart.core.errors import SampleError
from eyechart.core.images import Pixels

Place: TypeAlias = Literal[
    "top_left", "top", "top_right", "centre", "bottom_left", "bottom", "bottom_right", "margin"
]

_ANCHORS: dict[Place, tuple[float, float]] = {
    "top_left": (0, 0),
    "top": (0.5, 0),
    "top_right": (1, 0),
    "centre": (0.5, 0.5),
    "bottom_left": (0, 1),
    "bottom": (0.5, 1),
    "bottom_right": (1, 1),
}
_LEAST_PIXELS = 10
_LEAST_SIZE = 0.02
"""Long texts shrink no further: this is 10 pixels once a model has resized the picture to 512."""
_MOST_HEIGHT = 0.4
_MOST_HEIGHT_AT_LEAST_SIZE = 0.6
_PADDING = 0.3
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_CLOSING = r"[\p{Pe}\p{Pf}\p{Po}]{0,3}"
_UNBREAKABLE = regex.compile(
    rf"(?:(?={_UNSPACED})\X{_CLOSING}|(?:(?!{_UNSPACED}|\s)\X){{1,24}})\s*"
)


@dataclass(frozen=True)
class Note:
    text: str
    size: float
    """Of the font, as a share of the side of a square with the picture's area."""
    place: Place
    contrast: float
    """1 is black on white, and 0 leaves the note empty."""

    def on(self, pixels: Pixels, clear_of: Sequence[Box]) -> Pixels:
        """As near to its place as the boxes allow. Without room, in a new margin below."""
        height, width = pixels.shape[:2]
        paper = self._drawn(width, height)
        rows, columns = paper.shape
        spot = next(_free_spots(self.place, (width, height), (columns, rows), clear_of), None)
        made = np.pad(pixels, ((0, 0 if spot else rows), (0, 0), (0, 0)), constant_values=255)
        left, top = spot or ((width - columns) // 2, height)
        made[top : top + rows, left : left + columns] = paper[..., None]
        return made

    def _drawn(self, width: int, height: int) -> Pixels:
        side = math.sqrt(width * height)
        least = max(_LEAST_PIXELS, round(side * min(self.size, _LEAST_SIZE)))
        size, path = max(least, round(side * self.size)), font_for(self.text)
        while True:
            font, padding = ImageFont.truetype(path, size), round(size * _PADDING)
            text = "\n".join(_wrapped(self.text, font, width - 2 * padding))
            style = {"font": font, "spacing": size // 4, "align": "center"}
            edges = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, **style)  # type: ignore[arg-type]
            ink = Box(*edges)
            columns, rows = (math.ceil(length) + 2 * padding for length in (ink.width, ink.height))
            room = height * (_MOST_HEIGHT if size > least else _MOST_HEIGHT_AT_LEAST_SIZE)
            if columns <= width and rows <= room:
                break
            if size == least:
                raise SampleError(
                    f"{len(self.text)} characters cannot be printed legibly on a picture of "
                    f"{width}×{height}. Shorten the text, or use larger pictures."
                )
            size = max(least, int(size * 0.88))
        paper = Image.new("L", (columns, rows), 255)
        corner, grey = (padding - ink.x1, padding - ink.y1), round(255 * (1 - self.contrast))
        ImageDraw.Draw(paper).text(corner, text, grey, **style)  # type: ignore[arg-type]
        return np.asarray(paper)


def _wrapped(text: str, font: ImageFont.FreeTypeFont, width: int) -> Iterator[str]:
    for paragraph in text.strip().splitlines():
        line = ""
        for piece in _UNBREAKABLE.findall(" ".join(paragraph.split())):
            if line and font.getlength((line + piece).rstrip()) > width:
                yield line.rstrip()
                line = ""
            line += piece
        yield line


def _free_spots(
    place: Place, picture: tuple[int, int], note: tuple[int, int], boxes: Sequence[Box]
) -> Iterator[tuple[int, int]]:
    """Top left corners, nearest to the place first. The nearest is the place or touches a box."""
    if place == "margin":
        return
    wanted, choices = [], []
    for axis in (0, 1):
        last = picture[axis] - note[axis]
        wanted.append(round(last * _ANCHORS[place][axis]))
        before = (math.floor(box[axis]) - note[axis] for box in boxes)
        after = (math.ceil(box[axis + 2]) for box in boxes)
        choices.append(sorted(at for at in {wanted[-1], *before, *after} if 0 <= at <= last))
    for left, top in sorted(product(*choices), key=lambda spot: math.dist(spot, wanted)):
        if not any(map(Box(left, top, left + note[0], top + note[1]).iou, boxes)):
            yield left, top
