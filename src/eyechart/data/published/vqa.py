"""The data sets with ten answers a question: VQAv2, OK-VQA, TextVQA and VizWiz."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from eyechart.core.images import ImageSource
from eyechart.core.samples import SHORT_ANSWER, Sample
from eyechart.data.published.base import Download, HubSplit, Published, read_json, with_images

_MAY_BE_UNANSWERABLE = (
    "\nWhen the provided information is insufficient, respond with 'Unanswerable'." + SHORT_ANSWER
)
_COLUMNS = ("question_type", "answer_type", "answerable", "category")

Entry = dict[str, Any]


def _answer_text(entry: Entry) -> Any:
    """Keeps only an answer's text while parsing: VQAv2 has two million of these objects."""
    answer = entry.get("answer")
    return entry if answer is None else sys.intern(answer)


def _joined(questions: Path, annotations: Path) -> list[Entry]:
    by_id = {a["question_id"]: a for a in read_json(annotations, _answer_text)["annotations"]}
    entries: list[Entry] = read_json(questions)["questions"]
    for entry in entries:
        entry.update(by_id.pop(entry["question_id"], ()))
    return entries


class TenAnswers(Published):
    standard_metric = "vqa"

    def from_hub(self, rows: list[Entry]) -> list[Sample]:
        for row in rows:
            answers = row["answers"] or ()
            row["answers"] = [a if isinstance(a, str) else a["answer"] for a in answers]
        return self._samples(rows, [image for _, image in with_images(rows)])

    def _with_files(
        self, entries: list[Entry], names: list[str], folder: Download, *usual: str
    ) -> list[Sample]:
        files = folder.images(names, *usual)
        return self._samples(entries, [files[name] for name in names])

    def _samples(self, entries: list[Entry], images: list[ImageSource]) -> list[Sample]:
        question = self.wording.question
        present = [name for name in _COLUMNS if entries and name in entries[0]]
        shared: dict[tuple[object, ...], Mapping[str, str]] = {}

        def columns(entry: Entry) -> Mapping[str, str]:
            values = tuple(map(entry.get, present))
            if values not in shared:
                shared[values] = dict(zip(present, map(str, values), strict=True))
            return shared[values]

        return [
            question(
                str(e["question_id"]), image, e["question"], tuple(e.get("answers", ())), columns(e)
            )
            for e, image in zip(entries, images, strict=True)
        ]

    def _converted(self, folder: Download) -> list[Entry] | None:
        """TextVQA and VizWiz are often kept in VQA's layout, as OpenFlamingo converted them."""
        questions = folder.find(f"{self.split}_questions_vqa_format.json")
        if questions is None:
            return None
        return _joined(questions, folder.require(f"{self.split}_annotations_vqa_format.json"))


class OnCoco(TenAnswers):
    file_prefix: ClassVar[str] = ""

    def from_folder(self, folder: Download) -> list[Sample]:
        part = f"{self.split.removesuffix('2014')}2014"
        if self.split.startswith("test"):  # Its answers are not published.
            part = f"{self.split.removesuffix('2015').replace('testdev', 'test-dev')}2015"
        questions = folder.require(f"{self.file_prefix}OpenEnded_mscoco_{part}_questions.json")
        if part.startswith("test"):
            entries, part = read_json(questions)["questions"], "test2015"
        else:
            annotations = folder.require(f"{self.file_prefix}mscoco_{part}_annotations.json")
            entries = _joined(questions, annotations)
        names = [f"COCO_{part}_{entry['image_id']:012d}.jpg" for entry in entries]
        return self._with_files(entries, names, folder, part)


class Vqav2(OnCoco):
    """VQAv2: open questions on COCO's photographs."""

    keyword = "vqav2"
    file_prefix = "v2_"
    standard_tokens = 16
    hub_splits = (HubSplit("val", "lmms-lab-encoder/VQAv2", "validation"),)
    download = (
        "Unpack the split's questions and annotations from visualqa.org, and its images "
        "(val2014/) from cocodataset.org, into one folder."
    )


class Okvqa(OnCoco):
    """OK-VQA: questions that need outside knowledge."""

    keyword = "okvqa"
    standard_instruction = _MAY_BE_UNANSWERABLE
    hub_splits = (HubSplit("val", "lmms-lab-encoder/OK-VQA", "val2014"),)
    download = (
        "Unpack the split's questions and annotations from okvqa.allenai.org, and its images "
        "(val2014/) from cocodataset.org, into one folder."
    )


class Textvqa(TenAnswers):
    """TextVQA: questions on the text in photographs."""

    keyword = "textvqa"
    hub_splits = (
        HubSplit("val", "lmms-lab-encoder/textvqa", "validation"),
        HubSplit("train", "lmms-lab-encoder/textvqa", "train"),
    )
    download = (
        "Put TextVQA_0.5.1_val.json and train_images/ (which holds the validation images too) "
        "from textvqa.org into one folder."
    )

    def from_folder(self, folder: Download) -> list[Sample]:
        official = f"TextVQA_0.5.1_{self.split}.json"
        entries = None if folder.find(official) else self._converted(folder)
        entries = entries or read_json(folder.require(official))["data"]
        names = [f"{entry['image_id']}.jpg" for entry in entries]
        return self._with_files(entries, names, folder, "train_images", "test_images")


class Vizwiz(TenAnswers):
    """VizWiz: blind people's questions on their own photographs."""

    keyword = "vizwiz"
    standard_instruction = _MAY_BE_UNANSWERABLE
    hub_splits = (HubSplit("val", "lmms-lab-encoder/VizWiz-VQA", "val"),)
    download = (
        "Unpack the VQA annotations (val.json) and images (val/) from vizwiz.org into one folder."
    )

    def from_folder(self, folder: Download) -> list[Sample]:
        official = f"{self.split}.json"
        entries = None if folder.find(official) else self._converted(folder)
        entries = entries or read_json(folder.require(official), _answer_text)
        names = [entry.get("image") or entry["image_id"] for entry in entries]
        for entry, name in zip(entries, names, strict=True):
            entry["question_id"] = Path(name).stem
        return self._with_files(entries, names, folder, self.split)
