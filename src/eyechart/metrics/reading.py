"""Reads a reply as a person would: which answer does it commit to?

The candidates are the places that name a wanted value or another of its kind. Those that are
denied, supposed or taken back drop out. Of the rest, a stated answer comes before a conclusion,
and that before the one that best fits the question. Which value is right plays no part.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from string import ascii_uppercase

from eyechart.core.calls import without_thoughts
from eyechart.core.samples import Sample
from eyechart.metrics import phrases
from eyechart.metrics.markup import ends_inside_mark, marked_answer, plain
from eyechart.metrics.mentions import Mention, kind_of, mentions_in, polar_values
from eyechart.metrics.words import says_same

_NEAR = 120
"""How many characters to either side of a candidate can bear on it. This keeps reading linear."""
_LONGEST_READ = 200
_WORD = re.compile(r"[^\W\d_]+")
_NEXT_WORD = re.compile(r" [a-z]+")
_ONLY_LETTER = re.compile(r"(?:Answer: ?)?\(?([A-Za-z])[.)]?")
_LABEL_TO_TEXT = re.compile(r"[.):]{0,2} ?-? ?\(?(?:(?:an?|the|option) )?\"?")
_CLOSES = re.compile(r"\"? ?(?:[^\w\s]|$|\n|(?:or|and)\b)")
_ITEM = r"(?:an? )?\w{1,20}(?: \w{1,20})?"
_LIST_AFTER = re.compile(rf", {_ITEM}(?:,|,? and) {_ITEM}(?:[,.]|$)")
_LIST_BEFORE = re.compile(rf"\w, {_ITEM}(?:,|,? and) (?:an? )?$")
_LIST_AROUND = re.compile(rf",? and {_ITEM}(?:[,.]|$)|, {_ITEM}(?:,|\.?$)")
_RUNS_ON = re.compile(r"(?:[ (]*+[A-Z\d][^ ]*+)*+")
_POLAR_OPENING = re.compile(r"(?:yes|no),")
_LINE_VERDICT = re.compile(r"[:-] (?:yes|correct)\b|[✓✔✅]|this is (?:correct|the)")


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    """The answer in the reply's own words; for an option, its text. Empty if there is none."""
    values: frozenset[str] = frozenset()
    """Those of the wanted values that the answer names."""
    hedges: bool = False
    """Whether it names several answers, as in "A or B"."""
    abstains: bool = False
    is_final: bool = True
    """False if the reply was broken off before it had settled on an answer."""

    @property
    def given(self) -> frozenset[str]:
        """The wanted values that it commits to."""
        return self.values if self.is_final and not self.hedges else frozenset()


def gives(reply: str, value: str, question: str = "") -> bool:
    """Whether the reply commits to that value."""
    return bool(read(reply, (value,), question).given)


def same_value(text: str, value: str) -> bool:
    """Whether the text is that value and nothing more, as a field of a JSON reply must be."""
    bare = plain(text).removesuffix(".")
    whole = Mention(0, len(bare), frozenset({value}))
    return says_same(text, value) or whole in mentions_in(bare, (value,), "", lettered=False)


def answer_in(reply: str, question: str = "") -> str:
    """The short answer that a reply gives, in its own words. Empty if it abstains."""
    return read(reply, (), question).text


def abstains(reply: str, question: str = "") -> bool:
    """Whether the reply is empty, or declines to answer and offers no guess."""
    return read(reply, (), question).abstains


def reading_of(sample: Sample, reply: str, broken_off: bool = False) -> Reading:
    """Reads a reply for the sample's options or, without any, for its references."""
    values = sample.options or sample.answers
    # One word reads the same after any question, so samples can share the reading.
    question = "" if reply.removesuffix(".").isalnum() and reply.isascii() else sample.question
    return read(reply, values, question, lettered=bool(sample.options), broken_off=broken_off)


def is_right(sample: Sample, reading: Reading) -> bool:
    """Where several options are right, a reply may name several of them."""
    if sample.options and reading.is_final and len(reading.values) > 1:
        return reading.values <= set(sample.answers)
    return not reading.given.isdisjoint(sample.answers)


