"""Turns what an image cell holds into image sources, and decodes nothing."""

import mimetypes
import os
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from eyechart.core.errors import InputError
from eyechart.core.images import (
    ImageBytes,
    ImageFile,
    ImageLike,
    ImageSource,
    Pixels,
    pages_of,
    pixel_digest,
    to_pixels,
    to_png,
)
from eyechart.core.keys import digest
from eyechart.data import cells
from eyechart.data.embedded import embedded_image, is_embedded
from eyechart.data.table import CellError, StoredImage

_PAGED_SUFFIXES = (".pdf", ".tif", ".tiff")
_PAGED_STARTS = (b"%PDF", b"II*\0", b"MM\0*")
# Beside those that the system knows. Raw files are among them so as to be named, not skipped.
_IMAGE_SUFFIXES = (".pdf", ".heic", ".heif", ".hif", ".webp", ".avif", ".jfif", ".jp2", ".jxl")
_RAW_SUFFIXES = (".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")


def has_image_suffix(name: str) -> bool:
    suffix = os.path.splitext(name)[1].lower()  # noqa: PTH122
    kind = mimetypes.types_map.get(suffix, "")
    return kind.startswith("image/") or suffix in _IMAGE_SUFFIXES or suffix in _RAW_SUFFIXES


class HeldImage(StoredImage):
    """An image inside a table. Equal content makes equal images, and is read only when needed."""

    def __init__(self, name: str, fetch: Callable[[], ImageLike], start: bytes = b"") -> None:
        self._name = name
        self._fetch = fetch
        self.has_pages = start.startswith(_PAGED_STARTS)

    @property
    def name(self) -> str:
        return self._name

    def read(self) -> bytes:
        image = self._fetch()
        return image if isinstance(image, bytes) else to_png(self._pixels(image))

    @cached_property
    def key(self) -> str:
        image = self._fetch()
        return digest(image) if isinstance(image, bytes) else pixel_digest(self._pixels(image))

    def _pixels(self, image: ImageLike) -> Pixels:
        try:
            return to_pixels(image)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the image in {self.name}: {error}") from error

    def __eq__(self, other: object) -> bool:
        return isinstance(other, HeldImage) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __reduce__(self) -> tuple[object, ...]:
        # Another process gets this one image, not the table around it.
        return HeldImage, (self.name, ImageBytes(self.name, self.read()).read), {"key": self.key}


class ImageFinder:
    """Finds the images of one table. Each path is looked up once."""

    def __init__(self, folder: Path, table_file: str = "") -> None:
        self._folder = folder
        self._table_file = table_file
        self._files: dict[str, ImageFile] = {}
        self._keys: dict[ImageSource, str] = {}
        self._objects: dict[int, HeldImage] = {}
        self._pages: dict[ImageSource, tuple[ImageSource, ...]] = {}

    def find_all(self, value: object, name: str) -> list[ImageSource]:
        """The images of a cell that holds none, one or a list."""
        if isinstance(value, str) and value in self._files:
            return [self._files[value]]
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            value = value.tolist()
        if isinstance(value, str) and value.lstrip().startswith("[") and value.rstrip()[-1] == "]":
            value = cells.listed(value)
        listed = value if isinstance(value, list | tuple) else [value]
        return [self.find(item, name) for item in listed if not cells.is_blank(item)]

    def find(self, value: object, name: str) -> ImageSource:
        if isinstance(value, Mapping):
            value = value.get("bytes") or value.get("path")
        if isinstance(value, CellError):
            raise value
        if cells.is_blank(value):
            raise CellError("it is empty")
        if isinstance(value, StoredImage):
            return self._paged(value, value.has_pages)
        if isinstance(value, str) and is_embedded(value.strip()):
            found, has_pages = embedded_image(value.strip(), name, self._table_file)
            if not isinstance(found, bytes):
                return self._paged(found, has_pages)
            value = found
        if isinstance(value, str | os.PathLike):
            return self._file(cells.text(os.fspath(value)))
        if isinstance(value, bytes | Image.Image | np.ndarray):
            return self.find(self._object(value, name), name)
        raise CellError(f"expected a path or an image, but found {value!r:.60}")

    def pages(self, image: ImageSource) -> tuple[ImageSource, ...]:
        # Looking up a held image would hash its content.
        if isinstance(image, StoredImage) and not image.has_pages:
            return (image,)
        return self._pages.get(image, (image,))

    def key(self, image: ImageSource) -> str:
        """Tells images apart, and stays the same when the data is moved."""
        if isinstance(image, HeldImage):
            return image.key
        if image not in self._keys:
            self._keys[image] = digest(image.read())
        return self._keys[image]

    def _paged(self, image: ImageSource, has_pages: bool) -> ImageSource:
        if has_pages and image not in self._pages:
            try:
                self._pages[image] = pages_of(image)
            except InputError as error:
                raise CellError(str(error)) from error
        return image

    def _file(self, written: str) -> ImageFile:
        if written not in self._files:
            if "://" in written:
                raise CellError(f"{written:.100} is a URL; download the image and give its path")
            relative = str(PurePosixPath(written.replace("\\", "/")))
            path = os.path.abspath(self._folder / os.path.expanduser(relative))  # noqa: PTH100, PTH111
            if not os.path.isfile(path):  # noqa: PTH113
                several = any(mark in written for mark in ",;|\n")
                fix = 'write several as ["a.jpg", "b.jpg"]' if several else "add root=DIR"
                raise CellError(f"there is no file {path:.300}; correct it, or {fix}")
            file = ImageFile(path)
            self._paged(file, path.lower().endswith(_PAGED_SUFFIXES))
            self._files[written] = file
            self._keys.setdefault(file, relative)
        return self._files[written]

    def _object(self, image: ImageLike, name: str) -> HeldImage:
        start = image[:4] if isinstance(image, bytes) else b""
        return self._objects.setdefault(id(image), HeldImage(name, lambda: image, start))
