"""Physical values, ranges, mixtures and true boxes, as a study meets them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.scenes import TRANSFORMS, applied, scene

import eyechart
from eyechart.core.boxes import Box
from eyechart.core.errors import InputError
from eyechart.core.keys import key_of
from eyechart.core.perturbations import Context
from eyechart.core.samples import Sample
from eyechart.corruptions import GROUPS
from eyechart.corruptions.quantities import Quantified
from eyechart.study.builder import Builder
from eyechart.study.study import condition_of

DRAWN = sorted({*GROUPS["defects"]} - {"rotate", "downscale", "chat_app"})
QUANTIFIED = [cls for cls in TRANSFORMS.values() if issubclass(cls, Quantified)]


def specs(written):
    return [one.spec for one in Builder().perturbations(written)]


def conditions(written):
    return [condition_of(one) for one in Builder().perturbations(written)]


def changed(spec, pixels, boxes=(), more_images=(), **context):
    [perturbation] = Builder().perturbations(spec)
    sample = Sample("", pixels, "", boxes=boxes, more_images=more_images)
    return perturbation.run_alone(sample, Context(**context))


@pytest.mark.parametrize(
    ("written", "values"),
    [
        ("rotate:degrees=5-45", "5 15 25 35 45"),
        ("rotate:degrees=-10--2", "-10 -8 -6 -4 -2"),
        ("rotate:degrees=[90, 180,-7.5]", "90 180 -7.5"),
        ({"rotate": {"degrees": [90, 180]}}, "90 180"),
        ("downscale:side=1000–333", "1000 833 666 500 333"),
        ("photocopy:generations=1-3", "1 2 3"),
        ("occlusion:share=.1-0.3", "0.1 0.15 0.2 0.25 0.3"),
        ("gaussian_blur:sigma=1e-1", "0.1"),
    ],
)
def test_a_range_or_a_list_stands_for_its_values(written, values):
    assert [spec.partition("=")[2] for spec in specs(written)] == values.split()


@given(st.floats(-360, 360), st.integers(1, 5000))
def test_a_spec_reads_back_as_itself(degrees, side):
    for one in (TRANSFORMS["rotate"](degrees=degrees), TRANSFORMS["downscale"](side=side)):
        assert Builder().perturbations(one.spec) == [one]


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        ("rotate:90", "rotate:degrees=90"),
        ("rotate:5-45", "rotate:degrees=5-45"),
        ("rotate:3,degrees=90", "either a severity"),
        ("rotate:degrees=", "degrees"),
        ("occlusion:share=20", "less than or equal to 1"),
        ("downscale:side=0", "side"),
        ("fog:sigma=2", "sigma"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(written, advice):
    with pytest.raises(InputError, match=advice):
        specs(written)


@pytest.mark.parametrize("name", GROUPS["imagenet_c"])
def test_a_severity_keeps_the_key_that_stored_runs_have(name):
    options = {"canvas": "image", "on": "input", "severity": 3}
    assert TRANSFORMS[name](severity=3).identity() == key_of(name, 1, options)


def test_a_mixture_takes_the_groups_severity_and_forms_a_curve():
    assert "perspective:3+shadow:3+chat_app:3" in specs("phone:3")
    assert len(specs("phone")) == 5 * len(GROUPS["phone"])
    curve = [c for c in conditions("scanner") if c.series == "rotate:degrees=2+photocopy"]
    assert [(c.level, c.unit) for c in curve] == [(level, "severity") for level in range(1, 6)]
    assert curve[1].spec == "rotate:degrees=2+photocopy:2"


def test_a_defects_severities_and_values_lie_on_one_curve():
    both = conditions("downscale:2-3") + conditions("downscale:side=[720,100]")
    assert {(c.series, c.unit) for c in both} == {("downscale", "pixels")}
    assert [c.level for c in sorted(both, key=lambda c: c.strength)] == [720, 480, 400, 100]
    pixels = scene(90, 90)
    assert np.array_equal(*(changed(s, pixels).image for s in ("shadow:3", "shadow:stops=3")))


def test_imagenet_cs_severities_and_values_lie_on_two():
    both = conditions("gaussian_blur:2") + conditions("gaussian_blur:sigma=2")
    assert [(c.series, c.unit) for c in both] == [
        ("gaussian_blur", "severity"),
        ("gaussian_blur by sigma", "pixels"),
    ]


def test_conditions_say_where_the_right_answer_may_change():
    assert [c.may_change for c in conditions("rotate:degrees=[30,-90,180,350]")] == [
        *("", "directions", "directions", "")
    ]
    hiding = {c.keyword for c in conditions("defects:1") if c.may_hide}
    assert hiding == {"cut_off", "glare", "occlusion"}
    [mixture] = conditions("rotate:5+glare:1+photocopy:1")
    assert (mixture.may_change, mixture.may_hide) == ("colours and directions", True)


@pytest.mark.parametrize("name", GROUPS["defects"])
@given(st.integers(0, 2**32), st.integers(1, 5))
def test_a_seed_repeats(name, seed, severity):
    view = scene(120, 100)[::-1, ::2]
    first, second = (eyechart.corrupt(one, name, severity, seed) for one in (view, view.copy()))
    assert np.array_equal(first, second) and not np.shares_memory(first, view)


@pytest.mark.parametrize("name", DRAWN)
def test_other_seeds_and_pictures_get_other_draws(name):
    defect, pixels = TRANSFORMS[name](severity=4), scene(200, 200)
    assert len({defect.corrupt(pixels, seed, 1).tobytes() for seed in range(8)}) > 2
    twin = pixels.copy()
    twin[101, 101, 0] ^= 1
    assert defect.random(0, twin).random() != defect.random(0, pixels).random()


def test_every_image_changes_and_boxes_keep_their_order():
    boxes = Box(0, 0, 10, 20), Box(0, 0, 0, 0), Box(50, 10, 60, 40)
    made = changed("rotate:degrees=90", scene(40, 60), boxes, (scene(5, 7),))
    assert made.boxes == (Box(20, 0, 40, 10), Box(0, 0, 0, 0), Box(0, 50, 30, 60))
    assert np.array_equal(made.more_images[0], np.rot90(scene(5, 7), -1))


@pytest.mark.parametrize("name", ["elastic_transform", "zoom_blur"])
@given(st.integers(300, 900), st.floats(0.3, 0.6), st.floats(0.3, 0.6), st.integers(1, 5))
def test_a_marked_point_stays_inside_its_moved_box(name, side, x, y, severity):
    x, y = int(x * side), int(y * side)
    pixels = np.zeros((side, side, 3), np.uint8)
    pixels[y : y + 20, x : x + 30] = 255
    made = changed(f"{name}:{severity}", pixels, (Box(x, y, x + 30, y + 20),))
    rows, columns = np.nonzero(made.image[..., 0] > 12)
    marked = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    margins = np.subtract(made.boxes[0], marked) * [-1, -1, 1, 1]
    assert margins.min() > -1.5 and margins.max() < 12  # Resampling blurs an edge by a pixel.


def test_imagenet_cs_own_definition_leaves_boxes_in_place():
    boxes = (Box(10, 10, 30, 30),)
    assert changed("zoom_blur:5", scene(99, 99), boxes, severity="pixels").boxes == boxes


def test_a_study_keeps_each_questions_own_box_intact_and_crops_where_it_went(tmp_path):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[20:60, 20:60, 0] = pixels[140:180, 240:280, 2] = 255
    rows = [
        {"image": pixels, "question": "0?", "answer": "seen", "boxes": [[20, 20, 60, 60]]},
        {"image": pixels, "question": "2?", "answer": "seen", "boxes": [[240, 140, 280, 180]]},
    ]

    def model(images, prompt):
        colour = np.eye(3)[0 if "0?" in prompt else 2] * 255
        return "seen" if (np.asarray(images[-1]) == colour).all(axis=2).sum() == 1600 else "lost"

    results = eyechart.run(
        model=model,
        data=rows,
        perturb=["cut_off:share=0.8", "rotate:degrees=90+occlusion:share=0.7"],
        strategy=["direct", "visual_cot:oracle"],
        out=tmp_path / "run",
        progress=False,
        report=False,
    )
    assert results.records()["answer"].tolist() == ["seen"] * 12


@pytest.mark.parametrize("cls", QUANTIFIED, ids=lambda cls: cls.keyword)
@settings(max_examples=12)
@given(st.integers(1, 50), st.integers(1, 50), st.data())
def test_every_value_within_its_bounds_works_at_any_size(cls, height, width, data):
    option = cls.quantity.option
    bounds = cls.model_json_schema()["properties"][option]["anyOf"][0]
    low, high = (
        bounds.get(name.lower(), bounds.get(f"exclusive{name}")) for name in ("Minimum", "Maximum")
    )
    is_open = {"exclude_min": "minimum" not in bounds, "exclude_max": "maximum" not in bounds}
    values = (
        st.integers(low, high) if bounds["type"] == "integer" else st.floats(low, high, **is_open)
    )
    with np.errstate(invalid="raise", divide="raise"):
        result = applied(cls(**{option: data.draw(values)}), scene(height, width), 0)
    assert result.dtype == np.uint8 and result.size
