"""Boxes as models write them. The frame is declared for each model, and never guessed."""

import re
from dataclasses import dataclass

from eyechart.core.boxes import Box, BoxFrame
from eyechart.core.calls import without_thoughts

_NUMBER = r"\s*(-?(?:\d{1,9}(?:\.\d*)?|\.\d+))\s*"
# [x1, y1, x2, y2] alone, in JSON or inside <box>; or Qwen2-VL's (x1,y1),(x2,y2).
_CORNERS = re.compile(
    rf"[\[(]{_NUMBER},{_NUMBER}(?:[\])]\s*,\s*[\[(]|,){_NUMBER},{_NUMBER}[\])]", re.ASCII
)
_LOC_TOKENS = re.compile(r"<loc(\d{4})>" * 4, re.ASCII)


@dataclass(frozen=True)
class Frame:
    """One model's coordinates on one image."""

    name: BoxFrame
    size: tuple[int, int]
    """The image's width and height."""
    resized: tuple[int, int]
    """The same, as the model's processor resizes it."""

    def read(self, reply: str) -> Box | None:
        """The reply's first box, in pixels and clipped. None if it has none on the image."""
        found = (_LOC_TOKENS if self.name == "loc" else _CORNERS).search(without_thoughts(reply))
        if found is None:
            return None
        numbers = [float(number) for number in found.groups()]
        xs, ys = numbers[0::2], numbers[1::2]
        if self.name == "loc":
            xs, ys = ys, xs
        (x1, x2), (y1, y2) = (
            sorted(number * scale - margin for number in pair)
            for pair, (scale, margin) in zip((xs, ys), self._axes(), strict=True)
        )
        width, height = self.size
        if x2 <= 0 or y2 <= 0 or x1 >= width or y1 >= height:
            return None
        return Box(x1, y1, x2, y2).clipped(width, height)

    def write(self, box: Box) -> str:
        """The box as the model would have written it."""
        x1, y1, x2, y2 = (
            (edge + margin) / scale
            for edge, (scale, margin) in zip(box, self._axes() * 2, strict=True)
        )
        if self.name == "loc":
            return "".join(f"<loc{min(round(number), 1023):04d}>" for number in (y1, x1, y2, x2))
        decimals = 0 if self.name in ("thousand", "resized") else 3
        return f"[{', '.join(f'{number:.{decimals}f}' for number in (x1, y1, x2, y2))}]"

    def _axes(self) -> list[tuple[float, int]]:
        """For x and y: the pixels in one written unit, and the padding before the image."""
        if self.name in ("padded", "cropped"):
            square = max(self.size) if self.name == "padded" else min(self.size)
            return [(square, (square - side) // 2) for side in self.size]
        units = {"unit": (1, 1), "thousand": (1000, 1000), "loc": (1024, 1024)}
        spans = units.get(self.name, self.resized)
        return [(side / span, 0) for side, span in zip(self.size, spans, strict=True)]
