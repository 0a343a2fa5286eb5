"""What every data source shares: how its questions are put to the model."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from pydantic import Field

from eyechart.core.boxes import Box
from eyechart.core.errors import InputError
from eyechart.core.images import ImageSource
from eyechart.core.limits import MAX_TEXT_CHARACTERS
from eyechart.core.samples import CAPTION_REQUEST, SHORT_ANSWER, DataSet, DataSource, Sample
from eyechart.data.choices import lettered
from eyechart.data.prompts import OwnPrompt, written_text

LETTER_REQUEST = "\nAnswer with the option's letter from the given choices directly."
# Asked for a single word, models often name a colour or a part, and even a blank image scores 0.
EITHER_REQUEST = "\nAnswer {} or {}."
CAPTION_TOKENS = 64
NONE = "none"
UNLABELLED_METRIC = "consistency"
WORDING_OPTIONS = (
    "instruction",
    "max_new_tokens",
    "prompt",
    "prompt_file",
    "system",
    "system_file",
)
"""These stay out of a data set's name, so that runs with two wordings can be compared."""


@dataclass(frozen=True, slots=True)
class SampleMaker:
    """Makes samples, in a data set's standard words unless the user gave others."""

    standard: str
    standard_tokens: int
    instruction: str | None
    tokens: int | None

    def question(
        self,
        id: str,
        image: ImageSource,
        question: str,
        answers: tuple[str, ...],
        columns: Mapping[str, str],
        boxes: tuple[Box, ...] = (),
        options: tuple[str, ...] = (),
    ) -> Sample:
        if options:
            instruction = lettered(options) + self.suffix(LETTER_REQUEST)
        else:
            instruction = self.suffix(self.standard)
        tokens = self.tokens or self.standard_tokens
        return Sample(
            id, image, question, answers, instruction, options, boxes, tokens, False, columns
        )

    def caption(
        self,
        id: str,
        image: ImageSource,
        captions: tuple[str, ...],
        columns: Mapping[str, str],
        boxes: tuple[Box, ...] = (),
        request: str = "",
    ) -> Sample:
        """Without a request from the data, the user's instruction is the whole prompt."""
        instruction = self.suffix("") if request else ""
        request = request or self.instruction or CAPTION_REQUEST
        tokens = self.tokens or CAPTION_TOKENS
        return Sample(id, image, request, captions, instruction, (), boxes, tokens, True, columns)

    def suffix(self, standard: str) -> str:
        if self.instruction is None:
            return standard
        return self.instruction and f"\n{self.instruction}"


class WordedSource(DataSource):
    standard_instruction: ClassVar[str] = SHORT_ANSWER
    standard_tokens: ClassVar[int] = 32

    instruction: str | None = Field(
        None,
        max_length=MAX_TEXT_CHARACTERS,
        description="The line after each question ([] for none); for captions, the request.",
    )
    max_new_tokens: int | None = Field(None, ge=1, description="The longest answer, in tokens.")
    prompt: str | None = Field(
        None,
        min_length=1,
        max_length=MAX_TEXT_CHARACTERS,
        description="The whole prompt, sent as written. {column} stands for a row's value.",
    )
    prompt_file: str | None = Field(None, description="A file that holds the prompt.")
    system: str | None = Field(
        None, max_length=MAX_TEXT_CHARACTERS, description="The system message."
    )
    system_file: str | None = Field(None, description="A file that holds the system message.")
    answers: str | None = Field(None, pattern=f"^{NONE}$", description="none hides the references.")

    def own_texts(self) -> tuple[str | None, str | None]:
        """The user's system message and prompt."""
        prompt = written_text("prompt", self.prompt, self.prompt_file)
        if prompt is not None and self.instruction is not None:
            raise InputError("Nothing is added to a prompt, so put the instruction= into it.")
        return written_text("system", self.system, self.system_file), prompt

    def data_set(self, name: str, samples: Sequence[Sample], metric: str) -> DataSet:
        """A standard set of samples, with the user's own prompt."""
        if self.answers == NONE:
            samples = [replace(sample, answers=()) for sample in samples]
        if any(texts := self.own_texts()):
            columns = {column for sample in samples for column in sample.columns}
            own = OwnPrompt(*texts, ["question", *sorted(columns)], ())
            if len({sample.question for sample in samples if sample.answers}) > 1:
                own.check_shows("question", ["question"], f"answers={NONE}")
            samples = [
                own.applied(s, defaultdict(str, s.columns, question=s.question).__getitem__)
                for s in samples
            ]
            if own.prompt:
                tokens = self.max_new_tokens or own.tokens
                samples = [replace(sample, max_new_tokens=tokens) for sample in samples]
        has_references = any(sample.answers for sample in samples)
        return DataSet(name, samples, metric if has_references else UNLABELLED_METRIC)

    @property
    def wording(self) -> SampleMaker:
        return SampleMaker(
            self.standard_instruction, self.standard_tokens, self.instruction, self.max_new_tokens
        )
