"""Attention over prefix trees whose new tokens are packed into one sequence.

The language model sees a batch of one without padding. Only inside attention are the tokens
sorted back into their trees, where a mask lets each see its own branch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from eyechart.models.adapter.prompts import Integers

PrefixKV: TypeAlias = Mapping[int, Tensor]
"""By layer, the keys and values of a tree's first nodes: 2 × heads × nodes × width."""
_NAME = "eyechart_trees"


class KVCache:
    """The keys and values of a batch of trees, kept between the steps of decoding."""

    def __init__(self, prefixes: Sequence[PrefixKV | None], spare: int) -> None:
        """`prefixes` has an entry for each tree. Buffers grow by `spare` nodes beyond the need."""
        self._prefixes = prefixes
        self._spare = spare
        self._layers: dict[int, Tensor] = {}  # 2 × trees × heads × nodes × width

    def update(self, layer: int, fresh: Tensor, trees: Tensor, nodes: Tensor, size: int) -> Tensor:
        """Store `fresh` (tokens × 2 × heads × width), and return the first `size` nodes."""
        held = self._layers.get(layer)
        if held is None or held.shape[3] < size:
            held = self._layers[layer] = self._grown(layer, fresh, size + self._spare)
        held[:, trees, :, nodes] = fresh
        return held[:, :, :, :size]

    def prefix(self, tree: int, length: int) -> PrefixKV:
        return {layer: held[:, tree, :, :length].clone() for layer, held in self._layers.items()}

    def keep(self, trees: Sequence[int]) -> None:
        for layer, held in self._layers.items():
            self._layers[layer] = held[:, list(trees)]

    def _grown(self, layer: int, fresh: Tensor, room: int) -> Tensor:
        if (held := self._layers.get(layer)) is not None:
            return torch.nn.functional.pad(held, (0, 0, 0, room - held.shape[3]))
        held = fresh.new_zeros(2, len(self._prefixes), fresh.shape[2], room, fresh.shape[3])
        for tree, prefix in enumerate(self._prefixes):
            if prefix:
                held[:, tree, :, : prefix[layer].shape[2]] = prefix[layer]
        return held


def use_tree_attention(language_model: nn.Module) -> None:
    """From now on it must be called with `step=`. transformers makes no masks for this name."""
    for module in language_model.modules():
        if config := getattr(module, "config", None):
            config._attn_implementation = _NAME


