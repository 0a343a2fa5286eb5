"""VQA accuracy, as the EvalAI server computes it. Its quirks are kept, so that scores compare."""

import re
from collections.abc import Sequence
from functools import lru_cache

from eyechart.core.errors import InputError
from eyechart.core.samples import Sample
from eyechart.metrics.per_sample import PerSampleMetric
from eyechart.metrics.reading import Reading
from eyechart.metrics.words import ARTICLES, NUMBER_WORDS

_FULL_AGREEMENT = 3
_MARKS = frozenset(';/[]"{}()=+\\_-><@`!')
_STOP = re.compile(r"\.(?!\d)")
_STEMS_BY_ENDING = {
    "n't": "ai are ca could did does do had has have is might must need ought sha should was "
    "were wo would",
    "n't've": "could had might should would",
    "'ve": "could might must not should they we what where who would you",
    "'d": "he how it someone something there they where who you",
    "'d've": "he it she somebody someone something there they we who y'all you",
    "'ll": "how it somebody someone something they what who why y'all you",
    "'re": "there they what why you",
    "'s": "he how somebody someone that there what when where who why",
    "": "ma'am o'clock 'ow's'at somebody'd 'twas y'all",
}
_CONTRACTIONS = [
    stem + ending for ending, stems in _STEMS_BY_ENDING.items() for stem in stems.split()
]
_RESPELLED = {
    **{
        word[:place] + word[place + 1 :]: word
        for word in _CONTRACTIONS
        for place, character in enumerate(word)
        if character == "'"
    },
    **{word: digits for word, digits in NUMBER_WORDS.items() if int(digits) <= 10},
    "none": "0",
}


class Vqa(PerSampleMetric):
    """VQA accuracy: agreement with ten people's answers, both sides normalised."""

    keyword = "vqa"

    def check(self, samples: Sequence[Sample]) -> None:
        for sample in samples:
            if len(sample.answers) <= _FULL_AGREEMENT:
                raise InputError(
                    f"The metric 'vqa' needs at least four people's answers to a question "
                    f"(usually ten), but sample '{sample.id}' has {len(sample.answers)}, so a "
                    "right answer could not score 100. Use the metric 'match'."
                )

    def score(self, sample: Sample, answer: str) -> float:
        agree = [normalise(reference) for reference in sample.answers].count(normalise(answer))
        return _accuracy(agree, len(sample.answers))

    def credit(self, sample: Sample, reading: Reading) -> float:
        given = set(map(normalise, reading.given))
        agree = sum(normalise(reference) in given for reference in sample.answers)
        return _accuracy(agree, len(sample.answers))


def _accuracy(agree: int, people: int) -> float:
    """Each person is left out in turn: one who agrees, or one who does not."""
    credit = agree * min(agree - 1, _FULL_AGREEMENT)
    credit += (people - agree) * min(agree, _FULL_AGREEMENT)
    return 100 * credit / (_FULL_AGREEMENT * people)


@lru_cache(maxsize=1 << 16)
def normalise(text: str) -> str:
    text = text.lower().replace(",", "").replace("?", "").replace("'s", " 's")
    text = text.replace("\n", " ").replace("\t", " ").strip()
    marks = {
        ord(mark): "" if f"{mark} " in text or f" {mark}" in text else " "
        for mark in _MARKS.intersection(text)
    }
    words = _STOP.sub("", text.translate(marks)).split()
    return " ".join(_RESPELLED.get(word, word) for word in words if word not in ARTICLES)
