"""Arranges prompts in prefix trees, so that what they share is computed once, and takes a batch
of trees through the language model.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from eyechart.models.adapter.prompts import Integers, PromptTokens
from eyechart.models.adapter.tree_attention import ForwardPass, KVCache

_SLACK = 256
Forward = Callable[[Integers, Integers, Sequence[Tensor], ForwardPass], Tensor]
"""From ids and positions to tokens × width. Negative ids take the images' rows, in order."""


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


class TreeBatch:
    """Branches are numbered across the trees, in order."""

    def __init__(
        self, trees: Sequence[PrefixTree], forward: Forward, cache: KVCache | None = None
    ) -> None:
        self.branches = [branch for tree in trees for branch in tree.branches]
        self._forward = forward
        self._cache = cache
        self._tree_of = np.repeat(np.arange(len(trees)), [len(tree.branches) for tree in trees])
        self._sizes = np.array([tree.size for tree in trees])
        self._lengths = np.array([len(branch.prompt) for branch in self.branches])
        self._positions = np.stack([b.prompt.positions[:, -1] for b in self.branches], axis=1)
        self._on_branch = np.zeros((len(self.branches), self._sizes.max()), dtype=np.bool_)
        self._depths = np.zeros((len(trees), self._sizes.max()), dtype=np.int64)
        for number, branch in enumerate(self.branches):
            self._on_branch[number, branch.path] = True
            self._depths[self._tree_of[number], branch.path] = np.arange(len(branch.path))

    def prefill(
        self, tails: Sequence[int], known: Sequence[int] | None = None, with_attention: bool = False
    ) -> tuple[Tensor, list[Tensor]]:
        """The hidden states of each branch's last `tails` tokens, and their attention weights.

        The first `known` nodes of each tree are in the cache already.
        """
        ids, positions, last_visible, nodes, features = [], [], [], [], []
        for branch, tree in zip(self.branches, self._tree_of.tolist(), strict=True):
            # Only a tree's first branch shares nothing, and the known nodes are its own.
            prompt, start = branch.prompt, branch.shared or (known[tree] if known else 0)
            marked = prompt.ids.copy()
            for image, slots in zip(prompt.images, prompt.slots, strict=True):
                marked[slots] = -1
                if slots[0] >= start:
                    features.append(image.embeddings)
            ids.append(marked[start:])
            positions.append(prompt.positions[:, start:])
            last_visible.append(prompt.last_visible[start:])
            nodes.append(branch.path[start:])
        branches = np.repeat(np.arange(len(ids)), [len(part) for part in ids])
        step = self._step(branches, np.concatenate(nodes), np.concatenate(last_visible))
        wanted = self._last_tokens(step, tails)
        step.attending = wanted if with_attention else None
        hidden = self._forward(np.concatenate(ids), np.hstack(positions), features, step)
        return hidden.index_select(0, torch.as_tensor(wanted, device=hidden.device)), step.weights

    def decode(self, branches: Integers, tokens: Integers) -> Tensor:
        """Add a token to each of these branches, in ascending order. The others have ended."""
        self._drop_finished_trees(branches)
        trees = self._tree_of[branches]
        nodes = self._sizes[trees] + np.arange(len(trees)) - np.searchsorted(trees, trees)
        self._sizes += np.bincount(trees, minlength=len(self._sizes))
        more = ((0, 0), (0, max(nodes.max() + 1 - self._depths.shape[1], 0)))
        self._on_branch, self._depths = np.pad(self._on_branch, more), np.pad(self._depths, more)
        depths = self._lengths[branches]
        self._on_branch[branches, nodes] = True
        self._depths[trees, nodes] = depths
        self._lengths[branches] += 1
        self._positions[:, branches] += 1
        step = self._step(branches, nodes, depths)
        return self._forward(tokens, self._positions[:, branches], [], step)

    def _step(self, branches: Integers, nodes: Integers, last_visible: Integers) -> ForwardPass:
        trees = self._tree_of[branches]
        return ForwardPass(
            trees, nodes, branches, last_visible, self._on_branch, self._depths, self._cache
        )

    def _last_tokens(self, step: ForwardPass, tails: Sequence[int]) -> Integers:
        token_at = np.zeros_like(self._depths)
        token_at[step.trees, step.nodes] = np.arange(len(step.nodes))
        ends = zip(self.branches, self._tree_of, tails, strict=True)
        return np.concatenate([token_at[tree, b.path[len(b.path) - n :]] for b, tree, n in ends])

    def _drop_finished_trees(self, live_branches: Integers) -> None:
        """Once half have finished, since it copies the cache."""
        live = np.unique(self._tree_of[live_branches])
        if self._cache is not None and 2 * len(live) <= len(self._sizes):
            self._cache.keep(live.tolist())
            self._sizes, self._depths = self._sizes[live], self._depths[live]
            self._tree_of = np.searchsorted(live, self._tree_of)
