import json
from dataclasses import replace
from pathlib import Path

import pytest
from support import SHARED_DATA, needs_shared_data
from support.colours import read_rows
from support.data_files import load, png, put, refusal, write_hub

from eyechart.core.boxes import Box

EXCERPTS = SHARED_DATA / "format_excerpts"
TEN = ("yes",) * 9 + ("no",)
WRAPPED = [{"answer": answer, "answer_confidence": "yes"} for answer in TEN]
CAPTIONS = ("A cat.", "A pet.")
ASKED = {"question": "Is it?"}


@needs_shared_data
@pytest.mark.parametrize(
    ("spec", "name", "metric"),
    [
        ("coco:", "coco_captions", "cider"),
        ("vqav2:split=train,", "vqav2", "vqa"),
        ("okvqa:", "okvqa", "vqa"),
        ("sroie:split=train,", "sroie", "match"),
        ("cub:split=train,", "cub", "match"),
    ],
)
def test_an_official_layout_gives_the_samples_listed_beside_it(spec, name, metric):
    def content(samples):
        return {s.id: replace(s, instruction="", max_new_tokens=0, columns={}) for s in samples}

    official = load(f"{spec}root={SHARED_DATA / name}")
    listed = SHARED_DATA / name / "samples.jsonl"
    assert content(official.samples) == content(load(listed).samples)
    assert (len(official.samples), official.metric) == (len(read_rows(listed)), metric)


@needs_shared_data
@pytest.mark.parametrize("keyword", ["cub", "sroie", "docvqa", "textcaps"])
def test_visual_cots_benchmark_agrees_with_its_detection_file(tmp_path, keyword):
    rows = read_rows(EXCERPTS / f"visual_cot/benchmark_det/{keyword.removesuffix('s')}.jsonl")
    (tmp_path / "viscot_benchmark").symlink_to(EXCERPTS / "visual_cot")
    paths = [str(put(tmp_path / row["img_path"])) for row in rows]
    samples = load(f"{keyword}:root={tmp_path}").samples
    assert [sample.image.name for sample in samples] == paths
    for sample, row in zip(samples, rows, strict=True):
        assert (sample.id, sample.question) == (str(row["question_id"]), row["expression"])
        assert sample.boxes[0] == pytest.approx(row["bbox"], abs=1)


@needs_shared_data
@pytest.mark.parametrize(
    ("keyword", "image", "count", "answer"),
    [
        ("textvqa", "003a8ae2ef43b901.jpg", 8, "nous les gosses"),
        ("vizwiz", "VizWiz_val_00000000.jpg", 8, "unanswerable"),
        ("flickr30k", "1007129816.jpg", 5, "The man with pierced ears"),
    ],
)
def test_common_conversions_are_read(tmp_path, keyword, image, count, answer):
    path = put(tmp_path / image)
    samples = load(f"{keyword}:root={EXCERPTS / keyword},images={tmp_path}").samples
    assert (len(samples), samples[0].image.name) == (count, str(path))
    assert samples[0].answers[0].startswith(answer)


def karpathy(wanted, other):
    sentences = [{"raw": caption} for caption in CAPTIONS]
    splits = {wanted: "test", other: "train"}
    return {
        "images": [{"filename": n, "split": s, "sentences": sentences} for n, s in splits.items()]
    }


