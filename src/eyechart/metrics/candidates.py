"""The places in a reply that could be its answer, and how strong a claim each has.

Those that are denied, supposed or taken back drop out. Of the rest, a stated answer comes before
a conclusion, and that before the one that best fits the question.
"""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from eyechart.metrics import phrases
from eyechart.metrics.mentions import Mention, kind_of, polar_values
from eyechart.metrics.passage import WORD, Passage, stem

# What a candidate's fit is the sum of.
_SHARED_WORD = 2
_SHARED_NUMBER = 8  # The 2021 of "What was the revenue in 2021?" picks one value of many.
_DESCRIBES = 1  # "The image shows …": the answer may be yet to come.
DIRECT = 2  # "It is …"
_OPENS = 3  # The reply starts with a few words and a full stop.
_DIRECT_ON_TOPIC = 7  # "The total is …"
_DOUBT = -3
_ONE_BREATH = 60  # In characters.

_NOT = re.compile(rf"\b(?:not|{phrases.DENYING_NO}|never|\w{{1,8}}n't)\b")
_NEXT_WORD = re.compile(r" [a-z]+")
_ADJECTIVES = re.compile(
    r"(?:\ban? (?:(?!(?:is|are|was|be|of|by|with|on|in|at|for|from|to|an?|the)\b)[\w-]+ ){1,3})$"
)
_BREAKDOWN = re.compile(r"\0 [a-z][^\0:]*: (?:\0[^:]*)?$")
_ASKS_WHAT_IT_IS = re.compile(r"^(?:what|which) (?:\w+ ){0,3}(?:is|are) (?:this|that|it|these)\W*$")
_NAMES_ANOTHER = re.compile(
    r"(?:it|this|that)(?: is|'s) an? (?P<thing>\w+)[^\0]*? (?P<link>\w+) (?:an?|the) (?:\w+ )?$"
)
_CONTRASTS = re.compile(r" ?(?:while|whereas)\b")
_ACKNOWLEDGES = re.compile(r"\0+, i (?:can|see|understand)\b")
_DEED = re.compile(r" ?(?:he|she|they) \w+ (?:an? |the |his |her |their |some )?")
_LABEL_TO_TEXT = re.compile(r"[.):]{0,2} ?-? ?\(?(?:(?:an?|the|option) )?\"?")
_LINE_START = re.compile(r"(?:^|\n)(?:option )?\(?$")
_CLOSES = re.compile(r"\"? ?(?:[^\w\s]|$|\n|(?:or|and)\b)")
_ITEM = r"(?:an? )?\w{1,20}(?: \w{1,20})?"
_LIST_AFTER = re.compile(rf", {_ITEM}(?:,|,? and) {_ITEM}(?:[,.]|$)")
_LIST_BEFORE = re.compile(rf"\w, {_ITEM}(?:,|,? and) (?:an? )?$")
_LIST_AROUND = re.compile(rf",? and {_ITEM}(?:[,.]|$)|, {_ITEM}(?:,|\.?$)")
_NAME_RUNS_ON = re.compile(r"(?:[ (]*+[A-Z\d][^ ]*+)*+")


class Standing(IntEnum):
    ASIDE = 0
    LISTED = 1
    """One of the options as the reply goes through them."""
    PLAIN = 2
    CONCLUDED = 3
    STATED = 4


@dataclass(frozen=True, slots=True)
class Candidate:
    start: int
    end: int
    mentions: Sequence[Mention]
    """Those said in one breath, as in "B. tram" or "2 or 3". Empty for any other statement."""
    standing: Standing
    fit: int
    """How directly it answers the question."""
    turn: int = 0
    """Where it was stated or concluded: the last such answer holds."""
    hedges: bool = False
    objects: bool = False
    """Whether its clause starts with "but"."""

    @property
    def is_label(self) -> bool:
        return any(mention.is_label for mention in self.mentions)

    def rivals(self, other: "Candidate") -> bool:
        """Whether the reply says both in passing, and gives no more weight to this one."""
        is_level = self.standing == other.standing == Standing.PLAIN
        is_level &= self.is_label == other.is_label and bool(self.mentions and other.mentions)
        is_clear = self.fit >= _DIRECT_ON_TOPIC or self.fit > other.fit + DIRECT * other.objects
        is_near = abs(other.start - self.start) < _ONE_BREATH
        return is_level and is_near and self.start > 0 and not is_clear

    @property
    def rank(self) -> tuple[int, ...]:
        return self.standing, self.turn, self.is_label, self.fit, bool(self.mentions), -self.start


