"""Turns the rows of a user's table into samples, whatever it was read from."""

import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias, TypeVar

from eyechart.core.errors import InputError, unknown_name
from eyechart.core.images import ImageSource
from eyechart.core.keys import key_of
from eyechart.core.samples import DataSet, Sample
from eyechart.data import cells, labels
from eyechart.data.choices import (
    AnswerForm,
    letter_place,
    lettered,
    option_texts,
    options_inside,
    right_option,
)
from eyechart.data.columns import find_columns
from eyechart.data.images import ImageFinder
from eyechart.data.placing import ImageColumns
from eyechart.data.prompts import JSON_TOKENS, OwnPrompt, fitting_tokens
from eyechart.data.source import EITHER_REQUEST, UNLABELLED_METRIC, SampleMaker
from eyechart.data.table import CellError, Row, Table, folded

T = TypeVar("T")

VQA_ANSWERS = 10
_PAIRS = (("yes", "no"), ("true", "false"))
_WITHHELD = ("?", "hidden")  # What the test splits of multiple choice have for an answer.
_log = logging.getLogger(__name__)
Numbered: TypeAlias = list[tuple[int, Sample]]
"""Samples with the numbers of their rows."""


@dataclass(frozen=True)
class RowSettings:
    named: Mapping[str, str]
    """The user's choice of column for some roles."""
    fields: Sequence[str]
    wording: SampleMaker
    system: str | None
    prompt: str | None
    answer_form: AnswerForm | None
    unlabelled: str | None


