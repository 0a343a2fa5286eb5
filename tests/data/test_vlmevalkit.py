"""`vlmevalkit.json` holds what VLMEvalKit itself gives; see support/record_vlmevalkit.py."""

import base64
import json
import re
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from support.benchmark_files import BENCHMARKS, picture, rotations, row, several, write_tsv
from support.data_files import load, put, refusal, shades

import eyechart
from eyechart.core.calls import Turn
from eyechart.core.samples import SHORT_ANSWER
from eyechart.engine.drawing import drawn_positions

REFERENCE = json.loads(Path(__file__).with_name("vlmevalkit.json").read_text(encoding="utf-8"))


def loaded(tmp_path, rows, name="Mine", options=""):
    return load(f"{write_tsv(tmp_path / f'{name}.tsv', rows)}{options}")


def shown(sample):
    """The prompt's texts and images in order, as a model gets them."""
    text = sample.question + sample.instruction
    return Turn("user", text, tuple(shades(sample)), sample.marks_images).parts


def run(tmp_path, name, **options):
    """With a model that gives each prompt the reply of its row."""
    path = write_tsv(tmp_path / f"{name}.tsv", BENCHMARKS[name])
    written = {str(each["index"]): each["reply"] for each in BENCHMARKS[name]}
    replies = {
        "".join(part for part in shown(s) if isinstance(part, str)): written[s.id.split("-")[0]]
        for s in load(path).samples
    }

    def model(images, prompt):
        return replies[re.sub(r"<image \d>", "", prompt)]

    out = tmp_path / "run"
    return eyechart.run(model=model, data=path, out=out, progress=False, report=False, **options)


@pytest.mark.parametrize("name", BENCHMARKS)
def test_prompts_are_vlmevalkits(tmp_path, name):
    rows = {s.id.split("-")[0]: shown(s) for s in loaded(tmp_path, BENCHMARKS[name], name).samples}
    assert list(rows.values()) == REFERENCE[name]["prompts"]


@pytest.mark.parametrize(
    ("name", "figure", "scale"),
    [
        ("MMBench_DEV_EN", "Overall", 100),
        ("MMMU_DEV_VAL", "Overall", 100),
        ("MMStar", "Overall", 100),
        ("POPE", "acc", 1),
        ("ChartQA_TEST", "Overall", 1),
        ("OCRBench", "Final Score", 100 / 5),
    ],
)
def test_scores_are_vlmevalkits(tmp_path, name, figure, scale):
    score = run(tmp_path, name).table()["score"].item()
    assert score == pytest.approx(REFERENCE[name]["scores"][figure] * scale)


def test_a_question_counts_once_and_only_if_every_rotation_is_right(tmp_path):
    results = run(tmp_path, "MMBench_DEV_EN")
    (row,) = results.table(show="rotations").to_dict("records")
    assert (row["n"], row["circular"], row["apart_n"], row["apart"]) == (5, 60, 15, 80)
    wilson = binomtest(3, 5).proportion_ci(method="wilson")
    assert [row["circular_low"] / 100, row["circular_high"] / 100] == pytest.approx(wilson)


def test_a_rotation_that_fails_leaves_its_question_open(tmp_path):
    def model(images, prompt):
        if "A. night" in prompt:
            raise ValueError("no reply")
        return "A"

    rows = [*rotations(1, "When?", ["day", "night"], "AB"), *rotations(2, "Who?", ["x", "y"], "AB")]
    data = write_tsv(tmp_path / "d.tsv", rows)
    table = eyechart.run(model=model, data=data, out=tmp_path / "run", progress=False).table()
    assert table[["n", "errors", "score", "score_max"]].values.tolist() == [[1, 1, 0, 50]]


def test_f1_is_vlmevalkits_and_has_an_interval(tmp_path):
    (row,) = run(tmp_path, "POPE").table(show="yes_no").to_dict("records")
    assert row["f1"] == pytest.approx(REFERENCE["POPE"]["scores"]["Overall"])
    assert [row["n"], row["says_yes"], row["is_yes"]] == pytest.approx([9, 500 / 9, 500 / 9])
    assert 0 < row["f1_low"] < row["f1"] < row["f1_high"] < 100


