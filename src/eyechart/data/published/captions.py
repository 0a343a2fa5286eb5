"""The caption data sets: COCO and Flickr30k."""

from collections import defaultdict
from pathlib import PurePosixPath
from typing import Any

from pydantic import Field

from eyechart.core.images import ImageSource
from eyechart.core.samples import Sample
from eyechart.data.published.base import Download, HubSplit, Published, read_json, with_images
from eyechart.data.source import SampleMaker

_KARPATHY = "karpathy_"


def captioned(wording: SampleMaker, id: str, image: ImageSource, captions: list[str]) -> Sample:
    return wording.caption(id, image, tuple(caption.strip() for caption in captions), {})


class Captions(Published):
    standard_metric = "cider"

    def _id(self, file_name: str) -> str:
        return PurePosixPath(file_name).stem

    def _with_files(
        self, captions: dict[str, list[str]], folder: Download, *usual: str
    ) -> list[Sample]:
        files = folder.images(captions, *usual)
        return [captioned(self.wording, self._id(n), files[n], captions[n]) for n in captions]


def _karpathy(content: Any, split: str) -> dict[str, list[str]]:
    return {
        image["filename"]: [sentence["raw"] for sentence in image["sentences"]]
        for image in content["images"]
        if image["split"] == split
    }


class Coco(Captions):
    """COCO Captions: five captions for each photograph."""

    keyword = "coco"
    hub_splits = (
        HubSplit("val2014", "lmms-lab-encoder/COCO-Caption", "val"),
        HubSplit("val2017", "lmms-lab-encoder/COCO-Caption2017", "val"),
    )
    download = (
        "Unpack the split's annotations and images (val2017/) from cocodataset.org into one "
        "folder. Karpathy's splits need val2014/, and dataset_coco.json from "
        "cs.stanford.edu/people/karpathy/deepimagesent."
    )

    split: str = Field(
        "val2017",
        pattern=r"^((train|val)201[47]|karpathy_(val|test))$",
        description="val2017, val2014, train2017, train2014, karpathy_val or karpathy_test.",
    )

    def _id(self, file_name: str) -> str:
        return super()._id(file_name).rpartition("_")[2].lstrip("0")

    def from_folder(self, folder: Download) -> list[Sample]:
        if self.split.startswith(_KARPATHY):
            content = read_json(folder.require("dataset_coco.json", "karpathy_coco.json"))
            part = self.split.removeprefix(_KARPATHY)
            return self._with_files(_karpathy(content, part), folder, "val2014")
        content = read_json(folder.require(f"captions_{self.split}.json"))
        by_image = defaultdict(list)
        for annotation in content["annotations"]:
            by_image[annotation["image_id"]].append(annotation["caption"])
        captions = {image["file_name"]: by_image[image["id"]] for image in content["images"]}
        return self._with_files(captions, folder, self.split)

    def from_hub(self, rows: list[dict[str, Any]]) -> list[Sample]:
        return [
            captioned(self.wording, self._id(row["question_id"]), image, row["answer"])
            for row, image in with_images(rows)
        ]


class Flickr30k(Captions):
    """Flickr30k: five captions for each photograph, in Karpathy's splits."""

    keyword = "flickr30k"
    # This copy keeps every image under `test`, and says in a column which split it belongs to.
    hub_splits = tuple(
        HubSplit(name, "nlphuji/flickr30k", "test", revision="refs/convert/parquet")
        for name in ("train", "val", "test")
    )
    download = (
        "Request flickr30k-images/ at shannon.cs.illinois.edu/DenotationGraph, and put it into "
        "one folder with dataset_flickr30k.json from cs.stanford.edu/people/karpathy/deepimagesent."
    )

    split: str = Field("test", pattern="^(train|val|test)$", description="test, val or train.")

    def from_folder(self, folder: Download) -> list[Sample]:
        content = read_json(
            folder.require("dataset_flickr30k.json", f"flickr30k_{self.split}.json")
        )
        if isinstance(content, dict):
            captions = _karpathy(content, self.split)
        else:  # ALBEF's conversion, whose training file has a row for each caption.
            captions = defaultdict(list)
            for row in content:
                texts = [row["caption"]] if isinstance(row["caption"], str) else row["caption"]
                captions[PurePosixPath(row["image"]).name] += texts
        return self._with_files(captions, folder, "flickr30k-images", "flickr30k_images")

    def from_hub(self, rows: list[dict[str, Any]]) -> list[Sample]:
        return [
            captioned(self.wording, self._id(row["filename"]), image, row["caption"])
            for row, image in with_images([row for row in rows if row["split"] == self.split])
        ]
