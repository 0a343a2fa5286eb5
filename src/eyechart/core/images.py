"""The one place where images become 8-bit RGB arrays, and go back to files."""

import io
import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

from eyechart.core import pdf
from eyechart.core.errors import InputError
from eyechart.core.image_checks import check_whole
from eyechart.core.image_modes import to_rgb
from eyechart.core.keys import digest
from eyechart.core.limits import MAX_IMAGE_BYTES, MAX_IMAGE_PIXELS, MAX_SAMPLE_IMAGES

Pixels: TypeAlias = NDArray[np.uint8]
"""Height × width × 3, RGB. Never modified in place: the clean image is shared."""

ImageLike: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | NDArray[np.generic]

_UPRIGHT_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)
# The further frames of other formats are layers, depth maps or smaller copies.
_SEQUENCES = ("GIF", "PNG", "WEBP", "AVIF", "HEIF", "DCX")
_SUBFILE_TYPE, _NO_PAGE = 254, 0b101
_PAST_LIMIT = f"it is past the limit of {MAX_IMAGE_PIXELS:,} pixels. Scale it down."


def to_pixels(image: ImageLike, name: str = "") -> Pixels:
    """What an image viewer shows: upright, 8-bit RGB, transparent parts on white."""
    if isinstance(image, np.ndarray):
        return _array_pixels(image)
    if isinstance(image, Image.Image):
        with _reading(name):
            if not image.tell():  # Any other frame was chosen by the caller.
                _check_single(image)
            return _viewed(image)
    if not isinstance(image, bytes):
        name = name or os.fspath(image)
        image = ImageFile(os.fspath(image)).read()
    with _reading(name), _open_single(image) as opened:
        return _viewed(opened)


def image_size(encoded: bytes, name: str) -> tuple[int, int]:
    """The upright width and height. Raises InputError for all that `to_pixels` would refuse."""
    with _reading(name), _open_single(encoded) as opened:
        _check_size(*opened.size)
        width, height = opened.size
        is_sideways = _orientation(opened) in _SIDEWAYS
        check_whole(opened, encoded)
        return (height, width) if is_sideways else (width, height)


def pages_of(source: "ImageSource") -> tuple["ImageSource", ...]:
    """The pages of a PDF or a TIFF. Any other image is its own only page."""
    with _reading(source.name), _stream(source) as file:
        if pdf.is_pdf(file):
            places: Sequence[int] = range(pdf.page_count(file))
        else:
            with _open(file) as opened:
                places = _page_frames(opened) if opened.format == "TIFF" else [0]
            if len(places) == 1:
                return (source,)
        if len(places) > MAX_SAMPLE_IMAGES:
            raise InputError(f"it is past the limit of {MAX_SAMPLE_IMAGES} pages. Split it.")
        return tuple(DocumentPage(source, place) for place in places)


def _stream(source: "ImageSource") -> BinaryIO:
    return source.open() if isinstance(source, ImageFile) else io.BytesIO(source.read())


def _open(file: BinaryIO) -> Image.Image:
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        from pillow_heif import register_heif_opener

        register_heif_opener()
        return Image.open(file)


def _open_single(encoded: bytes) -> Image.Image:
    file = io.BytesIO(encoded)
    if pdf.is_pdf(file):
        _check_one_page(pdf.page_count(file))
        return pdf.rendered(file, 0, _check_size)
    opened = _open(file)
    _check_single(opened)
    return opened


def _check_single(image: Image.Image) -> None:
    if image.format == "TIFF":
        _check_one_page(len(_page_frames(image)))
    elif image.format in _SEQUENCES and getattr(image, "is_animated", False):
        raise InputError("it holds several frames. Save the one that is meant as PNG or JPEG.")


def _check_one_page(count: int) -> None:
    if count > 1:
        raise InputError(
            "it has several pages, and one image is needed here. Save the page that is meant as "
            "PNG. A data set shows every page of a file that ends in .pdf or .tif."
        )