class RowReader:
    def __init__(self, table: Table, settings: RowSettings) -> None:
        self._table, self._settings, self._wording = table, settings, settings.wording
        header = table.header()
        self._columns = columns = find_columns(
            table, settings.named, settings.fields, settings.prompt or ""
        )
        self._is_caption = bool(columns.of["captions"])
        self._role = "captions" if self._is_caption else "answers"
        self._parts = [role for role in ("question", "hint", "options") if columns.of[role]]
        names = [*map(str, header), *self._parts]
        self._own = OwnPrompt(settings.system, settings.prompt, names, columns.labels)
        self._finder = ImageFinder(table.folder, table.file)
        self._images = ImageColumns(self._finder, columns.of["images"], table.origin)
        self._keys_found: set[str] = set()
        self._is_labelled = self._sort_out_unlabelled()

    def data_set(self, name: str) -> DataSet:
        """Raises InputError with the problems of all the rows."""
        table, named = self._table, self._settings.named
        self._check_prompt()
        if "image" not in named and "images" not in named:
            self._images.check_none_overlooked(table, self._columns.others)
        uses_marks = self._uses_marks()
        read = ((number, self._sample(number, row, uses_marks)) for number, row in table.rows)
        numbered = [(number, sample) for number, sample in read if sample]
        if self._is_caption:
            numbered = _with_captions_joined(numbered, table, self._finder.key)
        samples = _with_distinct_ids(numbered, table, ids_are_given=bool(self._columns.of["id"]))
        table.raise_problems()
        if self._columns.of["boxes"]:
            self._check_corners()
        self._check_keys()
        samples = self._with_limit(self._with_instruction(samples))
        if not self._is_labelled:
            return DataSet(name, samples, UNLABELLED_METRIC)
        return DataSet(name, samples, "fields" if self._settings.fields else self._metric(samples))

    # What is decided for the whole set.

    def _sort_out_unlabelled(self) -> bool:
        """Whether the data has references. Rows without one go if the user says so."""
        table, choice, columns = self._table, self._settings.unlabelled, self._columns.labels
        kept = [
            (n, row) for n, row in table.rows if not all(_is_empty(row.get(c)) for c in columns)
        ]
        values = (row.get(column) for _, row in kept for column in columns)
        withheld = _WITHHELD if self._columns.of["options"] else ()
        if all(isinstance(value, str) and value in withheld for value in values):
            return False
        empty, total = len(table.rows) - len(kept), len(table.rows)
        # One field may well be absent here and there. A row without any of several is in doubt.
        usual = max(2, total / 5) if len(self._settings.fields) == 1 else 0
        if empty and choice == "skip":
            _log.warning("%s: left out %d of %d rows: no label.", table.origin, empty, total)
            table.rows = kept
        elif self._settings.fields and not choice and empty > usual:
            raise InputError(
                f"{table.origin}: {empty:,} of {total:,} rows have no label at all. Add "
                "unlabelled=skip if they are not labelled yet, or unlabelled=absent if their "
                "images show none of the fields."
            )
        return True

    def _check_prompt(self) -> None:
        """A question that all rows share is only reworded by a prompt."""
        for role in self._parts if self._own.prompt else ():
            columns = self._columns.of[role]
            values = {cells.label(row.get(c)) for _, row in self._table.rows for c in columns}
            if len(values - {""}) > (role == "question"):
                self._own.check_shows(role, columns, f"{role}=none")

    def _uses_marks(self) -> bool:
        """Where no sample can have several images, `<image 1>` in a question is plain text."""
        return bool(self._own.prompt) or self._images.can_be_several(self._table)

    def _with_instruction(self, samples: list[Sample]) -> list[Sample]:
        """Row by row, "Answer yes or no" would give away the kind of answer."""
        if self._wording.instruction is not None or self._own.prompt or self._settings.fields:
            return samples
        if self._is_caption or any(sample.options for sample in samples):
            return samples
        pair = answer_pair(samples)
        return (
            [replace(s, instruction=EITHER_REQUEST.format(*pair)) for s in samples]
            if pair
            else samples
        )

    def _with_limit(self, samples: list[Sample]) -> list[Sample]:
        least = samples[0].max_new_tokens
        has_own_words = self._own.prompt or self._wording.instruction is not None
        if self._settings.fields:
            least = JSON_TOKENS
        elif has_own_words or self._own.tokens == JSON_TOKENS:
            least = self._own.tokens
        tokens = self._wording.tokens or fitting_tokens(least, samples)
        if tokens == samples[0].max_new_tokens:
            return samples
        return [replace(sample, max_new_tokens=tokens) for sample in samples]

    def _metric(self, samples: Sequence[Sample]) -> str:
        if self._is_caption:
            return "cider"
        if all(sample.options for sample in samples):
            return "choice"
        # A few rows that lack an answer must not change the metric of all the others.
        with_ten = sum(len(sample.answers) == VQA_ANSWERS for sample in samples)
        return "vqa" if 2 * with_ten > len(samples) else "match"

    def _check_corners(self) -> None:
        """Any set has a few reversed boxes. With many, the others are misread too."""
        filled = ((number, self._value(row, "boxes")) for number, row in self._table.rows)
        boxes = [(number, box) for number, cell in filled for box in cells.written_boxes(cell)]
        rows = [number for number, box in boxes if min(box.width, box.height) < 0]
        if len(rows) > max(2, len(boxes) / 5):
            raise InputError(
                f"{self._table.origin}: {len(rows):,} of {len(boxes):,} boxes end before they "
                f"start, the first in row {rows[0]}. If they are [x, y, width, height], write them "
                "as [x1, y1, x2, y2], or add boxes=none."
            )

    def _check_keys(self) -> None:
        """A mistyped field would count as absent everywhere."""
        for field, column in self._columns.fields.items():
            if self._is_labelled and not column and field not in self._keys_found:
                references = (self._value(row, "answers") for _, row in self._table.rows[:100])
                keys = {str(key) for each in references for key in labels.reference_object(each)}
                raise InputError(f"{self._table.origin}: {unknown_name('field', field, keys)}")

    # One row.

    def _sample(self, number: int, row: Row, uses_marks: bool) -> Sample | None:
        """None if the row has problems. Each of its cells is checked all the same."""
        problems = self._table.problems
        before = len(problems)

        def read(column: str, parse: Callable[[], T]) -> T | None:
            try:
                return parse()
            except CellError as error:
                problems.append((number, f"{column}: {error}"))
                return None

        def given(role: str, parse: Callable[[], T]) -> T | None:
            return read(role, parse) if self._columns.of[role] else None

        id = given("id", lambda: cells.text(self._value(row, "id"))) or ""
        slots = read("image", lambda: self._images.slots(number, row))
        question = read("question", lambda: self._question(row)) or ""
        hint = given("hint", lambda: cells.text(self._value(row, "hint"))) or ""
        options = given("options", lambda: self._options(row)) or ()
        fields = {f: read(f, partial(self._field, row, f)) for f in self._columns.fields}
        for column in self._columns.labels if self._table.is_text and self._is_labelled else ():
            read(column, partial(cells.check_not_shortened, str(row.get(column))))
        answers = read(self._role, lambda: self._references(row, options, fields)) or ()
        boxes = given("boxes", lambda: cells.boxes(self._value(row, "boxes"))) or ()
        others = {
            str(column).strip(): label
            for column, value in row.items()
            if column in self._columns.others
            and (label := read(column, partial(cells.label, value)))
        }
        parts = {"question": question, "hint": hint, "options": lettered(options)[1:]}
        values = {
            name: read(name, partial(_placeholder, name, row, parts if name in self._parts else {}))
            for name in self._own.columns
        }
        if slots is None or len(problems) > before:
            return None
        if not id:
            references = () if self._is_caption else answers
            id = key_of(self._images.key(slots), question, options, references)[:16]
        image = next(filter(None, slots))
        if self._is_caption:
            sample = self._wording.caption(id, image, answers, others, boxes, question)
        else:
            sample = self._wording.question(id, image, question, answers, others, boxes, options)
        sample = self._own.applied(self._worded(sample, hint), lambda name: values[name] or "")
        if fields:
            sample = replace(sample, fields=labels.flattened(fields))
        return read("image", lambda: self._images.placed(sample, slots, uses_marks))

    def _worded(self, sample: Sample, hint: str) -> Sample:
        if self._settings.fields and not self._own.prompt:
            sample = replace(sample, instruction=self._wording.suffix(""))
        sample = with_options_inside(sample)
        return replace(sample, question=f"Hint: {hint}\n{sample.question}") if hint else sample

    def _cell(self, row: Row, role: str) -> tuple[str, object]:
        """The column that this row uses for the role, and its value."""
        filled = [c for c in self._columns.of[role] if not cells.is_blank(row.get(c))]
        if len(filled) > 1:
            raise CellError(f"both {filled[0]!r} and {filled[1]!r} are given; add {role}=COLUMN")
        return (filled[0], row[filled[0]]) if filled else ("", None)

    def _value(self, row: Row, role: str) -> object:
        return self._cell(row, role)[1]

    def _question(self, row: Row) -> str:
        question = cells.text(self._value(row, "question"))
        if not (question or self._is_caption or self._own.prompt):
            raise CellError("it is empty")
        return question

    def _options(self, row: Row) -> tuple[str, ...]:
        return option_texts(self._items(row, "options"))

    def _items(self, row: Row, role: str) -> list[object]:
        if role in self._columns.spread:
            values = [row.get(column) for column in self._columns.of[role]]
            return values if role == "options" else [v for v in values if not cells.is_blank(v)]
        column, value = self._cell(row, role)
        is_plural = role == "options" or folded(column) == role
        written_lists = is_plural or self._table.is_text
        if folded(column) == "answers" and self._table.is_text:
            cells.check_not_joined(value)
        return cells.items(value, written_lists=written_lists, is_plural=is_plural)

    def _field(self, row: Row, field: str) -> object:
        if not self._is_labelled:
            return None
        if column := self._columns.fields[field]:
            value = labels.structure(row.get(column))
        else:
            found = labels.at_path(labels.reference_object(self._value(row, "answers")), field)
            self._keys_found.update([field] * len(found))
            value = found[0] if found else None
        if not isinstance(value, str):
            labels.flattened({field: value})  # So that a problem is named with its field.
        return value

    def _references(
        self, row: Row, options: tuple[str, ...], fields: Mapping[str, object]
    ) -> tuple[str, ...]:
        if not self._is_labelled:
            return ()
        if fields:
            return (labels.as_json(fields),)
        written = self._items(row, self._role)
        references = tuple(map(cells.text, written))
        if not any(references):
            raise CellError("it is empty; fill it in, or add unlabelled=skip")
        if not options:
            # An empty reference would make an empty answer right. VQA accuracy needs all ten.
            is_vqa = len(references) == VQA_ANSWERS
            return references if is_vqa else tuple(filter(None, references))
        given = (answer for answer in written if not cells.is_blank(answer))
        return tuple(self._right_option(answer, row, options) for answer in given)

    def _right_option(self, answer: object, row: Row, options: tuple[str, ...]) -> str:
        return right_option(answer, self._items(row, "options"), self._settings.answer_form)


