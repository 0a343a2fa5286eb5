from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eyechart.core.boxes import Box, BoxFrame
from eyechart.strategies.frames import Frame
from eyechart.strategies.locators import crop_around

sizes = st.tuples(st.integers(1, 5000), st.integers(1, 5000))
frames = st.builds(Frame, st.sampled_from(get_args(BoxFrame)), sizes, sizes)
edges = st.floats(-6000, 6000)


def read(name, reply, size=(2000, 1000), resized=(500, 200)):
    return Frame(name, size, resized).read(reply)


def test_fractions_of_the_padded_square_can_mean_the_whole_image():
    assert read("padded", "[0, 0.125, 1, 0.875]", (640, 480)).iou(Box(0, 0, 640, 480)) == 1
    assert read("padded", "[0.125, 0, 0.875, 1]", (480, 640)) == (0, 0, 480, 640)


@pytest.mark.parametrize(
    ("name", "reply", "expected"),
    [
        ("thousand", "[0,0,500,500]", (0, 0, 1000, 500)),
        ("thousand", "the sign(100,200),(300,400)", (200, 200, 600, 400)),
        ("thousand", "<ref>2 signs</ref><box>[[100, 200, 300, 400]]</box>", (200, 200, 600, 400)),
        ("thousand", "[[100, 200], [300, 400]]", (200, 200, 600, 400)),
        (
            "resized",
            '```json\n[{"bbox_2d": [50, 20, 100, 40], "label": "1"}]',
            (200, 100, 400, 200),
        ),
        ("unit", "Here: [.1, 0.2, 0.3, 1.] or [0, 0, 1, 1]", (200, 200, 600, 1000)),
        ("padded", "[0.100, 0.300, 0.200, 0.500] .", (200, 100, 400, 500)),
        ("loc", "<loc0256><loc0512><loc0768><loc0640> sign", (1000, 250, 1250, 750)),
        ("thousand", "[300, 400, 100, 200]", (200, 200, 600, 400)),
        ("thousand", "[-50, 900, 100, 1200]", (0, 900, 200, 1000)),
    ],
)
def test_each_family_s_way_of_writing_is_read(name, reply, expected):
    assert read(name, reply) == pytest.approx(expected)


def test_the_frame_is_never_guessed_from_the_numbers():
    assert read("thousand", "[0, 0, 1, 1]") == (0, 0, 2, 1)
    assert read("padded", "[100, 600, 300, 800]") is None


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "The total is 1,234,567,890.",
        "[0.1, 0.3, 0.4]",
        "[0.1, 0.3, 0.4, 0.5, 0.6]",
        "[0.1, 0.3, 0.4, 0.",
        "[nan, 0.3, inf, 0.5]",
        "[0.1, 0.0, 0.4, 0.2]",  # In the padding.
        "<loc0256><loc0512><loc0768><loc0640>",
    ],
)
def test_a_reply_without_a_box_on_the_image_is_unread(reply):
    assert read("padded", reply) is None


@given(frames, st.text("0123456789.,-[]() <>loc") | st.lists(edges, min_size=4).map(str))
def test_whatever_is_read_lies_in_the_image(frame, reply):
    if box := frame.read(reply):
        assert 0 <= box.x1 <= box.x2 <= frame.size[0]
        assert 0 <= box.y1 <= box.y2 <= frame.size[1]


@given(
    st.sampled_from(get_args(BoxFrame)),
    st.tuples(*[st.integers(200, 2000)] * 2),
    st.tuples(*[st.floats(0, 0.4)] * 2, *[st.floats(0.6, 1)] * 2),
)
def test_a_written_box_reads_back(name, size, shares):
    frame = Frame(name, size, (1008, 1120))
    box = Box(*(share * side for share, side in zip(shares, size * 2, strict=True)))
    assert frame.read(frame.write(box)) == pytest.approx(box, abs=max(size) / 1000)


def test_visual_cot_s_own_example():
    box = read("padded", "[0.282, 0.316, 0.794, 0.738]", (500, 357))
    assert box == pytest.approx((141, 87, 397, 298))
    assert crop_around(box, (500, 357)) == (141, 64, 397, 320)


@pytest.mark.parametrize(
    ("box", "crop"),
    [
        ((200, 240, 400, 241), (188, 128, 412, 352)),
        ((400, 300, 100, 200), (100, 100, 400, 400)),
        ((600, -50, 700, 20), (416, 0, 640, 224)),
        ((20, 100, 620, 200), (20, 0, 620, 480)),
    ],
    ids=["thin", "reversed", "partly outside", "wider than the image is high"],
)
def test_odd_boxes_give_valid_crops(box, crop):
    assert crop_around(Box(*box), (640, 480)) == crop


@given(st.builds(Box, edges, edges, edges, edges), sizes)
def test_a_crop_is_inside_large_enough_and_holds_its_box(box, size):
    crop, inside = crop_around(box, size), box.clipped(*size)
    assert crop == crop.clipped(*size)
    assert crop.width >= min(224, size[0]) and crop.height >= min(224, size[1])
    # The rule floors the centre and the half side, which may cost a pixel or two.
    assert all(crop.x1 - 2 <= x <= crop.x2 + 2 for x in inside[0::2])
    assert all(crop.y1 - 2 <= y <= crop.y2 + 2 for y in inside[1::2])
