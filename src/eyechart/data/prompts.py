"""A user's own system message and prompt, and how long a reply to them may be."""

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from eyechart.core.errors import InputError
from eyechart.core.limits import MAX_TEXT_CHARACTERS
from eyechart.core.samples import Sample
from eyechart.data.table import folded

FREE_TOKENS = 256
JSON_TOKENS = 512
_MOST_TOKENS = 8192
_PLACEHOLDER = re.compile(r"\{\{([^{}\n]{1,100})\}\}|\{([^{}\n]{1,100})\}")
_NAME = re.compile(r"\w[\w .-]*")


class PromptTemplate:
    """Text in which `{column}` stands for a row's value. All other braces are text."""

    def __init__(self, text: str, columns: Iterable[str], labels: Collection[str]) -> None:
        self._text = text
        known = {folded(column): column for column in columns if folded(column)}
        self._meant: dict[str, str | None] = {}
        for found in _PLACEHOLDER.finditer(text):
            name = found[1] or found[2]
            near = difflib.get_close_matches(folded(name), known, n=1, cutoff=0.8)
            if not near or not (folded(name) in known or _NAME.fullmatch(name)):
                continue
            column, as_text = known[near[0]], f"For the text itself, write {{{{{name}}}}}."
            if found[2] and folded(name) not in known:
                raise InputError(f"{found[0]} is no column. Did you mean {{{column}}}? {as_text}")
            if found[2] and column in labels:
                raise InputError(f"{found[0]} would show the model its answer. {as_text}")
            self._meant[found[0]] = column if found[2] else None
        self.columns = {column for column in self._meant.values() if column}

    def filled(self, value_of: Callable[[str], str]) -> str:
        def replacement(found: re.Match[str]) -> str:
            if found[0] not in self._meant:
                return found[0]
            return value_of(column) if (column := self._meant[found[0]]) else found[0][1:-1]

        return _PLACEHOLDER.sub(replacement, self._text) if self._meant else self._text


class OwnPrompt:
    def __init__(
        self,
        system: str | None,
        prompt: str | None,
        columns: Sequence[str],
        labels: Collection[str],
    ) -> None:
        self.system = PromptTemplate(system or "", columns, labels)
        self.prompt = PromptTemplate(prompt, columns, labels) if prompt else None
        self.columns = self.system.columns | (self.prompt.columns if self.prompt else set())
        asks_for_json = re.search(r'json|\{\s*"', f"{system} {prompt}", re.IGNORECASE)
        self.tokens = JSON_TOKENS if asks_for_json else FREE_TOKENS

    def check_shows(self, part: str, columns: Collection[str], switch: str) -> None:
        if self.prompt and self.columns.isdisjoint([part, *columns]):
            raise InputError(
                f"The prompt is sent as written, so the model would not see the data's {part}. "
                f"Put {{{part}}} in it, or add {switch}."
            )

    def applied(self, sample: Sample, value_of: Callable[[str], str]) -> Sample:
        if self.prompt:
            sample = replace(sample, question=self.prompt.filled(value_of), instruction="")
        return replace(sample, system=text) if (text := self.system.filled(value_of)) else sample


def written_text(option: str, text: str | None, file: str | None) -> str | None:
    """The value of `option=`, or the content of `option_file=`."""
    if file is None:
        if text and re.fullmatch(r"\S+\.(?:txt|md|prompt)", text):
            raise InputError(f"To send a file's text, write {option}_file={text.lstrip('@')}.")
        return text
    if text is not None:
        raise InputError(f"Give {option}= or {option}_file=, not both.")
    try:
        with Path(file).open(encoding="utf-8-sig") as opened:
            text = opened.read(MAX_TEXT_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if len(text) > MAX_TEXT_CHARACTERS:
        raise InputError(f"{file} is past the limit of {MAX_TEXT_CHARACTERS:,} characters.")
    if not text.strip():
        raise InputError(f"{file} is empty.")
    return text.rstrip("\n")  # Some editors end the last line, and some do not.


def fitting_tokens(least: int, samples: Iterable[Sample]) -> int:
    """`least`, doubled until every sample can be answered rightly. Doubling keeps it steady."""
    tokens = least
    for sample in samples:
        if sample.answers and not sample.options:
            shortest = min(sample.answers, key=len)
            # JSON is often indented and fenced. A digit is often a token of its own.
            room = 2 if sample.fields else 1
            needed = room * (len(shortest.encode()) + sum(map(str.isdigit, shortest))) / 2
            while tokens < min(needed, _MOST_TOKENS):
                tokens *= 2
    return tokens
