"""Paper A's data sets, with the questions and boxes that Visual-CoT gave them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from eyechart.core.images import ImageSource
from eyechart.core.samples import DataSet, Sample
from eyechart.data import cells
from eyechart.data.published.base import Download, HubSplit, Published, read_json, with_images
from eyechart.data.published.captions import captioned
from eyechart.data.source import EITHER_REQUEST

_BOX_REQUEST = "Please provide the bounding box coordinate of the region"
_GET_QUESTIONS = (
    "Put two things into one folder. The questions: viscot_benchmark/ from "
    "github.com/deepcs233/Visual-CoT (for split=train, metadata/ from the hub's data set "
    "deepcs233/Visual-CoT). The images: cot_image_data/, which `cat cot_images_* | tar x` makes "
    "from that data set's cot_images_tar_split/ (over 100 GB), or just "
)


class _Question(NamedTuple):
    id: str
    image: str
    text: str
    answers: tuple[str, ...]
    boxes: object


def _benchmark_questions(rows: list[dict[str, Any]]) -> Iterator[_Question]:
    for row in rows:
        path, _, box = row["image"][1].partition("###")
        asked, *_, answered = (turn["value"] for turn in row["conversations"])
        text = asked.removeprefix("<image>").partition(_BOX_REQUEST)[0].strip()
        image = path.split("/", 2)[2]  # After cot/FOLDER/.
        yield _Question(str(row["question_id"]), image, text, (answered,), box)


def _training_questions(rows: list[dict[str, Any]]) -> Iterator[_Question]:
    asked: Counter[str] = Counter()
    for row in rows:
        stem = PurePosixPath(row["image"]).stem
        answers = tuple(dict.fromkeys([row["answer"], *row.get("possible_answers", ())]))
        yield _Question(
            f"{stem}_{asked[stem]}", row["image"], row["question"], answers, row["bboxs"]
        )
        asked[stem] += 1


class BoxedQuestions(Published):
    file_name: ClassVar[str]
    image_folders: ClassVar[tuple[str, ...]]

    split: str = Field("val", pattern="^(train|val)$", description="val or train.")

    def from_folder(self, folder: Download) -> list[Sample]:
        if self.split == "train":
            path = folder.require(f"{self.file_name}_cot_train.jsonl")
            questions = list(_training_questions(read_json(path)))
        else:
            path = folder.require(f"benchmark/{self.file_name}.json", f"{self.file_name}.json")
            questions = list(_benchmark_questions(read_json(path)))
        files = folder.images((question.image for question in questions), *self.image_folders)
        return [
            self.wording.question(q.id, files[q.image], q.text, q.answers, {}, cells.boxes(q.boxes))
            for q in questions
        ]


class Cub(BoxedQuestions):
    """CUB-200-2011 birds, with Visual-CoT's yes-or-no questions and boxes."""

    keyword = "cub"
    file_name = "cub"
    image_folders = ("cot/cub", "cub", "CUB_200_2011/images")
    standard_metric = "match"
    standard_instruction = EITHER_REQUEST.format("yes", "no")
    standard_tokens = 16
    download = _GET_QUESTIONS + "CUB_200_2011/ from vision.caltech.edu."


class Sroie(BoxedQuestions):
    """SROIE receipts, with Visual-CoT's questions and boxes."""

    keyword = "sroie"
    file_name = "sroie"
    image_folders = ("cot/sroie", "sroie", "img")
    standard_metric = "match"
    standard_tokens = 128  # A quarter of the answers are whole addresses.
    download = _GET_QUESTIONS + "SROIE's receipts from rrc.cvc.uab.es, as sroie/."


class WithOriginal(BoxedQuestions):
    """A data set that has a task of its own beside Visual-CoT's."""

    questions: Literal["visual_cot", "original"] = Field(
        "visual_cot", description="original gives the data set's own task, which has no boxes."
    )

    @property
    def is_original(self) -> bool:
        return self.questions == "original"

    @property
    def hub_split(self) -> HubSplit | None:
        return super().hub_split if self.is_original else None


class Docvqa(WithOriginal):
    """DocVQA documents, with Visual-CoT's questions and boxes."""

    keyword = "docvqa"
    file_name = "docvqa"
    image_folders = ("cot/docvqa", "docvqa", "documents")
    standard_metric = "anls"
    hub_splits = (HubSplit("val", "lmms-lab-encoder/DocVQA", "validation", "DocVQA"),)
    download = _GET_QUESTIONS + (
        "DocVQA's pages from rrc.cvc.uab.es, as documents/. (questions=original reads DocVQA's "
        "own questions, from the hub or from val_v1.0_withQT.json.)"
    )

    def from_folder(self, folder: Download) -> list[Sample]:
        if not self.is_original:
            return super().from_folder(folder)
        path = folder.require(f"{self.split}_v1.0_withQT.json", f"{self.split}_v1.0.json")
        rows = read_json(path)["data"]
        names = [PurePosixPath(row["image"]).name for row in rows]
        files = folder.images(names, "documents", "spdocvqa_images", *self.image_folders)
        return [self._asked(row, files[name]) for row, name in zip(rows, names, strict=True)]

    def from_hub(self, rows: list[dict[str, Any]]) -> list[Sample]:
        return [self._asked(row, image) for row, image in with_images(rows)]

    def _asked(self, row: dict[str, Any], image: ImageSource) -> Sample:
        types = cells.label(row.get("question_types"))
        columns = {"question_types": types} if types else {}
        answers = tuple(row.get("answers") or ())
        return self.wording.question(
            str(row["questionId"]), image, row["question"], answers, columns
        )


class Textcaps(WithOriginal):
    """TextCaps photographs, with Visual-CoT's questions and boxes."""

    keyword = "textcaps"
    file_name = "textcap"
    image_folders = ("cot/textvqa", "textvqa", "train_images")
    standard_metric = "match"
    hub_splits = (HubSplit("val", "lmms-lab-encoder/TextCaps", "val"),)
    download = _GET_QUESTIONS + (
        "train_images/ from textvqa.org. (questions=original reads TextCaps' own captions, from "
        "the hub or from TextCaps_0.1_val.json.)"
    )

    def data_set(self, name: str, samples: Sequence[Sample], metric: str) -> DataSet:
        return super().data_set(name, samples, "cider" if self.is_original else metric)

    def from_folder(self, folder: Download) -> list[Sample]:
        if not self.is_original:
            return super().from_folder(folder)
        rows = read_json(folder.require(f"TextCaps_0.1_{self.split}.json"))["data"]
        # An image has a row for each caption, and each of them lists them all.
        captions = {row["image_name"]: row["reference_strs"] for row in rows}
        files = folder.images((f"{id}.jpg" for id in captions), "train_images", *self.image_folders)
        return [captioned(self.wording, id, files[f"{id}.jpg"], captions[id]) for id in captions]

    def from_hub(self, rows: list[dict[str, Any]]) -> list[Sample]:
        return [
            captioned(self.wording, row["image_id"], image, row["caption_str"])
            for row, image in with_images(rows)
        ]
