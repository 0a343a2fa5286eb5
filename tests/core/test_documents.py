"""HEIC, PDF, files of several pages, and damage that is found before inference."""

import io

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageSequence
from support.data_files import pages, put
from support.scenes import gaps, scene

import eyechart
from eyechart.core.errors import InputError
from eyechart.core.images import ImageBytes, image_size, pages_of, to_pixels

PHOTO = scene(96, 128)
OPTIONS = {"progressive": {"progressive": True}, "restarts": {"restart_marker_rows": 1}}
KINDS = ["JPEG", "progressive", "restarts", "PNG", "WEBP", "TIFF", "GIF", "BMP", "HEIF", "PDF"]


def saved(kind, pixels=PHOTO, **options):
    file, image = io.BytesIO(), Image.fromarray(pixels)
    if kind == "HEIF":
        pillow_heif.from_pillow(image).save(file, **options)
    else:
        image.save(file, "JPEG" if kind in OPTIONS else kind, **OPTIONS.get(kind, options))
    return file.getvalue()


FILES = {kind: saved(kind) for kind in KINDS}


def pdf(page, *more):
    """One page, with the entries `page`. The objects `more` are numbered from 4."""
    form = "/AcroForm<</Fields[4 0 R]/DA(/Helv 40 Tf 0 g)>>" * ("Annots" in page)
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        f"<</Type/Page/Parent 2 0 R{page}>>",
        *more,
    ]
    body = "".join(f"{at} 0 obj\n{each}\nendobj\n" for at, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF".encode()


def test_a_sideways_heic_comes_out_upright_once():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    encoded = saved("HEIF", np.rot90(PHOTO), exif=exif.tobytes(), quality=-1, chroma=444)
    assert image_size(encoded, "photo") == (128, 96)
    assert gaps(to_pixels(encoded), PHOTO).max() <= 3


@pytest.mark.parametrize("dpi", [72, 96, 300, 600])
def test_a_scan_in_a_pdf_keeps_its_own_pixels(dpi):
    drawn = to_pixels(saved("PDF", resolution=dpi, quality=100, subsampling=0))
    assert drawn.shape == PHOTO.shape and gaps(drawn, PHOTO).mean() < 1


def test_a_drawn_page_is_white_upright_and_at_200_dpi():
    stream = "<</Length 24>>stream\n1 0 0 rg 0 0 36 72 re f\nendstream"
    drawn = to_pixels(pdf("/MediaBox[0 0 144 72]/Rotate 90/Contents 4 0 R", stream))
    assert drawn.shape == (400, 200, 3)
    assert (drawn[50, 100].tolist(), drawn[150, 100].tolist()) == ([255, 0, 0], [255] * 3)


def test_what_was_typed_into_a_form_is_drawn():
    field = "<</Type/Annot/Subtype/Widget/FT/Tx/T(total)/V({})/Rect[0 0 144 72]/F 4/P 3 0 R>>"
    empty, typed = (
        to_pixels(pdf("/MediaBox[0 0 144 72]/Annots[4 0 R]", field.format(v))) for v in ("", "007")
    )
    assert (typed < 99).sum() > (empty < 99).sum() + 1000


def test_a_page_past_the_limit_is_not_drawn():
    with pytest.raises(InputError, match="40000×40000, it is past the limit"):
        image_size(pdf("/MediaBox[0 0 14400 14400]"), "poster")


def test_a_pdf_that_still_opens_without_its_end_is_named():
    start = pdf(
        "/MediaBox[0 0 9 9]/Contents 4 0 R"
    )  # As a PDF that is laid out for the web starts.
    with pytest.raises(InputError, match="its end is missing"):
        image_size(start + b"\n4 0 obj\n<</Length 99999>>stream\n" + b"0 g " * 9000, "cut")


def test_a_password_is_named():
    key = f"<</Filter/Standard/V 1/R 2/O({'o' * 32})/U({'u' * 32})/P -4>>"
    locked = pdf("/MediaBox[0 0 9 9]", key).replace(b"<</Root", b"<</Encrypt 4 0 R/ID[(a)(a)]/Root")
    with pytest.raises(InputError, match="needs a password"):
        to_pixels(locked)


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "huge.png").open("wb") as file:
        file.truncate(2 * 10**9)
    with pytest.raises(InputError, match="1,000,000,000 bytes"):
        to_pixels(tmp_path / "huge.png")


@pytest.mark.parametrize("format", ["TIFF", "PDF", "GIF", "PNG", "WEBP"])
def test_no_page_or_frame_is_dropped_where_one_image_is_needed(format, tmp_path):
    path = put(tmp_path / "scan", pages(format, 0, 200))
    for use in (
        lambda: image_size(path.read_bytes(), "scan"),
        lambda: eyechart.corrupt(path, "contrast", 1),
        lambda: eyechart.perturb(path, "contrast:1", tmp_path / "out"),
    ):
        with pytest.raises(InputError, match=r"scan: it (has|holds) several"):
            use()


def test_an_opened_file_of_pages_needs_one_to_be_chosen():
    opened = Image.open(io.BytesIO(pages("TIFF", 0, 200)))
    with pytest.raises(InputError, match="several pages"):
        to_pixels(opened)
    assert [to_pixels(p.copy())[0, 0, 0] for p in ImageSequence.Iterator(opened)] == [0, 200]


def test_previews_and_depth_maps_are_no_pages():
    for encoded in pages("TIFF", 200, 0, tiffinfo={254: 1}), pages("MPO", 200, 0):
        source = ImageBytes("photo", encoded)
        assert pages_of(source) == (source,) and image_size(encoded, "photo") == (32, 24)
        assert to_pixels(encoded)[0, 0, 0] > 190


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("share", [0.5, 0.9])
def test_the_check_names_a_truncated_file(kind, share):
    assert image_size(FILES[kind], "whole") == (128, 96)
    with pytest.raises(InputError, match="cut: it is damaged"):
        image_size(FILES[kind][: int(share * len(FILES[kind]))], "cut")


def test_neither_a_thumbnails_end_nor_zeros_hide_a_truncated_jpeg():
    whole = saved("JPEG", exif=b"Exif\0\0" + saved("JPEG", PHOTO[:8, :8]))
    assert image_size(whole + b"a film \xff\xda follows", "motion photo") == (128, 96)
    for cut in whole[:-300], whole[:-300] + bytes(30_000):
        with pytest.raises(InputError, match="damaged"):
            image_size(cut, "cut")


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.sampled_from(KINDS[:5]), st.floats(0, 0.999), st.sampled_from([1, 0xC4, 0xDA, 0xFF]))
def test_the_check_refuses_exactly_what_cannot_be_decoded(kind, place, byte):
    encoded = bytearray(FILES[kind])
    encoded[int(place**3 * len(encoded))] = byte

    def size(read):
        try:
            return read(bytes(encoded), "photo")
        except InputError:
            return None

    assert size(image_size) == size(lambda *file: to_pixels(*file).shape[1::-1])
