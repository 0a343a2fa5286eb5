"""Finds a truncated or damaged image, without decoding it where its structure shows it whole."""

import io
import re
from contextlib import suppress

from PIL import Image

_SCAN, _END = b"\xff\xda", b"\xff\xd9"
# Inside a scan, 0xFF is followed by a zero, a restart number or another 0xFF.
_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")


def check_whole(opened: Image.Image, encoded: bytes) -> None:
    """Raises what the decoder would. `opened` is of no use afterwards."""
    if opened.format in ("JPEG", "MPO"):
        _decode_small(_telling_part(encoded))
    elif opened.format == "PNG":
        with suppress(Exception):  # Decoders forgive some wrong checksums.
            return opened.verify()
        Image.open(io.BytesIO(encoded)).load()
    else:
        opened.load()
    return None


def _telling_part(jpeg: bytes) -> bytes:
    """A scan that runs up to the end marker cannot fail, so its tables alone need trying."""
    marker = _MARKER.search(jpeg, 2)
    while marker:
        end = marker.end() + int.from_bytes(jpeg[marker.end() : marker.end() + 2])
        is_scan, marker = marker[0] == _SCAN, _MARKER.search(jpeg, end)
        if is_scan:
            if marker and marker[0] == _END:
                return jpeg[:end] + _END
            break
    # An interrupted download can leave zeros, which would decode as a grey band.
    return jpeg.rstrip(b"\0")


def _decode_small(jpeg: bytes) -> None:
    with Image.open(io.BytesIO(jpeg)) as opened:
        opened.draft("L", (1, 1))
        opened.load()
