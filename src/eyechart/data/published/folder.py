"""Finds a data set's files in the folder where its archives were unpacked."""

import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from eyechart.core.errors import InputError
from eyechart.core.images import ImageFile

# Archives unpack into folders of their own, such as annotations/.
_DEPTHS = ("", "*/", "*/*/")
_IMAGES_PROBED = 100


class Download:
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


def read_json(path: Path, hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    """The file's content; a list of values for JSON lines."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            if path.suffix == ".jsonl":
                return [json.loads(line) for line in file if line.strip()]
            return json.load(file, object_hook=hook)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path}: {error}. Download it again.") from error
