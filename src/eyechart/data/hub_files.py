"""Reads a split on the hub, and keeps what it has read for use without a network.

Of Parquet files, the text is downloaded at once, and images only when they are needed.
"""

import glob
import json
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import datasets
import httpx2
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from huggingface_hub import HfApi, HfFileSystem, is_offline_mode
from huggingface_hub.errors import OfflineModeIsEnabled

from eyechart.core.errors import InputError, unknown_name
from eyechart.core.keys import key_of
from eyechart.data.arrow import explained, rows_of, values_of
from eyechart.data.table import StoredImage, check_row_count

_EVALUATION_SPLITS = ("validation", "val", "test")
_DOWNLOADS = 8
# The bytes of an image, or of each image in a list, as `datasets` writes them.
_IMAGE_BYTES = re.compile(r"([^.]+)(?:\.list\.\w+)?\.bytes")


def hub_rows(
    repo: str, config: str | None, split: str | None, revision: str | None
) -> list[dict[str, Any]]:
    """One split. The others are not downloaded."""
    with explained(f"Cannot load the data set {repo} from the hub"):
        if Path(repo).is_dir():
            return list(rows_of(_whole(*_locate(repo, config, split, revision)), repo))
        listing = _listing(repo, config, split, revision)
        if "arrow" in listing:
            parts = [datasets.Dataset.from_file(file) for file in listing["arrow"]]
            return list(rows_of(datasets.concatenate_datasets(parts), repo))
        features = datasets.Features.from_dict(listing["features"])
        shards = [ParquetShard(url, _cache() / key_of(url)) for url in listing["parquet"]]
        with ThreadPoolExecutor(_DOWNLOADS) as pool:
            check_row_count(sum(pool.map(lambda shard: shard.metadata().num_rows, shards)), repo)
            return list(chain.from_iterable(pool.map(lambda shard: shard.rows(features), shards)))


def _cache() -> Path:
    return Path(datasets.config.HF_DATASETS_CACHE, "eyechart")


def _listing(repo: str, config: str | None, split: str | None, revision: str | None) -> Any:
    """The split's files at the hub's present commit, or else at the last one that was seen."""
    kept = _cache() / f"{key_of(repo, config, split, revision)}.json"
    last = json.loads(kept.read_text()) if kept.exists() else None
    try:
        commit = HfApi().dataset_info(repo, revision=revision, timeout=10, expand=["sha"]).sha
    except (OfflineModeIsEnabled, httpx2.TransportError) as error:
        if last:
            return last
        cause = "HF_HUB_OFFLINE is set" if is_offline_mode() else f"it cannot be reached ({error})"
        raise ConnectionError(f"{cause}, and this split has not been loaded before.") from None
    if last and last["commit"] == commit and all(Path(f).exists() for f in last.get("arrow", ())):
        return last
    builder, load, name = _locate(repo, config, split, revision)
    urls = list(builder.config.data_files[name])
    is_plain = not any(getattr(builder.config, each, None) for each in ("columns", "filters"))
    listing: dict[str, object]
    if is_plain and all(re.fullmatch(r"hf://.*@[0-9a-f]{40}/.*\.parquet", url) for url in urls):
        listing = {
            "parquet": urls,
            "features": (builder.info.features or datasets.Features()).to_dict(),
        }
    else:
        listing = {"arrow": [file["filename"] for file in _whole(builder, load, name).cache_files]}
    with _replacing(kept) as draft:
        draft.write_text(json.dumps(listing | {"commit": commit}))
    return listing


def _locate(
    repo: str, config: str | None, split: str | None, revision: str | None
) -> tuple[Any, Callable[..., Any], str]:
    builder = datasets.load_dataset_builder(repo, config, revision=revision)
    if not (files := builder.config.data_files):  # `datasets` has turned to its own cache.
        raise ConnectionError("the hub cannot be reached.")
    split = split or _default_split(repo, [str(name) for name in files])
    if split not in files:
        raise InputError(f"{repo}: {unknown_name('split', split, map(str, files))}")
    return builder, partial(datasets.load_dataset, repo, config, revision=revision), split


