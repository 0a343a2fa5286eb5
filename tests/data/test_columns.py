import pytest
from support.colours import write_rows
from support.data_files import load, put, refusal

ROW = {"image": "img/a.png", "question": "What?"}


def written(folder, *rows):
    return write_rows(folder / "d.jsonl", rows)


@pytest.mark.parametrize("other", ["label", "Ground Truth", "gt_answer", "caption", "text"])
def test_an_unrelated_column_is_never_taken_for_the_answers(folder, other):
    message = refusal(written(folder, ROW | {other: "x"}))
    assert "no 'answers' column" in message and f"'{other}'" in message


@pytest.mark.parametrize("other", ["answer_type", "model_answer"])
def test_a_table_without_references_is_scored_by_consistency(folder, other):
    data = load(written(folder, ROW | {other: "x"}))
    assert (data.metric, data.samples[0].answers) == ("consistency", ())


def test_a_caption_beside_unknown_columns_does_not_make_a_caption_task(folder):
    row = {"image": "img/a.png", "query": "What?", "label": "cat", "caption": "A cat."}
    path = written(folder, row)
    assert "question=COLUMN" in refusal(path)
    (sample,) = load(f"{path}:question=query,answer=LABEL").samples
    assert (sample.question, sample.answers, sample.is_caption) == ("What?", ("cat",), False)
    assert sample.columns == {"caption": "A cat."}


def test_lookalike_columns_stay_plain_columns(folder):
    row = ROW | {"answer": "x", "image_id": 7, "bbox": [1, 2, 30, 40], "hard": False}
    (sample,) = load(written(folder, row)).samples
    assert sample.boxes == () and sample.id != "7"
    assert sample.columns == {"image_id": "7", "bbox": "1, 2, 30, 40", "hard": "False"}


def test_a_named_column_must_exist(folder):
    assert "answers=gold" in refusal(f"{written(folder, ROW | {'answer': 'x'})}:answers=gold")


def test_answers_can_come_from_several_columns(folder):
    path = put(folder / "d.csv", "photo;q;a1;a2\na.png;What?;x;y\na.png;Who?;;z\n")
    data = load(f"{path}:image=photo,question=q,answers=[a1,a2],root={folder / 'img'}")
    assert [sample.answers for sample in data.samples] == [("x", "y"), ("z",)]


@pytest.mark.parametrize(
    ("fields", "metric"),
    [
        ({"answers": ["x"] * 10}, "vqa"),
        ({"answers": [{"answer": "x"}] * 10}, "vqa"),
        ({"answers": ["x"] * 3}, "match"),
        ({"answer": "x", "options": ["x", "y"]}, "choice"),
        ({"captions": ["A cat."]}, "cider"),
    ],
)
def test_the_default_metric_follows_the_data(folder, fields, metric):
    assert load(written(folder, ROW | fields)).metric == metric


def test_a_row_for_each_caption_gives_a_sample_for_each_image(folder):
    path = put(folder / "c.txt", "image,caption\nimg/a.png,One\nimg/b.png,Two\nimg/a.png,Three\n")
    samples = load(f"{path}:instruction=[Describe it.]").samples
    assert [sample.answers for sample in samples] == [("One", "Three"), ("Two",)]
    assert {(s.question, s.instruction, s.is_caption) for s in samples} == {
        ("Describe it.", "", True)
    }


@pytest.mark.parametrize(
    ("options", "answer", "form"),
    [
        (["cat", "dog"], "B", ""),
        (["cat", "dog"], "(b)", ""),
        (["cat", "dog"], "Dog", ""),
        (["A. cat", "B. dog"], "B. dog", ""),
        ("['cat', 'dog']", "dog", ""),
        (["cat", "dog"], 1, ":answer_is=index0"),
        (["cat", "dog"], "2", ":answer_is=index1"),
    ],
)
def test_an_option_is_named_by_its_letter_text_or_index(folder, options, answer, form):
    (sample,) = load(
        f"{written(folder, ROW | {'options': options, 'answer': answer})}{form}"
    ).samples
    assert (sample.options, sample.answers) == (("cat", "dog"), ("dog",))
    assert sample.instruction.startswith("\nA. cat\nB. dog\nAnswer with the option's letter")


@pytest.mark.parametrize(
    ("options", "answer", "cause"),
    [
        (["B", "A"], "A", "can mean 'A' or 'B'"),
        (["1", "2", "3"], 1, "several ways"),
        (["cat", "dog"], "C", "names none"),
        ("cat / dog", "cat", "is one option"),
        (["cat", "", "dog"], "C", "option 2 is empty"),
    ],
)
def test_an_unclear_choice_is_refused(folder, options, answer, cause):
    assert cause in refusal(written(folder, ROW | {"options": options, "answer": answer}))


def test_option_columns_are_neither_guessed_nor_overlooked(folder):
    path = put(folder / "d.csv", "image,question,A,B,C,answer\nimg/a.png,Which?,None,NA,,B\n")
    assert "options=[A,B,C]" in refusal(path)
    (sample,) = load(f"{path}:options=[A,B,C]").samples
    assert (sample.options, sample.answers) == (("None", "NA"), ("NA",))
    assert load(f"{path}:options=none").samples[0].answers == ("B",)


def test_an_images_captions_are_not_scored_apart_because_each_has_an_id(folder):
    path = put(folder / "c.csv", "id,image,caption\n1,img/a.png,One\n2,img/a.png,Two\n")
    assert "row 3: row 2 has this image" in refusal(path)
    assert [s.answers for s in load(f"{path}:id=none").samples] == [("One", "Two")]