# spec, annotation file, its content, image file, id, references
LAYOUTS = [
    (
        "coco:split=karpathy_test,",
        "dataset_coco.json",
        karpathy("COCO_val2014_000000000070.jpg", "x"),
        "val2014/COCO_val2014_000000000070.jpg",
        "70",
        CAPTIONS,
    ),
    (
        "flickr30k:",
        "dataset_flickr30k.json",
        karpathy("7.jpg", "8.jpg"),
        "flickr30k-images/7.jpg",
        "7",
        CAPTIONS,
    ),
    (
        "textvqa:",
        "TextVQA_0.5.1_val.json",
        {"data": [ASKED | {"question_id": 7, "image_id": "0a", "answers": TEN}]},
        "train_val_images/train_images/0a.jpg",
        "7",
        TEN,
    ),
    (
        "vizwiz:",
        "Annotations/val.json",
        [ASKED | {"image": "VizWiz_val_07.jpg", "answers": WRAPPED, "answerable": 1}],
        "val/VizWiz_val_07.jpg",
        "VizWiz_val_07",
        TEN,
    ),
    (
        "docvqa:questions=original,",
        "val_v1.0_withQT.json",
        {"data": [ASKED | {"questionId": 7, "image": "documents/p.png", "answers": ["x"]}]},
        "documents/p.png",
        "7",
        ("x",),
    ),
    (
        "textcaps:questions=original,",
        "TextCaps_0.1_val.json",
        {
            "data": [
                {"image_name": "0a", "caption_str": c, "reference_strs": CAPTIONS} for c in CAPTIONS
            ]
        },
        "train_images/0a.jpg",
        "0a",
        CAPTIONS,
    ),
]


@pytest.mark.parametrize(("spec", "file", "content", "image", "id", "answers"), LAYOUTS)
def test_the_authors_layout_is_read(tmp_path, spec, file, content, image, id, answers):
    put(tmp_path / file, json.dumps(content))
    spec = f"{spec}root={tmp_path}"
    message = refusal(spec)
    assert Path(image).name in message and "images=DIR" in message
    path = put(tmp_path / image)
    assert [(s.id, s.image.name, s.answers) for s in load(spec).samples] == [
        (id, str(path), answers)
    ]


def write_vqa(root, annotations, part="val2014"):
    questions = [{"question_id": n, "image_id": 9, "question": f"Q{n}?"} for n in (1, 2)]
    put(root / f"v2_OpenEnded_mscoco_{part}_questions.json", json.dumps({"questions": questions}))
    put(root / f"v2_mscoco_{part}_annotations.json", json.dumps({"annotations": annotations}))
    put(root / part / f"COCO_{part}_000000000009.jpg")
    return f"vqav2:root={root}"


def annotation(number):
    return {
        "question_id": number,
        "answer_type": "number",
        "answers": [{"answer": str(number)}] * 10,
    }


def test_questions_meet_their_answers_by_id(tmp_path):
    data = load(write_vqa(tmp_path, [annotation(2), annotation(1)]))
    assert [(s.question, s.answers[0]) for s in data.samples] == [("Q1?", "1"), ("Q2?", "2")]
    assert (data.name, data.samples[0].columns) == ("vqav2", {"answer_type": "number"})
    assert "no answers for 1" in refusal(write_vqa(tmp_path, [annotation(2)]))
    assert "expected layout" in refusal(write_vqa(tmp_path, [{}]))


def test_another_split_is_never_read_unasked_and_shows_in_the_name(tmp_path):
    spec = write_vqa(tmp_path, [annotation(1), annotation(2)], "train2014")
    assert "It holds v2_OpenEnded_mscoco_train2014" in refusal(spec)
    assert load(f"{spec},split=train").name == "vqav2:split=train"


def test_a_benchmark_box_without_area_is_absent(tmp_path):
    turns = [{"value": text} for text in ("<image>\nWho?", "[]", "<image>", "Ann")]
    rows = [
        {"question_id": n, "image": ["", f"cot/docvqa/p.png###{box}"], "conversations": turns}
        for n, box in enumerate([[1, 2, 30, 40], [5, 9, 5, 2]])
    ]
    put(tmp_path / "benchmark/docvqa.json", json.dumps(rows))
    put(tmp_path / "documents/p.png")
    found = [(s.answers, s.boxes) for s in load(f"docvqa:root={tmp_path}").samples]
    assert found == [(("Ann",), (Box(1, 2, 30, 40),)), (("Ann",), ())]


@pytest.mark.parametrize("keyword", ["cub", "sroie", "docvqa", "textcaps"])
def test_a_manual_download_is_explained(keyword):
    message = refusal(keyword)
    assert "cot_images_tar_split/" in message and "cot_image_data/" in message
    assert "viscot_benchmark/" in message and f"{keyword}:root=DIR" in message


