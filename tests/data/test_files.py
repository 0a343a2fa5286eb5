import csv
import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.colours import write_rows
from support.data_files import load, put, refusal

from eyechart.core.boxes import Box
from eyechart.core.images import ImageFile
from eyechart.core.limits import MAX_ROW_BYTES, MAX_TEXT_CHARACTERS
from eyechart.core.samples import SHORT_ANSWER, Sample
from eyechart.data import cells
from eyechart.data.table import CellError

ROW = {"image": "img/a.png", "question": "What?", "answer": "cat"}
CLEAN = (
    "id,image,question,answers,boxes,shop\n"
    '1,img/a.png,"Who, then?","[""Zoë"", ""no""]","[1, 2, 3.5, 4]",north\n'
    "2,img/b.png,Why?,1.50,,\n"
)
ROWS = [
    {"id": 1, "image": "img/a.png", "question": "Who, then?", "answers": ["Zoë", "no"]}
    | {"boxes": [[1, 2, 3.5, 4]], "shop": "north"},
    {"id": 2, "image": "img/b.png", "question": "Why?", "answer": "1.50"},
]


def separated(separator):
    quoted = (
        ['"' + c.replace('"', '""') + '"' for c in row] for row in csv.reader(CLEAN.splitlines())
    )
    return "".join(separator.join(row) + "\n" for row in quoted)


SAVED = {
    "clean.csv": CLEAN,
    "mark.csv": "\ufeff" + CLEAN,
    "windows.CSV": CLEAN.replace("\n", "\r\n").replace("img/", ".\\img\\"),
    "semicolons.csv": "sep=;\n" + separated(";"),
    "tabs.tsv": separated("\t"),
    "spaces.csv": separated(", "),
    "title.csv": "Image survey, question set 2,,\nimage\n\n" + CLEAN,
    "case.csv": CLEAN.replace("id,image,question,answers", "ID, Image ,QUESTION,Answers"),
    "gaps.csv": CLEAN.replace("\n", ",,\n,,,,,,,\n\n"),
    "pandas.csv": CLEAN.replace('""', "'"),
    "numpy.csv": CLEAN.replace('""Zoë"", ""no""', "'Zoë' 'no'").replace(
        "1, 2, 3.5, 4", "1. 2. 3.5 4."
    ),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
    "lines.json": "\n".join(map(json.dumps, ROWS)),
    "list.json": json.dumps(ROWS, indent=1),
    "number.json": json.dumps(ROWS).replace('"1.50"', "1.50"),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
}


def expected(folder):
    a, b = (ImageFile(str(folder / "img" / name)) for name in ("a.png", "b.png"))
    extras = {"boxes": (Box(1, 2, 3.5, 4),), "columns": {"shop": "north"}}
    return [
        Sample("1", a, "Who, then?", ("Zoë", "no"), max_new_tokens=64, **extras),
        Sample("2", b, "Why?", ("1.50",), max_new_tokens=64),
    ]


