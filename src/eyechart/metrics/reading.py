"""Reads a reply as a person would: which answer does it commit to?

`markup` unwraps the reply, `mentions` finds the values in it, and `candidates` ranks them. Which
of the values is the right one plays no part in that.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

from eyechart.core.calls import without_thoughts
from eyechart.core.samples import Sample
from eyechart.metrics import phrases
from eyechart.metrics.candidates import DIRECT, Candidate, Standing, candidates_in
from eyechart.metrics.markup import ends_inside_mark, marked_answer, plain
from eyechart.metrics.mentions import kind_of, mentions_in
from eyechart.metrics.passage import WORD, Passage
from eyechart.metrics.words import says_same

_LONGEST_READ = 200
_ONLY_OPTION = re.compile(r"(?:Answer: ?)?\(?([A-Za-z])(?:[.)](?: (.+))?)?")
_ONE_WORD = re.compile(r"([A-Za-z]{2,30}|\d{1,9}(?:\.\d{1,9})?)\.?")
_GOES_ON = re.compile(r"[.,;!)\"]\D| \w+ ")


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
    if says_same(text, value):
        return True
    bare = text if text.isalnum() and text.isascii() else plain(text).removesuffix(".")
    found = mentions_in(bare, (value,), "", lettered=False)
    return any(one.values and (one.start, one.end) == (0, len(bare)) for one in found)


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
    if lettered and (option := _ONLY_OPTION.fullmatch(reply)):  # Most replies are just this.
        place = ascii_uppercase.index(option[1].upper())
        if place < len(values) and option[2] in (None, values[place], f"{values[place]}."):
            return Reading(values[place], frozenset({values[place]}))
    word = values and not (lettered or broken_off) and _ONE_WORD.fullmatch(reply)
    if word and not abstains(word[1]) and "polar" not in map(kind_of, values):
        return Reading(word[1], frozenset(one for one in values if same_value(word[1], one)))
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
    return _read_passage(Passage(text, values, question, lettered), lettered, broken_off)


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


def _read_passage(passage: Passage, lettered: bool, broken_off: bool) -> Reading:
    candidates = candidates_in(passage)
    best = candidates[0] if candidates else None
    if broken_off and not (best and _is_settled(passage, best)):
        return Reading("", is_final=False)
    if _declines(passage, best):
        # "Cannot be determined" may be the right answer, in whatever words.
        same = frozenset(one for one in passage.values if _only_refuses(passage, one.lower()))
        return Reading(min(same, default=""), same, lettered and len(same) > 1, abstains=True)
    if best is None:
        return Reading(_trimmed(passage.text[: passage.sentences.end(min(1, len(passage.text)))]))
    # A reply that only goes through the options has picked all that it has not ruled out.
    rivals = [one for one in candidates if one.standing == best.standing == Standing.LISTED]
    rivals = rivals or [best, *filter(best.rivals, candidates[1:])]
    named = [mention.values for one in rivals for mention in one.mentions]
    common = frozenset.intersection(*named) if named else frozenset()
    hedges = best.hedges or (len(named) > 1 and not common)
    if lettered and len(common) == 1 and not hedges:
        return Reading(min(common), common)
    values = common or frozenset[str]().union(*named if all(named) else ())
    return Reading(_trimmed(passage.text[best.start : best.end]), values, hedges)


def _declines(passage: Passage, best: Candidate | None) -> bool:
    """A reply that says it cannot tell has still answered if it ventures a guess."""
    if best is None:
        complains = not phrases.DAMAGE.isdisjoint(WORD.findall(passage.masked))
        return bool(passage.refusals or complains or phrases.APOLOGY.search(passage.masked))
    if not best.mentions and passage.refuses(best.start, best.end):
        return True
    if not passage.refusals or best.standing > Standing.PLAIN:
        return False
    sentences, refusal = passage.sentences, passage.refusals[0]
    guesses = phrases.GUESSES.search(sentences.before(best.start))
    if best.mentions:
        return not (guesses or (best.standing > Standing.ASIDE and best.fit >= DIRECT))
    has_verb = not phrases.VERBS.isdisjoint(passage.clauses.before(best.start).split())
    is_claim = has_verb or sentences.number(best.start) < sentences.number(refusal)
    comes_first = is_claim and best.start < refusal and best.fit >= DIRECT
    return not (comes_first or (guesses and "text" in passage.kinds))


def _only_refuses(passage: Passage, value: str) -> bool:
    rest, refusals = phrases.REFUSAL.subn("", value)
    return bool(refusals) and passage.says_nothing(rest)


def _is_settled(passage: Passage, best: Candidate) -> bool:
    """Whether a reply that was broken off had given its answer, and was only explaining it."""
    masked, rest = passage.masked, passage.masked[best.end :]
    is_whole = (
        passage.clauses.cuts[-2] >= best.end
        or masked[best.end - 1] in ".!\n"
        or _GOES_ON.match(rest)
        or (rest and best.is_label and best.standing == Standing.STATED)
    )
    unfinished = masked[max(best.end, passage.sentences.cuts[-2]) :]
    if not is_whole or phrases.DELIBERATES.search(rest) or phrases.RESERVES.search(unfinished):
        return False
    if best.standing != Standing.PLAIN:
        return best.standing > Standing.PLAIN
    is_early = passage.sentences.number(best.start) <= (2 if best.mentions else 1)
    deliberates = phrases.DELIBERATES.search(masked, 0, best.start)
    return is_early and best.fit >= DIRECT and not deliberates


def _trimmed(answer: str) -> str:
    return answer[:_LONGEST_READ].strip(' \n",;:.!')
