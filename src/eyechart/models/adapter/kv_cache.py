"""The keys and values of a batch of prefix trees, kept between the steps of decoding."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import torch
from torch import Tensor

PrefixKV: TypeAlias = Mapping[int, Tensor]
"""By layer, the keys and values of a tree's first nodes: 2 × heads × nodes × width."""


class KVCache:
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
