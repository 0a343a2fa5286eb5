"""Finds where a text names given values, or others of their kind."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from string import ascii_uppercase
from typing import Literal, TypeAlias

from eyechart.metrics import phrases
from eyechart.metrics.markup import plain
from eyechart.metrics.quantities import (
    Date,
    Number,
    dates_in,
    grouped_digits_in,
    in_digits,
    numbers_in,
)
from eyechart.metrics.words import ARTICLES, TOKEN, respelled

Kind: TypeAlias = Literal["polar", "number", "date", "colour", "letter", "text"]

_COLOUR = "|".join(sorted(phrases.COLOURS))
_COLOURS = re.compile(
    rf"\b(?:{_COLOUR})(?:(?:,? and |, | ?[&-] ?| )(?:{_COLOUR})\b){{0,12}}\b", re.IGNORECASE
)
_POLAR = re.compile(
    rf"(?:(?<![\w'-])|(?<=[是为は]))(?:(?P<yes>{phrases.YES})|{phrases.NO})"
    r"(?= ?(?:[^\w\s'-]|$|\n|- )| (?:or|and|it|there|he|she|they|the|i|because|since|but)\b)"
    rf"|^(?:(?P<sure>yes)|{phrases.DENYING_NO})\b",
    re.IGNORECASE,
)
_NONE = re.compile(
    rf"\b(?:none(?! of)|nobody|{phrases.DENYING_NO}(?= [a-z])"
    r"|(?:\w{1,8}n't|not)(?: \w{1,10})? any)\b|没有",
    re.IGNORECASE,
)
_COUNTS = re.compile(r"^$|how many|number of|多少|几", re.IGNORECASE)
# A lone capital, unless it is part of "T-shirt", "U.S.", "C++", "N/A", "I'm" or "5 °C".
_CAPITAL = re.compile(
    r"(?<![A-Za-zÀ-ÿ\d°&])(?<![A-Za-z\d][-'.])(?<!N/)(?!N/A)[A-Z]"
    r"(?![A-Za-zÀ-ÿ\d+#&]|[-'.][A-Za-z\d])"
)
_SMALL_LETTER = re.compile(
    r"(?:(?<=\()[a-z](?=\))|(?:^|(?<=\n))[a-z](?=[.):](?: |$))|(?:^|(?<=: )|(?<=\bis )|(?<=ption ))"
    r"[a-z](?=[.,)]?(?:$|\n)|[.,)] ))"
)
_AS_A_WORD = re.compile(
    r" (?!(?:is|or|and|because|since|as|would|seems|fits|matches|ist|oder|est|ou|es|o|"
    r"[A-Z])\b)\"?\w"
)
_IN_A_SENTENCE = re.compile(r"(?<=[^\W_] )")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_NTH_OPTION = re.compile(rf"\b({'|'.join(_ORDINALS)}|last) (?:option|choice)\b", re.IGNORECASE)
_NUMBERED_OPTION = re.compile(r"\b(?:option|choice) ([1-9])(?![.,]?\d)", re.IGNORECASE)
_LETTERED_THINGS = "vitamin hepatitis plan type grade class size gate platform"
_NAMED_BY_LETTER = re.compile(r"\b(?!(?:is|or|and|option|choice|answer)\b)(\w+) [A-Z]\b")
_QUOTATION = re.compile(r'(?<=[^:\[,] )"([^"\n]{1,300})"')
_OTHER_THING = re.compile(
    r"\b(?:New|North|South|East|West) \w|(?i:\b(?:hot dog|table tennis|sea lion|guinea pig))"
)
_MAKES_ADJECTIVE = re.compile(r"-[a-z]")
_CODE = r"(?<![\w/-])((?=[a-z/-]{0,40}\d)(?=[\d/-]{0,40}[a-z])\w[a-z\d/-]{4,40}+)"
_CODE_GOES_ON = re.compile(r"[-/]?[A-Za-z\d]")
_CODE_BEGAN = re.compile(r"[A-Za-z\d][-/]?$")
_AS_ACCOUNTANTS_WRITE = {
    re.compile(r"^([$€£]?) ?\(([$€£]?[\d,]+\.\d\d)\)$"): r"-\1\2",
    re.compile(r"^([$€£]) ?-$"): r"\g<1>0",
}
_VERY = 3
_ALTERNATIVES = re.compile(r"\b(\w++),? or (?:an? |the )?(\w+)")
_CAPITALS_BEFORE = re.compile(r"\b(?!A )[A-Z]+ $")
_CAPITALS_AFTER = re.compile(r" (?!I )[A-Z]+\b")


@dataclass(frozen=True, slots=True)
class Mention:
    start: int
    end: int
    values: frozenset[str]
    """Those of the given values that it names: none if it is another of their kind."""
    is_label: bool = False
    """Whether it names an option by its letter."""
    doubt: int = 0
    """How unlike an answer it is in form. A whole number is a little, where the references are
    amounts. A date is very, where they are numbers, as is the 2 of "a 2-storey house"."""


@dataclass(frozen=True, slots=True)
class _Value:
    written: str
    kind: Kind
    key: object
    """What a mention of it must equal."""


def kind_of(value: str) -> Kind:
    return _parsed(value).kind


def polar_values(values: Iterable[str], says_yes: bool) -> frozenset[str]:
    return _with_key([v for v in map(_parsed, values) if v.kind == "polar"], says_yes)


def mentions_in(text: str, values: Sequence[str], question: str, lettered: bool) -> list[Mention]:
    """In order, and without overlaps: "dark red" does not also name "red"."""
    by_kind: dict[Kind, list[_Value]] = {}
    for value in map(_parsed, dict.fromkeys(values)):
        by_kind.setdefault(value.kind, []).append(value)
    found = list(_texts(text, by_kind["text"], question)) if "text" in by_kind else []
    if "text" in by_kind:
        found += (Mention(*span, frozenset()) for span in _rivals(text, values, question))
    if "number" in by_kind or "date" in by_kind:
        found += _quantities(text, by_kind.get("number", []), by_kind.get("date", []), question)
    if "colour" in by_kind:
        for colours in _COLOURS.finditer(text):
            named = _with_key(by_kind["colour"], _colour_set(colours[0]))
            found.append(Mention(*colours.span(), named))
    if "polar" in by_kind:
        for word in _POLAR.finditer(text):
            named = _with_key(by_kind["polar"], bool(word["yes"] or word["sure"]))
            found.append(Mention(*word.span(), named))
    if lettered or "letter" in by_kind:
        found += _letters(text, values if lettered else (), by_kind.get("letter", []), question)
    return _longest(found)


def _rivals(text: str, values: Sequence[str], question: str) -> Iterator[tuple[int, int]]:
    """Other answers of a text's kind: the question's alternative, an opposite, a similar code."""
    wanted = {value.lower() for value in values}
    for pair in _ALTERNATIVES.findall(question.lower())[-1:]:
        if len(others := set(pair) - wanted) == 1:
            other = _Value("", "text", frozenset(others))
            yield from ((one.start, one.end) for one in _texts(text, [other], ""))
    for pattern in _rival_patterns(frozenset(wanted)):
        yield from (found.span(1) for found in re.finditer(pattern, text, re.IGNORECASE))


@lru_cache(maxsize=1 << 14)
def _rival_patterns(wanted: frozenset[str]) -> list[str]:
    patterns = [
        rf"\b(?:the|is|are|an?|facing) ({min(others)})\b(?! (?:answer|option|choice|one|next))"
        for pair in phrases.OPPOSITES.split("|")
        if len(others := set(pair.split()) - wanted) == 1
    ]
    return patterns + [_CODE] * any(re.fullmatch(_CODE, value) for value in wanted)


@lru_cache(maxsize=1 << 14)
def _parsed(value: str) -> _Value:
    text = plain(value).removesuffix(".") or value
    whole = (0, len(text))
    if re.fullmatch(f"{phrases.YES}|{phrases.NO}", text.lower()):
        return _Value(value, "polar", bool(re.fullmatch(phrases.YES, text.lower())))
    if len(text) == 1 and text.upper() in ascii_uppercase:
        return _Value(value, "letter", text.upper())
    if _COLOURS.fullmatch(text):
        return _Value(value, "colour", _colour_set(text))
    if date := next((d for d in dates_in(text) if (d.start, d.end) == whole), None):
        return _Value(value, "date", date)
    for pattern, usual in _AS_ACCOUNTANTS_WRITE.items():
        text = pattern.sub(usual, text)
    numbers = (*numbers_in(text), *(grouped_digits_in(text) if text.startswith("(") else ()))
    if number := next((n for n in numbers if (n.start, n.end) == (0, len(text))), None):
        return _Value(value, "number", number)
    return _Value(value, "text", _spellings(text))


def _with_key(values: Iterable[_Value], key: object) -> frozenset[str]:
    return frozenset(value.written for value in values if value.key == key)


def _colour_set(text: str) -> frozenset[str]:
    return phrases.COLOURS & set(re.findall(r"\w+", text.lower().replace("gray", "grey")))


def _longest(found: list[Mention]) -> list[Mention]:
    kept: list[Mention] = []
    for one in sorted(found, key=lambda m: (m.start, -m.end, not m.is_label)):
        if not kept or one.start >= kept[-1].end:
            kept.append(one)
        elif (one.start, one.end) == (kept[-1].start, kept[-1].end) and not kept[-1].is_label:
            kept[-1] = replace(kept[-1], values=one.values | kept[-1].values)
        elif one.values and not kept[-1].values and one.end > kept[-1].end:
            kept[-1] = one
    return kept


def _quantities(
    text: str, numbers: list[_Value], dates: list[_Value], question: str
) -> Iterator[Mention]:
    """Dates are found for numbers too, so that a day is not taken for a count."""
    wanted_numbers = {v.written: v.key for v in numbers if isinstance(v.key, Number)}
    wanted_dates = {v.written: v.key for v in dates if isinstance(v.key, Date)}
    for date in dates_in(text):
        years = {year for year, _, _ in date.readings.values() if len(year) == 4}
        named = {value for value, wanted in wanted_dates.items() if date.equals(wanted)}
        named |= {value for value, wanted in wanted_numbers.items() if wanted.digits in years}
        yield Mention(date.start, date.end, frozenset(named), doubt=0 if dates or named else _VERY)
    if not numbers:
        return
    asked = set(re.findall(r"\d+", question))
    wants_amount = not any(one.is_whole for one in wanted_numbers.values())
    for number in numbers_in(text, any_language=True):
        equal = {value: one for value, one in wanted_numbers.items() if number.equals(one)}
        same_unit = [value for value, one in equal.items() if one.unit == number.unit]
        doubt = int(number.digits in asked or (wants_amount and number.is_whole))
        doubt = _VERY if _MAKES_ADJECTIVE.match(text, number.end) else doubt
        yield Mention(number.start, number.end, frozenset(same_unit or equal), doubt=doubt)
    for number in grouped_digits_in(text):
        if same := frozenset(v for v, one in wanted_numbers.items() if number.equals(one)):
            yield Mention(number.start, number.end, same)
    if _COUNTS.search(question):
        zero = frozenset(v for v, one in wanted_numbers.items() if Number(0, 0, "0").equals(one))
        yield from (Mention(*none.span(), zero) for none in _NONE.finditer(text))


def _letters(
    text: str, options: Sequence[str], letters: list[_Value], question: str
) -> Iterator[Mention]:
    """A letter is a label, unless it is quoted or follows one and is itself an option."""
    labels = dict(zip(ascii_uppercase, options, strict=False))
    nouns = {noun.lower() for noun in _NAMED_BY_LETTER.findall(" ; ".join((question, *options)))}
    endings = tuple(f"{noun} " for noun in (*nouns, *_LETTERED_THINGS.split()))
    for found in (*_CAPITAL.finditer(text), *_SMALL_LETTER.finditer(text)):
        letter, (start, end) = found[0].upper(), found.span()
        before = text[max(0, start - 24) : start]
        may_be_a_word = letter == "I" or (letter == "A" and not _IN_A_SENTENCE.match(text, start))
        if may_be_a_word and _AS_A_WORD.match(text, end):
            continue
        itself = _with_key(letters, letter)
        is_text = itself and re.search(r'(?:"|\b[A-Z][.):] \(?|letter )$', before)
        if letter in labels and not is_text and not before.lower().endswith(endings):
            yield Mention(start, end, frozenset({labels[letter]}), is_label=True)
        elif letters:
            yield Mention(start, end, itself)
    for found in _NTH_OPTION.finditer(text):
        place = -1 if found[1].lower() == "last" else _ORDINALS.index(found[1].lower())
        if options and place < len(options):
            yield Mention(*found.span(), frozenset({options[place]}), is_label=True)
    for found in _NUMBERED_OPTION.finditer(text):
        if int(found[1]) <= len(options) and "number" not in map(kind_of, options):
            yield Mention(*found.span(), frozenset({options[int(found[1]) - 1]}), is_label=True)


def _tokens(text: str) -> list[tuple[int, int, str]]:
    """Spaces count only beside numbers: "D.I.Y." is "DIY", but "1 50" is not "150"."""
    found = []
    for token in TOKEN.finditer(text):
        word = respelled(token[0].casefold())
        word = "and" if word == "&" else in_digits(word)
        if word != "the":
            parts = re.sub(r"\d[\d.,:/-]*", r" \g<0> ", word) if not word.isalpha() else word
            found.append((token.start(), token.end(), parts))
    return found


def _spellings(text: str) -> frozenset[str]:
    """A common noun may come in the other number, and a pair in the other order."""
    words = [word for _, _, word in _tokens(text)]
    if len(words) > 1 and words[0] in ARTICLES and len(words[1]) > 1 and words[1].isalpha():
        del words[0]
    spelled = "".join(words)
    forms = {spelled}
    if len(words) == 3 and words[1] == "and":
        forms.add("".join(reversed(words)))
    if text.islower() and words and len(words[-1]) > 2 and not spelled.endswith(("ss", "sses")):
        endings = (("", "s"), ("y", "ies"), *((end, f"{end}es") for end in ("s", "x", "h", "o")))
        for one, other in (*endings, *(pair[::-1] for pair in endings)):
            if spelled.endswith(one):
                forms.add(spelled.removesuffix(one) + other)
    return frozenset(forms - {""})


def _texts(text: str, values: list[_Value], question: str) -> Iterator[Mention]:
    tokens = _tokens(text)
    starts, ends, at = {}, {}, 0
    for start, end, word in tokens:
        starts[at], ends[at + len(word)] = start, end
        at += len(word)
    joined = "".join(word for _, _, word in tokens)
    quoted = {at: q.span(1) for q in _QUOTATION.finditer(text) for at in range(*q.span(1))}
    asked = "" if " or " in question else re.sub(r"\W+", " ", f" {question.lower()} ")
    for value in values:
        assert isinstance(value.key, frozenset)
        for form in value.key:
            for found in re.finditer(re.escape(form), joined):
                if found.start() in starts and found.end() in ends:
                    start, end = starts[found.start()], ends[found.end()]
                    is_part = _is_part(text, start, end, quoted.get(start), value.written)
                    if not is_part and not _echoes(text, start, end, asked):
                        yield Mention(start, end, frozenset({value.written}))


def _is_part(text: str, start: int, end: int, quote: tuple[int, int] | None, value: str) -> bool:
    """Whether it is only a piece of a longer name, as STOP is of "Bus stop" and of BUS STOP."""
    if text.startswith(("+", "#", "-shaped", "-like"), end):
        return True
    is_joined = _CODE_GOES_ON.match(text, end) or _CODE_BEGAN.search(text, max(0, start - 2), start)
    if is_joined and any(map(str.isdigit, value)):
        return True
    other = _OTHER_THING.search(text, max(0, start - 7), end)
    if other and other.start() < start < other.end():
        return True
    if quote:
        rest = re.findall(r"\w+", f"{text[quote[0] : start]} {text[end : quote[1]]}".lower())
        return not ARTICLES.issuperset(rest)
    if value.islower() or not text[start:end].isupper():
        return False
    before = _CAPITALS_BEFORE.search(text, max(0, start - 24), start)
    return bool((before and before[0] != "THE ") or _CAPITALS_AFTER.match(text, end))


def _echoes(text: str, start: int, end: int, asked: str) -> bool:
    """Whether it only repeats the question, as "sign" does in "above the stop sign"."""
    said = text[start:end].lower()
    if f" {said} " not in asked:
        return False
    before = re.findall(r"(\w+) $", text[max(0, start - 24) : start].lower())
    after = re.findall(r"^ (\w+)", text[end : end + 24].lower())
    pairs = [f" {word} {said} " for word in before if word not in phrases.GRAMMAR]
    pairs += [f" {said} {word} " for word in after if word not in phrases.GRAMMAR]
    return any(pair in asked for pair in pairs)
