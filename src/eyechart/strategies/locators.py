"""The four ways in which Visual CoT finds a question's region, and how that becomes a crop."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from eyechart.core.boxes import Box, BoxFrame
from eyechart.core.calls import Attend, Attention, Reply, Request, Steps, Turn
from eyechart.core.strategies import Query
from eyechart.core.views import View
from eyechart.strategies.frames import Frame

Locator: TypeAlias = Literal["model", "attention", "oracle", "random"]

_ASK_FOR_BOX = (
    "Please provide the bounding box coordinate of the region that can help you answer the "
    "question better."
)
# LLaVA's family answers that sentence alone. Others have to be told the form.
_FORMS: dict[BoxFrame, str] = {
    "padded": "",
    "cropped": "",
    "unit": " Write it as [x1, y1, x2, y2], in fractions of the width and height.",
    "thousand": " Write it as [x1, y1, x2, y2], from 0 to 1000.",
    "resized": " Write it as [x1, y1, x2, y2], in pixels.",
}
_BOX_TOKENS = 128
# The attention locator's constants were chosen with SmolVLM-256M on the `builtin` data.
_GENERIC = "Describe the image."
_DEPTHS = (0.4, 0.8)
_SPREAD = 0.35
"""The deviation of the Gaussian that pools the map, as a share of the window's side."""
_PLACES = 65
_LEAST_SIDE = 224
_WINDOW_SHARE = 0.5


@dataclass(frozen=True)
class Located:
    box: Box
    crop: Box
    reply: str | None = None
    """What the model wrote, if the box is its own."""
    unread: bool = False


def locate(locator: Locator, query: Query, frame: Frame | None) -> Steps[Located]:
    if locator == "attention":
        return (yield from _attended_window(query))
    if locator == "oracle":
        return _true_box(query, frame)
    if locator == "random":
        return (yield from _anywhere(query, frame))
    assert frame is not None
    return (yield from _written_box(query, frame))


def _written_box(query: Query, frame: Frame) -> Steps[Located]:
    question = query.question.lower()
    if frame.name == "loc":
        text = f"detect {question.rstrip('?.')}"  # PaliGemma has no other way to write a box.
    else:
        text = f"{query.preamble}{question}. {_ASK_FOR_BOX}{_FORMS[frame.name]}"
    reply: Reply = yield Request(query.asking(Turn("user", text, (query.image,))), _BOX_TOKENS)
    box = frame.read(reply.text)
    if box is None:
        return _whole_image(query, reply.text)
    return Located(box, crop_around(box, frame.size), reply.text)


def _attended_window(query: Query) -> Steps[Located]:
    point = yield from attended_point(query)
    if point is None:
        return _whole_image(query)
    window = _window_around(Box(*point, *point), query.image.size)
    return Located(window, window)


def _true_box(query: Query, frame: Frame | None) -> Located:
    if not query.true_boxes:
        return _whole_image(query)
    # Cropped as the model's default locator crops, so that only the place differs.
    box, around = query.true_boxes[0], crop_around if frame else _window_around
    return Located(box, around(box, query.image.size))


def _anywhere(query: Query, frame: Frame | None) -> Steps[Located]:
    """The crop of the model's default locator, at the same size and in a random place."""
    size = query.image.size
    if frame is None:
        box = crop = _window_around(Box(0, 0, 0, 0), size)
    else:
        own = yield from _written_box(query, frame)
        if own.unread:
            return own
        box, crop = own.box, own.crop
    across, down = query.random("locator").random(2)
    dx = int(across * (size[0] - crop.width + 1)) - crop.x1
    dy = int(down * (size[1] - crop.height + 1)) - crop.y1
    return Located(_moved(box, dx, dy).clipped(*size), _moved(crop, dx, dy))


def _moved(box: Box, dx: float, dy: float) -> Box:
    return Box(box.x1 + dx, box.y1 + dy, box.x2 + dx, box.y2 + dy)


def _whole_image(query: Query, reply: str | None = None) -> Located:
    whole = Box(0, 0, *query.image.size)
    return Located(whole, whole, reply, unread=True)


def attended_point(query: Query) -> Steps[tuple[float, float] | None]:
    """Where the question draws the most attention that a generic request does not, if anywhere."""
    asked = yield from _attention(query.image, query.question)
    generic = yield from _attention(query.image, _GENERIC)
    heat = _excess(asked.grid, generic.grid)
    if not heat.max() > 0:
        return None
    size, extent = query.image.size, asked.extent
    spread = _SPREAD * _window_side(size)
    xs, across = _pooling(size[0], extent.x1, extent.width, heat.shape[1], spread)
    ys, down = _pooling(size[1], extent.y1, extent.height, heat.shape[0], spread)
    row, column = np.unravel_index((down @ heat @ across.T).argmax(), (_PLACES, _PLACES))
    return float(xs[column]), float(ys[row])


def _attention(image: View, text: str) -> Steps[Attention]:
    maps: list[Attention] = yield Attend(Request((Turn("user", text, (image,)),), 1))
    return maps[0]


def _excess(asked: NDArray[np.float32], generic: NDArray[np.float32]) -> NDArray[np.float64]:
    """Rows × columns. Cells that draw attention whatever is asked come to nothing."""
    first, last = (round(share * len(asked)) for share in _DEPTHS)
    a, g = (maps[first:last].astype(np.float64) + 1e-12 for maps in (asked, generic))
    # A plain ratio would be ruled by cells that neither prompt looks at.
    heat = (a * np.log(a / g).clip(0)).mean(axis=0)
    return np.asarray((heat - np.median(heat)).clip(0))


def _pooling(
    side: int, start: float, length: float, cells: int, spread: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Places along one side of the image, and each one's weight on each cell of the map."""
    places = np.linspace(0, side, _PLACES)
    cell = length / cells
    centres = start + (np.arange(cells) + 0.5) * cell
    return places, np.exp(-0.5 * ((places[:, None] - centres) / max(spread, cell / 2)) ** 2)


def crop_around(box: Box, size: tuple[int, int], least: int = _LEAST_SIDE) -> Box:
    """Visual-CoT's rule: the square around the box, shifted into the image, then clipped."""
    x1, y1, x2, y2 = map(round, box.clipped(*size))
    half = max(abs(x2 - x1), abs(y2 - y1), least) // 2
    left, right = _span((x1 + x2) // 2, half, size[0])
    top, bottom = _span((y1 + y2) // 2, half, size[1])
    return Box(left, top, right, bottom)


def _window_around(box: Box, size: tuple[int, int]) -> Box:
    """The same, but no smaller than the window that attention can place."""
    return crop_around(box, size, _window_side(size))


def _window_side(size: tuple[int, int]) -> int:
    return max(round(_WINDOW_SHARE * math.sqrt(size[0] * size[1])), 2)


def _span(centre: int, half: int, limit: int) -> tuple[int, int]:
    start = max(min(centre - half, limit - 2 * half), 0)
    return start, min(start + 2 * half, limit)
