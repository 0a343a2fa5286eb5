"""Reads VLMEvalKit's TSV files, and words their questions as it does."""

import logging
import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from pathlib import Path, PurePosixPath
from string import ascii_uppercase
from typing import NamedTuple

from eyechart.core.errors import InputError
from eyechart.core.samples import ROTATION_OF, SHORT_ANSWER, Sample
from eyechart.data import cells
from eyechart.data.choices import letter_place, lettered, options_inside
from eyechart.data.embedded import is_embedded
from eyechart.data.prompts import FREE_TOKENS
from eyechart.data.rows import RowReader, RowSettings, answer_pair, with_options_inside
from eyechart.data.table import SET_ASIDE, CellError, Row, Table, folded

_SELECT = "\nPlease select the correct answer from the options above. \n"
_DESCRIBE = (
    "Please describe this image in general. Directly provide the description, "
    'do not include prefix like "This image depicts". '
)
_COLUMNS = ("image_path", "question", "answer", "category")
_ROTATION_STEP = 1_000_000
_CIRCULAR = re.compile("mmbench|ccbench|circular|mmcr")
_log = logging.getLogger(__name__)


class Benchmark(NamedTuple):
    metric: str
    instruction: str


# As in VLMEvalKit, the file's name says what its columns cannot.
_BENCHMARKS = {
    "chartqa": Benchmark("relaxed", SHORT_ANSWER),
    "textvqa": Benchmark("vqa", SHORT_ANSWER),
    "docvqa": Benchmark("anls", SHORT_ANSWER),
    "infovqa": Benchmark("anls", SHORT_ANSWER),
    "ocrvqa": Benchmark("exact", SHORT_ANSWER),
    "gqa": Benchmark("exact", SHORT_ANSWER),
    "ocrbench": Benchmark("ocrbench", ""),
    "amber": Benchmark("yes_no", "\nPlease answer yes or no."),
    "pope": Benchmark("yes_no", ""),
}


def fits(table: Table) -> bool:
    """A table with paths under `image` is a user's own, whatever else it has."""
    header = {folded(column): column for column in table.header()}
    if "index" not in header or "image" not in header:
        return "index" in header and "image_path" in header
    images = (str(row.get(header["image"])).strip("[]'\" ") for _, row in table.rows)
    return any(SET_ASIDE in image or is_embedded(image.partition("'")[0]) for image in images)


class BenchmarkReader(RowReader):
    def __init__(self, table: Table, settings: RowSettings, name: str) -> None:
        name = name.removesuffix("_local")
        self._words = re.findall("[a-z]+", name.lower())
        table.rows = [(number, dict(starmap(_tidied, row.items()))) for number, row in table.rows]
        header = table.header()
        _resolve_images(table, name)
        _mark_rotations(table, is_circular=bool(_CIRCULAR.search(name.lower())))
        if "pope" in self._words:
            _split_categories(table)
        named = {"id": "index"}
        if "A" in header and "B" in header:
            last = max(letter for letter in ascii_uppercase if letter in header)
            self._letters = ascii_uppercase[: ascii_uppercase.index(last) + 1]
            named["options"] = ",".join(letter for letter in self._letters if letter in header)
        if "answer" in header:
            is_asked = "question" in header or "options" in named or settings.prompt
            named["answers" if is_asked else "captions"] = "answer"
        self._has_letters = "options" in named and "options" not in settings.named
        # No column of a published file is to be asked about.
        absent = (role for role in ("options", "answers") if role not in header)
        named = {**dict.fromkeys([*absent, "boxes"], "none"), **named, **settings.named}
        super().__init__(table, replace(settings, named=named, unlabelled="skip"))
        known = (each for key, each in _BENCHMARKS.items() if key in self._words)
        self._benchmark = None if self._has_letters else next(known, None)
        questions = (cells.label(row.get("question")) for _, row in table.rows)
        lists_options = 2 * sum(map(bool, map(options_inside, questions))) > len(table.rows)
        self._is_choice = bool(self._columns.of["options"]) or (
            lists_options and not self._benchmark
        )

    def _uses_marks(self) -> bool:
        """Marks that count from 0 are left as text, which is what VLMEvalKit does with them."""
        if any("<image 0>" in str(row.get("question")) for _, row in self._table.rows):
            return False
        return "mmmu" in self._words or super()._uses_marks()

    def _options(self, row: Row) -> tuple[str, ...]:
        """Published files have gaps, where pandas took an option "None" for no value."""
        if not self._has_letters:
            return super()._options(row)
        options = [cells.text(row.get(letter)) for letter in self._letters]
        while options and not options[-1]:
            options.pop()
        return tuple(options)

    def _right_option(self, answer: object, row: Row, options: tuple[str, ...]) -> str:
        if not self._has_letters:
            return super()._right_option(answer, row, options)
        place = letter_place(cells.text(answer), len(options))
        return cells.text(answer) if place is None else _named(options)[place]

    def _items(self, row: Row, role: str) -> list[object]:
        """MM-Vet writes accepted answers as `1.25<OR>5/4`, and the parts of one as `a<AND>b`."""
        items = super()._items(row, role)
        if role != "answers" or len(items) != 1 or not isinstance(items[0], str):
            return items
        return [*items[0].replace("<AND>", " and ").split("<OR>")]

    def _worded(self, sample: Sample, hint: str) -> Sample:
        if self._is_caption:
            return sample if self._wording.instruction else replace(sample, question=_DESCRIBE)
        if not self._is_choice:
            return super()._worded(sample, hint)
        listing = sample.options and f"\nOptions:{lettered(sample.options)}"
        instruction = (listing or "") + self._wording.suffix(_SELECT if listing else "\n")
        # An answer that is no option, such as "AC", has to be matched as text.
        is_listed = set(sample.answers) <= set(options := _named(sample.options))
        sample = replace(sample, options=options if is_listed else (), instruction=instruction)
        question = f"Hint: {hint}\n" * bool(hint) + f"Question: {sample.question}"
        return replace(with_options_inside(sample), question=question)

    def _with_instruction(self, samples: list[Sample]) -> list[Sample]:
        if not self._benchmark and not self._is_choice and answer_pair(samples) == ("yes", "no"):
            self._benchmark = _BENCHMARKS["pope"]
        if self._own.prompt or self._wording.instruction is not None or self._settings.fields:
            return samples
        if self._benchmark:
            samples = [replace(s, instruction=self._benchmark.instruction) for s in samples]
        if all(sample.instruction == SHORT_ANSWER for sample in samples):
            return samples
        return [replace(sample, max_new_tokens=FREE_TOKENS) for sample in samples]

    def _metric(self, samples: Sequence[Sample]) -> str:
        return self._benchmark.metric if self._benchmark else super()._metric(samples)


