"""What people's spreadsheets and frames hold, and what must not be misread in them."""

import json

import numpy as np
import pandas as pd
import pytest
from support import SHARED_DATA, needs_shared_data
from support.colours import read_rows, write_rows
from support.data_files import load, png, put, refusal

import eyechart
from eyechart.core.samples import SHORT_ANSWER


def sheet(folder, header, *cells):
    rows = "".join(f"img/a.png,Question {n}?,{cell}\n" for n, cell in enumerate(cells))
    return put(folder / "d.csv", f"image,question,{header}\n{rows}")


def score(data, reply, out, **options):
    results = eyechart.run(
        model=lambda images, prompt: reply,
        data=data,
        out=out,
        progress=False,
        report=False,
        **options,
    )
    return results.table()["score"].item()


@needs_shared_data
@pytest.mark.parametrize("name", ["coco_captions", "vqav2", "okvqa", "sroie", "cub"])
def test_real_samples_read_the_same_however_they_are_saved(tmp_path, offline_datasets, name):
    original = SHARED_DATA / name / "samples.jsonl"
    frame = pd.DataFrame(read_rows(original))
    frame.to_parquet(tmp_path / "d.parquet")
    frame.to_json(tmp_path / "d.json", orient="records")
    frame.to_csv(tmp_path / "d.tsv", sep="\t")
    excel = frame.map(lambda cell: json.dumps(cell) if isinstance(cell, list) else cell)
    excel = excel.assign(image=frame["image"].str.replace("/", "\\")).rename(columns=str.title)
    text = excel.to_csv(sep=";", index=False, lineterminator="\r\n")
    put(tmp_path / "d.csv", f"\ufeffMy title;;\r\n;;\r\n{text};;\r\n")
    expected = load(original)
    for suffix in "parquet", "json", "tsv", "csv":
        found = load(f"{tmp_path}/d.{suffix}:root={original.parent}")
        assert (found.samples, found.metric) == (expected.samples, expected.metric)


@pytest.mark.parametrize(
    ("answers", "instruction"),
    [
        (["Yes", "no."], "\nAnswer yes or no."),
        (["TRUE", "FALSE"], "\nAnswer true or false."),
        (["yes", "no", "red"], SHORT_ANSWER),
    ],
)
def test_a_set_of_yes_or_no_questions_asks_for_one_of_them(folder, answers, instruction):
    path = sheet(folder, "answer", *answers)
    assert {sample.instruction for sample in load(path).samples} == {instruction}
    assert load(f"{path}:instruction=[]").samples[0].instruction == ""


def test_one_question_can_serve_all_rows(folder):
    path = put(folder / "d.csv", "File;Total\nimg/a.png;5,00\n;\n")
    assert "question=[What is it?]" in refusal(path)
    (sample,) = load(f"{path}:image=file,answer=total,question=[What is the total?]").samples
    assert (sample.question, sample.answers, sample.columns) == (
        "What is the total?",
        ("5,00",),
        {},
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_total_that_was_stored_as_a_number_matches_the_printed_one(tmp_path, dtype):
    frame = pd.DataFrame({"image": png(1), "question": "Total?", "answer": np.array([33.9], dtype)})
    assert score(frame, "$33.90", tmp_path / "run") == 100


def test_floats_are_written_without_noise(offline_datasets):
    rows = [{"image": png(1), "question": "Q?", "answer": a} for a in (0.1 + 0.2, 1e-5, 1234.56)]
    narrow = offline_datasets.Dataset.from_list(rows).cast_column(
        "answer", offline_datasets.Value("float32")
    )
    for data in rows, narrow:
        assert [s.answers for s in load(data).samples] == [("0.3",), ("0.00001",), ("1234.56",)]


def test_every_level_of_a_frames_index_is_a_column():
    frame = pd.DataFrame(
        [{"id": "x", "shop": "north", "image": png(1), "question": "Q?", "answer": "a"}]
    )
    (sample,) = load(frame.set_index(["shop", "id"])).samples
    assert (sample.id, sample.columns) == ("x", {"shop": "north"})


@pytest.mark.parametrize(
    "cell", ["[cat, dog]", "cat; dog", "cat|dog", "('a', 'b')", "[\u2018a\u2019]", "[np.str_('a')]"]
)
def test_a_list_in_another_form_is_not_taken_for_one_answer(folder, cell):
    assert '["one", "two"]' in refusal(sheet(folder, "answers", f'"{cell}"'))


@pytest.mark.parametrize("cell", ["4.00638E+12", '"4,00638E+12"'])
def test_a_number_that_excel_cut_short_is_no_label(folder, cell):
    assert "give the workbook" in refusal(sheet(folder, "answer", cell))


def test_the_singular_column_holds_any_text(folder):
    assert load(sheet(folder, "answer", "a; b|c")).samples[0].answers == ("a; b|c",)


@pytest.mark.parametrize(
    ("header", "fix", "answers"),
    [
        ("answer,answer2,Answer 3", "answers=[answer,answer2,Answer 3]", ("B", "cat", "dog")),
        ("answer,option_a,option_b", "options=[option_a,option_b]", ("dog",)),
        ("answer,Choice 1,Choice 2", "options=[Choice 1,Choice 2]", ("dog",)),
    ],
)
def test_numbered_columns_are_not_overlooked(folder, header, fix, answers):
    path = sheet(folder, header, "B,cat,dog")
    assert fix in refusal(path)
    assert load(f"{path}:{fix}").samples[0].answers == answers


@pytest.mark.parametrize("metric", [None, "contains", "anls"])
def test_a_letter_counts_under_any_metric_and_beside_open_questions(folder, metric):
    path = sheet(folder, "answer,options", "B,\"['cat', 'dog']\"", "A,\"['cat', 'dog']\"", "B,")
    assert score(path, "B", folder / "run", metric=metric) == pytest.approx(200 / 3)


def test_boxes_with_a_width_and_height_are_not_read_as_corners(folder):
    def rows(*boxes):
        row = {"image": "img/a.png", "question": "Q?", "answer": "x"}
        return write_rows(folder / "d.jsonl", [row | {"boxes": box} for box in boxes])

    good, reversed_ = [1, 1, 4, 4], [5, 4, 2, 2]
    assert "3 of 4 boxes" in refusal(rows(good, *[reversed_] * 3))
    assert [len(sample.boxes) for sample in load(rows(good, reversed_)).samples] == [1, 0]


def test_a_folder_is_refused_with_the_file_that_it_holds(folder, monkeypatch):
    sheet(folder, "answer", "x")
    monkeypatch.chdir(folder.parent)
    assert "set is a folder" in refusal("set") and "d.csv" in refusal("set")


def test_json_by_columns_is_refused_with_the_fix(folder):
    pd.DataFrame([{"image": "img/a.png", "question": "Q?", "answer": "x"}]).to_json(
        folder / "d.json"
    )
    assert "orient='records'" in refusal(folder / "d.json")


def test_a_byte_order_mark_is_no_part_of_a_column_when_utf_8_is_named(folder):
    path = put(folder / "d.csv", "\ufeffid,image,question,answer\n7,img/a.png,Q?,x\n")
    assert load(f"{path}:encoding=utf-8").samples[0].id == "7"
