"""The language side: greedy replies, teacher-forced logits and attention, for many prompts."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from eyechart.core.errors import SampleError
from eyechart.core.models import Tokens
from eyechart.models.adapter.families import Family
from eyechart.models.adapter.memory_plan import MemoryPlan
from eyechart.models.adapter.prompts import Integers, PromptTokens
from eyechart.models.adapter.tree_attention import (
    ForwardPass,
    KVCache,
    PrefixKV,
    use_tree_attention,
)
from eyechart.models.adapter.trees import PrefixTree, TreeBatch, prefix_trees, tree_batches
from eyechart.models.lru import LruCache

OVERFLOW = "The model's output is not finite. Its precision overflowed: use bf16 or fp32."
_STEPS_OF_ROOM = 16


class Decoder:
    def __init__(self, family: Family, plan: MemoryPlan, stops: Sequence[int]) -> None:
        self._family = family
        self._plan = plan
        self._stops = list(stops)
        self._penalty = family.model.generation_config.repetition_penalty or 1.0
        self._embedding = family.language_model.get_input_embeddings()
        self._prefixes: LruCache[PrefixKV] = LruCache(plan.prefix_bytes)
        use_tree_attention(family.language_model)

    @torch.no_grad()
    def generate(
        self, prompts: Sequence[PromptTokens], limits: Sequence[int]
    ) -> list[list[int] | SampleError]:
        """Each reply's tokens, with the one that stopped it."""
        replies: dict[int, list[int] | SampleError] = {}
        for trees in tree_batches(prefix_trees(prompts), self._plan.tokens, max(limits, default=0)):
            batch, hidden, _ = self._prefill(trees)
            indices = [branch.index for branch in batch.branches]
            decoded = self._decode(batch, hidden, np.array(limits)[indices])
            replies.update(zip(indices, decoded, strict=True))
        return [replies[index] for index in range(len(prompts))]

    def logits(self, prompts: Sequence[PromptTokens], replies: Sequence[Tokens]) -> list[Tensor]:
        """For each prompt, the logits that predict the tokens of its reply."""
        forced = [p.followed_by(reply[:-1]) for p, reply in zip(prompts, replies, strict=True)]
        trees = prefix_trees(forced)
        self._plan.plan_language_pass(sum(tree.size for tree in trees))
        found: dict[int, Tensor] = {}
        for some in tree_batches(trees, self._plan.tokens):
            batch = TreeBatch(some, self._forward)
            indices = [branch.index for branch in batch.branches]
            tails = [len(replies[index]) for index in indices]
            logits = self._family.head(batch.prefill(tails)[0]).float()
            found.update(zip(indices, logits.split(tails), strict=True))
        return [found[index] for index in range(len(prompts))]

    @torch.no_grad()
    def attention(self, prompts: Sequence[PromptTokens]) -> list[Tensor]:
        """For each prompt, layers × tokens: how its last token attends to them all."""
        found: dict[int, Tensor] = {}
        for trees in tree_batches(prefix_trees(prompts), self._plan.tokens):
            batch, _, layers = self._prefill(trees, with_attention=True)
            for branch, weights in zip(batch.branches, torch.stack(layers, dim=1), strict=True):
                found[branch.index] = weights[:, torch.as_tensor(branch.path)]
        return [found[index] for index in range(len(prompts))]

    def _prefill(
        self, trees: list[PrefixTree], with_attention: bool = False
    ) -> tuple[TreeBatch, Tensor, list[Tensor]]:
        """Read the prompts, less the prefixes that earlier calls have read."""
        firsts = [tree.branches[0].prompt for tree in trees]
        keys = [prompt.hashes[: prompt.prefix_length].tobytes() for prompt in firsts]
        prefixes = [self._prefixes.get(key) for key in keys]
        cache = KVCache(prefixes, _STEPS_OF_ROOM * max(len(tree.branches) for tree in trees))
        batch = TreeBatch(trees, self._forward, cache)
        known = [
            prompt.prefix_length if prefix else 0
            for prompt, prefix in zip(firsts, prefixes, strict=True)
        ]
        hidden, weights = batch.prefill([1] * len(batch.branches), known, with_attention)
        for tree, prompt in enumerate(firsts):
            if prompt.prefix_length and not known[tree]:
                prefix = cache.prefix(tree, prompt.prefix_length)
                self._prefixes.put(
                    keys[tree], prefix, sum(layer.nbytes for layer in prefix.values())
                )
        return batch, hidden, weights

    def _decode(
        self, batch: TreeBatch, hidden: Tensor, limits: Integers
    ) -> list[list[int] | SampleError]:
        replies: list[list[int]] = [[] for _ in limits]
        overflowed: set[int] = set()
        live = np.arange(len(limits))
        for length in range(1, limits.max() + 1):
            logits = self._family.head(hidden).float()
            if self._penalty != 1:
                for row, branch in zip(logits, live, strict=True):
                    self._penalise(row, [*batch.branches[branch].prompt.ids, *replies[branch]])
            top, best = logits.max(-1)
            tokens, finite = best.cpu().numpy(), top.isfinite().cpu().numpy()
            overflowed.update(live[~finite].tolist())
            for branch, token in zip(live, tokens.tolist(), strict=True):
                replies[branch].append(token)
            going = finite & (limits[live] > length) & ~np.isin(tokens, self._stops)
            if not going.any():
                break
            live = live[going]
            hidden = batch.decode(live, tokens[going])
        return [SampleError(OVERFLOW) if n in overflowed else r for n, r in enumerate(replies)]

    def _penalise(self, logits: Tensor, seen: list[int]) -> None:
        """The checkpoint's repetition penalty, which transformers applies when greedy too."""
        ids = np.unique(seen)
        index = torch.as_tensor(ids[ids < len(logits)], device=logits.device)
        scores = logits[index]
        logits[index] = torch.where(scores < 0, scores * self._penalty, scores / self._penalty)

    def _forward(
        self, ids: Integers, positions: Integers, features: Sequence[Tensor], step: ForwardPass
    ) -> Tensor:
        device = self._family.device
        embedded = self._embedding(torch.as_tensor(ids.clip(min=0), device=device))
        inputs = {"inputs_embeds": embedded[None]}
        if features:
            is_image = torch.as_tensor(ids < 0, device=embedded.device)
            inputs = self._family.merge(embedded, is_image, torch.cat(list(features)).to(embedded))
        axes = torch.as_tensor(positions, device=device)
        output = self._family.language_model(
            **inputs,
            position_ids=axes if len(axes) == 1 else axes[:, None],
            use_cache=False,
            step=step,
        )
        hidden: Tensor = output.last_hidden_state.squeeze(0)
        return hidden
