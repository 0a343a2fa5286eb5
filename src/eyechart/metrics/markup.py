"""Takes the wrapping off a reply: thoughts, answer tags, Markdown and LaTeX."""

import re
import unicodedata

from eyechart.core.calls import without_thoughts

_OPENS = re.compile(r"<(?:answer|final_answer|conclusion)>|<\|begin_of_(?:box|solution)\|>", re.I)
_CLOSES = re.compile(r"</(?:answer|final_answer|conclusion)>|<\|end_of_(?:box|solution)\|>", re.I)
_BOX = "\\boxed{"
_LATEX_TEXT = re.compile(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*+)\}")
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d++)\}\{(\d++)\}")
_LATEX_SIGN = re.compile(r"\\([$%&#])|\{(,)\}|\\[,!()\[\]]")
_INLINE_MATH = re.compile(r"(?<![\w$])\$([\w./-]{1,20})\$(?!\d)")
_MARKDOWN = re.compile(
    r"~~[^~\n]{1,200}+~~ ?|```\w*+|`|\*\*++|(?<![\d ])\*|\*(?![\d ])|(?<!\w)_++|(?<!_)_++(?!\w)"
    r"|^ *+(?:\#++|[-*•>]|\d{1,2}\)) ++",
    re.MULTILINE,
)
_LIST_NUMBER = re.compile(r"^ *+\d{1,2}\. ++(?=\S)", re.MULTILINE)
_SPACES = re.compile(r"[^\S\n]++")
_LINE_BREAKS = re.compile(r" ?\n\s*+")
# NFKC would fold full-width forms too, but it also turns 2² into 22.
FOLDED = {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | dict.fromkeys(
    map(ord, "\N{MINUS SIGN}\N{EN DASH}\N{HYPHEN}\N{NON-BREAKING HYPHEN}"), "-"
)
_PLAIN = FOLDED | {
    **dict.fromkeys(map(ord, "\u201c\u201d\u201e«»「」"), '"'),
    **dict.fromkeys(map(ord, "\u2018\u2019"), "'"),
    ord("、"): ",",
    ord("İ"): "I",  # The one letter whose lower case is longer, which would shift every place.
}


def marked_answer(said: str) -> str | None:
    """What stands in the last answer tag or \\boxed{}, if there is one."""
    answer = None
    if opened := [mark.end() for mark in _OPENS.finditer(said)]:
        said = answer = _CLOSES.split(said[opened[-1] :], maxsplit=1)[0]
    if (start := said.rfind(_BOX)) >= 0:
        answer = _without_latex(_braced(said[start + len(_BOX) :]))
    return (answer or "").strip() or None


def unwrapped(reply: str) -> str:
    """A reply without its thoughts, or only its answer if it marks one."""
    said = without_thoughts(reply)
    return marked_answer(said) or said


def ends_inside_mark(said: str) -> bool:
    """Whether the last answer tag or box is still open."""
    if (start := said.rfind(_BOX)) >= 0:
        return _braced(rest := said[start + len(_BOX) :]) == rest
    return not _CLOSES.search(_OPENS.split(said)[-1])


def plain(text: str) -> str:
    """Without Markdown and LaTeX, with single spaces and one form of each mark."""
    text = _without_latex(unicodedata.normalize("NFC", text).translate(_PLAIN))
    text = _MARKDOWN.sub("", _SPACES.sub(" ", _INLINE_MATH.sub(r"\1", text)))
    unnumbered, items = _LIST_NUMBER.subn("", text)
    return _LINE_BREAKS.sub("\n", unnumbered if items > 1 else text).strip()


def _without_latex(text: str) -> str:
    if "\\" not in text and "{" not in text:
        return text
    return _LATEX_SIGN.sub(r"\1\2", _LATEX_FRACTION.sub(r"\1/\2", _LATEX_TEXT.sub(r"\1", text)))


def _braced(text: str) -> str:
    """Up to the brace that closes one opened before the text."""
    depth = 1
    for brace in re.finditer("[{}]", text):
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            return text[: brace.start()]
    return text
