"""Images that a table holds as base64. Those of a large file stay in it until they are used."""

import base64
import binascii
import re
from dataclasses import dataclass
from pathlib import Path

from eyechart.core.errors import InputError
from eyechart.data.table import SET_ASIDE

# How JPEG, PNG, GIF, WebP, BMP, HEIC and AVIF, TIFF and PDF start.
_PAGED = "SUkq|TU0A|JVBER"
_START = rf"(?:/9j/|iVBOR|R0lGOD|UklGR|Qk[0-3]|AAAA.GZ0eX|{_PAGED})"
_INLINE = re.compile(rf"(?:data:[\w/+.-]+;base64,)?({_START}[A-Za-z0-9+/\s]{{32,}}+=*+)")
_LONG = re.compile(rf"(?<![A-Za-z0-9+/]){_START}[A-Za-z0-9+/]{{256}}")
_ENDS = "\t,;|\"' ]\r\n"
_PLACE = re.compile(rf"(?:data:[\w/+.-]+;base64,)?{SET_ASIDE}(\d+):(\d+):(.{{5}})")


@dataclass(frozen=True, slots=True)
class Base64Image:
    name: str
    path: str
    offset: int
    length: int

    def read(self) -> bytes:
        try:
            with Path(self.path).open("rb") as file:
                file.seek(self.offset)
                return _decoded(file.read(self.length), self.name)
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}.") from error


def with_images_set_aside(line: str, offset: int, encoding: str) -> str:
    """The line, with each image's place in the file instead of the image."""
    parts, done = [], 0
    while found := _LONG.search(line, done):
        end = len(line)
        for character in _ENDS:  # Ten quick searches beat one regular expression tenfold.
            if (at := line.find(character, found.end(), end)) >= 0:
                end = at
        before = line[done : found.start()]
        offset += len(before.encode(encoding))
        parts += [before, f"{SET_ASIDE}{offset}:{end - found.start()}:{found[0][:5]}"]
        offset, done = offset + end - found.start(), end
    return "".join([*parts, line[done:]])


def is_embedded(text: str) -> bool:
    return bool(_PLACE.fullmatch(text) or _INLINE.fullmatch(text))


def embedded_image(text: str, name: str, path: str) -> tuple[Base64Image | bytes, bool]:
    """The image, and whether its format has pages."""
    if place := _PLACE.fullmatch(text):
        image = Base64Image(name, path, int(place[1]), int(place[2]))
        return image, bool(re.match(_PAGED, place[3]))
    return _decoded(text.rpartition(",")[2].encode(), name), False


def _decoded(text: bytes, name: str) -> bytes:
    try:
        return base64.b64decode(text + b"==")  # Some writers leave the padding out.
    except binascii.Error as error:
        raise InputError(f"Cannot read the image in {name}: its base64 is cut short.") from error