def candidates_in(passage: Passage) -> list[Candidate]:
    """The strongest first."""
    found = list(_named(passage))
    found += _other_statements(passage, found)
    last = max((one.start for one in found if one.mentions or one.fit >= DIRECT), default=0)
    corrections = phrases.CORRECTS.finditer(passage.masked, 0, last)
    since = max((mark.start() for mark in corrections), default=0)
    kept = sorted((one for one in found if one.start >= since), key=lambda one: one.rank)[::-1]
    says_neither = not (kept and kept[0].mentions) or _ACKNOWLEDGES.match(passage.masked)
    if "polar" in passage.kinds and says_neither:
        return list(_restated(passage))[:1] or kept
    return kept


def _named(passage: Passage) -> Iterator[Candidate]:
    groups: list[list[Mention]] = []
    for mention in passage.mentions:
        if groups and _goes_with(passage.masked, groups[-1][-1], mention):
            groups[-1].append(mention)
        else:
            groups.append([mention])
    listed = _listed(passage, groups)
    for group in groups:
        first, start, end = group[0], group[0].start, group[-1].end
        if _is_dismissed(passage, start, end, start in listed):
            continue
        standing, turn = _standing(passage, group, start in listed)
        is_free_text = not first.is_label and "text" in map(kind_of, first.values)
        fit = _fit(passage, start, end, is_free_text) + _DOUBT * first.doubt
        hedges = _offers_more(passage, start, end, is_free_text)
        objects = passage.clauses.before(start).lstrip().startswith("but ")
        yield Candidate(start, end, group, standing, fit, turn, hedges, objects)


def _goes_with(masked: str, one: Mention, other: Mention) -> bool:
    gap = masked[one.end : other.start]
    if phrases.EITHER.fullmatch(gap):
        return True
    closes = bool(_CLOSES.match(masked, other.end))
    if one.is_label != other.is_label:
        starts_sentence = other.is_label and gap.startswith(".")
        is_its_text = one.values == other.values or (closes and not starts_sentence)
        return is_its_text and bool(_LABEL_TO_TEXT.fullmatch(gap))
    is_listed = (closes or gap != ", ") if one.is_label else (closes and gap != " (")
    return is_listed and bool(phrases.BOTH.fullmatch(gap))


def _listed(passage: Passage, groups: list[list[Mention]]) -> set[int]:
    """The starts of the lines that go through the options in order."""
    labels = [
        first.start
        for first, *_ in groups
        if first.is_label
        and _LINE_START.search(passage.masked, max(0, first.start - 10), first.start)
        and passage.masked.startswith((".", ")", ":"), first.end)
    ]
    letters = [ord(passage.lower[at]) for at in labels]
    steps = [n for n in range(len(labels) - 1) if letters[n + 1] == letters[n] + 1]
    return {labels[n + step] for n in steps for step in (0, 1)}


def _is_dismissed(passage: Passage, start: int, end: int, is_listed: bool) -> bool:
    before, line = passage.clauses.before(start), passage.sentences.after(end)
    is_number = any(map(str.isdigit, passage.text[start:end]))
    return bool(
        (is_listed and phrases.RULES_OUT.search(line) and not phrases.TICKS.search(line))
        or passage.asks(end)
        or _denies(before)
        or (is_number and phrases.BOUNDS.search(before))
        or phrases.REJECTS.match(passage.masked, end)
        or phrases.SUPPOSES.search(passage.sentences.before(start))
        or passage.refuses(start - len(before.rpartition(":")[2]), start)
    )


def _denies(before: str) -> bool:
    """A denial ends at the next verb, as in "the one that is not moving is a cat"."""
    if phrases.DENIES_NEXT.search(before):
        return True
    denial = max((found.end() for found in phrases.DENIES.finditer(before)), default=0)
    has_ended = phrases.NEW_STATEMENT.search(before, denial) or ":" in before[denial:]
    return bool(denial and (not has_ended or phrases.OPINION.search(before)))


