"""No image, page or hint of a row is left out."""

import base64
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.colours import write_rows
from support.data_files import load, pages, png, put, refusal, shades

from eyechart.core.samples import SHORT_ANSWER
from eyechart.data.choices import lettered, options_inside
from eyechart.study.builder import Builder

ASKED = {"question": "Same?", "answer": "x"}
A, B = "img/a.png", "img/b.png"


def one(folder, row, options=""):
    return load(f"{write_rows(folder / 'd.jsonl', [ASKED | row])}{options}").samples[0]


@pytest.mark.parametrize(
    ("row", "options"),
    [
        ({"image": A, "image_2": B}, ""),
        ({"Image 10": B, "image2": A, "image_11": ""}, ""),
        ({"images": [A, B]}, ""),
        ({"image": str([A, B])}, ""),
        ({"photo": A, "photo_2": B}, ":image=photo"),
        ({"back": B, "front": A}, ":images=[front,back]"),
    ],
)
def test_every_image_of_a_row_is_shown_in_order(folder, row, options):
    assert shades(one(folder, row, options)) == [10, 20]


def test_a_column_may_have_the_name_of_a_folder_beside_the_study(folder):
    write_rows(folder / "d.jsonl", [ASKED | {"img": [A, B]}])
    assert shades(Builder(folder).data("d.jsonl:images=img").load().samples[0]) == [10, 20]


def test_a_frame_can_hold_an_array_of_paths(folder):
    frame = pd.DataFrame([ASKED | {"images": np.array([str(folder / A), str(folder / B)])}])
    assert shades(load(frame).samples[0]) == [10, 20]


def test_another_column_of_images_is_not_passed_over(folder):
    path = write_rows(folder / "d.jsonl", [ASKED | {"image": A, "copy": f"./{A}", "back": B}])
    assert "images=[image,back]" in refusal(path)
    assert shades(load(f"{path}:images=image").samples[0]) == [10]
    assert "'mask' holds images" in refusal([ASKED | {"image": png(1), "mask": png(2)}])


def test_marks_follow_their_images_past_gaps_and_pages(folder):
    put(folder / "two.tiff", pages("TIFF", 30, 40))
    row = {"image_1": "two.tiff", "image_2": None, "image_3": A}
    sample = one(folder, row | {"question": "Is <image 3> in <image 1>?"})
    assert (shades(sample), sample.marks_images) == ([30, 40, 10], True)
    assert sample.question == "Is <image 3> in <image 1><image 2>?"
    path = write_rows(folder / "d.jsonl", [row | {"question": "<image 2>?"}])
    assert "has <image 2>, and the row has no such image" in refusal(path)


def test_a_mark_is_text_where_no_sample_has_several_images(folder):
    assert not one(folder, {"image": A, "question": "What is <image 1>?"}).marks_images


@pytest.mark.parametrize("format", ["TIFF", "PDF"])
def test_every_page_is_shown_from_a_file_or_a_cell(folder, format):
    document = pages(format, 50, 100, 150)
    path = put(folder / f"scan.{format}", document)
    text = base64.b64encode(document).decode()
    table = put(folder / "d.csv", f"image,question,answer\n{text},Q?,x\n")
    for data in [ASKED | {"image": path}], [ASKED | {"image": document}], table:
        (sample,) = pickle.loads(pickle.dumps(load(data).samples))
        assert shades(sample) == pytest.approx([50, 100, 150], abs=2)


def test_a_tiff_of_one_page_keeps_its_bytes(folder):
    path = put(folder / "scan.tif", pages("TIFF", 50))
    assert one(folder, {"image": "scan.tif"}).image.read() == path.read_bytes()


@pytest.mark.parametrize("format", ["TIFF", "PDF"])
def test_a_document_past_the_limit_is_refused(folder, format):
    put(folder / f"long.{format}", pages(format, *[0] * 201))
    assert "limit of 200 pages" in refusal(f"{folder}:prompt=x")


@pytest.mark.parametrize("prefix", ["", "data:image/png;base64,"])
def test_base64_is_read_in_any_table(folder, prefix):
    assert shades(one(folder, {"image": prefix + base64.b64encode(png(7)).decode()})) == [7]


def test_a_hint_comes_before_the_question(folder):
    row = {"image": A, "hint": "Look left."}
    assert one(folder, row).question == "Hint: Look left.\nSame?"
    assert one(folder, row, ":hint=none").question == "Same?"


@pytest.mark.parametrize(
    "question",
    [
        "Which?\nOptions: A: cat, B: big, old dog, C: cow",
        "Which?\nA. cat\nB. big, old dog\nC. cow\nPlease answer with the letter.",
        "Is plan A. good? Choices:\n(A) cat\n(B) big, old dog\n(C) cow",
        "Which? A) cat B) big, old dog C) cow",
    ],
)
def test_options_inside_a_question_are_scored_and_the_prompt_stays(folder, question):
    sample = one(folder, {"image": A, "question": question, "answer": "B"})
    assert (sample.options, sample.answers) == (("cat", "big, old dog", "cow"), ("big, old dog",))
    assert (sample.question, sample.instruction) == (question, SHORT_ANSWER)


@given(
    st.lists(st.text("xyzC.,:() 1", min_size=1).map(str.strip).filter(bool), min_size=3, max_size=9)
)
def test_a_lettered_list_reads_back(options):
    options[-1] = "none of these"
    assert options_inside(f"Which?{lettered(options)}\nBe brief.") == tuple(options)
