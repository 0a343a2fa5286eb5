"""Tiny models and data, under the very names that the manual's examples use.

eyechart takes a folder before a hub id of the same name, so the examples need not be rewritten.
"""

import json
import shutil

import pandas as pd
from docs.pages import ROOT
from support.benchmark_files import BENCHMARKS, write_tsv
from support.colours import read_rows, write_rows
from support.data_files import pages, put, write_hub
from support.tiny_checkpoints import write_llava, write_prismatic

MODELS = [
    "HuggingFaceTB/SmolVLM-256M-Instruct",
    "HuggingFaceTB/SmolVLM-500M-Instruct",
    "MODEL",
]
SHARED = "../shared/data"


def write_stand_ins(folder, tiny_vlm, shapes_file):
    for name in MODELS:
        shutil.copytree(tiny_vlm, folder / name)
    write_llava(folder / "deepcs233/VisCoT-7b-224")
    write_prismatic(folder, "dinosiglip-384px-letterbox+7b")
    shutil.copytree(ROOT / "benchmarks", folder / "benchmarks", ignore=_all_but_studies)
    rows = [
        {
            "image": (shapes_file.parent / row["image"]).read_bytes(),
            "question": row["question"],
            "answer": row["answers"][0],
            "boxes": row["boxes"],
        }
        for row in read_rows(shapes_file)[:6:2]
    ]
    _write_own_files(folder, rows)
    _write_hub_copies(folder, rows)
    _write_published(folder, rows)


def _all_but_studies(_, names):
    return [name for name in names if not name.endswith(".yaml")]


def _with_files(folder, rows, name="photos/{}.jpg"):
    """The rows, with their images saved in `folder`."""
    for number, row in enumerate(rows):
        put(folder / name.format(number), row["image"])
    return [row | {"image": name.format(number)} for number, row in enumerate(rows)]


def _write_own_files(folder, rows):
    put(folder / "photo.jpg", rows[0]["image"])
    _with_files(folder, rows, "made/{}.png")
    write_rows(folder / "questions.jsonl", _with_files(folder, rows))
    for path in (folder / "receipts.csv", folder / "my/questions.csv"):
        pd.DataFrame(_with_files(path.parent, rows)).to_csv(path, index=False)
    survey = pd.DataFrame(_with_files(folder, rows)).assign(rater2="red", id=1)
    survey.columns = ["photo", "query", "rater1", "boxes", "rater2", "id"]
    survey.to_csv(folder / "survey.csv", index=False)
    labels = pd.DataFrame(_with_files(folder, rows))[["image"]]
    labels.assign(shop="north", company="ACME", total="7.50").to_excel(folder / "labels.xlsx")
    put(folder / "invoice.pdf", pages("PDF", 0, 200))
    for name in "MMBench_DEV_EN", "POPE":
        write_tsv(folder / f"{name}.tsv", BENCHMARKS[name])
    vqav2 = folder / SHARED / "vqav2"
    write_rows(vqav2 / "samples.jsonl", _with_files(vqav2, rows))


def _write_hub_copies(folder, rows):
    own = [{"image": r["image"], "query": r["question"], "label": r["answer"]} for r in rows]
    write_hub(folder / "OWNER/NAME", {"test": own})
    asked = [r | {"question_id": n, "answers": [r["answer"]] * 10} for n, r in enumerate(rows)]
    for name in ("VQAv2", "textvqa"):
        write_hub(folder / "lmms-lab-encoder" / name, {"validation": asked})
    told = [r | {"question_id": f"{n}.jpg", "answer": [r["answer"]]} for n, r in enumerate(rows, 1)]
    write_hub(folder / "lmms-lab-encoder/COCO-Caption2017", {"val": told})


def _write_published(folder, rows):
    for root, prefix in [(folder / "datasets/vqa", "v2_"), (folder / SHARED / "okvqa", "")]:
        entries = [
            {"question_id": n, "image_id": n, "question": row["question"]}
            | {"answers": [{"answer": row["answer"]}] * 10}
            for n, row in enumerate(_with_files(root, rows, "val2014/COCO_val2014_{:012d}.jpg"))
        ]
        content = json.dumps({"questions": entries, "annotations": entries})
        put(root / f"{prefix}OpenEnded_mscoco_val2014_questions.json", content)
        put(root / f"{prefix}mscoco_val2014_annotations.json", content)

    coco = folder / SHARED / "coco_captions"
    entries = [
        {"id": n, "image_id": n, "file_name": row["image"], "caption": row["answer"]}
        for n, row in enumerate(_with_files(coco, rows, "1{}.jpg"))
    ]
    put(coco / "captions_val2017.json", json.dumps({"images": entries, "annotations": entries}))

    cub = folder / SHARED / "cub"
    birds = [row | {"bboxs": row["boxes"]} for row in _with_files(cub, rows)]
    write_rows(cub / "cub_cot_train.jsonl", birds)
