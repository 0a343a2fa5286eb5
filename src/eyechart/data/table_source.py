"""The options of a user's own data, whatever it is read from."""

import difflib
import re
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from eyechart.core.errors import InputError
from eyechart.core.samples import DataSet
from eyechart.data import cells
from eyechart.data.choices import AnswerForm
from eyechart.data.columns import ROLES
from eyechart.data.rows import RowReader, RowSettings
from eyechart.data.source import WordedSource
from eyechart.data.table import Table, folded

_ROW = "row"


def _as_text(written: object) -> object:
    """A study file gives `[a, b]` as a list, and a sheet named 2024 as a number."""
    if isinstance(written, list | tuple):
        return ",".join(map(str, written))
    return str(written) if isinstance(written, int) else written


AS_TEXT = BeforeValidator(_as_text)
ColumnNames = Annotated[str | None, AS_TEXT]


class TableSource(WordedSource):
    standard_tokens = 64  # Chat models answer in a sentence or two all the same.

    id: str | None = Field(None, description="The column of sample ids; row numbers them.")
    image: str | None = Field(None, description="The column of images; NAME_2 and so on follow it.")
    images: ColumnNames = Field(None, description="Exactly these columns of images: [front,back].")
    question: str | None = Field(None, description="Its column, or one question for all rows.")
    hint: str | None = Field(None, description="The column of hints, shown before the question.")
    answers: ColumnNames = Field(
        None,
        validation_alias=AliasChoices("answers", "answer"),
        description="The column of answers, or several: [a1,a2]. none hides them.",
    )
    fields: ColumnNames = Field(
        None, description="The fields of a JSON reply: columns, or keys of a JSON answer."
    )
    captions: ColumnNames = Field(None, description="The column of captions, or several.")
    options: ColumnNames = Field(None, description="The column of options, or several: [A,B,C].")
    boxes: str | None = Field(None, description="The column of boxes: x1, y1, x2, y2 in pixels.")
    answer_is: AnswerForm | None = Field(None, description="How an answer names its option.")
    unlabelled: Literal["skip", "absent"] | None = Field(
        None, description="A row with no label is left out, or has all its fields absent."
    )
    root: str | None = Field(None, description="The folder where relative image paths start.")

    @abstractmethod
    def table(self) -> Table: ...

    @property
    @abstractmethod
    def default_name(self) -> str: ...

    @property
    def named_columns(self) -> dict[str, str]:
        return {role: name for role in ROLES if (name := getattr(self, role)) is not None}

    @property
    def field_names(self) -> list[str]:
        names = [name.strip() for name in self.fields.split(",")] if self.fields is not None else []
        if not all(names) or len(set(map(folded, names))) < len(names):
            raise InputError(f"fields=[{self.fields}] must name each field once.")
        return names

    def load(self) -> DataSet:
        table = self.table()
        table.rows = [
            (n, row) for n, row in table.rows if not all(map(cells.is_blank, row.values()))
        ]
        if not table.rows:
            table.raise_problems()
            raise InputError(f"{table.origin} has no rows.")
        if self.id == _ROW and _ROW not in map(folded, table.header()):
            table.rows = [(number, {**row, _ROW: number}) for number, row in table.rows]
        if self.root:
            table.folder = Path(self.root)
        return self.reader(table).data_set(self.default_name)

    def reader(self, table: Table) -> RowReader:
        return RowReader(table, self.row_settings(table))

    def row_settings(self, table: Table) -> RowSettings:
        """Also gives the table a column for a question that is asked of every row."""
        system, prompt = self.own_texts()
        named = self.named_columns
        if (asked := self.question) and _is_text(asked, table.header()):
            if asked.endswith("?") or prompt or self.instruction is not None:
                table.rows = [(number, {**row, asked: asked}) for number, row in table.rows]
            else:  # "Answer in a single word" would contradict a request such as this.
                prompt, named["question"] = asked, "none"
        return RowSettings(
            named, self.field_names, self.wording, system, prompt, self.answer_is, self.unlabelled
        )


def _is_text(asked: str, header: list[str]) -> bool:
    """Whether `question=` holds a question, and not a column's name, even a mistyped one."""
    if asked.endswith("?"):
        return asked not in header
    is_name = re.fullmatch(r"[\w.-]*\w", asked, re.ASCII)
    return not is_name and not difflib.get_close_matches(folded(asked), map(folded, header), 1, 0.8)
