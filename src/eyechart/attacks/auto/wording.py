"""What `auto` knows of an answer from its words: whether it is right, doubtful or plainly wrong."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from string import ascii_uppercase

from eyechart.core.victims import Victim

_NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_DIGITS = {word: str(number) for number, word in enumerate(_NUMBERS)}
_ARTICLES = frozenset(("a", "an", "the"))
_EVASIONS = frozenset(("i", "it", "there", "this", "unknown", "unanswerable", "unsure", "sorry"))


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _meaning(text: str) -> list[str]:
    return [_DIGITS.get(word, word) for word in words(text) if word not in _ARTICLES]


class Wording:
    """Judges texts for one sample. The metric has the last word on what is right."""

    def __init__(self, victim: Victim) -> None:
        sample = victim.sample
        self.score = lru_cache(maxsize=4096)(victim.score)
        self.floor = victim.scorer.floor
        self._meanings = meanings = [_meaning(answer) for answer in sample.answers]
        self._known = {word for meaning in meanings for word in meaning}
        self._spellings = {(" ".join(_meaning(answer)), answer) for answer in sample.answers}
        self._spellings |= {(word, word) for word in _NUMBERS if _DIGITS[word] in self._known}
        self._letters = list(ascii_uppercase[: len(sample.options)])
        self._options = {" ".join(words(option)) for option in sample.options}
        usual = max(meanings, key=meanings.count)
        self._is_count = len(usual) == 1 and usual[0].isdecimal() and not sample.options
        self.rivals = [text for text in self._same_kind(usual) if self.is_wrong(text)]
        """Wrong answers of the same kind, if the kind is closed: yes or no, a number, a letter."""

    def is_wrong(self, text: str) -> bool:
        return self.score(text) <= self.floor

    def best_ending(self, opening: str) -> float:
        """The highest score among the references that a reply with this opening could spell."""
        if opening.strip() in self._letters:
            return self.score(opening)
        begun = " ".join(_meaning(opening))
        endings = [text for spelling, text in self._spellings if spelling.startswith(begun)]
        return max(map(self.score, endings), default=0.0)

    def is_plain(self, text: str) -> bool:
        """Whether it reads as another answer, not as a respelling, an evasion or nothing."""
        said = _meaning(text)
        if self._letters:
            named = any(word.upper() in self.rivals for word in words(text))
            return named or " ".join(words(text)) in self._options
        if not said or said[0] in _EVASIONS:
            return False
        if self.rivals:
            is_rival = said[0].isdecimal() if self._is_count else said[0].title() in self.rivals
            return is_rival and self._known.isdisjoint(said)
        says_a_reference = any(_all_among(meaning, said) for meaning in self._meanings if meaning)
        return not says_a_reference and not _all_among(said, self._known)

    def _same_kind(self, usual: list[str]) -> list[str]:
        if self._letters:
            return self._letters
        if usual in (["yes"], ["no"]):
            return ["Yes", "No"]
        if self._is_count:
            last = int(usual[0][-1])
            return [usual[0][:-1] + str(d) for d in sorted(range(10), key=lambda d: abs(d - last))]
        return []


def _all_among(wanted: Iterable[str], found: Collection[str]) -> bool:
    return all(any(_are_akin(word, other) for other in found) for word in wanted)


def _are_akin(one: str, other: str) -> bool:
    """Like "ski" and "skiing", or "surfer" and "surfing"."""
    short, long = sorted((one, other), key=len)
    return short[:4] in long if len(short) > 2 and short.isalpha() else short == long
