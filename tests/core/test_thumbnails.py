"""The report's small images show what the large ones hold."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eyechart.core.images import to_pixels
from eyechart.core.thumbnails import difference, thumbnail

sides = st.one_of(st.integers(1, 4), st.integers(380, 1700))


@given(sides, sides)
def test_a_thumbnail_keeps_shape_and_colour_and_is_never_enlarged(height, width):
    small = to_pixels(thumbnail(np.full((height, width, 3), (200, 90, 30), np.uint8)))
    scale = min(384 / max(height, width), 1)
    np.testing.assert_allclose(small.shape[:2], [height * scale, width * scale], atol=1)
    np.testing.assert_allclose(small.mean((0, 1)), [200, 90, 30], atol=2)


def test_the_largest_change_is_black_or_white_and_none_is_grey():
    clean = np.full((96, 1152, 3), 100, np.uint8)
    changed = clean.copy()
    changed[:, :384], changed[:, 768:] = 96, 104
    shown = to_pixels(difference(clean, changed))
    np.testing.assert_allclose(shown[16, [64, 192, 320], 0], [1, 128, 255], atol=1)
