"""Boxes, in pixels of the upright image."""

from typing import Literal, NamedTuple

# How a model writes coordinates:
#   padded    fractions of the image padded to a centred square (LLaVA, Visual-CoT)
#   cropped   fractions of the centred square that a centre crop keeps (LLaVA-1.5 from llava-hf)
#   unit      fractions of the width and height
#   thousand  0-1000 of the width and height (Qwen2-VL, Qwen3-VL, InternVL)
#   resized   pixels of the image as the model's processor resized it (Qwen2.5-VL)
#   loc       <locNNNN> tokens, 0-1024, y before x (PaliGemma)
BoxFrame = Literal["padded", "cropped", "unit", "thousand", "resized", "loc"]


class Box(NamedTuple):
    x1: float
    y1: float
    x2: float
    y2: float

    @property
    def width(self) -> float:
        return self.x2 - self.x1

    @property
    def height(self) -> float:
        return self.y2 - self.y1

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    def clipped(self, width: float, height: float) -> "Box":
        limits = (width, height, width, height)
        return Box(*(min(max(value, 0), top) for value, top in zip(self, limits, strict=True)))

    def scaled(self, x: float, y: float) -> "Box":
        return Box(self.x1 * x, self.y1 * y, self.x2 * x, self.y2 * y)

    def iou(self, other: "Box") -> float:
        shared = Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:])).area
        union = self.area + other.area - shared
        return shared / union if union else 0.0