def with_options_inside(sample: Sample) -> Sample:
    """A question that lists its own options, and has one for its answer, is scored as a choice."""
    if sample.options or len(sample.answers) != 1:
        return sample
    options = options_inside(sample.question)
    place = letter_place(sample.answers[0], len(options))
    answer = sample.answers[0] if place is None else options[place]
    return replace(sample, options=options, answers=(answer,)) if answer in options else sample


def answer_pair(samples: Sequence[Sample]) -> tuple[str, str] | None:
    words = {answer.lower().removesuffix(".") for sample in samples for answer in sample.answers}
    return next((pair for pair in _PAIRS if words and words <= set(pair)), None)


def _is_empty(value: object) -> bool:
    value = cells.plain(value)
    return all(map(cells.is_blank, value if isinstance(value, list | tuple) else [value]))


def _placeholder(name: str, row: Row, parts: Mapping[str, str]) -> str:
    return parts[name] if name in parts else cells.label(row.get(name)) or cells.text(row.get(name))


def _with_captions_joined(
    numbered: Numbered, table: Table, image_key: Callable[[ImageSource], str]
) -> Numbered:
    """Files often have a row for each caption, and CIDEr needs an image's captions together."""
    groups: defaultdict[object, Numbered] = defaultdict(list)
    for number, sample in numbered:
        images = map(image_key, sample.images)
        key = (*images, sample.question) if len(sample.answers) == 1 else number
        groups[key].append((number, sample))
    joined = []
    for (first_row, first), *rest in groups.values():
        problem = f"row {first_row} has this image under another id; add id=none to join them"
        table.problems += [(number, problem) for number, other in rest if other.id != first.id]
        more = (caption for _, other in rest for caption in other.answers)
        joined.append((first_row, replace(first, answers=(*first.answers, *more))))
    return joined


def _with_distinct_ids(numbered: Numbered, table: Table, *, ids_are_given: bool) -> list[Sample]:
    """Equal rows get equal ids from their content, which a suffix tells apart."""
    rows_of: defaultdict[str, list[int]] = defaultdict(list)
    samples = []
    for number, sample in numbered:
        rows = rows_of[sample.id]
        if rows and ids_are_given:
            problem = f"the id {sample.id!r:.60} is in row {rows[0]} too"
            table.problems.append((number, f"{problem}; change it, or add id=none"))
        samples.append(replace(sample, id=f"{sample.id}-{len(rows) + 1}") if rows else sample)
        rows.append(number)
    return samples
