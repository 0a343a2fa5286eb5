"""Arranges prompts in prefix trees, so that what they share is computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from eyechart.models.adapter.prompts import Integers, PromptTokens

_SLACK = 256


@dataclass(frozen=True, eq=False)
class Branch:
    """One prompt in a tree."""

    index: int
    """Its place in the caller's list."""
    prompt: PromptTokens
    path: Integers
    """The tree's node for each of its tokens."""
    shared: int
    """How many of its tokens earlier branches have put in the tree."""


@dataclass(eq=False)
class PrefixTree:
    branches: list[Branch] = field(default_factory=list)
    size: int = 0

    def add(self, index: int, prompt: PromptTokens, shared: int) -> None:
        path = self.size - shared + np.arange(len(prompt))
        if shared:
            path[:shared] = self.branches[-1].path[:shared]
        self.branches.append(Branch(index, prompt, path, shared))
        self.size += len(prompt) - shared


def prefix_trees(prompts: Sequence[PromptTokens]) -> list[PrefixTree]:
    """Attention is quadratic in a tree's size, so a tree stays near the length of its prompts."""
    trees: list[PrefixTree] = []
    # In sorted order, a prompt shares the most with the one before it.
    for index in sorted(range(len(prompts)), key=lambda i: prompts[i].hashes.tobytes()):
        prompt = prompts[index]
        shared = _common(trees[-1].branches[-1].prompt, prompt) if trees else 0
        if shared < max(prompt.prefix_length, 1) or trees[-1].size - shared > len(prompt) + _SLACK:
            trees.append(PrefixTree())
            shared = 0
        trees[-1].add(index, prompt, shared)
    return trees


def tree_batches(
    trees: Sequence[PrefixTree], most_tokens: int, to_come: int = 0
) -> Iterator[list[PrefixTree]]:
    """Batches of trees of like size that fit in memory, with `to_come` more tokens a branch."""
    batch: list[PrefixTree] = []
    widest = 0
    for tree in sorted(trees, key=lambda tree: tree.size):
        width = tree.size + to_come * len(tree.branches)
        widest = max(widest, width)
        too_many = (len(batch) + 1) * widest > most_tokens
        if batch and (too_many or tree.size > 2 * batch[0].size + _SLACK):
            yield batch
            batch, widest = [], width
        batch.append(tree)
    if batch:
        yield batch


def _common(first: PromptTokens, second: PromptTokens) -> int:
    length = min(len(first), len(second))
    differing = np.flatnonzero(first.hashes[:length] != second.hashes[:length])
    return int(differing[0]) if len(differing) else length