def test_options_that_are_only_inside_the_question_are_scored(tmp_path):
    """VLMEvalKit needs their columns, and without them calls every reply wrong."""
    assert run(tmp_path, "RealWorldQA").table()[["metric", "score"]].values.tolist() == [
        ["choice", 50]
    ]


@pytest.mark.parametrize("seed", range(3))
def test_a_limit_draws_every_rotation_of_so_many_questions(tmp_path, seed):
    samples = loaded(tmp_path, BENCHMARKS["MMBench_DEV_EN"]).samples
    drawn = {samples[at].id for at in drawn_positions(samples, seed, 2)}
    questions = {int(id) % 10**6 for id in drawn}
    assert len(questions) == 2
    assert drawn == {s.id for s in samples if int(s.id) % 10**6 in questions}


def test_indices_that_are_a_million_apart_by_chance_are_no_rotations(tmp_path):
    rows = [row(at, f"Q{at}?", "A", "", A="x", B="y") for at in (1, 1_000_001)]
    assert len(drawn_positions(loaded(tmp_path, rows).samples, 0, 1)) == 1


@pytest.mark.parametrize(
    "written",
    ["1.png", "{root}/images/MMBench_V11/1.png", "/gone/LMUData/images/MMBench_V11/1.png"],
)
def test_a_local_file_finds_its_images(tmp_path, written):
    name, rows = "MMBench_DEV_EN_V11", list(rotations(1, "Which?", ["x", "y"], "AB"))
    whole = loaded(tmp_path, rows, name)
    put(tmp_path / "images/MMBench_V11/1.png", base64.b64decode(picture(1)))
    put(tmp_path / "images/MMBench/1.png")
    for each in rows:
        del each["image"]
        each["image_path"] = written.format(root=tmp_path)
    local = loaded(tmp_path, rows, f"{name}_local")
    assert [(s.id, shown(s), s.columns) for s in local.samples] == [
        (s.id, shown(s), s.columns) for s in whole.samples
    ]


def test_headers_spaces_and_indices_as_a_spreadsheet_leaves_them(tmp_path):
    rows = BENCHMARKS["MMBench_DEV_EN"]
    edited = [
        {
            name.swapcase(): f"{value}.0" if isinstance(value, int) else f"{value} "
            for name, value in each.items()
            if name != "reply"
        }
        for each in rows
    ]
    clean, found = (
        [(s.id, shown(s), s.answers, s.columns) for s in loaded(tmp_path, written).samples]
        for written in (rows, edited)
    )
    assert found == clean


def test_a_test_split_is_asked_alike_and_scored_by_consistency(tmp_path):
    rows = [each | {"answer": None} for each in BENCHMARKS["MMStar"]]
    data = loaded(tmp_path, rows)
    assert data.metric == "consistency"
    assert list(map(shown, data.samples)) == REFERENCE["MMStar"]["prompts"]


def test_a_file_of_any_name_loses_no_hint_image_or_option(tmp_path):
    second = {"hint": "Look.", "image_2": picture(9)}
    (sample,) = loaded(tmp_path, [row(1, "What?", "007", "", **second)]).samples
    assert shown(sample) == [1, 9, f"Hint: Look.\nWhat?{SHORT_ANSWER}"]
    assert sample.answers == ("007",)
    (sample,) = loaded(tmp_path, [row(1, "What?", "B", "", A="007", B="None")]).samples
    assert (sample.options, sample.answers) == (("007", "None"), ("None",))


@pytest.mark.parametrize("first", ["image", "image_1"])
def test_numbered_images_and_a_printed_list_of_options(tmp_path, first):
    cells = {"index": 1, first: picture(1), "image_2": picture(2), "image_3": None}
    asked = {"question": "Is <image 2> <image 1>?", "options": "['Yes', 'No']", "answer": "B"}
    (sample,) = loaded(tmp_path, [cells | asked]).samples
    assert (shown(sample)[1::2], sample.answers) == ([2, 1], ("No",))
    assert "\nA. Yes\nB. No\n" in sample.instruction


