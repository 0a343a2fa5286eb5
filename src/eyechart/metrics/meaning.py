"""How much of one free text's content another has, whatever the grammar and the order."""

import re
from functools import lru_cache

import snowballstemmer

from eyechart.metrics import phrases
from eyechart.metrics.markup import plain, unwrapped
from eyechart.metrics.quantities import in_digits
from eyechart.metrics.words import TOKEN, respelled

UNRELATED = 0.1
"""Few captions of two different photos overlap by more than this."""
_ONE_CLAIM = 6
"""Words of content. In so short a text, a denial turns all of it round."""
_LINKS = (
    "about across against along also although among and another appearing around as at because "
    "been being both but by depicted depicting depicts displayed displaying displays during each "
    "featuring features for from having into likely my on onto or other our overall "
    "probably seemingly showing shows so such than then through to very view what when where "
    "which while who whose with within your"
)
_EMPTY = phrases.GRAMMAR.union(_LINKS.split())
_DENIAL = re.compile(r"n't\b|\b(?:no|not|never|none|cannot|without)\b")


@lru_cache(maxsize=1 << 12)
def content_of(text: str) -> frozenset[str]:
    """Its words without those of grammar, each as its stem, and its numbers by value."""
    said = _DENIAL.sub(" not", plain(unwrapped(text)).casefold())
    return frozenset(_stem(word) for word in TOKEN.findall(said) if word not in _EMPTY)


def overlap(one: frozenset[str], other: frozenset[str]) -> float:
    """Dice's coefficient: the share of both sets' members that they have in common."""
    return 2 * len(one & other) / (len(one) + len(other)) if one or other else 1.0


def agreement(text: str, reference: str, given: frozenset[str] = frozenset()) -> float:
    """From 0 to 100. Content that is `given` anyway, as the question's is, counts for nothing."""
    said, wanted = content_of(text) - given, content_of(reference) - given
    credit = max(overlap(said, wanted) - UNRELATED, 0) / (1 - UNRELATED)
    if numbers := _numbers(wanted):  # The same sentence with another total is another answer.
        credit *= len(numbers & said) / len(numbers)
    is_one_claim = max(len(content_of(text)), len(content_of(reference))) <= _ONE_CLAIM
    if is_one_claim and ("not" in content_of(text)) != ("not" in content_of(reference)):
        return 0.0
    return 100 * credit


def _numbers(content: frozenset[str]) -> frozenset[str]:
    """Small counts come and go in a description, so they weigh as words do."""
    return frozenset(word for word in content if word[-1].isdigit() and len(word) > 1)


@lru_cache(maxsize=1 << 14)
def _stem(word: str) -> str:
    word = in_digits(respelled(word))
    if re.fullmatch(r"-?\d+\.\d+", word):
        return word.rstrip("0").removesuffix(".")
    return str(snowballstemmer.stemmer("english").stemWord(word.replace("gray", "grey")))
