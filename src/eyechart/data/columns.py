"""Decides which column plays which role. Only a role's own name is taken without being asked."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from eyechart.core.errors import InputError, unknown_name
from eyechart.data.table import Table, folded

ROLES = ("id", "image", "images", "question", "hint", "answers", "captions", "options", "boxes")
LIST_ROLES = ("answers", "captions", "options", "images")
NO_COLUMN = "none"
_OPTION_COLUMN = re.compile(r"[a-h]|(?:opt|option|choice)[ _-]?[a-h\d]")
_ANSWER_COLUMN = re.compile(r"answer[ _-]?\d+")
_LABEL_COLUMN = re.compile(
    r"labels?|gt|gold|truth|targets?|references?|expected|solution|response|output|class|caption"
    r"|text|ground[ _-]?truth|(?:gt|gold|true|correct|right|expected|final)[ _-]?\w+"
)


@dataclass(frozen=True)
class Columns:
    of: Mapping[str, Sequence[str]]
    """Each role's columns. Unless the role is spread, they are spellings, and a row uses one."""
    spread: frozenset[str]
    """The roles that take one item from each of their columns."""
    others: frozenset[str]
    fields: Mapping[str, str | None]
    """Each field's column, if it has one."""

    @property
    def labels(self) -> list[str]:
        return [*self.of["answers"], *self.of["captions"], *filter(None, self.fields.values())]


def find_columns(
    table: Table, named: Mapping[str, str], fields: Sequence[str], prompt: str
) -> Columns:
    """`named` holds the user's own choice of column for some roles."""
    header, origin = table.header(), table.origin
    of = {role: _named(role, name, header, origin) for role, name in named.items()}
    spread = frozenset(role for role in of if role in LIST_ROLES and len(of[role]) > 1)
    by_name = {} if table.lists_files else {folded(column): column for column in header}
    field_columns = {field: by_name.get(folded(field)) for field in fields}
    of["fields"] = list(filter(None, field_columns.values()))

    def free(*names: str) -> list[str]:
        taken = {column for columns in of.values() for column in columns}
        return [c for c in header if c not in taken and (not names or folded(c) in names)]

    if of.get("captions"):
        if of.get("answers"):
            raise InputError("Give answers= or captions=, not both.")
        of["answers"] = []
    is_in_columns = bool(fields) and all(field_columns.values())
    of.setdefault("answers", [] if is_in_columns else free("answers", "answer"))
    if "images" in of and "image" in of:
        raise InputError("Give image= or images=, not both.")
    if "images" not in of:
        first = of.pop("image", [])
        of["images"] = first
        of["images"] = first + _numbered(folded(first[0]) if first else "images?", free(), first)
    for role in ("id", "question", "hint", "options", "boxes"):
        of.setdefault(role, free(role))
    # Beside other columns, a `caption` may be a note on the image, and not what is asked for.
    stands_alone = not of["question"] and free() == free("caption", "id")
    spellings = ["captions", "caption"] if stands_alone else ["captions"]
    of.setdefault("captions", [] if of["answers"] or fields else free(*spellings))
    if of["captions"] and "options" not in named:
        of["options"] = []

    faults = [] if of["images"] else ["There is no 'image' column; name one with image=COLUMN."]
    if not (of["question"] or of["captions"] or prompt):
        faults.append(
            "There is no 'question' column; name one with question=COLUMN, or give "
            "question=[What is it?] or prompt=[TEXT]."
        )
    if not of["captions"] and not of["options"] and "options" not in named:
        faults += _overlooked_options(free("choices"), _like(_OPTION_COLUMN, free()))
    others = [] if table.lists_files else free()
    unused = [column for column in others if f"{{{folded(column)}}}" not in prompt.casefold()]
    if "answers" not in named and not of["captions"]:
        if more := _like(_ANSWER_COLUMN, unused):
            faults.append(
                f"Say which columns hold answers: answers=[{','.join([*of['answers'], *more])}]."
            )
        elif not (of["answers"] or of["fields"]) and (likely := _like(_LABEL_COLUMN, unused)):
            faults.append(
                f"There is no 'answers' column. Add answers={likely[0]} (or captions=) if that "
                f"holds the references, or answers={NO_COLUMN} to test without any."
            )
        elif not (of["answers"] or fields):
            faults += _overlooked_labels(" ".join([prompt, *of["question"]]), unused)
    if not of["answers"] and (of["fields"] or named.get("answers") != NO_COLUMN):
        faults += _mistyped_fields(field_columns, unused)
    if faults:
        listed = ", ".join(f"{column!r:.40}" for column in header[:40])
        raise InputError(f"{origin}: {' '.join(faults)} Its columns: {listed}.")
    if named.get("answers") == NO_COLUMN:
        field_columns = dict.fromkeys(fields)
    return Columns(of, spread, frozenset(filter(folded, free())), field_columns)


def _numbered(stem: str, columns: Sequence[str], named: Sequence[str]) -> list[str]:
    """Columns such as `image` and `image_2`, in the order of their numbers."""
    stem = re.escape(stem.rstrip("0123456789 _-") or stem) if named else stem
    found = ((re.fullmatch(rf"{stem}[ _-]?(\d{{0,4}})", folded(c)), c) for c in columns)
    return [column for _, column in sorted((int(m[1] or -1), c) for m, c in found if m)]


def _mistyped_fields(columns: Mapping[str, str | None], unused: Sequence[str]) -> list[str]:
    """With no column at all, the fields are simply not labelled."""
    known = [*filter(None, columns.values()), *map(str, unused)]
    return [
        unknown_name("column for the field", field, known).partition(" Choose")[0]
        for field, column in columns.items()
        if not column
        and (any(columns.values()) or difflib.get_close_matches(field, map(folded, unused), 1, 0.8))
    ]


def _named(role: str, name: str, header: Sequence[str], origin: str) -> list[str]:
    def matches(wanted: str) -> list[str]:
        exact = [column for column in header if column == wanted.strip()]
        return exact or [column for column in header if folded(column) == folded(wanted)]

    if name == NO_COLUMN:
        return []
    is_several = role in LIST_ROLES and not matches(name)
    found = []
    for wanted in name.split(",") if is_several else [name]:
        if len(columns := matches(wanted)) != 1:
            raise InputError(
                f"{origin}: {role}={wanted} must name one column, but names {len(columns)}. "
                f"Its columns: {', '.join(map(str, header[:40]))}."
            )
        found += columns
    return found


def _like(pattern: re.Pattern[str], columns: Sequence[str]) -> list[str]:
    return [column for column in columns if pattern.fullmatch(folded(column))]


def _overlooked_labels(request: str, unused: Sequence[str]) -> list[str]:
    """Without them, agreement with itself would pass for the model's accuracy."""

    def words(text: str) -> str:
        return " ".join(["", *re.findall(r"[^\W_]+", folded(text)), ""])

    asked = [str(c) for c in unused if len(words(c)) > 4 and words(c) in words(request)]
    if not asked:
        return []
    return [
        f"The prompt asks for what the data has a column for. To score against it, add "
        f"answers={asked[0]}, or for a JSON reply fields=[{','.join(asked)}]. To test without "
        f"labels, add answers={NO_COLUMN}."
    ]


def _overlooked_options(choices: Sequence[str], spread: Sequence[str]) -> list[str]:
    """Leaving the options out of the prompt would give a low score that looks real."""
    if not choices and len(spread) < 2:
        return []
    likely = choices[0] if choices else f"[{','.join(spread)}]"
    return [f"This looks like multiple choice. Add options={likely}, or options={NO_COLUMN}."]
