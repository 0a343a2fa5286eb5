"""Finds numbers, amounts, times and dates in a text, and compares them by value."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from functools import cache, lru_cache
from typing import TypeAlias

import regex
from babel import Locale, UnknownLocaleError
from babel.core import get_global
from babel.numbers import get_currency_symbol, parse_decimal
from text_to_num import alpha2digit

_LONGEST_NUMBER = 40
"""In characters. Anything longer is compared as written."""
_SHORTEST_PHONE_NUMBER = 7
"""In digits. From here on, how an identifier is grouped does not count."""
_LETTER = r"[\p{Latin}\p{Cyrillic}]"
_FRACTION = r"[¼-¾⅐-⅞]"
_DIGITS = regex.compile(
    rf"""(?<!\d) (?: [1-9]\d{{0,2}} (?:[ ']\d{{3}}(?!\d))++ (?:[.,]\d++)?
                  | \d++ (?:[ ]?{_FRACTION} | [ ]\d/\d\d?(?![\d/]))
                  | (?:(?<![\w.])\.)? \d++ (?:[.,:/-]\d++)*+
                  | {_FRACTION} )""",
    regex.VERBOSE,
)
_POINT_DECIMAL = regex.compile(r"(?:[1-9]\d{0,2}(?:,\d\d)*(?:,\d{3})+|\d*)(?:\.\d+)?")
_COMMA_DECIMAL = regex.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
_DOTTED = regex.compile(r"\d++(?:\.\d++){2,}")
"""As in an IP address or a version, whose points cannot move."""
_TIME = regex.compile(r"(\d\d?)(:[0-5]\d)(?::00|(:[0-5]\d))?")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_MONEY_SCALES = {"k": 10**3, "m": 10**6, "mn": 10**6, "b": 10**9, "bn": 10**9}
_UNITS = (
    "% percent pct|° degree degrees|°c celsius|°f fahrenheit|$ dollar dollars|€ euro euros"
    "|¢ cent cents|¥ yen yuan 円 元|₹ rupee rupees|rm ringgit|rp rupiah|pound pounds|lb lbs"
    "|kg kilo kilos kilogram kilograms|g gram grams|mg milligram milligrams|oz ounce ounces"
    "|l liter liters litre litres|ml milliliters millilitres|km kilometers kilometres"
    "|m meter meters metre metres|cm centimeters centimetres|mm millimeters millimetres"
    "|inch inches|ft foot feet|mi mile miles|mph|km/h kph|h hr hrs hour hours"
    "|min mins minute minutes|sec secs seconds|am a.m|pm p.m|kb|mb|gb|tb"
)
_UNIT_OF = {word: same.split()[0] for same in _UNITS.split("|") for word in same.split()}
_PER_HOUR = {"mi": "mph", "km": "km/h"}
_LOOSER = {"£": "pound", "lb": "pound", "°c": "°", "°f": "°"}
_BEFORE = regex.compile(
    rf"(?r)(?P<minus>(?<![\w.)-])(?:-|(?i:minus|negative) ))?"
    rf"(?:(?P<unit>(?:\b[A-Z]{{1,2}})?\p{{Sc}}|(?<!{_LETTER})(?:[A-Z]{{3}}|R[MmPps]))\.? ?"
    r"(?P<minus>-)?)?"
)
_AFTER = regex.compile(
    rf"(?i)(?: (?P<scale>{'|'.join(_SCALES)})\b)?(?:(?P<minus>-)(?!\S{{0,40}}\w))?"
    r"(?P<gap>[ -]?)(?P<unit>[\p{Sc}%円元]|°[cf]?|km/h|[ap]\.m|[a-z]{1,12})?"
    r"(?:(?P<hourly> (?:per|an) hour)|(?P<below> below zero))?"
)
_IN_FORMULA = regex.compile(
    r"(?<=[√^]\(?|(?:sqrt|\^)[{(])\d|\d[\d.]{0,20}+ ?(?:[π^²³√]|\\pi|\\sqrt)"
)
_GROUPED_DIGITS = regex.compile(
    r"(?<![\w.,-])(?:\(\d{2,6}+\)|\d{2,6}+)(?:[ -]\d{2,6}+)++(?![.,]?\d)"
)
_WORD = regex.compile(r"\p{Latin}++")
_JOINS_NUMBER_WORDS = regex.compile(r"(?i)[ -](?:(?:and|point|y|et|e) )?")
_ONE_AS_PRONOUN = regex.compile(
    r"(?i)(?<=\b(?:no|the|this|that|which|any|each|every|correct|right|best|other|common) )one"
    r"|one(?= (?:would|could|can|might|must|of)\b)"
)
_OTHER_SCRIPTS = regex.compile(
    r"(?<![第\p{N}])[零一二两兩三四五六七八九十]{1,3}+(?![些样般定起下张])"
    r"|\b(?:двадцать|тридцать|сорок|\w{1,6}десят|девяносто) \w++|\p{Cyrillic}++"
)
_LANGUAGE_HINTS = {
    "en": "the is are there of it",
    "es": "hay el los las imagen son veo",
    "fr": "il le les est sont dans je vois",
    "de": "der die das ist sind gibt ich sehe",
    "it": "ci sono nella nell ce vedo",
    "pt": "há são imagem existem tem vejo",
    "nl": "er zijn het een",
}
_MONTH_LANGUAGES = ("ru", "id", "ms", "nl", "it", "pt", "fr", "es", "de", "en")
_WEEKDAY = r"(?:mon|tue|wed|thu|fri|sat|sun)(?:[a-z]{0,3}day)?\.?,?[ ]"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|er)?"
_MONTH = rf"(?<!{_LETTER})(?P<month>{_LETTER}{{3,10}}+)\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)(?![\d:]|[.,]\d)"
_DATES = regex.compile(
    rf"""(?<![\d.:/-]) (?:\b{_WEEKDAY})? (?:
        (?P<a>\d{{4}}|\d\d?) (?P<mark>[./-]) (?P<b>\d\d?) (?P=mark) (?P<c>\d{{4}}|\d\d?)
        (?![./-]?\d)
      | (?P<year>\d{{4}}) [ ]?[年년][ ]? (?P<month>\d\d?) [ ]?[月월] (?:[ ]?{_DAY}[ ]?[日号일])?
      | (?P<year>\d{{4}}) [ /-] {_MONTH} [ /-] {_DAY} (?!\d|,?[ ]\d{{4}})
      | {_DAY} \.?[ /-]? (?:(?:of|de)[ ])? {_MONTH} (?:,?[ /-]?(?:de[ ])?{_YEAR})?
      | {_MONTH} [ /-] (?:the[ ])? {_DAY} (?!\d) (?:,?[ /-]?{_YEAR})?
      | {_MONTH} ,?[ /-] (?:de[ ])? (?P<year>\d{{4}}) (?!\d) )""",
    regex.VERBOSE | regex.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Number:
    start: int
    end: int
    digits: str
    factor: int = 1
    """Its sign, times the scale of "2 million"."""
    unit: str = ""

    @property
    def is_whole(self) -> bool:
        return self.digits.isdecimal() and not self.unit

    def equals(self, reference: "Number") -> bool:
        comma = _uses_decimal_comma(reference.digits)
        both = {self.digits, reference.digits}
        if len(both) > 1 and all(map(_DOTTED.fullmatch, both)):
            return False
        return _same_unit(self.unit, reference.unit) and not self._values(comma).isdisjoint(
            reference._values(comma)
        )

    def _values(self, decimal_comma: bool) -> set[Fraction | str]:
        if time := _TIME.fullmatch(self.digits + ":00" * (self.unit in ("am", "pm"))):
            hour, rest = int(time[1]), time[2] + (time[3] or "")
            of_day = {"am": hour % 12, "pm": hour % 12 + 12}.get(self.unit, hour)
            return {f"{hour}{rest}", f"{of_day}{rest}", self.digits}
        if (value := _value(self.digits, decimal_comma)) is not None:
            return {value * self.factor}
        bare = regex.sub("[ .()-]", "", self.digits)
        if len(bare) < _SHORTEST_PHONE_NUMBER:
            return {self.digits + "-" * (self.factor < 0)}
        return {bare, _value(bare, decimal_comma) or bare}


Day: TypeAlias = tuple[str, int, int]
"""The year as written, the month and the day. What a date leaves out is "" or 0."""


@dataclass(frozen=True, slots=True)
class Date:
    start: int
    end: int
    readings: dict[str, Day]
    """By the order of its parts, such as "dmy". `03/04/19` has two."""
    is_open: bool
    """Whether it leaves the order to convention, unlike `3 April 2019` and `2019-04-03`."""

    def equals(self, reference: "Date") -> bool:
        orders = self.readings.keys() & reference.readings.keys() if self.is_open else ()
        if orders and "ymd" not in reference.readings:
            pairs = [(self.readings[order], reference.readings[order]) for order in orders]
        else:
            pairs = [(a, b) for a in self.readings.values() for b in reference.readings.values()]
        return any(_same_day(said, wanted) for said, wanted in pairs)


def dates_in(text: str) -> Iterator[Date]:
    at = 0
    while found := _DATES.search(text, at):
        readings = {order: day for order, day in _readings(found).items() if _exists(day)}
        if readings:
            yield Date(found.start(), found.end(), readings, 0 < len(found["a"] or "") < 4)
        at = found.end() if readings else found.start() + 1


def numbers_in(text: str, any_language: bool = False) -> Iterator[Number]:
    """In digits, and then in words. These are English, unless the text's language is allowed."""
    for start, end, digits in (
        *((*found.span(), found[0]) for found in _DIGITS.finditer(text)),
        *_spelled_numbers(text, any_language),
    ):
        if number := _with_units(text, start, end, digits):
            yield number


def grouped_digits_in(text: str) -> Iterator[Number]:
    """What may be one identifier, such as `555 0142`, or else several numbers."""
    return (
        Number(found.start(), found.end(), found[0]) for found in _GROUPED_DIGITS.finditer(text)
    )


@lru_cache(maxsize=1 << 14)
def in_digits(words: str, language: str = "en") -> str:
    """Other words come back as they are. "second" gives "2nd"."""
    return str(alpha2digit(words, language, threshold=0)) if len(words) < 200 else words


def _with_units(text: str, start: int, end: int, digits: str) -> Number | None:
    """None for digits that are part of a word or a formula, as in "S20", "2nd" or "4π"."""
    if _IN_FORMULA.match(text, start):
        return None
    before = _BEFORE.match(text, max(0, start - 16), start)
    after = _AFTER.match(text, end)
    prefix, suffix = _unit(before["unit"] or ""), _unit(after["unit"] or "")
    if prefix or not before["unit"]:
        start = before.start()
    if _WORD.match(text, start - 1, start) and start and not prefix:
        return None
    is_negative = after["minus"] or after["below"] or (before["minus"] and start == before.start())
    sign = -1 if is_negative else 1
    if prefix and (short := _MONEY_SCALES.get((after["unit"] or "").lower())):
        return Number(start, after.end("unit"), digits, sign * short, prefix)
    if after["unit"] and not suffix and not after["gap"]:
        return None
    suffix = _PER_HOUR.get(suffix, suffix) if after["hourly"] else suffix
    scale = _SCALES.get((after["scale"] or "").lower(), 1)
    end = after.end() if suffix else after.start("gap")
    return Number(start, end, digits, sign * scale, suffix or prefix)


def _unit(written: str) -> str:
    """The usual spelling of a unit or currency, or "" for any other word."""
    if written.lower() in _UNIT_OF:
        return _UNIT_OF[written.lower()]
    if written and unicodedata.category(written[-1]) == "Sc":
        return written[-1]
    return written if written in get_global("all_currencies") else "₹" * (written == "Rs")


@cache
def _looser(unit: str) -> str:
    """A name that the unit shares with others, such as "$" for USD."""
    for territory in get_global("all_currencies").get(unit, ()):
        with suppress(UnknownLocaleError, ValueError):
            symbols = (
                get_currency_symbol(unit, at) for at in ("en", Locale.parse(f"und_{territory}"))
            )
            if known := next(filter(None, (_unit(s) for s in symbols if s != unit)), ""):
                return known
    return _LOOSER.get(unit, unit)


def _same_unit(one: str, other: str) -> bool:
    return not one or not other or one in (other, _looser(other)) or other == _looser(one)


def _uses_decimal_comma(digits: str) -> bool:
    return not _POINT_DECIMAL.fullmatch(digits[:_LONGEST_NUMBER].replace(" ", ""))


@lru_cache(maxsize=1 << 14)
def _value(digits: str, decimal_comma: bool) -> Fraction | None:
    """None for an identifier, such as `007` or `12-345`. The convention decides `1.500`."""
    if len(digits) > _LONGEST_NUMBER or regex.match(r"0\d", digits):
        return None
    if not digits[-1].isdecimal():
        part = Fraction(unicodedata.numeric(digits[-1])).limit_denominator(10)
        return int(digits[:-1] or 0) + part
    if found := regex.fullmatch(r"(?:(\d+) )?(\d+)/([1-9]\d*)", digits):
        return int(found[1] or 0) + Fraction(int(found[2]), int(found[3]))
    digits = digits.replace(" ", "").replace("'", "")
    forms = [(_POINT_DECIMAL, "en"), (_COMMA_DECIMAL, "de")]
    for form, locale in reversed(forms) if decimal_comma else forms:
        if form.fullmatch(digits):
            return Fraction(parse_decimal(digits, locale))
    return None


def _spelled_numbers(text: str, any_language: bool) -> Iterator[tuple[int, int, str]]:
    words = list(_WORD.finditer(text))
    language = _language({word[0].lower() for word in words}) if any_language else "en"
    runs: list[list[regex.Match[str]]] = []
    for word in words:
        if not in_digits(word[0], language).isdecimal() or _ONE_AS_PRONOUN.match(
            text, word.start()
        ):
            continue
        if runs and _JOINS_NUMBER_WORDS.fullmatch(text, runs[-1][-1].end(), word.start()):
            runs[-1].append(word)
        else:
            runs.append([word])
    for run in runs:
        start, end = run[0].start(), run[-1].end()
        if regex.fullmatch(r"\d+(?:\.\d+)?", digits := in_digits(text[start:end], language)):
            yield start, end, digits
        else:
            yield from ((w.start(), w.end(), in_digits(w[0], language)) for w in run)
    for found in () if text.isascii() else _OTHER_SCRIPTS.finditer(text):
        if digits := _in_other_scripts().get(found[0].lower(), ""):
            yield found.start(), found.end(), digits


def _language(words: set[str]) -> str:
    """The number words of one language are plain words of another: "due", "once", "elf"."""
    if len(words) == 1:
        return max(_LANGUAGE_HINTS, key=lambda it: in_digits(min(words), it).isdecimal())
    return max(_LANGUAGE_HINTS, key=lambda it: len(words & set(_LANGUAGE_HINTS[it].split())))


@cache
def _in_other_scripts() -> dict[str, str]:
    from num2words import num2words

    spelled = {num2words(n, lang=it): str(n) for n in range(100) for it in ("ja", "ru")}
    return spelled | dict.fromkeys(("两", "兩", "две"), "2")


@cache
def _months() -> dict[str, int]:
    return {"sept": 9} | {
        name.lower().removesuffix("."): number
        for language in _MONTH_LANGUAGES
        for width in ("abbreviated", "wide")
        for number, name in Locale(language).months["format"][width].items()
    }


def _readings(found: "regex.Match[str]") -> dict[str, Day]:
    if found["a"]:
        a, b, c = found.group("a", "b", "c")
        if len(a) == 4:
            return {"ymd": (a, int(b), int(c))}
        either = {"dmy": (c, int(b), int(a)), "mdy": (c, int(a), int(b))}
        return {"ymd": (a, int(b), int(c))} if int(a) > 31 else either if len(c) > 1 else {}
    month = int(found["month"]) if found["month"].isdecimal() else _month(found)
    places = {name[0]: found.start(name) for name in ("day", "month", "year") if found[name]}
    order = "".join(sorted(places, key=places.__getitem__))
    return {order: (found["year"] or "", month, int(found["day"] or 0))}


def _month(found: "regex.Match[str]") -> int:
    """0 for any other word. Without a year it needs a capital: "2 may be", "3 out of 4"."""
    name = found["month"]
    is_clear = len(found["year"] or "") == 4 or name[0].isupper() or len(name) > 4
    return _months().get(name.lower(), 0) if is_clear or " " not in found[0] else 0


def _exists(day: Day) -> bool:
    try:
        return bool(date(2000, day[1], day[2] or 1))
    except ValueError:
        return False


def _same_day(said: Day, wanted: Day) -> bool:
    short, long = sorted((said[0], wanted[0]), key=len)
    same_year = not wanted[0] or bool(short and long.endswith(short))
    return same_year and said[1] == wanted[1] and wanted[2] in (0, said[2])
