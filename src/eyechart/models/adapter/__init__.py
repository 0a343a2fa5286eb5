"""The one adapter for transformers models. Importing it imports torch and transformers.

A `Family` holds what differs between architectures, and `adapt` makes a model of it.
"""

from eyechart.core.models import Runtime
from eyechart.models.adapter.base import Adapter
from eyechart.models.adapter.families import Family
from eyechart.models.adapter.families import family_of as family_of
from eyechart.models.adapter.packed import PackedAdapter
from eyechart.models.adapter.plain import PlainAdapter


def adapt(
    family: Family, runtime: Runtime, checkpointing: bool | None = None, reasoning_tokens: int = 0
) -> Adapter:
    """Takes over the family's model and processor: it freezes and tunes them in place."""
    kind = PackedAdapter if family.packs() else PlainAdapter
    return kind(family, runtime, checkpointing, reasoning_tokens)
