"""Each defect against what its physical value means, and the properties that all share."""

import math
import tracemalloc

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support.scenes import gaps, scene

from eyechart.core.boxes import Box
from eyechart.corruptions.base import Photo
from eyechart.corruptions.defects import DEFECTS

BY_NAME = {defect.keyword: defect for defect in DEFECTS}
MOVING = ["rotate", "perspective", "downscale", "cut_off", "crumple", "chat_app"]
severities, seeds = st.integers(1, 5), st.integers(0, 1000)


def damaged(name, pixels, boxes=(), seed=0, scale=1, **options):
    return BY_NAME[name](**options).damage(Photo(pixels, boxes), np.random.default_rng(seed), scale)


def flat(level, height=300, width=400):
    return np.full((height, width, 3), level, np.uint8)


@st.composite
def pictures_with_a_box(draw, largest=0.3):
    """A size, and a box in whole pixels."""
    height, width = draw(st.integers(60, 900)), draw(st.integers(60, 900))
    tall, wide = (draw(st.integers(14, max(int(side * largest), 14))) for side in (height, width))
    x, y = draw(st.integers(0, width - wide)), draw(st.integers(0, height - tall))
    return (height, width), Box(x, y, x + wide, y + tall)


@pytest.mark.parametrize("name", MOVING)
@given(pictures_with_a_box(), severities, seeds)
def test_a_marked_point_stays_inside_its_moved_box(name, picture, severity, seed):
    shape, box = picture
    pixels = flat(0, *shape)
    # The rim stays black, since it gives the colour of the canvas.
    pixels[1:-1, 1:-1][max(box.y1 - 1, 0) : box.y2 - 1, max(box.x1 - 1, 0) : box.x2 - 1] = 255
    result, [moved] = damaged(name, pixels, (box,), seed, severity=severity)
    rows, columns = np.nonzero(result[..., 1] > 0.6 * result[..., 1].max())
    assert moved.x1 <= columns.min() + 0.51 and columns.max() + 0.49 <= moved.x2
    assert moved.y1 <= rows.min() + 0.51 and rows.max() + 0.49 <= moved.y2
    # And it is no wider than its content needs.
    rows, columns = np.nonzero(result[..., 1] > 0.1 * result[..., 1].max())
    slack = 8 + (0.05 * max(shape) if name == "crumple" else 0)
    assert moved.width < np.ptp(columns) + slack and moved.height < np.ptp(rows) + slack


@pytest.mark.parametrize("name", ["glare", "occlusion", "cut_off"])
@given(pictures_with_a_box(largest=1), severities, seeds)
def test_the_answers_box_keeps_every_byte(name, picture, severity, seed):
    shape, box = picture
    pixels = scene(*shape)
    result, [moved] = damaged(name, pixels, (box,), seed, severity=severity)
    x1, y1, x2, y2 = map(int, moved)
    assert np.array_equal(result[y1:y2, x1:x2], pixels[box.y1 : box.y2, box.x1 : box.x2])


@pytest.mark.parametrize("name", BY_NAME)
@given(st.integers(1, 70), st.integers(1, 70), severities, st.sampled_from([0, 1, 255]))
def test_any_size_works(name, height, width, severity, gain):
    pixels = scene(height, width) * np.uint8(gain)
    pixels.flags.writeable = False
    with np.errstate(invalid="raise", divide="raise"):
        result, [box] = damaged(name, pixels, (Box(0, 0, 1, 1),), severity=severity)
    assert (result.dtype, result.shape[2]) == (np.uint8, 3) and result.size
    assert box.clipped(result.shape[1], result.shape[0]) == pytest.approx(box) and box.area


@pytest.fixture(scope="module", params=[(3000, 4000), (5, 70_000), (70_000, 5)], ids=str)
def huge(request):
    return scene(*request.param)


@pytest.mark.parametrize("name", BY_NAME)
def test_huge_and_narrow_pictures_change_in_bounded_memory(name, huge):
    tracemalloc.start()
    result = damaged(name, huge, scale=max(math.sqrt(huge.size / 3) / 640, 1), severity=3).pixels
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * huge.nbytes + 100e6
    assert result.shape != huge.shape or (result != huge).mean() > 0.05