def _tidied(column: str, value: object) -> tuple[str, object]:
    name, text = folded(column), str(value).strip()
    if name in ("index", "g_index", "image"):  # pandas writes 7 as 7.0 in a column with gaps.
        return name, text.removesuffix(".0")
    return (name if name in _COLUMNS else column.upper() if len(column) == 1 else column), text


def _named(options: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(
        text or f"({letter})" for letter, text in zip(ascii_uppercase, options, strict=False)
    )


def _resolve_images(table: Table, name: str) -> None:
    """Leaves each row's images under `image`: its own, another row's, or those of its paths."""
    by_index = {str(row.get("index")): row.get("image") for _, row in table.rows}
    folders = _image_folders(table.folder, name)
    rows: list[tuple[int, Row]] = []
    for number, row in table.rows:
        image = row.get("image") and (by_index.get(str(row["image"])) or row["image"])
        if not image and (paths := cells.label(row.get("image_path"))):
            image = paths
            with suppress(CellError):  # The row's reader reports it.
                listed = cells.listed(paths) if paths[0] + paths[-1] == "[]" else [paths]
                image = [_located(path, folders) for path in listed]
        if image:
            rest = {column: value for column, value in row.items() if column != "image_path"}
            rows.append((number, {**rest, "image": image}))
    if not rows:
        raise InputError(f"{table.origin} has no images.")
    if missing := len(table.rows) - len(rows):
        _log.warning(
            "%s: left out %d of %d rows: no image.", table.origin, missing, len(table.rows)
        )
    table.rows = rows


def _image_folders(root: Path, name: str) -> list[Path]:
    """VLMEvalKit unpacks into images/NAME, or for MMBench_DEV_EN_V11 into images/MMBench_V11."""
    words = set(name.split("_"))
    shared = (path for path in root.glob("images/*") if set(path.name.split("_")) <= words)
    return [*sorted(shared, key=lambda path: -len(path.name)), root]


def _located(written: str, folders: list[Path]) -> str:
    """A `_local.tsv` keeps the paths of the machine that made it."""
    path = PurePosixPath(written.replace("\\", "/"))
    moved = folders[-1] / "images" / str(path).rpartition("/images/")[2]
    candidates = (*(folder / path for folder in folders), moved)
    return next((os.path.abspath(file) for file in candidates if os.path.isfile(file)), written)  # noqa: PTH100, PTH113


def _mark_rotations(table: Table, *, is_circular: bool) -> None:
    """In a file of another name, indices may be a million apart by chance."""
    by_index = {str(row.get("index")): row for _, row in table.rows}

    def original(index: str, row: Row) -> str:
        if given := cells.label(row.get("g_index")):
            return given
        first = str(int(index) % _ROTATION_STEP) if re.fullmatch("[0-9]{1,18}", index) else index
        return first if is_circular or _asked(by_index.get(first, {})) == _asked(row) else index

    groups = [original(str(row.get("index")), row) for _, row in table.rows]
    if "B" in table.header() and max(Counter(groups).values()) > 1:
        pairs = zip(table.rows, groups, strict=True)
        table.rows = [(number, {**row, ROTATION_OF: group}) for (number, row), group in pairs]


def _asked(row: Row) -> tuple[object, list[str]]:
    return row.get("question"), sorted(str(row.get(letter) or "") for letter in ascii_uppercase)


def _split_categories(table: Table) -> None:
    """POPE's file has one row for a question that its three parts share. It counts in each."""
    rows: list[tuple[int, Row]] = []
    for number, row in table.rows:
        parts = str(row.get("category") or "").split(",")
        copies = [{**row, "index": f"{row.get('index')}-{p}", "category": p} for p in parts]
        rows += [(number, each) for each in (copies if len(parts) > 1 else [row])]
    table.rows = rows
