"""Holds each reply to the model's own reply on the clean image, so it needs no labels."""

import re
from dataclasses import replace

from eyechart.core.calls import Reply, without_thoughts
from eyechart.core.metrics import CONSISTENCY, Apart, Grade, SelfReferencedMetric
from eyechart.core.samples import Sample
from eyechart.metrics.fields import grade_fields, labels_of, values_in
from eyechart.metrics.grading import is_broken_off, outcome_of, read_reply
from eyechart.metrics.json_replies import json_in
from eyechart.metrics.markup import unwrapped
from eyechart.metrics.matching import Match
from eyechart.metrics.meaning import agreement, content_of, overlap
from eyechart.metrics.mentions import kind_of
from eyechart.metrics.per_sample import PerSampleMetric
from eyechart.metrics.reading import Reading, abstains, answer_in, gives, read

_BLANK = "blank reply"
"""The column in which a referenced sample carries the reply to a blank image."""
_SHORT_WORDS = 4
_SAME_TEXT = 0.8
_ASKS_NUMBER = re.compile(r"how (?:many|much|old)|\b(?:total|amount|price|cost|sum|count)\b")
_ASKS_DATE = re.compile(r"\bdate\b")
_ASKS_COLOUR = re.compile(r"\bcolou?r")
_ASKS_SEVERAL = re.compile(
    r"\?.*\?|\b(?:and|describe|list|transcribe|summari[sz]e|caption|all|each|every)\b", re.DOTALL
)
_ASKS_REASON = re.compile(r"\b(?:explain|why)\b")
_OFFERS = re.compile(r"\b((?:\w++, ){0,20}\w++),? or (?:an? )?(\w+)")
_SENTENCE_END = re.compile(r"[.!?]\s+(?=\S)|\n")


class Consistency(PerSampleMetric, SelfReferencedMetric):
    """Agreement with the model's own reply to the clean image. It needs no labels."""

    keyword = CONSISTENCY

    def referenced(self, sample: Sample, clean: Reply, blank: Reply) -> tuple[Sample, Apart | None]:
        said = without_thoughts(clean.text)
        names = list(dict.fromkeys(re.sub(r"\.\d+(?:\..*)?$", "", name) for name in sample.fields))
        own = replace(
            sample, answers=(said,), fields={}, columns={**sample.columns, _BLANK: blank.text}
        )
        if clean.finish == "blocked":
            return own, "blocked"
        if not said:
            return own, "cut_off" if is_broken_off(clean) else "empty"
        if names or _is_json(clean):
            own = replace(own, fields=dict.fromkeys(names, ()) | values_in(clean, names))
            return own, _apart_by_field(own, clean)
        if sample.options:
            reading = read_reply(sample, clean)
            if not reading.given:
                return own, "abstained" if reading.is_final else "cut_off"
            own = replace(own, answers=tuple(reading.given))
        elif abstains(said, sample.question):
            return own, "abstained"
        elif not (short := _short_answer(own)):
            is_usual = overlap(content_of(said), content_of(blank.text)) >= _SAME_TEXT
            return own, "as_blank" if is_usual or content_of(said) <= _given(own) else None
        elif not read_reply(replace(own, answers=(short,)), clean).is_final:
            return own, "cut_off"
        return own, "as_blank" if self.grade_reply(own, blank).score else None

    def score(self, sample: Sample, answer: str) -> float:
        return self.grade_reply(sample, Reply(answer)).score

    def score_reply(self, sample: Sample, reply: str) -> float:
        return self.score(sample, reply)

    def grade_reply(self, sample: Sample, reply: Reply) -> Grade:
        if sample.options:
            return Match().grade_reply(sample, reply)
        if telling := _telling_fields(sample):
            return grade_fields(telling, reply, labels_of(sample))
        if short := _short_answer(sample):
            return Match().grade_reply(replace(sample, answers=(short,)), reply)
        score, text = (
            agreement(reply.text, sample.answers[0], _given(sample)),
            unwrapped(reply.text),
        )
        is_final = not is_broken_off(reply) or score > 0 or bool(re.search(r"[.!?。]", text))
        reading = Reading(text, abstains=not score and abstains(text), is_final=is_final)
        return Grade(score, text, outcome_of(score, reading, reply))


def _is_json(reply: Reply) -> bool:
    found = json_in(reply.text, is_broken_off(reply)).members
    return found is not None and bool(re.search(r"""\{\s*+["'}]""", reply.text))


def _telling_fields(sample: Sample) -> dict[str, tuple[str, ...]]:
    """Those that have a value, and another than for a blank image."""
    labels = {path: texts for path, texts in labels_of(sample).items() if texts}
    if not labels:
        return {}
    usual = grade_fields(labels, Reply(sample.columns.get(_BLANK, ""))).verdicts or {}
    return {path: texts for path, texts in labels.items() if usual[path] != "right"}


def _apart_by_field(own: Sample, clean: Reply) -> Apart | None:
    if any(own.fields.values()):
        return None if _telling_fields(own) else "as_blank"
    [verdict] = (grade_fields({"": ("?",)}, clean).verdicts or {}).values()
    return verdict if verdict in ("cut_off", "abstained", "unparsable") else "empty"


def _given(sample: Sample) -> frozenset[str]:
    """What the model says without looking."""
    return content_of(sample.columns.get(_BLANK, ""))


def _short_answer(sample: Sample) -> str:
    """The one value that the clean reply comes to. Empty for free text."""
    said, question = unwrapped(sample.answers[0]), sample.question
    if sample.is_caption:
        return ""
    found = _candidates(said, question.lower(), answer_in(said, question))
    return next((one for one in found if one and gives(said, one, question)), "")


def _candidates(said: str, asked: str, stated: str) -> list[str]:
    words = len(said.split()) if said.isascii() else max(len(said.split()), len(said) // 4)
    if words <= _SHORT_WORDS:
        return [stated, said]
    if _ASKS_SEVERAL.search(asked):
        return []
    # A verdict is the answer, however long the reasons for it.
    if stated and kind_of(stated) == "polar":
        return [stated]
    for first, last in _OFFERS.findall(asked):
        if len(chosen := read(said, (*first.split(", "), last), asked).given) == 1:
            return [*chosen]
    if _ASKS_REASON.search(asked):
        return []
    # With a value of the kind that is asked for, the reader picks among those of that kind.
    kinds = {_ASKS_DATE: "2000-01-01", _ASKS_NUMBER: "0", _ASKS_COLOUR: "red"}
    for asks, example in kinds.items():
        value = read(said, (example,), asked).text if asks.search(asked) else ""
        if value and kind_of(value) == kind_of(example):
            return [value]
    opening, *rest = _SENTENCE_END.split(said, maxsplit=1)
    echoed = content_of(opening) - content_of(stated)
    is_settled = not rest or (echoed and echoed <= content_of(f"{asked} called named"))
    return [stated] if "?" in asked and is_settled and len(stated.split()) <= _SHORT_WORDS else []
