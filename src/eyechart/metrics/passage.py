"""A reply laid out for reading: its sentences and clauses, and where it names a value."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import lru_cache

from eyechart.metrics import phrases
from eyechart.metrics.mentions import Mention, kind_of, mentions_in

WORD = re.compile(r"[^\W_]+")
_NEAR = 120
"""How many characters to either side of a place can bear on it. This keeps reading linear."""


class Parts:
    """A text cut into sentences, or into clauses."""

    def __init__(self, text: str, cuts: set[int]) -> None:
        self._text = text
        self.cuts = sorted({0, len(text), *cuts})

    @property
    def spans(self) -> list[tuple[int, int]]:
        return list(zip(self.cuts, self.cuts[1:], strict=False))

    def number(self, at: int) -> int:
        """Of the part that holds this place, from 1."""
        return bisect_right(self.cuts, at)

    def start(self, at: int) -> int:
        return max(self.cuts[self.number(at) - 1], at - _NEAR)

    def end(self, at: int) -> int:
        return min(self.cuts[bisect_left(self.cuts, at)], at + _NEAR)

    def before(self, at: int) -> str:
        return self._text[self.start(at) : at]

    def after(self, at: int) -> str:
        return self._text[at : self.end(at)]


class Passage:
    def __init__(self, text: str, values: Sequence[str], question: str, lettered: bool) -> None:
        self.text, self.values, self.question = text, values, question.lower()
        self.lower = text.lower()
        self.kinds = set(map(kind_of, values)) or {"text"}
        self.topic = _topic(self.question)
        refusals = [found.span() for found in phrases.REFUSAL.finditer(self.lower)]
        self.mentions = _outside(mentions_in(text, values, question, lettered), refusals)
        self.masked = masked = _masked(self.lower, self.mentions)
        """In lower case, with a null for each character of a mention. A value may hold "not",
        "or" and full stops, so phrases are sought in this text."""
        self.refusals = [start for start, _ in refusals if masked[start] != "\0"]
        self._cues = [found.end() for found in phrases.STATES.finditer(masked)]
        ends = {found.end() for found in phrases.SENTENCE_END.finditer(masked)} - {*self._cues}
        self.sentences = Parts(masked, ends)
        starts = {found.start() for found in phrases.CLAUSE_START.finditer(masked)}
        self.clauses = Parts(masked, ends | starts)

    def cue(self, at: int) -> int:
        """The end of the last "the answer is" before this place in its sentence, or 0."""
        cue = self._cues[n - 1] if (n := bisect_right(self._cues, at)) else 0
        return cue if self.sentences.number(cue - 1) == self.sentences.number(at - 1) else 0

    def refuses(self, start: int, end: int) -> bool:
        return bisect_left(self.refusals, start) < bisect_left(self.refusals, end)

    def asks(self, at: int) -> bool:
        """Whether this place is in a question that the reply goes on to answer."""
        return self.sentences.after(at).endswith("?") and len(self.sentences.cuts) > 2

    def is_aside(self, clause: str) -> bool:
        aside = phrases.ASIDE.match(clause)
        return bool(aside and not (aside["nearby"] and "where" in self.question))

    def says_nothing(self, words: str) -> bool:
        """Whether they hold only filler and the question's own words."""
        return all(
            word in phrases.FILLER or word == "total" or stem(word) in self.topic
            for word in WORD.findall(words)
        )

    def shared(self, words: str) -> frozenset[str]:
        """The question's own words among them."""
        return self.topic.intersection(map(stem, WORD.findall(words)))


@lru_cache(maxsize=1 << 14)
def stem(word: str) -> str:
    """Just enough to know a question's word in its answer: "played" in "playing"."""
    return re.sub(r"(?<=\w\w\w)(?:ing|ed|es|e|s)$", "", word.replace("colour", "color"))


@lru_cache(maxsize=1 << 10)
def _topic(question: str) -> frozenset[str]:
    return frozenset(stem(word) for word in WORD.findall(question) if word not in phrases.FILLER)


def _outside(mentions: list[Mention], refusals: list[tuple[int, int]]) -> list[Mention]:
    """The "no" of "no way to tell" is no answer. A value that holds a whole refusal is one."""
    inside = {at: (start, end) for start, end in refusals for at in range(start, end)}

    def is_kept(one: Mention) -> bool:
        start, end = inside.get(one.start, (one.start, one.end))
        return one.start == start and one.end >= end

    return list(filter(is_kept, mentions))


def _masked(text: str, mentions: list[Mention]) -> str:
    parts, at = [], 0
    for mention in mentions:
        parts += [text[at : mention.start], "\0" * (mention.end - mention.start)]
        at = mention.end
    return "".join(parts) + text[at:]
