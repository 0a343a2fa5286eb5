"""Files written for the user: whole or not at all, and never over a file that is not ours.

Ours are told by their content, so that the files of earlier versions count too.
"""

import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal

from eyechart.core.errors import InputError

OutputKind = Literal["report", "export", "figure", "image"]

REPORT = "report.html"
_HEAD_BYTES = 1 << 16
_OF_A_RUN = re.compile(r"results\.sqlite(-\w+)?|\.lock")
_PAGE = re.compile(rb'<!doctype html>.* eyechart</title>\s*<link rel="icon" href="data:,">', re.S)
_KEY_COLUMNS = ["model", "data", "sample", "perturbation", "strategy", "attacked", "status"]
_JSON_LINE = "{" + "".join(rf'"{name}": (null|"(\\.|[^"\\])*"), ' for name in _KEY_COLUMNS)
_RECORDS = re.compile(f"{','.join(_KEY_COLUMNS)},|{_JSON_LINE}".encode())
_PNG_HEADER_BYTES = 33
_NOTE = b"tEXtSoftware\0eyechart"
_SIGNATURE = (len(_NOTE) - 4).to_bytes(4) + _NOTE + zlib.crc32(_NOTE).to_bytes(4)
_TEXT_COLOURS = [(0x1C, 0x21, 0x28), (0x59, 0x63, 0x6E)]  # Of every version so far.


def check_output(path: Path, kind: OutputKind) -> None:
    """Refuse a path that holds part of a run, or anything but an earlier output of this kind."""
    if _OF_A_RUN.fullmatch(path.resolve().name):
        raise InputError(f"{path} is where a run keeps its results. Choose another name.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file for the {kind}.")
    if path.is_file():
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        if head and not _IS_OURS[kind](path, head):
            raise InputError(
                f"{path} exists and is no {kind} that eyechart wrote, so it is left as it is. "
                "Move it, or write somewhere else."
            )


@contextmanager
def writing_output(path: Path, kind: OutputKind) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block has ended well."""
    check_output(path, kind)
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    partial = target.with_name(f".eyechart-{os.urandom(6).hex()}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write the {kind} to {path}: {error.strerror}.") from error


def signed(png: bytes) -> bytes:
    """With a text chunk that names eyechart, so that a later command may replace it."""
    return png[:_PNG_HEADER_BYTES] + _SIGNATURE + png[_PNG_HEADER_BYTES:]


def _is_export(path: Path, head: bytes) -> bool:
    if not head.startswith(b"PAR1"):
        return bool(_RECORDS.match(head))
    import pyarrow.parquet as pq

    try:
        return bool(pq.read_schema(path).names[: len(_KEY_COLUMNS)] == _KEY_COLUMNS)
    except (OSError, ValueError):
        return False


def _is_figure(path: Path, head: bytes) -> bool:
    """Drawn by matplotlib, as the user's own may be, but with text in our colours."""
    if head.startswith(b"\x89PNG") and b"Software\0Matplotlib" in head:
        from PIL import Image

        with Image.open(path) as image:
            colours = image.convert("RGB").getcolors(image.width * image.height) or []
        return any(colour in _TEXT_COLOURS for _, colour in colours)
    if not head.startswith(b"%PDF") or b"(Matplotlib" not in (content := path.read_bytes()):
        return False
    page = re.search(rb"stream\n(x.*?)endstream", content, re.S)
    drawn = b" ".join(zlib.decompressobj().decompress(page[1]).split()) if page else b""
    return any(
        b"%.10f %.10f" % (red / 255, green / 255) in drawn for red, green, _ in _TEXT_COLOURS
    )


_IS_OURS: dict[OutputKind, Callable[[Path, bytes], object]] = {
    "report": lambda _, head: _PAGE.match(head),
    "export": _is_export,
    "figure": _is_figure,
    "image": lambda _, head: head.startswith(_SIGNATURE, _PNG_HEADER_BYTES),
}
