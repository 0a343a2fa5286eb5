"""Adapters from each kind of model to the protocols in `core.models`."""

from eyechart.core.models import ModelSpec
from eyechart.models.llava.spec import LlavaCheckpoint
from eyechart.models.prismatic.spec import PrismaticModel
from eyechart.models.served.spec import ServedModel

BUILTIN: tuple[type[ModelSpec], ...] = (LlavaCheckpoint, PrismaticModel, ServedModel)
"""The models that a spec names by keyword. Any other name is a hub id or a folder."""
