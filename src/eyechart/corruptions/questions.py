"""Corruptions of the text that is asked. The images stay as they are."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from string import ascii_uppercase
from typing import Any

import regex
from numpy.random import Generator
from pydantic import Field

from eyechart.core.errors import InputError
from eyechart.core.images import Pixels, pixel_digest
from eyechart.core.keys import random_for
from eyechart.core.perturbations import Context, Perturbation, Severity
from eyechart.core.samples import Sample

_SHARES = (0.1, 0.25, 0.5, 0.75, 1.0)
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_NEIGHBOURS = {
    key: row[max(at - 1, 0) : at] + row[at + 1 : at + 2]
    for row in _KEY_ROWS
    for at, key in enumerate(row)
}
_WORD = regex.compile(r"(?<![\w/@]|\w\.)(?:\p{L}\p{M}*+){4,}+(?![\w/@]|\.\w)")
_LITERAL = regex.compile(
    r"""```.*?``` | `[^`\n]*` | <[^<>\n]*> | (\{(?:[^{}]++|(?1))*+\}) | \[[^\[\]]*\]
    | "[^"\n]*" | “[^“”\n]*” | (?<!\w)'[^'\n]*'(?!\w)
    | ^[ \t]*(?:[-*•]|\(?[A-Z][.):])[ \t][^\n]*""",
    regex.VERBOSE | regex.DOTALL | regex.MULTILINE,
)
_SENTENCE = regex.compile(r"(?:[^.?!\n。\uff1f]|\.(?=\S))+[.?!。\uff1f]?")
_STATES_FORMAT = regex.compile(
    r"\b(?:answer|reply|respond|response|return|output|format(?:ted)?|json|yaml|xml|csv|null"
    r"|options|choices|(?:one|single) word)\b",
    regex.IGNORECASE,
)
_BY_POSITION = regex.compile(r"\b(?:above|below|these|preceding|previous)\W*$|以上", regex.I)
_NAMES_LETTERS = regex.compile(
    r"\b[A-Z]\)?(?:,| and| or| nor| &) \(?[A-Z]\b|(?i:\b(?:options?|only|both)) \(?[A-Z]\b"
)


def _random(keyword: str, sample: Sample[Pixels], seed: int) -> Generator:
    step = max(sample.image.shape) // 64 + 1
    return random_for([seed, keyword, sample.question, pixel_digest(sample.image[::step, ::step])])


class Typos(Perturbation):
    """Slips of the keyboard in the question. The options and the answer format stay right."""

    keyword = "typos"
    group = "text"
    main = "severity"

    severity: Severity = Field(description="From a tenth of the words (1) to all of them (5).")

    def check(self, samples: Sequence[Sample[Any]]) -> None:
        if not any(map(_open_words, samples)):
            raise InputError(
                "typos finds no word to change: it needs a question with a word of four letters "
                "or more, outside quotes and the sentences that say how to answer."
            )

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        # The draws do not depend on the severity, so each keeps the typos of the one before.
        random, words = _random(self.keyword, sample, context.seed), _open_words(sample)
        order = random.permutation(len(words))[: math.ceil(len(words) * _SHARES[self.severity - 1])]
        typed = {words[at].start(): _mistyped(words[at][0], random) for at in order}
        question = _WORD.sub(lambda word: typed.get(word.start(), word[0]), sample.question)
        return replace(sample, question=question)


def _open_words(sample: Sample[Any]) -> list[regex.Match[str]]:
    """Those that the reply does not have to repeat or obey to the letter."""
    text = sample.question
    spans = [found.span() for found in _LITERAL.finditer(text)]
    spans += [
        sentence.span()
        for sentence in _SENTENCE.finditer(text)
        if _STATES_FORMAT.search(sentence[0]) and sentence[0][-1] not in "?\uff1f"
    ]
    closed = {at for span in spans for at in range(*span)}
    named = {*_WORD.findall(" ".join([*sample.options, *sample.fields]).casefold())}
    words = _WORD.finditer(text)
    return [
        word for word in words if word.start() not in closed and word[0].casefold() not in named
    ]


def _mistyped(word: str, random: Generator) -> str:
    """One letter after the first is dropped, doubled, swapped or hit beside its key."""
    letters = regex.findall(r"\p{L}\p{M}*", word)
    at = int(random.integers(1, len(letters) - 1))
    one, following = letters[at : at + 2]
    slips = [following, one + one + following, following + one]
    if beside := _NEIGHBOURS.get(one.lower()):
        key = beside[random.integers(len(beside))]
        slips.append((key.upper() if one.isupper() else key) + following)
    slips = [slip for slip in slips if slip != one + following]
    return "".join([*letters[:at], slips[random.integers(len(slips))], *letters[at + 2 :]])


class ShuffleOptions(Perturbation):
    """Lists the options of a multiple-choice question in another order."""

    keyword = "shuffle_options"
    group = "text"

    def check(self, samples: Sequence[Sample[Any]]) -> None:
        if not any(map(_movable, samples)):
            raise InputError(
                "shuffle_options needs multiple-choice questions whose prompt lists the options "
                "by letter, and this data has none with two options that can change places."
            )

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        random, options = _random(self.keyword, sample, context.seed), list(sample.options)
        for places in _movable(sample):
            ring = [places[at] for at in random.permutation(len(places))]  # So each one moves.
            for place, source in zip(ring, [*ring[1:], ring[0]], strict=True):
                options[place] = sample.options[source]
        changes: dict[str, Any] = {"options": tuple(options)}
        if listing := _listing(sample):
            part, text, spans = listing
            for place, (start, end) in reversed(spans.items()):
                text = text[:start] + options[place] + text[end:]
            changes[part] = text
        return replace(sample, **changes)


def _listing(sample: Sample[Any]) -> tuple[str, str, dict[int, tuple[int, int]]] | None:
    """The part of the prompt that lists the options, its text, and where each option stands."""
    for part, text in {
        "instruction": sample.instruction,
        "question": sample.question,
        "system": sample.system,
    }.items():
        spans, end = {}, len(text)
        # From the end, since a worked example may come first.
        for place, option in reversed(list(enumerate(sample.options))):
            label = rf"(?r)(?<!\w){ascii_uppercase[place]}[.):]\s*({regex.escape(option)})(?!\w)"
            if option and (found := regex.search(label, text, endpos=end)):
                spans[place], end = found.span(1), found.start()
        if len(spans) > 1:
            return part, text, dict(reversed(spans.items()))
    return None


def _movable(sample: Sample[Any]) -> list[list[int]]:
    """Groups of places. Nothing crosses "all of the above", and "A and B" holds A and B still."""
    *_, spans = _listing(sample) or ({},)
    naming = " ".join(option for option in sample.options if _NAMES_LETTERS.search(option))
    named = regex.findall(r"\b[A-Z]\b", naming)
    free = (place for place in spans if ascii_uppercase[place] not in named)
    runs = groupby(free, lambda place: bool(_BY_POSITION.search(sample.options[place])))
    groups = (list(places) for is_fixed, places in runs if not is_fixed)
    return [places for places in groups if len(places) > 1]