# spec, split, a row without its image, id, references, metric, words of the prompt
HUB = [
    (
        "vqav2:",
        "validation",
        ASKED | {"question_id": 7, "answers": WRAPPED},
        "7",
        TEN,
        "vqa",
        "?\nAnswer",
    ),
    (
        "okvqa:",
        "val2014",
        ASKED | {"question_id": "7", "answers": TEN},
        "7",
        TEN,
        "vqa",
        "'Unanswerable'",
    ),
    (
        "textvqa:",
        "validation",
        ASKED | {"question_id": 7, "answers": TEN},
        "7",
        TEN,
        "vqa",
        "?\nAnswer",
    ),
    (
        "vizwiz:",
        "val",
        ASKED | {"question_id": "V_7", "answers": TEN},
        "V_7",
        TEN,
        "vqa",
        "'Unanswerable'",
    ),
    (
        "coco:",
        "val",
        {"question_id": "000000000070.jpg", "answer": CAPTIONS},
        "70",
        CAPTIONS,
        "cider",
        "caption",
    ),
    (
        "flickr30k:",
        "test",
        {"filename": "7.jpg", "caption": CAPTIONS, "split": "test"},
        "7",
        CAPTIONS,
        "cider",
        "caption",
    ),
    (
        "docvqa:questions=original,",
        "validation",
        ASKED | {"questionId": "7", "answers": ["x"]},
        "7",
        ("x",),
        "anls",
        "?\nAnswer",
    ),
    (
        "textcaps:questions=original,",
        "val",
        {"image_id": "0a", "caption_str": CAPTIONS},
        "0a",
        CAPTIONS,
        "cider",
        "caption",
    ),
]


@pytest.mark.parametrize(("spec", "split", "row", "id", "answers", "metric", "words"), HUB)
def test_the_hubs_schema_is_read_without_decoding(
    tmp_path, offline_datasets, spec, split, row, id, answers, metric, words
):
    rows = [row | {"image": b"no decoder reads this"}]
    if "split" in row:
        rows.append(row | {"image": png(0), "split": "train", "filename": "8.jpg"})
    splits = {split: rows, "other": [row | {"image": png(1)}]}
    repo = write_hub(tmp_path / "repo", splits, "DocVQA" if "docvqa" in spec else "default")
    data = load(f"{spec}repo={repo}")
    (sample,) = data.samples
    assert (sample.id, sample.answers, data.metric) == (id, answers, metric)
    assert sample.image.read() == b"no decoder reads this"
    assert words in sample.question + sample.instruction


def test_without_the_hub_the_message_says_what_to_download(offline_datasets):
    assert "visualqa.org" in refusal("vqav2")


@pytest.mark.parametrize(
    "images",
    ["CUB_200_2011/images", "cot_images_tar_split/cot_image_data/cub", "playground/data/cot/cub"],
)
def test_cub_asks_for_yes_or_no(tmp_path, images):
    row = ASKED | {"image": "001.Bird/b.jpg", "answer": "No", "bboxs": []}
    put(tmp_path / "metadata/cub_cot_train.jsonl", json.dumps(row))
    put(tmp_path / images / "001.Bird/b.jpg")
    (sample,) = load(f"cub:root={tmp_path},split=train").samples
    assert (sample.instruction, sample.answers) == ("\nAnswer yes or no.", ("No",))


def test_a_test_split_has_no_answers_and_is_scored_by_consistency(tmp_path):
    questions = {"questions": [{"question_id": 7, "image_id": 1} | ASKED]}
    put(tmp_path / "v2_OpenEnded_mscoco_test-dev2015_questions.json", json.dumps(questions))
    put(tmp_path / "test2015/COCO_test2015_000000000001.jpg")
    data = load(f"vqav2:root={tmp_path},split=testdev")
    assert (data.metric, data.samples[0].id, data.samples[0].answers) == ("consistency", "7", ())