@pytest.mark.parametrize(("name", "metric"), [("DocVQA_VAL", "anls"), ("Chambers", "match")])
def test_only_a_whole_word_of_the_name_picks_a_metric(tmp_path, name, metric):
    assert loaded(tmp_path, [row(1, "Q?", "x", "")], name).metric == metric


def test_marks_that_count_from_zero_stay_text(tmp_path):
    (sample,) = loaded(tmp_path, [several(1, "<image 0> or <image 1>?", "x", "", 5, 6)]).samples
    assert shown(sample) == [5, 6, f"<image 0> or <image 1>?{SHORT_ANSWER}"]


def test_rows_without_an_image_are_counted_and_a_lost_reference_is_named(tmp_path, caplog):
    rows = [
        row(1, "Q?", "x", ""),
        row(2, "Q?", "x", "", image=None),
        row(3, "Q?", "x", "", image=1.0),
    ]
    assert [shades(sample) for sample in loaded(tmp_path, rows).samples] == [[1], [1]]
    assert "left out 1 of 3 rows: no image" in caplog.text
    assert "row 5: image" in refusal(
        write_tsv(tmp_path / "d.tsv", [*rows, row(4, "Q?", "x", "", image=9)])
    )


def test_captions_are_joined_and_asked_for(tmp_path):
    data = loaded(tmp_path, [{"index": 1, "image": picture(1), "answer": "['A cat.', 'A pet.']"}])
    assert (data.metric, data.samples[0].answers) == ("cider", ("A cat.", "A pet."))
    assert data.samples[0].question.startswith("Please describe this image")


def test_a_users_own_table_with_an_index_is_read_as_before(folder):
    path = put(folder / "POPE.tsv", "index\timage\tquestion\tanswer\n1\timg/a.png\tQ?\tx\n")
    (sample,) = load(path).samples
    assert (sample.instruction, sample.columns) == (SHORT_ANSWER, {"index": "1"})


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=30)
@given(
    st.lists(st.text('aé赤😀"\t\n ,'), min_size=1, max_size=3),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_each_image_is_found_again_whatever_text_is_before_it(tmp_path, texts, line_end, mark):
    rows = [{"note": text} | row(at, "Q?", "x", "") for at, text in enumerate(texts)]
    path = write_tsv(tmp_path / "d.tsv", rows)
    put(path, mark + path.read_text(encoding="utf-8").replace("\n", line_end))
    images = [base64.b64encode(sample.image.read()).decode() for sample in load(path).samples]
    assert images == [picture(at) for at in range(len(texts))]


def test_images_stay_in_the_file(tmp_path):
    large = base64.b64encode(base64.b64decode(picture(1)) + bytes(1_500_000)).decode()
    lines = "".join(f"{at}\t{large}\tQ?\tx\n" for at in range(30))
    path = put(tmp_path / "d.tsv", f"index\timage\tquestion\tanswer\n{lines}")
    load(write_tsv(tmp_path / "first.tsv", BENCHMARKS["POPE"]))
    tracemalloc.start()
    samples, peak = load(path).samples, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 5 and shades(samples[-1]) == [1]


def test_answers_as_mathvista_and_mmvet_write_them(tmp_path):
    asked = [
        ("Angle?\nChoices:\n(A) 135°\n(B) 140°", "140°"),
        ("x?", "1.25<OR>5/4"),
        ("y?", "a<AND>b"),
    ]
    rows = [
        {"index": n, "image": picture(n), "question": question, "answer": answer}
        for n, (question, answer) in enumerate(asked)
    ]
    angle, either, both = loaded(tmp_path, rows).samples
    assert (angle.options, angle.answers) == (("135°", "140°"), ("140°",))
    assert (either.answers, both.answers) == (("1.25", "5/4"), ("a and b",))