@pytest.mark.parametrize("name", BY_NAME)
def test_a_large_picture_takes_the_same_visible_damage(name):
    small = cv2.GaussianBlur(scene(480, 640), (0, 0), 2)
    large = cv2.resize(small, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
    expected = damaged(name, small, severity=4).pixels
    found = damaged(name, large, scale=3, severity=4).pixels
    assert found.shape[0] / found.shape[1] == pytest.approx(len(expected) / len(expected[0]), 0.01)
    found = cv2.resize(found, expected.shape[1::-1], interpolation=cv2.INTER_AREA)
    assert gaps(found, expected).mean() < (10 if name == "photocopy" else 6)


@pytest.mark.parametrize("degrees", [-90, 0, 90, 180, 270, 360])
def test_quarter_turns_are_clockwise_and_lose_nothing(degrees):
    pixels = scene(30, 50)
    result = damaged("rotate", pixels, degrees=degrees).pixels
    assert np.array_equal(result, np.rot90(pixels, -degrees // 90))


def test_other_turns_are_pillows():
    pixels = cv2.GaussianBlur(scene(200, 300), (0, 0), 3)
    result = damaged("rotate", pixels, degrees=30).pixels
    assert result.shape[:2] == (math.ceil(150 + 100 * 3**0.5), math.ceil(100 + 150 * 3**0.5))
    expected = np.asarray(Image.fromarray(pixels).rotate(-30, Image.BILINEAR, expand=True))
    middle = np.s_[110:210, 130:230]
    assert gaps(result[middle], expected[middle]).mean() < 3


@pytest.mark.parametrize("degrees", [20, 60])
def test_perspective_foreshortens_the_middle_by_the_cosine(degrees):
    pixels = flat(0, 600, 600)
    pixels[270:330, 270:330] = 255
    area = damaged("perspective", pixels, degrees=degrees).pixels[..., 0].sum() / 255
    assert area == pytest.approx(3600 * math.cos(math.radians(degrees)), rel=0.02)


@pytest.mark.parametrize("name", ["downscale", "chat_app"])
def test_the_longer_side_is_the_one_given_and_never_grows(name):
    sizes = [damaged(name, scene(900, 300), side=side).pixels.shape for side in (600, 2000)]
    assert sizes == [(600, 200, 3), (900, 300, 3)]


@pytest.mark.parametrize("side", [50, 130, 290, 700])
def test_downscaling_averages_as_pillow_does(side):
    pixels = scene(1001, 1001)
    expected = np.asarray(Image.fromarray(pixels).resize((side, side), Image.HAMMING))
    skipped = np.asarray(Image.fromarray(pixels).resize((side, side), Image.NEAREST))
    found = damaged("downscale", pixels, side=side).pixels
    assert gaps(found, expected).mean() < 0.3 * gaps(skipped, expected).mean()


def test_a_chat_app_saves_a_jpeg_of_the_given_quality(tmp_path):
    Image.fromarray(scene(90, 70)).save(tmp_path / "sent.jpg", quality=33)
    result = damaged("chat_app", scene(90, 70), side=100, quality=33).pixels
    assert np.array_equal(result, Image.open(tmp_path / "sent.jpg"))


@pytest.mark.parametrize("boxes", [(), (Box(30, 30, 60, 40),)])
@given(st.floats(0.03, 0.4), seeds)
def test_a_share_is_that_of_the_area(boxes, share, seed):
    pixels = flat(10)
    kept = damaged("cut_off", pixels, boxes, seed, share=share).pixels
    assert 1 - kept.size / pixels.size == pytest.approx(share, abs=0.003)
    for name in ("glare", "occlusion"):
        changed = damaged(name, pixels, boxes, seed, share=share).pixels != pixels
        assert changed.any(axis=2).mean() == pytest.approx(share, abs=0.02)


def test_several_edges_share_a_cut_that_none_has_room_for():
    kept = damaged("cut_off", flat(0), (Box(60, 50, 340, 250),), share=0.4).pixels
    assert kept.size / flat(0).size == pytest.approx(0.6, abs=0.003)


@pytest.mark.parametrize("stops", [1, 3])
def test_a_stop_halves_the_light_in_a_shadow(stops):
    green = damaged("shadow", flat(200), stops=stops).pixels[..., 1]
    assert green.max() == 200
    assert (green.min() / 200) ** 2.2 == pytest.approx(2**-stops, rel=0.03)
    assert 0.25 < (green == green.min()).mean() < 0.4


def test_two_stops_less_light_double_the_photon_noise():
    reds = [damaged("low_light", flat(200), stops=stops).pixels[..., 0] for stops in (2, 4)]
    bright, dim = ((red / 255) ** 2.2 for red in reds)
    assert dim.mean() / bright.mean() == pytest.approx(0.5, rel=0.03)  # The gain wins one back.
    assert dim.std() / dim.mean() == pytest.approx(2 * bright.std() / bright.mean(), rel=0.08)


def test_moire_takes_its_share_of_the_brightness_in_coloured_fringes():
    between_lines = damaged("screen", flat(255), moire=0.4).pixels[1::3, 1::3]
    assert (between_lines.min(), between_lines.max()) == (round(255 * 0.6), 255)
    assert gaps(between_lines[..., 0], between_lines[..., 2]).mean() > 20


def test_each_copy_is_grey_and_has_fewer_middle_tones():
    copies = [damaged("photocopy", scene(200, 200), generations=n).pixels for n in (1, 4, 16)]
    assert not any(np.ptp(copy, axis=2).any() for copy in copies)
    middle_tones = [(abs(copy - 128.0) < 80).mean() for copy in copies]
    assert middle_tones[0] > 1.2 * middle_tones[1] > 1.44 * middle_tones[2]


def test_steeper_facets_bend_a_line_further():
    pixels = flat(0)
    pixels[148:152] = 255

    def bend(degrees):
        lines = (damaged("crumple", pixels, seed=seed, degrees=degrees) for seed in range(8))
        return np.mean([line.pixels[..., 0].argmax(axis=0).std() for line in lines])

    assert bend(0) == 0
    assert bend(30) / bend(15) == pytest.approx(2.15, rel=0.15)  # tan 30° / tan 15°


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_defect_is_seeded_exactly_if_it_draws(defect):
    random = np.random.default_rng(0)
    before = random.bit_generator.state
    defect(severity=3).damage(Photo(scene(60, 80)), random, 1)
    assert (random.bit_generator.state != before) == defect.draws