@lru_cache(maxsize=1 << 14)
def read(
    reply: str,
    values: tuple[str, ...],
    question: str = "",
    *,
    lettered: bool = False,
    broken_off: bool = False,
) -> Reading:
    """`values` are the references, or with `lettered` the options, also named A, B and so on."""
    if lettered and (letter := _ONLY_LETTER.fullmatch(reply)):
        place = ascii_uppercase.index(letter[1].upper())
        if place < len(values):
            return Reading(values[place], frozenset({values[place]}))
    said = without_thoughts(reply)
    if said not in values and (marked := marked_answer(said)):
        if not broken_off or not ends_inside_mark(said):
            return read(marked, values, question, lettered=lettered)
        said = marked
    if not said:
        return Reading("", abstains=not broken_off, is_final=not broken_off)
    text = plain(said)
    if same := _equal_values(said, text, values, lettered):
        # Any number may be the start of a longer one.
        is_final = not (broken_off and text.rstrip(".")[-1:].isdigit())
        return Reading(min(same) if lettered else _trimmed(text or said), same, is_final=is_final)
    return _Reader(text, values, question, lettered).reading(broken_off)


def _equal_values(said: str, text: str, values: Sequence[str], lettered: bool) -> frozenset[str]:
    """The values that are the whole reply. They may be anything, even "N/A" or "this or that"."""
    if lettered and len(text.strip("()[].")) == 1 and text.strip("()[].").isalpha():
        return frozenset()
    identical = frozenset(value for value in values if value in (said, said.removesuffix(".")))
    if (lettered and identical) or len(text) > 2 * max(map(len, values), default=0) + 20:
        return identical
    if lettered and re.match(r"\(?[A-Z][.):]", text):
        return frozenset()
    same = identical | {value for value in values if says_same(text, value)}
    others = set() if lettered or not same else set(values) - same
    return same | {value for value in others if same_value(text, value)}


class _Standing(IntEnum):
    ASIDE = 0
    LISTED = 1
    """One of the options as the reply goes through them."""
    PLAIN = 2
    CONCLUDED = 3
    STATED = 4


@dataclass(frozen=True, slots=True)
class _Candidate:
    start: int
    end: int
    mentions: Sequence[Mention]
    """Empty for a statement that names none of the values."""
    standing: _Standing
    fit: int
    """How directly it answers the question."""
    turn: int = 0
    """Where it was stated or concluded: the last such answer holds."""
    hedges: bool = False

    @property
    def rank(self) -> tuple[int, ...]:
        is_label = any(mention.is_label for mention in self.mentions)
        return self.standing, self.turn, is_label, self.fit, -self.start


