"""Paper B's rewrites: a language model rewords the question."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from eyechart.core.calls import Reply, Request, Turn, without_thoughts
from eyechart.core.errors import InputError, SampleError
from eyechart.core.models import ModelInfo, NestedModel
from eyechart.core.samples import Sample
from eyechart.core.strategies import Rewriter

_SAME_ANSWER = (
    "so that it is semantically similar to the original question and will have the same answer "
    "as the original question."
)
_LONGER = f"Your task is to generate a longer question {_SAME_ANSWER}"
_GIVEN = "You will be given a question."
_IMAGE = f"{_GIVEN} However, the image associated with the question"

# Paper B, Table 14.
INSTRUCTIONS = {
    "rephrase": f"{_GIVEN} Your task is to rephrase the question {_SAME_ANSWER}",
    "expand": f"You will be given a short question. {_LONGER}",
    "ac": f"{_IMAGE} will be adversarially perturbed. {_LONGER}",
    "ap": f"{_IMAGE} could be adversarially perturbed. {_LONGER}",
}
_NEW_LABEL = re.compile(
    r"\b(?:rephrased|rewritten|expanded|(?:rephrased|rewritten|expanded|new|longer) question)\**:",
    re.IGNORECASE,
)
_ECHO = re.compile(r"\W*(?:the )?original\b", re.IGNORECASE)
_LABEL = r"[^?:]{0,80}\b(?:question|rephrased|rewritten|expanded)(?: is)?\**:"
# The last two marks are the full-width and the Arabic question mark.
_QUESTION = re.compile(rf'(?:{_LABEL})?+[\s*"“]*+(.+[?\uff1f\u061f])', re.IGNORECASE)


class Rewrite(Rewriter):
    """Has a language model reword the question: rephrase, expand, ac or ap."""

    keyword = "rewrite"
    main = "task"
    version = 2

    task: Literal["rephrase", "expand", "ac", "ap"] = Field(
        "rephrase", description="One of paper B's four instructions."
    )
    llm: NestedModel = Field(
        "teknium/OpenHermes-2.5-Mistral-7B",
        validate_default=True,
        description="The local or served language model that rewrites.",
    )

    def check(self, model: ModelInfo, samples: Sequence[Sample]) -> None:
        if any(sample.is_caption for sample in samples):
            raise InputError(
                f"{self.spec} rewords questions, and this data asks for captions. "
                "Use prompt:ap or prompt:text=[…] on it."
            )

    def request(self, question: str) -> Request:
        asked = f"Question: {question}\nWrite only the new question."
        return Request((Turn("system", INSTRUCTIONS[self.task]), Turn("user", asked)), 160)

    def read(self, reply: Reply) -> str:
        # Models often repeat the question or answer it, and neither may pass for a rewrite.
        for line in _NEW_LABEL.split(without_thoughts(reply.text), maxsplit=1)[-1].splitlines():
            if not _ECHO.match(line) and (found := _QUESTION.match(line)):
                return found[1]
        raise SampleError(
            f"the language model wrote no question, but {reply.text[:200]!r}. Try a larger llm=."
        )
