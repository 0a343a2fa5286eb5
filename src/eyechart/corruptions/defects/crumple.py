"""Paper that was crumpled and smoothed out again: flat facets between creases, and a curl."""

import functools
import math

import cv2
import numpy as np
from numpy.random import Generator

from eyechart.corruptions.base import Photo
from eyechart.corruptions.defects.base import Defect
from eyechart.corruptions.defects.layers import Grid, in_bytes, relit
from eyechart.corruptions.quantities import Quantity, optional
from eyechart.corruptions.scaling import enlarged, reference_grid
from eyechart.corruptions.tiles import Array, floats
from eyechart.corruptions.warping import displaced, displaced_boxes

# Each picture gets a random part of one large sheet. A square picture covers _UNIT points a side.
_SHEET, _UNIT = 1024, 288
_FACETS_ACROSS_AND_SLOPES = ((10, 0.7), (22, 0.55), (43, 0.45))
_PARALLAX = 0.4
_CURL = 0.5


class Crumple(Defect):
    """Crumpled and curled paper: lines bend, and facets catch the light."""

    keyword = "crumple"
    group = "medium"
    quantity = Quantity("degrees", "degrees")
    by_severities = (6, 11, 17, 25, 35)

    degrees: float | None = optional("The typical slope of the paper's facets.", ge=0, le=45)

    def damage(self, photo: Photo, random: Generator, scale: float) -> Photo:
        shape, slope = photo.pixels.shape, math.tan(math.radians(self.amount))
        side = math.sqrt(shape[0] * shape[1])
        rows, columns = (min(n, _SHEET) for n in reference_grid(shape, side / _UNIT))
        top, left = (random.integers(_SHEET - points + 1) for points in (rows, columns))
        heights, by_x, by_y = _sheet()[:, top : top + rows, left : left + columns]
        light, view = random.uniform(0, 2 * math.pi, 2).tolist()
        rise = cv2.addWeighted(by_x, math.cos(light), by_y, math.sin(light), 0)
        # The curl bends the sheet around its shorter axis, as a roll does to a receipt.
        grid = Grid(shape, _UNIT // 2)
        place = (grid.y / grid.height if rows > columns else grid.x / grid.width) - 0.5
        rise += enlarged(
            _CURL * np.atleast_2d(place), (rows, 1) if rows > columns else (1, columns)
        )
        heights = enlarged(heights, grid.shape) + _CURL * place**2
        # Seen from slightly aside, what stands higher seems to shift. The outline stays in place.
        heights -= heights.mean()
        heights *= slope * _PARALLAX * side
        down = heights * (math.sin(view) * _pinned(grid.y, grid.height))
        right = heights * (math.cos(view) * _pinned(grid.x, grid.width))
        shade = (0.36 * slope * rise + (1 - 0.3 * slope)).clip(0.25, 1.25)
        pixels = relit(displaced(photo.pixels, down, right), in_bytes(shade, unit=200), unit=200)
        return Photo(pixels, displaced_boxes(photo.boxes, shape, down, right))


def _pinned(places: Array, length: float) -> Array:
    """0 at both ends of an axis, and 1 away from them."""
    return np.asarray(np.minimum(np.minimum(places, length - places) / 0.15, 1))


@functools.cache
def _sheet() -> Array:
    """Heights, in sides of a square picture, and their slopes along x and along y."""
    random, sheet = np.random.default_rng(0), np.zeros((3, _SHEET, _SHEET), np.float32)
    places = floats(np.arange(_SHEET))
    for across, weight in _FACETS_ACROSS_AND_SLOPES:
        facet, planes = _facets(random, across)
        by_x, by_y, base = floats(weight * planes).take(facet, axis=1)
        sheet += [(by_x * places + by_y * places[:, None] + base) / _UNIT, by_x, by_y]
    return np.stack([cv2.GaussianBlur(layer, (3, 3), 0.6) for layer in sheet])


def _facets(random: Generator, across: int) -> tuple[Array, Array]:
    """The triangle that each point lies in, and the planes a·x + b·y + c, of typical slope 1.

    The corners are those of a shaken lattice, so no triangle is a sliver, and none is a cliff.
    """
    count = across + 2
    lattice = np.indices((count, count))[::-1].reshape(2, -1).T - 0.5
    corners = (lattice + random.uniform(-0.25, 0.25, lattice.shape)) * _SHEET / across
    first = np.arange(count**2).reshape(count, count)[:-1, :-1].reshape(-1, 1)
    around = np.array([0, 1, count + 1, count])
    quads = first + around[(np.arange(4) + random.integers(2, size=first.shape)) % 4]
    triangles = np.vstack([quads[:, :3], quads[:, [0, 2, 3]]])
    places = np.column_stack([corners, np.ones(len(corners))])[triangles]
    heights = random.uniform(-1, 1, len(corners))
    planes = np.linalg.solve(places, heights[triangles, None])[..., 0].T
    facet = np.zeros((_SHEET, _SHEET), np.int32)
    for index, outline in enumerate(np.rint(16 * corners).astype(np.int32)[triangles]):
        cv2.fillConvexPoly(facet, outline, (index,), cv2.LINE_8, 4)
    return facet, planes / np.median(np.hypot(*planes[:2]))
