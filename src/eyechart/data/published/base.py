"""What the published data sets share: a split that is read from a folder or from the hub."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from eyechart.core.errors import InputError
from eyechart.core.images import ImageSource
from eyechart.core.samples import DataSet, Sample
from eyechart.data.images import ImageFinder
from eyechart.data.published.folder import Download
from eyechart.data.source import WORDING_OPTIONS, WordedSource
from eyechart.data.table import CellError


class HubSplit(NamedTuple):
    name: str
    """What `split=` calls it."""
    repo: str
    split: str
    config: str | None = None
    revision: str | None = None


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
