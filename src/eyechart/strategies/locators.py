"""The four ways in which Visual CoT finds a question's region."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from eyechart.core.boxes import Box, BoxFrame
from eyechart.core.calls import Reply, Request, Steps, Turn
from eyechart.core.strategies import Query
from eyechart.strategies.attention import attended_point
from eyechart.strategies.crops import crop_around, window_around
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
    window = window_around(Box(*point, *point), query.image.size)
    return Located(window, window)


def _true_box(query: Query, frame: Frame | None) -> Located:
    if not query.true_boxes:
        return _whole_image(query)
    # Cropped as the model's default locator crops, so that only the place differs.
    box, around = query.true_boxes[0], crop_around if frame else window_around
    return Located(box, around(box, query.image.size))


def _anywhere(query: Query, frame: Frame | None) -> Steps[Located]:
    """The crop of the model's default locator, at the same size and in a random place."""
    size = query.image.size
    if frame is None:
        box = crop = window_around(Box(0, 0, 0, 0), size)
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
