"""Scoring answers that came from anywhere."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any

import numpy as np

from eyechart.core.calls import Reply
from eyechart.core.errors import InputError
from eyechart.core.images import NO_IMAGE
from eyechart.core.metrics import Outcome, RuleMetric
from eyechart.core.samples import Sample
from eyechart.metrics.grading import grade
from eyechart.study.builder import Builder


@dataclass(frozen=True)
class Score:
    """On the ×100 scale."""

    value: float
    per_sample: list[float]
    read: list[str | None]
    """The answer that was taken from each prediction."""
    outcomes: list[Outcome | None]
    measures: dict[str, list[float]]
    """What the metric gives beside each score, such as `reading`."""


def score(
    metric: Any,
    predictions: Iterable[str],
    references: Iterable[str | Iterable[str]],
    *,
    options: Iterable[Iterable[str]] | None = None,
    questions: Iterable[str] | None = None,
) -> Score:
    """Score each prediction against its reference or references. `choice` needs `options`.

    With `questions`, a prediction that holds several values is read for the one that was asked.
    """
    chosen = Builder().metric(metric)
    if not isinstance(chosen, RuleMetric):
        raise InputError("A judge scores stored runs: use eyechart.rescore(folder, metric).")
    for given in (predictions, references, options, questions):
        if isinstance(given, str | Mapping | Set) or hasattr(given, "columns"):
            raise InputError(
                f"Give predictions and references as a list each, in the same order, not as a "
                f"{type(given).__name__}."
            )
    answers = list(predictions)
    expected = [_texts(one) for one in references]
    choices = [()] * len(answers) if options is None else [_texts(one) for one in options]
    if not answers or not len(answers) == len(expected) == len(choices):
        raise InputError(
            f"There are {len(answers)} predictions and {len(expected)} sets of references; "
            "give the same number of each, and at least one."
        )
    expected = list(map(_as_options, expected, choices))
    asked = [""] * len(answers) if questions is None else _texts(list(questions))
    if len(asked) != len(answers):
        raise InputError(f"There are {len(answers)} predictions and {len(asked)} questions.")
    samples = [
        Sample(str(number), NO_IMAGE, asked[number], right, options=offered)
        for number, (right, offered) in enumerate(zip(expected, choices, strict=True))
    ]
    chosen.check(samples)
    replies = [Reply(answer) for answer in _texts(answers)]
    grades = grade(chosen.scorer(expected, expected), samples, replies, chosen.ceiling)
    measures: dict[str, list[float]] = {}
    for graded in grades:
        for name, measure in (graded.measures or {}).items():
            measures.setdefault(name, []).append(measure.value)
    scores, read, outcomes, *_ = map(list, zip(*grades, strict=True))
    return Score(float(np.mean(scores)), scores, read, outcomes, measures)


def _as_options(references: tuple[str, ...], options: tuple[str, ...]) -> tuple[str, ...]:
    """A reference that is no option's text may be its letter."""
    meant = dict(zip(ascii_uppercase, options, strict=False))
    return tuple(one if one in options else meant.get(one, one) for one in references)


def _texts(given: object) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not texts or isinstance(given, Mapping) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"Predictions, references and options must be text, unlike {given!r:.80}.")
    return texts