class _Reader:
    def __init__(self, text: str, values: Sequence[str], question: str, lettered: bool) -> None:
        self.text, self.values, self.lettered = text, values, lettered
        self.question = question.lower()
        self.topic = _stems(self.question, phrases.FILLER)
        self.kinds = set(map(kind_of, values)) or {"text"}
        lower = text.lower()
        found = mentions_in(text, values, question, lettered)
        self.mentions = _outside(found, [r.span() for r in phrases.REFUSAL.finditer(lower)])
        # A value may hold "not", "or" and full stops, so the phrases are sought around them.
        self.masked = masked = _masked(lower, self.mentions)
        self.refusals = [found.start() for found in phrases.REFUSAL.finditer(masked)]
        self.cues = [found.end() for found in phrases.STATES.finditer(masked)]
        breaks = {found.end() for found in phrases.SENTENCE_END.finditer(masked)} - {*self.cues}
        self.sentences = sorted({0, len(text), *breaks})
        clauses = (found.start() for found in phrases.CLAUSE_START.finditer(masked))
        self.clauses = sorted({*self.sentences, *clauses})

    def reading(self, broken_off: bool) -> Reading:
        candidates = list(self._named())
        candidates += self._other_statements(candidates)
        best = max(self._after_corrections(candidates), key=lambda c: c.rank, default=None)
        if best is None or not best.mentions:
            best = self._restated() or best
        if broken_off and not (best and self._is_settled(best)):
            return Reading("", is_final=False)
        if self._declines(best):
            # "Cannot be determined" may be a right answer, in whatever words.
            same = frozenset(v for v in self.values if phrases.REFUSAL.search(v.lower()))
            return Reading(
                _trimmed(self.text) if same else "", same, len(same) > 1 and self.lettered, True
            )
        if best is None:
            return Reading(_trimmed(self.text[: self.sentences[min(1, len(self.text))]]))
        mentions, hedges = best.mentions, best.hedges
        if best.standing == _Standing.LISTED:
            mentions = [m for c in candidates if c.standing == best.standing for m in c.mentions]
        named = [mention.values for mention in mentions]
        values = frozenset[str]().union(*named)
        if not all(named):
            values, hedges = frozenset(), len(named) > 1
        elif named and (common := frozenset.intersection(*named)):
            values = common
        else:
            hedges = hedges or len(named) > 1
        is_option = self.lettered and len(values) == 1 and not hedges
        text = min(values) if is_option else _trimmed(self.text[best.start : best.end])
        return Reading(text, values, hedges)

    def _named(self) -> Iterator[_Candidate]:
        groups = self._groups()
        listed = self._listed(groups)
        for group in groups:
            start, end = group[0].start, group[-1].end
            is_listed = start in listed
            if self._is_dismissed(start, end, is_listed):
                continue
            standing, turn = self._standing(group, is_listed)
            is_open = not group[0].is_label and any(kind_of(v) == "text" for v in group[0].values)
            fit = self._fit(start, end, self.sentences if is_open else self.clauses)
            yield _Candidate(
                start, end, group, standing, fit, turn, self._offers_more(group, is_open)
            )

    def _groups(self) -> list[list[Mention]]:
        """Mentions that are said in one breath: "B. tram", "A or B", "2, 3 and 4"."""
        groups: list[list[Mention]] = []
        for mention in self.mentions:
            if groups and self._goes_with(groups[-1][-1], mention):
                groups[-1].append(mention)
            else:
                groups.append([mention])
        return groups

    def _goes_with(self, one: Mention, other: Mention) -> bool:
        gap = self.masked, one.end, other.start
        if phrases.EITHER.fullmatch(*gap):
            return True
        closes = bool(_CLOSES.match(self.masked, other.end))
        if one.is_label != other.is_label and _LABEL_TO_TEXT.fullmatch(*gap):
            ends_sentence = other.is_label and self.masked[one.end] == "."
            return one.values == other.values or (closes and not ends_sentence)
        if one.is_label != other.is_label or not phrases.BOTH.fullmatch(*gap):
            return False
        return closes or (one.is_label and self.masked[one.end : other.start] != ", ")

    def _listed(self, groups: list[list[Mention]]) -> set[int]:
        """The starts of the lines that go through the options in order."""
        labels = [
            group[0].start
            for group in groups
            if group[0].is_label
            and re.search(r"(?:^|\n)(?:option )?\(?$", self._before(group[0].start, [0]))
            and self.masked[group[0].end : group[0].end + 1] in (".", ")", ":")
        ]
        letters = [ord(self.text[at].upper()) for at in labels]
        steps = [n for n in range(len(labels) - 1) if letters[n + 1] == letters[n] + 1]
        return {labels[n + step] for n in steps for step in (0, 1)}

    def _is_dismissed(self, start: int, end: int, is_listed: bool) -> bool:
        before, after = self._before(start, self.clauses), self.masked[end : end + _NEAR]
        if is_listed:
            line = after.partition("\n")[0]
            if not _LINE_VERDICT.search(line) and re.search(
                r"\bno\b|\bnot\b|n't|incorrect|wrong", line
            ):
                return True
        is_asked = self._after(end, self.sentences).endswith("?") and len(self.sentences) > 2
        return bool(
            is_asked
            or _denies(before)
            or (phrases.BOUNDS.search(before) and self.text[start:end].strip("$€£")[:1].isdigit())
            or phrases.REJECTS.match(after)
            or phrases.SUPPOSES.search(self._before(start, self.sentences))
            or self._refuses(start - len(before.rpartition(":")[2]), start)
        )

    def _standing(self, group: list[Mention], is_listed: bool) -> tuple[_Standing, int]:
        start, end = group[0].start, group[-1].end
        before, after = self._before(start, self.clauses), self._after(end, self.sentences)
        if phrases.CONFIRMS.match(after) or (is_listed and _LINE_VERDICT.search(after)):
            return _Standing.STATED, start
        if is_listed:
            return _Standing.LISTED, 0
        if phrases.TENTATIVE.search(self._around(start, end, self.clauses)):
            return _Standing.ASIDE, 0
        if (cue := self._cue(start)) and (cue >= start - len(before) or not self._is_aside(before)):
            return _Standing.STATED, cue
        opens = start <= 2 and not _WORD.search(self.masked, 0, start)
        if opens and (group[0].is_label or _CLOSES.match(after) or "polar" in self.kinds):
            return _Standing.STATED, 0
        if self._is_aside(before) and not (
            group[0].is_label and before.strip() in ("(", "(option")
        ):
            return _Standing.ASIDE, 0
        lead = self._before(start, self.sentences)
        concludes = phrases.CONCLUDES.search(before + self._after(end, self.clauses))
        if (concludes or phrases.CONCLUDES.match(lead.lstrip())) and self._says_nothing(before):
            return _Standing.CONCLUDED, start
        return _Standing.PLAIN, 0

    def _fit(self, start: int, end: int, bounds: list[int]) -> int:
        before = self._before(start, self.clauses)
        fit = 2 * len(self.topic & _stems(self._around(start, end, bounds)))
        noun = _NEXT_WORD.match(self.masked, end)
        if noun and not self._says_nothing(noun[0]) and not phrases.VERBS & set(before.split()):
            return fit - 1  # It describes something else, as in "the car by the red wall".
        if before.endswith("= ") or self._says_nothing(before):
            fit += 7 if self.topic & _stems(before) else 2
        return fit

    def _offers_more(self, group: list[Mention], is_open: bool) -> bool:
        """Whether it stands beside an answer that no rule knows: "a cat or a fox"."""
        before = self._before(group[0].start, self.sentences)
        after = self._after(group[-1].end, self.sentences)
        if phrases.OR_AFTER.match(after) or phrases.OR_BEFORE.search(before):
            return True
        amid = re.search(r"\w, (?:an? )?$", before) and _LIST_AROUND.match(after)
        return is_open and bool(amid or _LIST_AFTER.match(after) or _LIST_BEFORE.search(before))

    def _other_statements(self, named: list[_Candidate]) -> Iterator[_Candidate]:
        """Sentences that answer with something else. Values of a closed kind are all mentions."""
        is_open = "text" in self.kinds or not named
        taken = {
            bisect_right(self.sentences, c.start) for c in named if c.standing > _Standing.ASIDE
        }
        for start, end in zip(self.clauses, self.clauses[1:], strict=False):
            sentence = bisect_right(self.sentences, start)
            cue = self._cue(end)
            start = max(start, cue)
            clause = self.masked[start:end]
            if sentence in taken or not (is_open or (cue and self.masked[cue - 1] == ":")):
                continue
            if cue and self._refuses(start, end):
                yield _Candidate(start, end, (), _Standing.STATED, 0, cue)
            elif self._is_statement(clause, start, end):
                taken.add(sentence)
                yield self._statement(start, end, cue)

    def _is_statement(self, clause: str, start: int, end: int) -> bool:
        if self._says_nothing(clause) and not any(map(str.isdigit, clause)):
            return False
        others = (phrases.DENIES, phrases.APOLOGY, phrases.DELIBERATES, phrases.TENTATIVE)
        return not (
            "\0" in clause
            or self._is_aside(clause)
            or self._refuses(start, end)
            or self._after(end - 1, self.sentences).endswith("?")
            or any(phrase.search(clause) for phrase in others)
        )

    def _statement(self, start: int, end: int, cue: int) -> _Candidate:
        """Its answer starts at the first word that the question has not given."""
        words = re.compile(r"[^\W_]+").finditer(self.masked, start, end)
        news = (w for w in words if w[0].isdigit() or not self._says_nothing(w[0]))
        first = next((word.start() for word in news), start)
        first -= len(re.findall(r"[^\w\s]*$", self.masked[max(start, first - 2) : first])[0])
        # A name or an address runs on past its commas and brackets.
        runs_on = _RUNS_ON.match(self.text, end, self.sentences[bisect_left(self.sentences, end)])
        if runs_on and not _POLAR_OPENING.match(self.masked, first):
            end = runs_on.end()
        if cue:
            return _Candidate(first, end, (), _Standing.STATED, 0, cue)
        lead = set(_WORD.findall(self.masked, start, first))
        fit = self._fit(first, end, self.sentences)
        if lead & phrases.PICTURES and not self.topic & _stems(self.masked[start:first]):
            fit = 1  # It describes the picture, and the answer may be yet to come.
        elif not lead & phrases.VERBS and len(self.masked[first:end].split()) > 3:
            fit -= 2
        concludes = lead & phrases.VERBS and phrases.CONCLUDES.match(
            self._before(first, self.sentences).lstrip()
        )
        if concludes and self.topic & _stems(self.masked[start:first]):
            return _Candidate(first, end, (), _Standing.CONCLUDED, fit, start)
        return _Candidate(first, end, (), _Standing.PLAIN, fit)

    def _after_corrections(self, candidates: list[_Candidate]) -> list[_Candidate]:
        last = max((c.start for c in candidates if c.mentions or c.fit > 1), default=0)
        marks = phrases.CORRECTS.finditer(self.masked, 0, last)
        since = max((mark.start() for mark in marks), default=0)
        return [candidate for candidate in candidates if candidate.start >= since]

    def _restated(self) -> _Candidate | None:
        """Yes or no, said by repeating the question as a statement: "The light is not on"."""
        asked = [
            _stem(word) for word in _WORD.findall(self.question) if word not in phrases.GRAMMAR
        ]
        if "polar" not in self.kinds:
            return None
        for start, end in zip(self.sentences, self.sentences[1:], strict=False):
            sentence = re.split(r";|,? (?:but|because)\b", self.masked[start:end])[0]
            words = _WORD.findall(sentence)
            denial = phrases.DENIES.search(sentence.replace(" than ", " ")) or "no" in words
            needed = asked[len(asked) > 1 and bool({"it", "he", "she", "they"} & {*words[:1]}) :]
            stems = iter(map(_stem, words))
            repeats = needed and all(stem in stems for stem in needed)
            is_short = re.fullmatch(
                r"(?:it|there|he|she|they) \w+(?: not|n't)?\W*", sentence.strip()
            )
            doubts = self._refuses(start, start + len(sentence)) or phrases.SUPPOSES.search(
                sentence
            )
            if (repeats or is_short) and not doubts and not sentence.endswith("?"):
                mention = Mention(start, end, polar_values(self.values, not denial))
                return _Candidate(start, end, [mention], _Standing.PLAIN, 7)
        return None

    def _declines(self, best: _Candidate | None) -> bool:
        if best is None:
            complains = not phrases.DAMAGE.isdisjoint(_WORD.findall(self.masked))
            return bool(self.refusals or complains or phrases.APOLOGY.search(self.masked))
        if not best.mentions and self._refuses(best.start, best.end):
            return True
        if not self.refusals or best.standing > _Standing.PLAIN:
            return False
        guesses = phrases.GUESSES.search(self._before(best.start, self.sentences))
        comes_first = best.start < self.refusals[0] and best.fit > 1
        if best.mentions:
            return not (
                guesses or comes_first or (best.standing > _Standing.ASIDE and best.fit > 1)
            )
        stands_alone = bisect_right(self.sentences, best.start) < bisect_right(
            self.sentences, self.refusals[0]
        )
        is_claim = stands_alone or phrases.VERBS & set(
            self._before(best.start, self.clauses).split()
        )
        return not ((comes_first and is_claim) or (guesses and "text" in self.kinds))

    def _is_settled(self, best: _Candidate) -> bool:
        """Whether a reply that was broken off had given its answer and was only explaining it."""
        rest = self.masked[best.end :]
        is_whole = self.clauses[-2] >= best.end or (
            self.masked[best.end - 1] in ".!\n" or re.match(r"[.,;!)\"]\D| \w+ ", rest)
        )
        is_label = any(mention.is_label for mention in best.mentions)
        if not (is_whole or (is_label and best.standing == _Standing.STATED and rest)):
            return False
        unfinished = self.masked[max(best.end, self.sentences[-2]) :]
        if phrases.DELIBERATES.search(rest) or phrases.RESERVES.search(unfinished):
            return False
        if best.standing >= _Standing.CONCLUDED:
            return True
        is_early = bisect_right(self.sentences, best.start) <= (2 if best.mentions else 1)
        deliberates = phrases.DELIBERATES.search(self.masked, 0, best.start)
        return best.standing == _Standing.PLAIN and is_early and best.fit > 1 and not deliberates

    def _cue(self, at: int) -> int:
        """The end of the last "the answer is" before this place in its sentence, or 0."""
        cue = self.cues[n - 1] if (n := bisect_right(self.cues, at)) else 0
        return cue if cue > self.sentences[max(0, bisect_left(self.sentences, at) - 1)] else 0

    def _refuses(self, start: int, end: int) -> bool:
        return bisect_left(self.refusals, start) < bisect_left(self.refusals, end)

    def _is_aside(self, clause: str) -> bool:
        aside = phrases.ASIDE.match(clause)
        return bool(aside and not (aside["nearby"] and "where" in self.question))

    def _says_nothing(self, words: str) -> bool:
        """Whether they hold only filler and the question's own words."""
        return _stems(words, phrases.FILLER) <= self.topic | {"total"}

    def _before(self, at: int, bounds: list[int]) -> str:
        return self.masked[max(bounds[bisect_right(bounds, at) - 1], at - _NEAR) : at]

    def _after(self, at: int, bounds: list[int]) -> str:
        return self.masked[at : min(bounds[bisect_left(bounds, at)], at + _NEAR)]

    def _around(self, start: int, end: int, bounds: list[int]) -> str:
        inside = self.masked[start : min(end, start + _NEAR)]
        return self._before(start, bounds) + inside + self._after(end, bounds)