def _standing(passage: Passage, group: list[Mention], is_listed: bool) -> tuple[Standing, int]:
    start, end, is_label = group[0].start, group[-1].end, group[0].is_label
    before, after = passage.clauses.before(start), passage.sentences.after(end)
    clause = f"{before}\0{passage.clauses.after(end)}"
    is_aside = passage.is_aside(before) and not (is_label and before in ("(", "(option "))
    if passage.clauses.start(start) > passage.sentences.start(start) and _CONTRASTS.match(before):
        is_aside = False  # "Tea has 3, while milk has 5" states both.
    if phrases.CONFIRMS.match(after) or (is_listed and phrases.TICKS.search(after)):
        return Standing.STATED, start
    if is_listed:
        return Standing.LISTED, 0
    if phrases.TENTATIVE.search(clause) or phrases.ONLY_SEEMS.search(f"{before}\0{after}"):
        return Standing.ASIDE, 0
    if (cue := passage.cue(start)) and (cue >= start - len(before) or not is_aside):
        return Standing.STATED, cue
    opens = start <= 2 and not WORD.search(passage.masked, 0, start)
    stands_alone = _CLOSES.match(after) and not after.startswith(":")
    if opens and (is_label or stands_alone or "polar" in passage.kinds):
        return Standing.STATED, 0
    if is_aside or _is_detail(passage, start, end):
        return Standing.ASIDE, 0
    concludes = phrases.CONCLUDES.search(clause) or _opens_with_conclusion(passage, start)
    if concludes and passage.says_nothing(phrases.CONCLUDES.split(before)[-1]):
        return Standing.CONCLUDED, start
    return Standing.PLAIN, 0


def _is_detail(passage: Passage, start: int, end: int) -> bool:
    """Whether it adds to an answer: "five people: three adults", "it is a cat chasing a dog"."""
    before, noun = passage.sentences.before(start), _NEXT_WORD.match(passage.masked, end)
    describes = bool(noun and not passage.says_nothing(noun[0]))
    if describes and _BREAKDOWN.search(before):
        return True
    other = _ASKS_WHAT_IT_IS.match(passage.question) and _NAMES_ANOTHER.search(before)
    if not other or passage.says_nothing(other["thing"]):
        return False
    return describes or other["link"] not in phrases.FILLER - {"on", "at", "by", "with", "in"}


def _opens_with_conclusion(passage: Passage, at: int) -> bool:
    return bool(phrases.CONCLUDES.match(passage.sentences.before(at).lstrip()))


def _fit(passage: Passage, start: int, end: int, is_free_text: bool) -> int:
    """A number or colour is tied to its clause. Free text may stand anywhere in its sentence."""
    is_free_text = is_free_text and not _has_own_subject(passage, start)
    parts = passage.sentences if is_free_text else passage.clauses
    around = f"{passage.lower[parts.start(start) : start]} {passage.lower[end : parts.end(end)]}"
    fit = sum(_SHARED_NUMBER if w.isdigit() else _SHARED_WORD for w in passage.shared(around))
    before = _ADJECTIVES.sub("", passage.clauses.before(start))
    lead = set(WORD.findall(before))
    noun = _NEXT_WORD.match(passage.masked, end)
    if noun and not passage.says_nothing(noun[0]) and not lead & phrases.VERBS:
        return fit - 1  # It describes something else, as in "the car by the red wall".
    if noun and not is_free_text and passage.shared(noun[0]):
        fit += 1  # It stands at the very thing that was asked about: "a green jacket".
    if not (passage.says_nothing(before) or before.endswith("= ") or _DEED.fullmatch(before)):
        return fit
    if passage.shared(before):
        return fit + _DIRECT_ON_TOPIC
    if lead <= {"a", "an", "the"} and not passage.says_nothing(passage.clauses.after(end)):
        return fit  # It is the subject of something that was not asked.
    return fit + (_DESCRIBES if lead & phrases.PICTURES else DIRECT)


def _has_own_subject(passage: Passage, at: int) -> bool:
    """Whether a later clause turns to something else, as in "…, and the cat is on the left"."""
    before = _ADJECTIVES.sub("", passage.clauses.before(at))
    is_later = passage.clauses.start(at) > passage.sentences.start(at)
    return is_later and bool(phrases.NEW_STATEMENT.search(before)) > passage.says_nothing(before)


def _offers_more(passage: Passage, start: int, end: int, is_free_text: bool) -> bool:
    """Whether it stands beside an answer that no rule knows: "a cat or a fox"."""
    before, after = passage.sentences.before(start), passage.sentences.after(end)
    if phrases.OR_AFTER.match(after) or phrases.OR_BEFORE.search(before):
        return True
    if len(phrases.PERHAPS.findall(before + after)) > 1:
        return True
    amid = re.search(r"\w, (?:an? )?$", before) and _LIST_AROUND.match(after)
    return is_free_text and bool(amid or _LIST_AFTER.match(after) or _LIST_BEFORE.search(before))


