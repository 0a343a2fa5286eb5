"""Scoring answers that came from anywhere."""

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from eyechart.core.calls import without_thoughts
from eyechart.core.errors import InputError
from eyechart.core.images import NO_IMAGE
from eyechart.core.metrics import RuleMetric
from eyechart.core.samples import Sample
from eyechart.study.builder import Builder


@dataclass(frozen=True)
class Score:
    """On the ×100 scale."""

    value: float
    per_sample: list[float]


def score(
    metric: Any,
    predictions: Iterable[str],
    references: Iterable[str | Iterable[str]],
    *,
    options: Iterable[Iterable[str]] | None = None,
) -> Score:
    """Score each prediction against its reference or references. `choice` needs `options`."""
    chosen = Builder().metric(metric)
    if not isinstance(chosen, RuleMetric):
        raise InputError("A judge scores stored runs: use eyechart.rescore(folder, metric).")
    for given in (predictions, references, options):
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
    answers = [without_thoughts(answer) for answer in _texts(answers)]
    samples = [
        Sample(str(number), NO_IMAGE, "", right, options=offered)
        for number, (right, offered) in enumerate(zip(expected, choices, strict=True))
    ]
    chosen.check(samples)
    scores = [float(one) for one in chosen.scorer(expected, expected).score(samples, answers)]
    return Score(float(np.mean(scores)), scores)


def _texts(given: object) -> tuple[str, ...]:
    texts = tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)
    if not texts or isinstance(given, Mapping) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"Predictions, references and options must be text, unlike {given!r:.80}.")
    return texts
