"""Finds a font that can print a text."""

from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

import regex
from PIL import features

from eyechart.core.errors import SampleError

_INVISIBLE = regex.compile(r"[\s\p{Default_Ignorable_Code_Point}]")
_NEEDS_SHAPING = regex.compile(
    r"[^\p{Latin}\p{Greek}\p{Cyrillic}\p{Armenian}\p{Georgian}\p{Han}\p{Hiragana}\p{Katakana}"
    r"\p{Hangul}\p{Common}\p{Inherited}]"
)


@lru_cache(256)
def font_for(text: str) -> str:
    """The path of a font with every character of the text. Raises SampleError if there is none."""
    wanted = set(_INVISIBLE.sub("", text))
    if not wanted:
        raise SampleError("The text to print has no visible character.")
    if (joined := _NEEDS_SHAPING.search(text)) and not features.check("raqm"):
        raise SampleError(
            f"Pillow cannot join and order letters such as {joined[0]!r} here. Install the "
            "FriBiDi library (libfribidi0 on Debian and Ubuntu)."
        )
    missing = wanted
    for path in _fonts():
        missing = min(missing, wanted - _characters(path), key=len)
        if not missing:
            return path
    raise SampleError(
        f"No font on this machine can print all of the text: the best lacks "
        f"{''.join(sorted(missing))[:12]!r}. Install one that can, such as Noto Sans CJK for "
        "Chinese, Japanese and Korean."
    )


def _fonts() -> Iterator[str]:
    """Matplotlib's comes first, so that most scripts look the same on every machine."""
    import matplotlib as mpl

    yield str(Path(mpl.get_data_path(), "fonts", "ttf", "DejaVuSans-Bold.ttf"))
    yield from _installed()


@cache
def _installed() -> list[str]:
    from matplotlib.font_manager import findSystemFonts

    # LastResort has a placeholder for every character.
    paths = (path for path in findSystemFonts() if "lastresort" not in path.lower())
    return sorted(paths, key=lambda path: ("Sans" not in path, "Bold." not in path, path))


@lru_cache(32)
def _characters(path: str) -> frozenset[str]:
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (OSError, RuntimeError):
        return frozenset()
    return frozenset(map(chr, font.get_charmap() if font.scalable else ()))