def _outside(mentions: list[Mention], refusals: list[tuple[int, int]]) -> list[Mention]:
    """The "no" of "no way to tell" is no answer. A value that holds a whole refusal is one."""
    inside = {at: span for span in refusals for at in range(*span)}
    return [
        one
        for one in mentions
        if one.start not in inside
        or (one.start == inside[one.start][0] and one.end >= inside[one.start][1])
    ]


def _masked(text: str, mentions: list[Mention]) -> str:
    parts, at = [], 0
    for mention in mentions:
        parts += [text[at : mention.start], "\0" * (mention.end - mention.start)]
        at = mention.end
    return "".join(parts) + text[at:]


def _denies(before: str) -> bool:
    """A denial ends at the next verb, as in "the one that is not moving is a cat"."""
    if phrases.DENIES_NEXT.search(before):
        return True
    denial = max((found.end() for found in phrases.DENIES.finditer(before)), default=None)
    if denial is None:
        return False
    ended = phrases.NEW_STATEMENT.search(before, denial) or ":" in before[denial:]
    return not ended or bool(phrases.OPINION.search(before) or re.search("wrong|incorrect", before))


def _stem(word: str) -> str:
    return word.removesuffix("s").removesuffix("e").replace("colour", "color")


def _stems(text: str, without: frozenset[str] = frozenset()) -> set[str]:
    return {_stem(word) for word in _WORD.findall(text) if word not in without}


def _trimmed(answer: str) -> str:
    return answer[:_LONGEST_READ].strip(' \n",;:.!')
