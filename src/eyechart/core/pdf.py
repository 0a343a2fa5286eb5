"""Draws the pages of a PDF."""

import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

from PIL import Image

from eyechart.core.errors import InputError

DPI = 200
_POINTS_PER_INCH = 72
_TAIL_BYTES = 8192
_pdfium_lock = threading.Lock()  # PDFium is not thread-safe, even across documents.


def is_pdf(file: BinaryIO) -> bool:
    start = file.read(16)
    file.seek(0)
    return b"%PDF-" in start


def page_count(file: BinaryIO) -> int:
    with _document(file) as document:
        return len(document)


def rendered(file: BinaryIO, place: int, check_size: Callable[[int, int], None]) -> Image.Image:
    with _document(file) as document:
        document.init_forms()  # Or what was typed into a form is not drawn.
        with closing(document[place]) as page:
            # PDFium rounds sizes up, and a scan must not gain a row from rounding noise.
            scale = (_scan_scale(page) or DPI / _POINTS_PER_INCH) * (1 - 1e-6)
            check_size(*(math.ceil(side * scale) for side in page.get_size()))
            with closing(page.render(scale)) as bitmap:
                image: Image.Image = bitmap.to_pil().copy()
                return image


def _scan_scale(page: Any) -> float | None:
    """Pixels per point, if the page shows nothing but one picture that fills it."""
    from pypdfium2 import PdfImage, raw

    def is_hidden_text(part: Any) -> bool:  # As text recognition leaves it.
        return bool(
            part.type == raw.FPDF_PAGEOBJ_TEXT
            and raw.FPDFTextObj_GetTextRenderMode(part) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        )

    shown = (part for part in page.get_objects(max_depth=1) if not is_hidden_text(part))
    picture, other = next(shown, None), next(shown, None)
    if other is not None or not isinstance(picture, PdfImage):
        return None
    left, bottom, right, top = picture.get_bounds()
    area = (right - left) * (top - bottom)
    if not math.isclose(area, math.prod(page.get_size()), rel_tol=0.05):
        return None
    return math.sqrt(math.prod(picture.get_px_size()) / area)


@contextmanager
def _document(file: BinaryIO) -> Iterator[Any]:
    import pypdfium2 as pdfium

    # PDFium opens some files that are cut short, and draws what is missing as white.
    file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    if b"%%EOF" not in file.read():
        raise ValueError("its end is missing")
    file.seek(0)
    with _pdfium_lock:
        try:
            document = pdfium.PdfDocument(file)
        except pdfium.PdfiumError as error:
            if error.err_code == pdfium.raw.FPDF_ERR_PASSWORD:
                raise InputError("it needs a password. Save a copy without one.") from error
            raise
        with closing(document):
            yield document