def _page_frames(tiff: Any) -> list[int]:
    """Without previews and masks, and no further than one past the limit."""
    frames = [0]
    if tiff.is_animated:
        later = enumerate(ImageSequence.Iterator(tiff))
        pages = (at for at, _ in later if at and not tiff.tag_v2.get(_SUBFILE_TYPE, 0) & _NO_PAGE)
        frames += islice(pages, MAX_SAMPLE_IMAGES)
        tiff.seek(0)
    return frames


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """Turn Pillow's failures into an InputError that names the image."""
    start = f"Cannot read the image {name}".rstrip()
    try:
        # Pillow warns from 89 megapixels on, which is below our own limit.
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            yield
    except MemoryError:
        raise
    except InputError as error:
        named = str(error).startswith("Cannot read the image")
        raise (error if named else InputError(f"{start}: {error}")) from None
    except Image.DecompressionBombError as error:
        raise InputError(f"{start}: {_PAST_LIMIT}") from error
    except UnidentifiedImageError as error:
        raise InputError(
            f"{start}: it is damaged, or not an image in a known format. Save it as PNG or JPEG."
        ) from error
    except Exception as error:  # Decoders raise anything from SyntaxError to struct.error.
        raise InputError(f"{start}: it is damaged ({error}). Replace the file.") from error


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(f"at {width}×{height}, {_PAST_LIMIT}")
    if not width * height:
        raise InputError(f"at {width}×{height}, it has no pixels.")


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself.
        return 1
    try:
        # PNG's own getexif decodes the whole image, to find tags that viewers ignore.
        return int(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, TypeError, ValueError, struct.error):
        return 1  # Viewers show an image with broken tags as it is stored.


def _viewed(image: Image.Image) -> Pixels:
    _check_size(*image.size)
    turn = _UPRIGHT_BY_ORIENTATION.get(_orientation(image))
    image = to_rgb(image)
    return np.asarray(image if turn is None else image.transpose(turn))


def _array_pixels(array: NDArray[np.generic]) -> Pixels:
    channels = array.shape[2:]
    if array.dtype != np.uint8 or array.ndim < 2 or channels not in [(), (3,), (4,)]:
        raise InputError(
            f"An image array must be uint8, height × width × 3; this one is {array.dtype}, "
            f"{array.shape}."
        )
    with _reading("array"):
        _check_size(array.shape[1], array.shape[0])
    if channels == (3,):
        return np.ascontiguousarray(array, dtype=np.uint8)
    return _viewed(Image.fromarray(array))


def to_png(pixels: Pixels) -> bytes:
    # OpenCV's default settings give files of Pillow's size in a third of the time.
    return _encoded(pixels, ".png")


def to_jpeg(pixels: Pixels, quality: int) -> bytes:
    import cv2

    return _encoded(pixels, ".jpg", cv2.IMWRITE_JPEG_QUALITY, quality)


def _encoded(pixels: Pixels, suffix: str, *settings: int) -> bytes:
    import cv2

    return cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), settings)[1].tobytes()


def shrunk_size(size: tuple[int, int], max_pixels: int | None) -> tuple[int, int]:
    scale = min((max_pixels / (size[0] * size[1])) ** 0.5, 1) if max_pixels else 1
    return max(int(size[0] * scale), 1), max(int(size[1] * scale), 1)


def shrunk(pixels: Pixels, max_pixels: int | None) -> Pixels:
    import cv2

    size = pixels.shape[1], pixels.shape[0]
    if (smaller := shrunk_size(size, max_pixels)) == size:
        return pixels
    return np.asarray(cv2.resize(pixels, smaller, interpolation=cv2.INTER_AREA), np.uint8)


def pixel_digest(pixels: Pixels) -> str:
    return digest(str(pixels.shape).encode(), np.ascontiguousarray(pixels).data)


class ImageSource(Protocol):
    """An image that is not decoded until it is needed.

    Sources are hashable, and equal ones give the same bytes.
    """

    @property
    def name(self) -> str:
        """What messages call it: the path for a file."""

    def read(self) -> bytes:
        """The encoded image. Raises InputError if it is missing."""

    def __hash__(self) -> int: ...


@dataclass(frozen=True, slots=True)
class ImageFile:
    name: str

    def exists(self) -> bool:
        return Path(self.name).is_file()

    def read(self) -> bytes:
        with self.open() as file:
            return file.read()

    def open(self) -> BinaryIO:
        start = f"Cannot read the image {self.name}"
        try:
            if Path(self.name).stat().st_size > MAX_IMAGE_BYTES:
                raise InputError(f"{start}: it is past the limit of {MAX_IMAGE_BYTES:,} bytes.")
            return Path(self.name).open("rb")
        except OSError as error:
            raise InputError(f"{start}: {error.strerror}.") from error


@dataclass(frozen=True, slots=True)
class DocumentPage:
    document: ImageSource
    place: int
    """From 0."""

    @property
    def name(self) -> str:
        return f"{self.document.name}, page {self.place + 1}"

    def read(self) -> bytes:
        with _reading(self.name), _stream(self.document) as file:
            if pdf.is_pdf(file):
                return to_png(_viewed(pdf.rendered(file, self.place, _check_size)))
            with _open(file) as opened:
                opened.seek(self.place)
                return to_png(_viewed(opened))


@dataclass(frozen=True, slots=True)
class ImageBytes:
    name: str
    encoded: bytes

    def read(self) -> bytes:
        return self.encoded


NO_IMAGE = ImageBytes("", b"")
"""For samples that are only scored."""
