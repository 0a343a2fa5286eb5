"""Defects that change the picture's size or shape. The true boxes move with it."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.core.boxes import Box
from eyechart.core.images import Pixels
from eyechart.core.limits import MAX_IMAGE_PIXELS
from eyechart.corruptions.base import Photo
from eyechart.corruptions.defects.base import Defect, HidingDefect
from eyechart.corruptions.quantities import Quantity, optional
from eyechart.corruptions.tiles import Array
from eyechart.corruptions.warping import OPENCV_MAX_SIDE

_QUARTER_TURNS: dict[float, int] = {
    90: cv2.ROTATE_90_CLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_COUNTERCLOCKWISE,
}
_CAMERA_DISTANCE = 1.1  # In diagonals of the picture.
_MAX_GROWTH = 4
_FREE_CANVAS = 16_000_000
_TO_CENTRES = np.array([[1, 0, -0.5], [0, 1, -0.5], [0, 0, 1]])  # OpenCV's pixel 0 is at 0.5.


class Rotate(Defect):
    """Turned clockwise, on a canvas that grows to hold it."""

    keyword = "rotate"
    group = "geometry"
    quantity = Quantity("degrees", "degrees")
    by_severities = (5, 15, 30, 90, 180)
    draws = False

    degrees: float | None = optional("Clockwise; negative is anticlockwise.", ge=-360, le=360)

    @property
    def may_change(self) -> str:
        return "directions" if 45 <= self.amount % 360 <= 315 else ""

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        turn = _turn(math.radians(self.amount))
        if (quarter := _QUARTER_TURNS.get(self.amount % 360)) is None:
            return _warped(photo, turn)
        turn, _ = _framed(turn.round(), photo.pixels)
        pixels: Array = cv2.rotate(photo.pixels, quarter)
        return Photo(pixels, _moved(photo.boxes, turn))


class Perspective(Defect):
    """Photographed at a slant, from a random side."""

    keyword = "perspective"
    group = "geometry"
    quantity = Quantity("degrees", "degrees")
    by_severities = (15, 28, 40, 52, 64)

    degrees: float | None = optional("How far the camera is from straight on.", ge=0, le=85)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        height, width = photo.pixels.shape[:2]
        tilt, distance = math.radians(self.amount), _CAMERA_DISTANCE * math.hypot(width, height)
        axis = _turn(random.integers(4) * math.pi / 2 + random.uniform(-0.4, 0.4))
        slant = np.array([[1, 0, 0], [0, math.cos(tilt), 0], [0, math.sin(tilt) / distance, 1]])
        return _warped(photo, axis.T @ slant @ axis @ _shift(-width / 2, -height / 2))


class Downscale(Defect):
    """Stored with fewer pixels. A picture that is small enough already stays as it is."""

    keyword = "downscale"
    group = "geometry"
    quantity = Quantity("side", "pixels", falls=True)
    by_severities = (600, 480, 400, 256, 128)
    draws = False

    side: int | None = optional("The longer side, in pixels.", ge=1)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        return within(photo, self.amount)


class CutOff(HidingDefect):
    """An edge that is out of the frame."""

    keyword = "cut_off"
    group = "geometry"
    quantity = Quantity("share", "share of the area")
    by_severities = (0.05, 0.1, 0.18, 0.3, 0.45)

    share: float | None = optional("The share of the area that is lost.", ge=0, lt=1)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        height, width = photo.pixels.shape[:2]
        frame, area = [0, 0, width, height], width * height * (1 - self.amount)

        def wanted(edge: int) -> int:
            length, across = (frame[2 + (edge + i) % 2] - frame[(edge + i) % 2] for i in (0, 1))
            return max(length - max(round(area / across), 1), 0)

        def cut(edge: int) -> int:
            return min([wanted(edge), *(int(abs(box[edge] - frame[edge])) for box in photo.boxes)])

        # An edge with room for the whole cut comes first. Without one, several edges share it.
        for edge in sorted(random.permutation(4).tolist(), key=lambda e: cut(e) < wanted(e)):
            is_last = cut(edge) == wanted(edge)
            frame[edge] += cut(edge) if edge < 2 else -cut(edge)
            if is_last:
                break
        left, top, right, bottom = frame
        pixels = photo.pixels[top:bottom, left:right].copy()
        return Photo(pixels, _moved(photo.boxes, _shift(-left, -top)))


def within(photo: Photo, side: float) -> Photo:
    """Shrunk, if its longer side is above this one."""
    height, width = photo.pixels.shape[:2]
    kept = min(side / max(height, width), 1)
    rows, columns = max(round(height * kept), 1), max(round(width * kept), 1)
    boxes = _moved(photo.boxes, np.diag([columns / width, rows / height, 1]))
    return Photo(_averaged(photo.pixels, columns, rows) if kept < 1 else photo.pixels, boxes)


def _averaged(pixels: Array, width: int, height: int) -> Array:
    """Shrunk in halving steps: as free of aliasing as OpenCV's area filter, and much faster."""
    while pixels.shape[1] >= 4 * width and pixels.shape[0] >= 4 * height:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    return cv2.resize(cv2.resize(pixels, (2 * width, 2 * height)), (width, height))


