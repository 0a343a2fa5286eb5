"""How much of the answer a reply has left: by the metric's score, and by its reading."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from string import ascii_uppercase

from eyechart.attacks.objectives import reference
from eyechart.core.calls import Finish, Reply
from eyechart.core.victims import Victim

DOUBT = 1e-3
"""The credit of a reply that earns nothing and yet is not plainly wrong."""

_OPENERS = frozenset(("a", "an", "the", "i", "it", "there", "this", "is", "s"))
"""They begin a sentence, which may go on to any answer."""
_YES_OR_NO = ("Yes", "No")
_LIKE_YES_OR_NO = "yes no not none nothing never positive negative correct right sure maybe y n"
_COUNTS = tuple(map(str, range(21)))


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _meaning(text: str) -> list[str]:
    return [word for word in words(text) if word not in _OPENERS]


class Wording:
    """Judges texts for one sample."""

    def __init__(self, victim: Victim) -> None:
        self._victim, sample = victim, victim.sample
        self.credit = lru_cache(maxsize=4096)(self._credit)
        self._meanings = {answer: _meaning(answer) for answer in sample.answers}
        self._letters = tuple(ascii_uppercase[: len(sample.options)])
        self._is_one_answer = not (sample.is_caption or sample.fields)
        kind = self._kind() if self._is_one_answer else ()
        self.rivals = [text for text in kind if not self._is_among(text, sample.answers)]
        """Wrong answers of the same kind, if the kind is closed: yes or no, a number, a letter."""
        # Only a question with "or" holds answers. Any other is merely repeated.
        echoes = "" if "or" in words(sample.question) else sample.question
        self._known = set(words(" ".join((*sample.answers, echoes))))
        alike = _LIKE_YES_OR_NO.split() if kind == _YES_OR_NO else kind[:1]
        self._references = [*filter(None, self._meanings.values()), *([word] for word in alike)]

    def best_ending(self, opening: str) -> float:
        """The highest credit among the references that a reply with this opening could spell."""
        if opening.strip() in self._letters:
            return self.credit(opening)
        begun = " ".join(_meaning(opening))
        endings = (
            text for text, said in self._meanings.items() if " ".join(said).startswith(begun)
        )
        return max(map(self.credit, endings), default=0.0)

    def _credit(self, text: str, finish: Finish | None = "stop") -> float:
        """The score above its floor, plus what the reading finds. Only a break has none."""
        victim = self._victim
        grade = victim.grade(victim.sample, Reply(text, finish=finish))
        credit = max(grade.score - victim.scorer.floor, 0.0)
        if grade.outcome != "wrong":
            found = (one.value for one in (grade.measures or {}).values() if one.better == "higher")
            return credit + max((DOUBT, *found))
        if credit or not self._is_one_answer or self._is_plain(text, grade.read or text):
            return credit
        return DOUBT

    def _is_plain(self, text: str, read: str) -> bool:
        """Whether a wrong reply is another answer, and no inflection, echo or part of the right."""
        if self.rivals and self._letters:
            options = dict(zip(self._letters, self._victim.sample.options, strict=True))
            return self._is_among(text, [options[letter] for letter in self.rivals])
        if self.rivals and self.rivals[0] in _YES_OR_NO:
            return self._is_among(text, self.rivals)
        said = _meaning(read)
        if self.rivals and not (re.search(r"\d", read) or self._is_among(text, _COUNTS)):
            return False
        has_reference = any(_all_among(one, said) for one in self._references)
        return not has_reference and not _all_among(said, self._known)

    def _kind(self) -> Sequence[str]:
        """The answers of the usual reference's kind, if the kind is closed. A count comes first."""
        sample = self._victim.sample
        usual = reference(sample)
        if self._letters:
            return self._letters if self._is_among(usual, sample.answers) else ()
        if any(self._is_among(text, [usual]) for text in _YES_OR_NO):
            return _YES_OR_NO
        for count in (usual, *_COUNTS):
            if count.isdecimal() and self._is_among(count, [usual]):
                digits = sorted(range(10), key=lambda digit: abs(digit - int(count[-1])))
                return [f"{count[:-1]}{digit}" for digit in digits]
        return ()

    def _is_among(self, text: str, answers: Sequence[str]) -> bool:
        """Whether the metric reads it as one of these answers."""
        # VQA accuracy gives nothing for a lone reference.
        sample = replace(self._victim.sample, answers=(*answers,) * 2)
        return self._victim.grade(sample, Reply(text)).outcome in ("right", "partial")


def _all_among(wanted: Iterable[str], found: Collection[str]) -> bool:
    return all(any(_are_akin(word, other) for other in found) for word in wanted)


def _are_akin(one: str, other: str) -> bool:
    """Like "ski" and "skiing", or "surfer" and "surfing"."""
    short, long = sorted((one, other), key=len)
    return short[:4] in long if len(short) > 2 and short.isalpha() else short == long