def _whole(builder: Any, load: Callable[..., Any], split: str) -> Any:
    return load(
        data_files={split: [glob.escape(file) for file in builder.config.data_files[split]]},
        split=split,
        verification_mode="no_checks",  # It would look for the other splits.
    )


def _default_split(repo: str, splits: Sequence[str]) -> str:
    candidates = [split for split in splits if split in _EVALUATION_SPLITS] or splits
    if len(candidates) != 1:
        raise InputError(f"{repo} has the splits {', '.join(splits)}. Choose one with split=NAME.")
    return candidates[0]


@dataclass(frozen=True)
class ParquetShard:
    url: str
    """Names a commit, so what is kept of it never goes stale."""
    folder: Path

    def metadata(self) -> Any:
        def fetch(file: Any, draft: Path) -> None:
            pq.read_metadata(file).write_metadata_file(draft)

        return pq.read_metadata(self._kept("footer", fetch))

    def rows(self, features: Any) -> list[dict[str, Any]]:
        metadata = self.metadata()
        leaves = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
        # An image's `path` is read with the text, and shows whether the image is there.
        later = {
            leaf: found[1]
            for leaf in leaves
            if (found := _IMAGE_BYTES.fullmatch(leaf)) and f"{leaf[:-5]}path" in leaves
        }
        table = self._columns("text", [leaf for leaf in leaves if leaf not in later], None)
        features = features or datasets.Features.from_arrow_schema(
            metadata.schema.to_arrow_schema()
        )
        names = table.column_names
        columns = {name: values_of(table[name], features.get(name), self.url) for name in names}
        sizes = (metadata.row_group(at).num_rows for at in range(metadata.num_row_groups))
        places = [(group, row) for group, size in enumerate(sizes) for row in range(size)]
        for name in later.values():
            cells = zip(columns[name], places, strict=True)
            columns[name] = [self._images(cell, name, *place) for cell, place in cells]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _images(self, cell: object, column: str, group: int, row: int) -> object:
        if isinstance(cell, list):
            return [each and HubImage(self, column, group, row, at) for at, each in enumerate(cell)]
        return cell and HubImage(self, column, group, row, None)

    def cell(self, column: str, group: int, row: int) -> Any:
        """Parquet can be read no finer than one column of a group of rows."""
        return self._columns(f"{key_of(column)}-{group}", [column], group)[column][row].as_py()

    def _columns(self, name: str, columns: list[str], group: int | None) -> Any:
        def fetch(file: Any, draft: Path) -> None:
            opened = pq.ParquetFile(file, metadata=self.metadata(), pre_buffer=True)
            groups = range(opened.num_row_groups) if group is None else [group]
            table = opened.read_row_groups(groups, columns)
            with pa.ipc.new_file(str(draft), table.schema) as writer:
                writer.write_table(table)

        return pa.ipc.open_file(pa.memory_map(str(self._kept(name, fetch)))).read_all()

    def _kept(self, name: str, fetch: Callable[[Any, Path], None]) -> Path:
        path = self.folder / name
        if not path.exists():
            if is_offline_mode():
                raise ConnectionError(
                    "it has not been downloaded, and HF_HUB_OFFLINE is set. Run the same command "
                    "once with a network; --dry-run is enough."
                )
            with _replacing(path) as draft:
                if not path.exists():  # Another worker may have been first.
                    with HfFileSystem().open(self.url, cache_type="none") as file:
                        fetch(file, draft)
        return path


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    """A draft that takes the file's place once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".part")
    with FileLock(path.with_suffix(".lock")):
        draft.unlink(missing_ok=True)
        yield draft
        if draft.exists():
            draft.replace(path)


@dataclass(frozen=True, slots=True)
class HubImage(StoredImage):
    shard: ParquetShard
    column: str
    group: int
    row: int
    item: int | None

    @property
    def name(self) -> str:
        file = self.shard.url.rpartition("/")[2]
        return f"{self.column} in row {self.row + 1} of group {self.group + 1} of {file}"

    def read(self) -> bytes:
        with explained(f"Cannot read the {self.name}"):
            cell = self.shard.cell(self.column, self.group, self.row)
            image = cell if self.item is None else cell[self.item]
            return image["bytes"] or Path(image["path"]).read_bytes()
