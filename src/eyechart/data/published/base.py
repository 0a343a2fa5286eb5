"""What the published data sets share: a split that is read from a folder or from the hub."""

import json
import os
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from eyechart.core.errors import InputError
from eyechart.core.images import ImageFile, ImageSource
from eyechart.core.samples import DataSet, Sample
from eyechart.data.images import ImageFinder
from eyechart.data.source import WORDING_OPTIONS, WordedSource
from eyechart.data.table import CellError

# Archives unpack into folders of their own, such as annotations/.
_DEPTHS = ("", "*/", "*/*/")
_IMAGES_PROBED = 100


class HubSplit(NamedTuple):
    name: str
    """What `split=` calls it."""
    repo: str
    split: str
    config: str | None = None
    revision: str | None = None


class Download:
    """Finds a data set's files in the folder where its archives were unpacked."""

    def __init__(self, root: Path, images: str | None, download: str) -> None:
        if not root.is_dir():
            raise InputError(f"There is no folder {root}. {download}")
        self._root = Path(os.path.abspath(root))  # noqa: PTH100
        self._images = images
        self._download = download

    def find(self, *patterns: str) -> Path | None:
        """The shallowest match of the first pattern that has one."""
        for pattern in patterns:
            for depth in _DEPTHS:
                found = sorted(self._root.glob(depth + pattern))
                if len(found) > 1:
                    listed = " and ".join(str(path.relative_to(self._root)) for path in found)
                    raise InputError(f"{self._root} holds {listed}. Choose with root= or split=.")
                if found:
                    return found[0]
        return None

    def require(self, *patterns: str) -> Path:
        if found := self.find(*patterns):
            return found
        present = sorted(
            path.name for depth in _DEPTHS[:2] for path in self._root.glob(f"{depth}*.json*")
        )
        held = f"It holds {', '.join(present[:8])}; split= picks a split. " if present else ""
        raise InputError(f"There is no {patterns[0]} in {self._root}. {held}{self._download}")

    def images(self, names: Iterable[str], *usual: str) -> dict[str, ImageFile]:
        """Each name's file, in the first of the usual folders that holds such images."""
        distinct = list(dict.fromkeys(names))
        folder = self._image_folder(distinct[:_IMAGES_PROBED], usual) if distinct else self._root
        return {name: ImageFile(f"{folder}{os.sep}{name}") for name in distinct}

    def _image_folder(self, names: Sequence[str], usual: Sequence[str]) -> Path:
        candidates: Iterable[Path]
        if self._images:
            candidates = [self._root / Path(self._images).expanduser()]
        else:
            patterns = (depth + name for depth in _DEPTHS for name in (*usual, "images", "."))
            candidates = (
                folder
                for pattern in patterns
                for folder in (sorted(self._root.glob(pattern)) if pattern != "." else [self._root])
            )
        for folder in candidates:
            if any((folder / name).is_file() for name in names):
                return folder
        raise InputError(
            f"There is no {names[0]} in {self._root / (self._images or usual[0])}. "
            f"{self._download} If the images are elsewhere, add images=DIR."
        )


class Published(WordedSource):
    standard_metric: ClassVar[str]
    download: ClassVar[str]
    """What to get, and where to put it."""
    hub_splits: ClassVar[tuple[HubSplit, ...]] = ()

    root: str | None = Field(None, description="The folder with its files. Without it: the hub.")
    split: str = Field("val", pattern=r"^\w+$", description="The split.")
    images: str | None = Field(None, description="The images' folder, if not in its usual place.")
    repo: str | None = Field(
        None, description="Another hub id, or a folder, with the same columns."
    )

    @abstractmethod
    def from_folder(self, folder: Download) -> list[Sample]: ...

    def from_hub(self, rows: list[dict[str, Any]]) -> list[Sample]:
        raise NotImplementedError

    @property
    def hub_split(self) -> HubSplit | None:
        return next((hub for hub in self.hub_splits if hub.name == self.split), None)

    def load(self) -> DataSet:
        try:
            samples = self._read()
        except (LookupError, TypeError, AttributeError, CellError) as error:
            raise InputError(
                f"The files of {self.spec} are not in the expected layout "
                f"({type(error).__name__}: {error}). {self.download}"
            ) from error
        if len({sample.id for sample in samples}) < len(samples):
            ((repeated, _),) = Counter(sample.id for sample in samples).most_common(1)
            raise InputError(f"{self.spec} has the id {repeated} twice. {self.download}")
        if 0 < (unanswered := sum(not sample.answers for sample in samples)) < len(samples):
            raise InputError(
                f"{self.spec} has no answers for {unanswered:,} samples. {self.download}"
            )
        hidden = ("name", "metric", "root", "images", "repo", *WORDING_OPTIONS)
        return self.data_set(self.spec_without(*hidden), samples, self.standard_metric)

    def _read(self) -> list[Sample]:
        if self.root is None:
            if self.images:
                raise InputError(f"{self.keyword}: images= needs root=DIR. {self.download}")
            return self.from_hub(self._hub_rows())
        if self.repo:
            raise InputError(f"{self.keyword}: give root= or repo=, not both.")
        return self.from_folder(Download(Path(self.root), self.images, self.download))

    def _hub_rows(self) -> list[dict[str, Any]]:
        by_hand = f"{self.download} Then give {self.keyword}:root=DIR."
        if (hub := self.hub_split) is None:
            raise InputError(
                f"The {self.split} split of {self.keyword} needs a manual download. {by_hand}"
            )
        from eyechart.data.hub_files import hub_rows

        repo, revision = (self.repo, None) if self.repo else (hub.repo, hub.revision)
        try:
            return hub_rows(repo, hub.config, hub.split, revision)
        except InputError as error:
            raise InputError(f"{error}\nTo do without the hub: {by_hand}") from error


def with_images(rows: list[dict[str, Any]]) -> Iterator[tuple[dict[str, Any], ImageSource]]:
    finder = ImageFinder(Path())
    return ((row, finder.find(row["image"], "the hub's copy")) for row in rows)


def read_json(path: Path, hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """The file's content; a list of values for JSON lines."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            if path.suffix == ".jsonl":
                return [json.loads(line) for line in file if line.strip()]
            return json.load(file, object_hook=hook)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}. Download it again.") from error
