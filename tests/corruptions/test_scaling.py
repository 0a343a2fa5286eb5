"""A large picture, damaged and then shrunk, against the small picture damaged."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.scenes import TRANSFORMS, corrupted, gaps, scene

from eyechart.corruptions import GROUPS, scaling
from eyechart.corruptions.base import RandomCorruption

ALL = GROUPS["imagenet_c"]
RELATIVE = {"brightness", "contrast", "saturate", "zoom_blur", "frost"}
SMALL = cv2.GaussianBlur(scene(192, 640), (0, 0), 1.5)


def resized(image, factor, interpolation):
    return cv2.resize(image, None, fx=factor, fy=factor, interpolation=interpolation)


def damaged(name, severity, pixels, scale):
    """With the same random numbers, whatever the picture."""
    corruption = TRANSFORMS[name](severity=severity)
    if isinstance(corruption, RandomCorruption):
        return corruption.draw(pixels, np.random.default_rng(0), scale)
    return corruption.corrupt(pixels, 0, scale)


def distance(first, second):
    return np.sqrt(np.mean(gaps(first, second).astype(float) ** 2))


@pytest.mark.parametrize("severity", [2, 5])
@pytest.mark.parametrize("name", ALL)
def test_shrinking_the_damaged_large_picture_gives_the_damaged_small_one(name, severity):
    large = resized(SMALL, 3, cv2.INTER_CUBIC)
    expected = damaged(name, severity, SMALL, 1)
    found, unscaled = (
        resized(damaged(name, severity, large, scale), 1 / 3, cv2.INTER_AREA) for scale in (3, 1)
    )
    damage = distance(expected, SMALL)
    assert distance(found, SMALL) == pytest.approx(damage, rel=0.12)
    if name in RELATIVE:
        assert np.array_equal(found, unscaled)
    elif name == "shot_noise":  # Its finer draws shift the stream: the damage alone can agree.
        assert distance(unscaled, SMALL) < 0.5 * damage
    else:
        # JPEG's coarse steps magnify a difference of one level in what it is given.
        allowed = 0.7 if name == "jpeg_compression" else 0.3
        assert distance(found, expected) < allowed * min(damage, distance(unscaled, expected))


@pytest.mark.parametrize(
    ("shape", "scale"), [((640, 640), 1), ((100, 4096), 1), ((960, 960), 1.5), ((640, 2560), 2)]
)
def test_the_scale_is_the_root_of_the_area_over_640(shape, scale):
    noise = corrupted("gaussian_noise", np.full((*shape, 3), 128, np.uint8), 3)
    for axis, side in enumerate(shape):
        changes = np.diff(noise, axis=axis).any(axis=(1 - axis, 2))
        assert changes.sum() + 1 == side / scale


@pytest.mark.parametrize("name", GROUPS["noise"])
def test_grain_keeps_the_noises_strength_at_a_fractional_scale(name):
    grey = np.full((500, 500, 3), 128, np.uint8)
    fine, coarse = (damaged(name, 3, grey, scale).std() for scale in (1, 1.37))
    assert coarse == pytest.approx(fine, rel=0.01)


@pytest.mark.parametrize("name", [*GROUPS["noise"], "snow", "fog", "spatter"])
def test_what_is_laid_over_a_large_picture_leaves_its_finest_detail(name):
    stripes = np.tile(np.array([60, 120], np.uint8).repeat(3), (400, 200)).reshape(400, 400, 3)
    result = damaged(name, 1, stripes, 4)
    assert result[:, 1::2].mean() - result[:, ::2].mean() > 10


@pytest.mark.parametrize("name", ALL)
@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 5), st.floats(1, 18))
def test_any_size_works_at_any_scale(name, height, width, severity, scale):
    pixels = scene(height, width)
    result = damaged(name, severity, pixels, scale)
    assert (result.shape, result.dtype) == (pixels.shape, np.uint8)


@given(st.integers(1, 30), st.integers(1, 30), st.floats(1, 6), st.data())
def test_a_tile_of_a_spread_layer_is_a_part_of_the_enlarged_one(rows, columns, scale, data):
    layer = scene(rows, columns)[..., 0].astype(np.float32)
    shape = round(rows * scale), round(columns * scale)
    tile = tuple(slice(data.draw(st.integers(0, side - 1)), side) for side in shape)
    expected = cv2.resize(layer, shape[::-1])[tile]
    np.testing.assert_allclose(scaling.spread(layer, shape, tile), expected, atol=0.01)
