"""Finds which option a multiple-choice answer means."""

import re
from collections.abc import Sequence
from itertools import islice
from string import ascii_uppercase
from typing import Literal, TypeAlias

from eyechart.data import cells
from eyechart.data.table import CellError

AnswerForm: TypeAlias = Literal["letter", "text", "index0", "index1"]

_LETTER = re.compile(r"\(?([A-Za-z])[.)]?")
_FIRST_LABEL = re.compile(r"(?:^|(?<=[\s:]))(\(?)A([.):])\s*(?=\S)")
_FORMS = "answer_is=letter, text, index0 or index1"


def option_texts(written: Sequence[object]) -> tuple[str, ...]:
    options = [cells.text(option) for option in written]
    while options and not options[-1]:
        options.pop()
    if len(options) == 1:
        raise CellError(f'{options[0]!r:.60} is one option; write a list, as in ["one", "two"]')
    if "" in options:
        raise CellError(f"option {options.index('') + 1} is empty")
    if len(options) > len(ascii_uppercase):
        raise CellError(f"{len(options)} options are more than there are letters")
    return tuple(_without_letters(options))


def _without_letters(options: list[str]) -> list[str]:
    """The prompt adds letters, so "A. cat", "B. dog" lose their own."""
    labelled = [
        re.fullmatch(rf"\(?{letter}[.):]\s+(.+)", option, re.DOTALL)
        for letter, option in zip(ascii_uppercase, options, strict=False)
    ]
    return [match[1] for match in labelled if match] if all(labelled) else options


def lettered(options: Sequence[str]) -> str:
    """A line for each option. An empty one keeps its letter free."""
    pairs = zip(ascii_uppercase, options, strict=False)
    return "".join(f"\n{letter}. {text}" for letter, text in pairs if text)


def options_inside(question: str) -> tuple[str, ...]:
    """The options that a question lists itself, as in "Options: A: cat, B: dog"."""
    for first in reversed(list(islice(_FIRST_LABEL.finditer(question), 20))):
        opening, closing = map(re.escape, first.groups())
        options, rest = [], question[first.end() :]
        for letter in ascii_uppercase[1:]:
            label = f"{opening}{letter}{closing}"
            # A label that starts a line goes before "vitamin B." in the option above it.
            found = re.search(rf"\n[ \t]*{label}", rest) or re.search(rf"[,;]?\s{label}", rest)
            if not found:
                break
            options.append(rest[: found.start()].strip())
            rest = rest[found.end() :]
        if options and all(options := [*options, rest.strip().partition("\n")[0].strip()]):
            return tuple(options)
    return ()


def letter_place(answer: str, count: int) -> int | None:
    """The place of the option that an answer such as "B" or "(b)" names."""
    letter = _LETTER.fullmatch(answer)
    place = ascii_uppercase.index(letter[1].upper()) if letter else count
    return place if place < count else None


def right_option(answer: object, written: Sequence[object], form: AnswerForm | None) -> str:
    options = option_texts(written)
    given = cells.text(answer)
    if form is None and not isinstance(answer, str) and isinstance(written[0], str):
        raise CellError(f"the number {given} can be read in several ways; add {_FORMS}")
    forms: list[AnswerForm] = [form] if form else ["letter", "text"]
    meant = {options[at] for each in forms for at in _positions(given, written, options, each)}
    if not meant:
        raise CellError(
            f"{given!r:.60} names none of the {len(options)} options; give the letter or the "
            f"text of one, or add {_FORMS}"
        )
    if len(meant) > 1:
        either = " or ".join(f"{option!r:.40}" for option in sorted(meant))
        raise CellError(f"{given!r:.60} can mean {either}; add answer_is=letter or answer_is=text")
    return meant.pop()


def _positions(
    given: str, written: Sequence[object], options: Sequence[str], form: AnswerForm
) -> list[int]:
    positions = range(len(options))
    if form == "text":
        same = [at for at in positions if given in (options[at], cells.text(written[at]))]
        return same or [at for at in positions if options[at].casefold() == given.casefold()]
    if form == "letter":
        return [at for at in positions if at == letter_place(given, len(options))]
    return [at for at in positions if str(at + (form == "index1")) == given]