def _warped(photo: Photo, matrix: Array) -> Photo:
    """The whole picture under a homography, on the median colour of its border."""
    height, width = photo.pixels.shape[:2]
    _, size = _framed(matrix, photo.pixels)
    # A narrow strip that is turned by 45 degrees would otherwise take gigabytes of empty canvas.
    area = min(max(_MAX_GROWTH * width * height, _FREE_CANVAS), 0.99 * MAX_IMAGE_PIXELS)
    kept = min(math.sqrt(area / math.prod(size)), OPENCV_MAX_SIDE / max(width, height, *size))
    if kept < 1:
        photo = within(photo, max(width, height) * kept)
        matrix = np.diag([kept, kept, 1]) @ matrix @ np.diag([1 / kept, 1 / kept, 1])
    matrix, size = _framed(matrix, photo.pixels)
    centred = _TO_CENTRES @ matrix @ np.linalg.inv(_TO_CENTRES)
    ground = _border_colour(photo.pixels)
    if matrix[2, :2].any():
        pixels: Array = cv2.warpPerspective(photo.pixels, centred, size, borderValue=ground)
    else:
        pixels = cv2.warpAffine(photo.pixels, centred[:2], size, borderValue=ground)
    return Photo(pixels, _moved(photo.boxes, matrix))


def _border_colour(pixels: Pixels) -> list[int]:
    step = max(pixels.shape[:2]) // 64 + 1
    edges = [pixels[0, ::step], pixels[-1, ::step], pixels[::step, 0], pixels[::step, -1]]
    border = np.sort(np.concatenate(edges), axis=0)
    return list(map(int, border[len(border) // 2]))


def _framed(matrix: Array, pixels: Pixels) -> tuple[Array, tuple[int, int]]:
    """The same map onto the smallest canvas that holds the picture, and that width and height."""
    [hull] = _moved((Box(0, 0, pixels.shape[1], pixels.shape[0]),), matrix)
    width, height = (max(math.ceil(side - 1e-6), 1) for side in (hull.width, hull.height))
    return _shift(-hull.x1, -hull.y1) @ matrix, (width, height)


def _moved(boxes: tuple[Box, ...], matrix: Array) -> tuple[Box, ...]:
    """The upright box around each box's moved corners."""
    moved = []
    for x1, y1, x2, y2 in boxes:
        corners = matrix @ [[x1, x2, x1, x2], [y1, y1, y2, y2], [1, 1, 1, 1]]
        x, y = (corners[:2] / corners[2]).tolist()
        moved.append(Box(min(x), min(y), max(x), max(y)))
    return tuple(moved)


def _turn(angle: float) -> Array:
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])


def _shift(right: float, down: float) -> Array:
    return np.array([[1, 0, right], [0, 1, down], [0, 0, 1]])
