"""CIDEr-D (Vedantam et al. 2015) as COCO's evaluation computes it, with fixed corpus weights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from eyechart.core.calls import Reply
from eyechart.core.errors import InputError
from eyechart.core.keys import digest, key_of
from eyechart.core.metrics import Grade, References, RuleMetric, Scorer
from eyechart.core.records import Measure
from eyechart.core.samples import Sample
from eyechart.metrics.grading import is_broken_off, outcome_of
from eyechart.metrics.markup import unwrapped
from eyechart.metrics.ngrams import ORDERS, SLOTS, Codes, Counts, Integers, count_ngrams, look_up
from eyechart.metrics.reading import Reading, abstains
from eyechart.metrics.treebank import tokens_of

FLOOR = 2.0
"""Where an attack may stop: the stricter of RobustVLM's thresholds (COCO 10, Flickr30k 2)."""
_LENGTH_SIGMA = 6.0
_RIGHT_CONTENT = 20
_PARTIAL_CONTENT = 10
"""Most captions by people reach the first, and few captions of other images the second."""


class Cider(RuleMetric):
    """CIDEr-D for captions, from 0 to 1000."""

    keyword = "cider"
    ceiling = 1000.0
    needs_corpus = True

    corpus: Literal["split", "sample"] = Field(
        default="split",
        description="Whose references weigh the n-grams: the whole split's, or the drawn samples'.",
    )

    @property
    def needs_split(self) -> bool:
        return self.corpus == "split"

    def scorer(self, split: References, drawn: References) -> Scorer:
        corpus = split if self.corpus == "split" else drawn
        if all(set(references) == set(corpus[0]) for references in corpus):
            fix = "Give it more images" if self.corpus == "split" else "Use corpus=split"
            raise InputError(
                "CIDEr weighs words by how few images' references hold them, so with one "
                f"reference set in all, every caption would score 0. {fix}, or use another metric."
            )
        weights = _Weights.of(corpus)
        return Scorer(weights.score, key_of(self.identity(), weights.key), FLOOR, weights.grade)


@dataclass(frozen=True, eq=False)
class _Weights:
    images: int
    grams: Codes
    """Only those of two or more images: one that is rarer weighs the same as one never seen."""
    frequencies: Integers

    @classmethod
    def of(cls, corpus: References) -> "_Weights":
        found = [
            count_ngrams(*_flattened(corpus[start : start + SLOTS])).grams
            for start in range(0, len(corpus), SLOTS)
        ]
        grams, frequencies = np.unique(np.concatenate(found), return_counts=True)
        return cls(len(corpus), grams[frequencies > 1], frequencies[frequencies > 1])

    @property
    def key(self) -> str:
        return digest(str(self.images).encode(), self.grams.data, self.frequencies.data)

    def score(self, samples: Sequence[Sample], answers: Sequence[str]) -> list[float]:
        answers = [unwrapped(answer) for answer in answers]
        references, owners = _flattened([sample.answers for sample in samples])
        totals = np.zeros(len(samples))
        for start in range(0, len(references), SLOTS):
            batch = slice(start, start + SLOTS)
            scored, partners = np.unique(owners[batch], return_inverse=True)
            captions = [answers[owner] for owner in scored]
            similarities = self._similarities(captions, references[batch], partners)
            np.add.at(totals, owners[batch], similarities)
        means = totals / np.bincount(owners)
        return list((Cider.ceiling * means.clip(max=1)).tolist())

    def grade(self, samples: Sequence[Sample], replies: Sequence[Reply]) -> list[Grade]:
        captions = [unwrapped(reply.text) for reply in replies]
        contents = [
            content
            for at in range(0, len(samples), SLOTS)
            for content in self._contents(samples[at : at + SLOTS], captions[at : at + SLOTS])
        ]
        return list(map(_graded, replies, captions, self.score(samples, captions), contents))

    def _contents(self, samples: Sequence[Sample], captions: Sequence[str]) -> list[float]:
        """The weighted share of the references' words that each caption has, from 0 to 100.

        A word weighs more the more references use it, and the fewer other images' do. Unlike
        CIDEr, it takes nothing off for other words or for length.
        """
        said = count_ngrams(captions, np.arange(len(captions)))
        wanted = count_ngrams(*_flattened([sample.answers for sample in samples]))
        weights = (wanted.orders == 0) * wanted.counts**2 * np.sqrt(self._squared_weights(wanted))
        is_said = look_up(said.entries, said.counts, wanted.entries, 0) > 0
        found = np.bincount(wanted.slots, weights * is_said, len(samples))
        whole = np.bincount(wanted.slots, weights, len(samples))
        return list((100 * found / np.where(whole > 0, whole, 1)).tolist())

    def _similarities(
        self, captions: Sequence[str], references: Sequence[str], partners: Integers
    ) -> NDArray[np.float64]:
        """Of each reference to its partner among the captions, from 0 to 1."""
        said = count_ngrams(captions, np.arange(len(captions)))
        wanted = count_ngrams(references, np.arange(len(references)))
        said_weights, weights = self._squared_weights(said), self._squared_weights(wanted)
        in_partner = wanted.grams | partners.astype(np.uint64)[wanted.slots]
        shared = np.minimum(look_up(said.entries, said.counts, in_partner, 0), wanted.counts)
        overlaps = _by_text_and_order(wanted, shared * wanted.counts * weights)
        norms = np.sqrt(
            _by_text_and_order(said, said.counts**2 * said_weights)[partners]
            * _by_text_and_order(wanted, wanted.counts**2 * weights)
        )
        cosines = overlaps / np.where(norms > 0, norms, 1)
        # The original measures length in bigrams, so no words and one word are equally long.
        gaps = said.lengths.clip(min=1)[partners] - wanted.lengths.clip(min=1)
        return np.asarray(cosines.mean(axis=1) * np.exp(-(gaps**2) / (2 * _LENGTH_SIGMA**2)))

    def _squared_weights(self, counts: Counts) -> NDArray[np.float64]:
        frequencies = look_up(self.grams, self.frequencies, counts.grams, 1)
        return np.square(np.log(self.images / frequencies))


def _graded(reply: Reply, caption: str, score: float, content: float) -> Grade:
    credit = 100.0 if content >= _RIGHT_CONTENT else content * (content >= _PARTIAL_CONTENT)
    is_final = not is_broken_off(reply) or credit == 100 or bool(re.search(r"[.!?。]", caption))
    reading = Reading(caption, abstains=not credit and abstains(caption), is_final=is_final)
    length = Measure(sum(len(tokens_of(chunk)) for chunk in caption.split()))
    measures = {"content": Measure(content, "higher"), "words": length}
    return Grade(score, caption, outcome_of(credit, reading, reply), measures)


def _flattened(corpus: References) -> tuple[list[str], Integers]:
    """Every reference, and the number of the sample that owns it."""
    owners = np.arange(len(corpus)).repeat([len(references) for references in corpus])
    return [text for references in corpus for text in references], owners


def _by_text_and_order(counts: Counts, values: NDArray[np.float64]) -> NDArray[np.float64]:
    sums = np.bincount(counts.slots * ORDERS + counts.orders, values, len(counts.lengths) * ORDERS)
    return np.asarray(sums, dtype=np.float64).reshape(-1, ORDERS)