@dataclass(eq=False)
class ForwardPass:
    """One pass through the language model. Its tokens are in the order of their trees."""

    trees: Integers
    nodes: Integers
    branches: Integers
    last_visible: Integers
    """These four have an entry for each token."""
    on_branch: NDArray[np.bool_]
    """Branches × nodes."""
    depths: Integers
    """Trees × nodes."""
    cache: KVCache | None
    attending: Integers | None = None
    """The tokens whose attention weights are wanted."""
    weights: list[Tensor] = field(default_factory=list)
    """For each layer, attending tokens × nodes, with heads averaged."""

    def __post_init__(self) -> None:
        starts = np.searchsorted(self.trees, np.arange(len(self.depths)))
        self._ranks = np.arange(len(self.trees)) - starts[self.trees]
        # Trees × queries. A tree with fewer repeats a token, and those results are dropped.
        filler = starts.clip(max=len(self.trees) - 1)
        self._spread = np.repeat(filler[:, None], self._ranks.max() + 1, axis=1)
        self._spread[self.trees, self._ranks] = np.arange(len(self.trees))
        self._is_even = np.array_equal(self._spread.ravel(), np.arange(len(self.trees)))
        self._is_causal = (
            len(self.on_branch) == len(self.depths)
            and np.array_equal(self.nodes, self._ranks)
            and np.array_equal(self.last_visible, self._ranks)
        )
        self._made: dict[tuple[Any, ...], Any] = {}

    def attend(
        self,
        layer: int,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float,
        window: int | None,
        cap: float | None,
    ) -> Tensor:
        """From tokens × heads × width to the same."""
        size = self.depths.shape[1]
        if self.cache is None:
            keys, values = self._by_tree(key), self._by_tree(value)
        else:
            trees, nodes, *_ = self._indices(query.device)
            fresh = torch.stack([key, value], dim=1)
            keys, values = self.cache.update(layer, fresh, trees, nodes, size)
        window = window if window and window < size else None
        if self.attending is not None:
            self._keep_weights(query, keys, scale, window, cap)
        mixed = self._attention(self._by_tree(query), keys, values, scale, window, cap)
        mixed = mixed.transpose(1, 2).flatten(0, 1)
        return mixed if self._is_even else mixed.index_select(0, self._indices(query.device)[3])

    def _attention(
        self,
        queries: Tensor,
        keys: Tensor,
        values: Tensor,
        scale: float,
        window: int | None,
        cap: float | None,
    ) -> Tensor:
        trees, heads, length, width = queries.shape
        group = heads // keys.shape[1]
        if self._is_causal and not window and not cap:
            return scaled_dot_product_attention(
                queries, keys, values, is_causal=True, scale=scale, enable_gqa=group > 1
            )
        # Masked kernels cannot share keys among heads. Repeat the mask or the keys: the smaller.
        folded = group if length < width else 1
        queries = queries.reshape(trees, -1, folded * length, width)
        if folded < group:
            keys, values = keys.repeat_interleave(group, 1), values.repeat_interleave(group, 1)
        mask = self._mask(queries, window, folded)
        if cap:
            mixed = _weights(queries, keys, mask, scale, cap).to(values.dtype) @ values
        else:
            mixed = scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
        return mixed.reshape(trees, heads, length, -1)

    def _keep_weights(
        self, query: Tensor, keys: Tensor, scale: float, window: int | None, cap: float | None
    ) -> None:
        assert self.attending is not None
        trees, ranks = self.trees[self.attending].tolist(), self._ranks[self.attending].tolist()
        queries = query[self.attending.tolist()].unflatten(1, (keys.shape[1], -1)).float()
        mask = self._mask(query, window, 1)[trees, 0, ranks][:, None, None]
        weights = _weights(queries, keys[trees].float(), mask, scale, cap)
        self.weights.append(weights.mean((1, 2)).cpu())

    def _by_tree(self, tokens: Tensor) -> Tensor:
        """From tokens × heads × width to trees × heads × queries × width."""
        if not self._is_even:
            tokens = tokens.index_select(0, self._indices(tokens.device)[2])
        return tokens.reshape(*self._spread.shape, *tokens.shape[1:]).transpose(1, 2)

    def _indices(self, device: torch.device) -> list[Tensor]:
        if (device,) not in self._made:
            back = self.trees * self._spread.shape[1] + self._ranks
            arrays = (self.trees, self.nodes, self._spread.ravel(), back)
            self._made[device,] = [torch.as_tensor(array, device=device) for array in arrays]
        return list(self._made[device,])

    def _mask(self, like: Tensor, window: int | None, repeats: int) -> Tensor:
        """Trees × 1 × queries × nodes, to add to the scores. The layers share it."""
        key = (like.device, window, repeats)
        if key not in self._made:
            spread, depths = np.tile(self._spread, repeats), self.depths[:, None]
            seen = self.on_branch[self.branches[spread]]
            seen &= depths <= self.last_visible[spread][..., None]
            if window:
                seen &= depths > self.depths[self.trees, self.nodes][spread][..., None] - window
            hidden = torch.as_tensor(~seen[:, None], device=like.device)
            self._made[key] = like.new_zeros(hidden.shape).masked_fill_(hidden, -torch.inf)
        mask: Tensor = self._made[key]
        return mask


def _weights(
    queries: Tensor, keys: Tensor, mask: Tensor, scale: float, cap: float | None
) -> Tensor:
    scores = queries @ keys.mT * scale
    if cap:
        scores = torch.tanh(scores / cap) * cap
    return (scores + mask).softmax(-1, dtype=torch.float32)


def _attend(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: None,
    *,
    step: ForwardPass,
    scaling: float,
    sliding_window: int | None = None,
    softcap: float | None = None,
    **_: Any,
) -> tuple[Tensor, None]:
    q, k, v = (part.squeeze(0).transpose(0, 1) for part in (query, key, value))
    return step.attend(module.layer_idx, q, k, v, scaling, sliding_window, softcap)[None], None


AttentionInterface.register(_NAME, _attend)
