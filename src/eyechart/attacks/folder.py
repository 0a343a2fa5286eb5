"""Attack images that another tool made."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

from PIL import Image
from pydantic import Field

from eyechart.core.errors import InputError
from eyechart.core.images import ImageFile, Pixels
from eyechart.core.perturbations import Context, Perturbation
from eyechart.core.samples import Sample
from eyechart.core.threats import Budget, Linf


class SuppliedImages(Perturbation):
    """Images that another tool made, each named after a sample's id or its image file."""

    keyword = "folder"
    kind = "attack"
    scope = "image"
    main = "path"

    path: str = Field(min_length=1, description="The folder, searched with its subfolders.")
    eps: Budget | None = Field(None, description="The budget that the audit holds them to.")

    @property
    def threat(self) -> Linf | None:
        return None if self.eps is None else Linf(self.eps)

    def supplied(self, sample: Sample) -> ImageFile:
        return ImageFile(self._index.find(sample))

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        assert context.supplied is not None
        return replace(sample, image=context.supplied)

    @cached_property
    def _index(self) -> "_Index":
        return _Index(self.path)

    def __getstate__(self) -> dict[Any, Any]:
        # Each work unit carries this component, and is told its files.
        state = super().__getstate__()
        return state | {"__dict__": {k: v for k, v in state["__dict__"].items() if k != "_index"}}


class _Index:
    def __init__(self, path: str) -> None:
        self._folder = Path(path)
        if not self._folder.is_dir():
            raise InputError(f"{path} is no folder. Give the one that holds the images.")
        formats = Image.registered_extensions()
        self._files: dict[str, list[Path]] = defaultdict(list)
        for file in sorted(self._folder.rglob("*")):
            if formats.get(file.suffix.lower()) in Image.OPEN:
                self._files[file.stem].append(file)
        self._clean_of: dict[Path, str] = {}

    def find(self, sample: Sample) -> str:
        names = list(dict.fromkeys([sample.id, PurePath(sample.image.name).stem]))
        files = [file for name in names for file in self._files.get(name, ())]
        if not files:
            raise InputError(
                f"The folder {self._folder} has no image for the sample '{sample.id}'. "
                f"Name it {' or '.join(f'{name}.png' for name in names)}."
            )
        if len(files) > 1:
            raise InputError(
                f"Both {files[0]} and {files[1]} match the sample '{sample.id}', by its id or its "
                "image's name. Keep one, or give the samples ids that no image has as its name."
            )
        if (other := self._clean_of.setdefault(files[0], sample.image.name)) != sample.image.name:
            raise InputError(
                f"{files[0]} matches two images, {other} and {sample.image.name}. Give each "
                "sample an id of its own, and name the files after those."
            )
        return str(files[0])
