"""The official rules of ChartQA, OCRBench and POPE."""

import re
from contextlib import suppress

from eyechart.core.samples import Sample
from eyechart.metrics.per_sample import PerSampleMetric
from eyechart.metrics.reading import Reading

_TOLERANCE = 0.05
_FORMULAS = "Handwritten Mathematical Expression Recognition"


class Relaxed(PerSampleMetric):
    """ChartQA's rule: a number within 5% of a reference, or the same text apart from case."""

    keyword = "relaxed"

    def score(self, sample: Sample, answer: str) -> float:
        # Many models end even one number with a full stop, which is no part of the answer.
        answers = {answer.strip(), answer.strip().removesuffix(".")}
        return 100.0 * any(_is_close(a, reference) for a in answers for reference in sample.answers)

    def credit(self, sample: Sample, reading: Reading) -> float:
        """The tolerance holds for a number in a sentence too."""
        is_answer = reading.is_final and not reading.hedges
        return super().credit(sample, reading) or is_answer * self.score(sample, reading.text)


def _is_close(answer: str, reference: str) -> bool:
    given, right = _number(answer), _number(reference)
    if given is None or right is None:
        return answer.lower() == reference.lower()
    return abs(given - right) / abs(right) <= _TOLERANCE if right else not given


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if re.search(r"\d", text):  # "Infinity" and "NaN" are words here.
            return float(text.rstrip("%")) / (100 if text.endswith("%") else 1)
    return None


class Ocrbench(PerSampleMetric):
    """OCRBench's rule: a reference is a substring of the answer, apart from case."""

    keyword = "ocrbench"

    def score(self, sample: Sample, answer: str) -> float:
        def plain(text: str) -> str:
            text = text.strip().replace("\n", " ")
            is_formula = sample.columns.get("category") == _FORMULAS
            return text.replace(" ", "") if is_formula else text.lower()

        return 100.0 * any(plain(each) in plain(answer) for each in sample.answers if each)


class YesNo(PerSampleMetric):
    """POPE's rule: the answer has the right one of the words yes and no, and not the other."""

    keyword = "yes_no"

    def score(self, sample: Sample, answer: str) -> float:
        said = yes_or_no(answer)
        return 100.0 * (said is not None and said in map(yes_or_no, sample.answers))


def yes_or_no(text: str) -> bool | None:
    """None if the text has both words, or neither."""
    words = set(re.findall(r"\b(?:yes|no)\b", text.lower()))
    return "yes" in words if len(words) == 1 else None