def _other_statements(passage: Passage, named: list[Candidate]) -> Iterator[Candidate]:
    """At most one a sentence. Every number, date or colour is a mention, and needs none."""
    sentences = passage.sentences
    is_open = "text" in passage.kinds or not named
    taken = {
        sentences.number(one.start)
        for one in named
        if one.standing > Standing.ASIDE and not _has_own_subject(passage, one.start)
    }
    for start, end in passage.clauses.spans:
        sentence, cue = sentences.number(start), passage.cue(end)
        start = max(start, cue)
        if sentence in taken or not (is_open or (cue and passage.masked[cue - 1] == ":")):
            continue
        if cue and passage.refuses(start, end):
            yield Candidate(start, end, (), Standing.STATED, 0, cue)
        elif _is_statement(passage, start, end):
            taken.add(sentence)
            yield _statement(passage, start, end, cue)


def _is_statement(passage: Passage, start: int, end: int) -> bool:
    clause = passage.masked[start:end]
    others = (phrases.DENIES, phrases.APOLOGY, phrases.DELIBERATES, phrases.TENTATIVE)
    return not (
        "\0" in clause
        or passage.says_nothing(clause)
        or passage.is_aside(clause)
        or passage.refuses(start, end)
        or passage.asks(end - 1)
        or any(phrase.search(clause) for phrase in others)
    )


def _statement(passage: Passage, start: int, end: int, cue: int) -> Candidate:
    """Its answer starts at the first word that the question has not given."""
    masked, sentences = passage.masked, passage.sentences
    words = WORD.finditer(masked, start, end)
    first, first_end = next(word.span() for word in words if not passage.says_nothing(word[0]))
    first -= len(re.findall(r"[^\w\s]*$", masked[max(start, first - 2) : first])[0])
    runs_on = _NAME_RUNS_ON.match(passage.text, end, sentences.end(end))
    if runs_on and not masked.startswith(("yes,", "no,"), first):
        end = runs_on.end()  # An address goes on past its commas and brackets.
    if cue:
        return Candidate(first, end, (), Standing.STATED, 0, cue)
    lead = masked[start:first]
    has_verb = not phrases.VERBS.isdisjoint(WORD.findall(lead))
    fit = _fit(passage, first, first_end, is_free_text=True)
    if passage.shared(lead) and has_verb and _opens_with_conclusion(passage, first):
        return Candidate(first, end, (), Standing.CONCLUDED, fit, start)
    if not has_verb and not passage.shared(lead):
        if not phrases.PICTURES.isdisjoint(lead.split()):
            fit = _DESCRIBES
        elif sentences.number(first) == 1 and len(masked[: sentences.end(end)].split()) <= 3:
            fit += _OPENS
    return Candidate(first, end, (), Standing.PLAIN, fit)


def _restated(passage: Passage) -> Iterator[Candidate]:
    """Yes or no, said in other words: "The light is not on", "I think so"."""
    asked = [stem(word) for word in WORD.findall(passage.question) if word not in phrases.GRAMMAR]
    for start, end in passage.sentences.spans:
        said = re.split(r",? (?:but|because)\b", passage.masked[start:end])[0].strip()
        if passage.refuses(start, start + len(said)) or phrases.SUPPOSES.search(said):
            continue
        has_pronoun = len(asked) > 1 and said.startswith(("it", "he", "she", "they"))
        short = phrases.SHORT_REPLY.match(said)
        claim = short[0] if short else _up_to_repetition(said, asked[has_pronoun:])
        if claim and "?" not in said:
            mention = Mention(start, end, polar_values(passage.values, not _NOT.search(claim)))
            yield Candidate(start, end, [mention], Standing.PLAIN, _DIRECT_ON_TOPIC)


def _up_to_repetition(said: str, asked: list[str]) -> str:
    """The text up to the end of the question's words, if nothing but filler stands among them."""
    recent: deque[str] = deque(maxlen=len(asked))
    for word in WORD.finditer(_NOT.sub(lambda found: " " * len(found[0]), said)):
        if stem(word[0]) in asked or word[0] not in phrases.FILLER:
            recent.append(stem(word[0]))
            if asked and list(recent) == asked:
                return said[: word.end()]
    return ""
