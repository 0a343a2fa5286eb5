"""Compares short answers, forgiving how they are written but never what they say."""

import unicodedata
from functools import lru_cache
from typing import TypeAlias

import regex

from eyechart.metrics.markup import FOLDED

Words: TypeAlias = tuple[str, ...]

ARTICLES = frozenset({"a", "an", "the"})
_COUNTING = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
NUMBER_WORDS = {word: str(number) for number, word in enumerate(_COUNTING.split())}

_PLAIN = FOLDED | {ord("&"): " and "}
_APOSTROPHE = regex.compile(r"(?<=\p{L})['\N{RIGHT SINGLE QUOTATION MARK}](?=\p{L})")
_SIGNED_CURRENCY = regex.compile(r"(?<!\w)-(\p{Sc})")
_THOUSANDS = regex.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DECIMAL = regex.compile(r"-?\d+\.\d+")
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
TOKEN = regex.compile(
    rf"""
      (?:(?<![\w.-])-?\.?)? \p{{N}}+ (?:[.,:/-]\p{{N}}+)*  # a number, date or time, with its sign
    | (?=\p{{L}}){UNSPACED}\p{{M}}*                       # a character of a script without spaces
    | (?:(?!{UNSPACED})\p{{L}}\p{{M}}*)+                  # a word
    | [\p{{Sc}}\p{{Sm}}\p{{So}}%&]                         # a symbol
    | (?<=\p{{L}})\#                                       # C#
    | (?<=\w)-(?=\W*$)                                     # the grade A-, a refund of 5.00-
    """,
    regex.VERBOSE,
)


@lru_cache(maxsize=1 << 14)
def words_of(text: str) -> Words:
    """Lower-case words, numbers and symbols. Text that has none stays whole, as one word."""
    plain = unicodedata.normalize("NFC", text.casefold()).translate(_PLAIN)
    plain = _SIGNED_CURRENCY.sub(r"\1-", _APOSTROPHE.sub("", plain))
    tokens = _without_articles(TOKEN.findall(plain)) or ["".join(plain.split())]
    return tuple(map(respelled, tokens))


def respelled(token: str) -> str:
    token = token.replace(",", "") if _THOUSANDS.fullmatch(token) else token
    # pandas writes the whole numbers of a column of floats as 2.0.
    return token.removesuffix(".0") if _DECIMAL.fullmatch(token) else NUMBER_WORDS.get(token, token)


def says_same(answer: str, reference: str) -> bool:
    said, wanted = words_of(answer), words_of(reference)
    if not (_has_unit(said) and _has_unit(wanted)):
        said, wanted = _without_units(said), _without_units(wanted)
    return _joined(wanted) in map(_joined, _spellings(said))


def mentions(answer: str, reference: str) -> bool:
    """Whether the reference stands in the answer as whole words."""
    if says_same(answer, reference):
        return True
    wanted = words_of(reference)
    if wanted == ("a",):  # The letter, which the article must not pass for.
        answer = regex.sub(r"\ba\s+(?=\W?\w)", "", answer)
    said = words_of(answer)
    if not _has_unit(said):
        wanted = _without_units(wanted)
    return any(f" {' '.join(wanted)} " in f" {' '.join(each)} " for each in _spellings(said))


def _spellings(said: Words) -> set[Words]:
    """Spreadsheets store a reference of 33.90 as 33.9, so an answer may have more zeros."""
    trimmed = (w.rstrip("0").removesuffix(".") if _DECIMAL.fullmatch(w) else w for w in said)
    return {said, tuple(trimmed)}


def _without_articles(tokens: list[str]) -> list[str]:
    """Keeps the A of "vitamin A", "A 12" and "A B C": an article needs a word after it."""
    places = (place for place, token in enumerate(tokens) if len(token) > 1 and token.isalpha())
    last_word = max(places, default=0)
    return [
        token
        for place, token in enumerate(tokens)
        if not (place < last_word and (token == "the" or (place == 0 and token in ARTICLES)))
    ]


def _is_unit(word: str) -> bool:
    return len(word) == 1 and (word in "%°" or unicodedata.category(word) == "Sc")


def _has_unit(words: Words) -> bool:
    return any(map(_is_unit, words))


def _without_units(words: Words) -> Words:
    return tuple(word for word in words if not _is_unit(word)) or words


def _joined(words: Words) -> str:
    """Spaces count only beside numbers: "D.I.Y." is "DIY", but "1 50" is not "150"."""
    return "".join(f" {word} " if word[-1:].isdigit() else word for word in words)
