"""Lists a folder of images as a table."""

import os
from collections.abc import Iterator
from pathlib import Path

from eyechart.core.errors import InputError
from eyechart.core.images import ImageFile, pages_of
from eyechart.data.images import has_image_suffix
from eyechart.data.table import Table

_RUN_FILE = "results.sqlite"
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")


def read_folder(folder: Path, table: Table) -> None:
    for number, path in enumerate(_images(folder), 1):
        name = path.relative_to(folder)
        row = {"id": name.as_posix(), "image": f"./{name}", "name": name.stem}
        table.add(number, row | ({"folder": name.parent.as_posix()} if name.parent.name else {}))
    if not table.rows:
        raise InputError(f"There are no images in {folder}.")


def _images(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}.")

    seen: set[str] = set()
    for root, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        # A run inside the folder holds perturbed copies, which are no samples.
        if (real := os.path.realpath(root)) in seen or (seen and _RUN_FILE in files):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(f for f in folders if f[0] != "." and f not in _SYSTEM_FOLDERS)
        paths = (Path(root, name) for name in sorted(files) if name[0] != ".")
        yield from filter(_is_image, paths)


def _is_image(path: Path) -> bool:
    """Uploads are often stored without a suffix."""
    if has_image_suffix(path.name):
        return True
    if (path.suffix[1:].isalpha() and len(path.suffix) <= 6) or not path.is_file():
        return False
    try:
        return bool(pages_of(ImageFile(str(path))))
    except InputError:
        return False
