"""What a record keeps of the model's attention to its images."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from eyechart.core.calls import Attention
from eyechart.core.views import Crop, View


def entropy(maps: Sequence[Attention]) -> tuple[float, float]:
    """In nats over all the image tokens, and as a share of the most that so many can have.

    More images give more tokens, so only the second compares across strategies.
    """
    weights = np.concatenate([m.tokens.mean(axis=0, dtype=np.float64) for m in maps])
    shares = weights[weights > 0] / weights.sum()
    nats = float(-(shares * np.log(shares)).sum())
    return nats, nats / math.log(len(weights)) if len(weights) > 1 else 0.0


def stored_maps(maps: Sequence[Attention], views: Sequence[View]) -> list[dict[str, Any]]:
    return [_stored(attention, view) for attention, view in zip(maps, views, strict=True)]


def _stored(attention: Attention, view: View) -> dict[str, Any]:
    crops = [edit.box for edit in view.edits if isinstance(edit, Crop)]
    left, top = sum(box.x1 for box in crops), sum(box.y1 for box in crops)
    height, width = view.picture.pixels.shape[:2]
    extent = (np.array(attention.extent) + [left, top] * 2) / ([width, height] * 2)
    grid = attention.grid.mean(axis=0, dtype=np.float64)
    return {"grid": grid.round(7).tolist(), "extent": extent.round(4).tolist()}