@pytest.mark.parametrize("name", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(folder, name):
    data = load(put(folder / name, SAVED[name]))
    assert (data.name, data.metric, data.samples) == (f"set/{name}", "match", expected(folder))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_never_guessed(folder, encoding):
    path = put(folder / "d.csv", CLEAN.encode(encoding))
    assert f"encoding={encoding}" in refusal(path)
    assert load(f"{path}:encoding={encoding}").samples == expected(folder)


def test_typed_answers_stay_strings(folder):
    answers = ["007", "1.50", "None", "NA", "no", "nan", "TRUE", "=1+1", "[bold]", "[1, 2]", "{x}"]
    rows = "".join(f'img/a.png,What?,"{answer}"\n' for answer in answers)
    samples = load(put(folder / "d.csv", "image,question,answer\n" + rows)).samples
    assert [sample.answers for sample in samples] == [(answer,) for answer in answers]


def test_all_problems_are_reported_at_once_with_the_rows_that_a_spreadsheet_shows(folder):
    text = (
        "My title\n\nid,image,question,answer,boxes\n"
        '1,img/a.png,"Two\nlines?",x,\n'
        "2,img/gone.png,,x,\n"
        "1,img/a.png,What?,x,\n"
        "3,img/a.png,What?,x,1 2 3\n"
        "4,img/a.png,Red, green, or blue?,x,\n"
        "5,img/a.png,What?,,0.1 0.1 0.5 0.5\n"
        '6,img/a.png,"Unclosed,x,\n'
    )
    title, *lines = refusal(put(folder / "d.csv", text)).splitlines()
    causes = [
        (5, "gone.png"),
        (5, "question: it is empty"),
        (6, "row 4 too"),
        (7, "is no box"),
        (8, "7 cells under 5"),
        (9, "answers: it is empty"),
        (9, "fractions"),
        (10, "is closed"),
    ]
    assert "8 problems" in title
    for line, (row, cause) in zip(lines, causes, strict=True):
        assert f"row {row}:" in line and cause in line


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"answer": True}, "boolean"),
        ({"answers": ["dog"]}, "both 'answer' and 'answers'"),
        ({"answer": None, "answers": '["dog", "ca'}, "cannot read the list"),
        ({"image": ["img/a.png"] * 201}, "limit of 200"),
        ({"image": "scheme://a.png"}, "download the image"),
        ({"question": "\ud83d?"}, "half of a character"),
        ({"question": "x" * (MAX_TEXT_CHARACTERS + 1)}, "100,000 characters"),
        ({"question": "é" * MAX_ROW_BYTES}, "1,000,000 bytes"),
    ],
)
def test_a_bad_row_is_refused_with_its_cause(folder, change, cause):
    assert cause in refusal(write_rows(folder / "d.jsonl", [ROW | change]))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("d.csv", "", "no rows"),
        ("d.csv", "image,question,answer,answer\n", "two columns named 'answer'"),
        ("d.csv", 'image,question,answer\na,"' + ("x" * 999 + "\n") * 999, "100,000 characters"),
        ("d.json", "[" * 100_000, "nested too deeply"),
        ("d.jsonl", '{"a":' * 100_000, "nested too deeply"),
        ("d.jsonl", json.dumps(ROWS, indent=1), "rename it to .json"),
        ("d.json", '{"images": [{}], "annotations": [{}]}', "coco:root=DIR"),
        ("d.xlsx", "PK", "as a workbook"),
        ("d.xls", "", "as an Excel Workbook"),
        ("d.parquet", "not Parquet", "as Parquet"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_with_its_cause(folder, name, content, cause):
    assert cause in refusal(put(folder / name, content))


@pytest.mark.parametrize("name", ["clean.csv", "lines.jsonl", "list.json"])
def test_too_many_rows_are_refused(folder, name, monkeypatch):
    monkeypatch.setattr("eyechart.data.table.MAX_ROWS", 1)
    assert "limit of 1 rows" in refusal(put(folder / name, SAVED[name]))


def test_made_up_ids_survive_reordering_new_rows_and_a_move(folder):
    rows = [ROW, ROW | {"question": "Who?"}, ROW | {"image": "img/b.png"}]
    before = load(write_rows(folder / "d.jsonl", rows)).samples
    moved = shutil.copytree(folder, folder.parent / "moved")
    after = load(
        write_rows(moved / "d.jsonl", [ROW | {"question": "New?"}, *rows[::-1], ROW])
    ).samples
    assert [sample.id for sample in after[3:0:-1]] == [sample.id for sample in before]
    assert len({sample.id for sample in after}) == 5
    assert before[0].image == before[1].image != before[2].image


def test_a_box_without_area_is_absent(folder):
    row = ROW | {"boxes": [[5, 5, 5, 9], [0, 0, 0, 0], [1, 1, 4, 4]]}
    assert load(write_rows(folder / "d.jsonl", [row])).samples[0].boxes == (Box(1, 1, 4, 4),)


def test_the_instruction_and_length_can_be_replaced(folder):
    path = write_rows(folder / "d.jsonl", [ROW])
    assert load(path).samples[0].instruction == SHORT_ANSWER
    assert load(f"{path}:instruction=[]").samples[0].instruction == ""
    (sample,) = load(f"{path}:instruction=[Be brief.],max_new_tokens=5").samples
    assert (sample.instruction, sample.max_new_tokens) == ("\nBe brief.", 5)


@given(st.lists(st.text(), min_size=1), st.sampled_from([json.dumps, repr]))
def test_a_written_list_reads_back(texts, write):
    assert cells.items(write(texts), written_lists=True, is_plural=True) == texts


@given(st.text("[]()'\"\\, 1.e-x\n"))
def test_any_cell_is_read_or_refused(written):
    try:
        found = cells.items(written, written_lists=True, is_plural=True)
        assert all(isinstance(item, str) for item in found)
        assert all(box.area > 0 for box in cells.boxes(written))
    except CellError as error:
        assert "list" in str(error)
