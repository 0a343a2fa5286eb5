"""Turns specs into components."""

import math
import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar, cast

from eyechart.core.component import Component
from eyechart.core.errors import InputError, unknown_name
from eyechart.core.limits import MAX_CELLS
from eyechart.core.metrics import Metric
from eyechart.core.models import DetectorSpec, ModelSpec
from eyechart.core.perturbations import Perturbation, chained
from eyechart.core.samples import DataSource
from eyechart.core.strategies import Chain, Rewriter, Strategy
from eyechart.study.catalog import Section, entries, groups
from eyechart.study.grammar import Spec, parse_spec, split_chain
from eyechart.study.options import options_of, validated
from eyechart.study.ranges import on_one_curve, variants

C = TypeVar("C", bound=Component)

_PATH_OPTIONS = (
    "path",
    "root",
    "folder",
    "images",
    "schema",
    "extra",
    "prompt_file",
    "system_file",
)


class Builder:
    """Relative paths start at `base`."""

    def __init__(self, base: Path = Path()) -> None:
        self._base = base

    def model(self, written: object) -> ModelSpec:
        from eyechart.models.function import FunctionModel

        if isinstance(written, ModelSpec):
            return written
        if is_loaded_pair(written):
            from eyechart.models.loaded import LoadedPair

            model, processor = cast(Sequence[Any], written)
            return LoadedPair.model_validate({"model": model, "processor": processor})
        if hasattr(written, "state_dict"):
            raise InputError("Give a loaded model with its processor: model=(model, processor).")
        if callable(written):
            return FunctionModel(function=written)
        spec = self._parse_path(written)
        cls = entries("model").get(spec.head.lower())
        if cls is None:
            from eyechart.models.pretrained import PretrainedModel

            return self._build(PretrainedModel, spec, id=spec.head)
        return cast(ModelSpec, self._build(cls, spec))

    def detector(self, written: object) -> DetectorSpec:
        from eyechart.detectors.pretrained import PretrainedDetector

        if isinstance(written, DetectorSpec):
            return written
        spec = self._parse_path(written)
        return self._build(PretrainedDetector, spec, id=spec.head)

    def data(self, written: object) -> DataSource:
        from eyechart.data.files import DataFile
        from eyechart.data.memory import InMemory

        if isinstance(written, DataSource):
            return written
        if is_rows(written):
            return InMemory.model_validate({"rows": written})
        spec = self._parse_path(written)
        is_path = re.search(r"[./\\]", spec.head) or os.path.isdir(self._base / spec.head)  # noqa: PTH112
        if spec.head.lower() in entries("data") or not is_path:
            return cast(DataSource, self._build(self._find("data", spec.head), spec))
        return self._build(DataFile, spec, path=spec.head)

    def metric(self, written: object) -> Metric:
        if isinstance(written, Metric):
            return written
        spec = parse_spec(written)
        return cast(Metric, self._build(self._find("metric", spec.head), spec))

    def perturbations(self, written: object) -> list[Perturbation]:
        """Groups and ranges stand for several; in a chain, for every combination."""
        if isinstance(written, Perturbation):
            return [written]
        if callable(written):
            from eyechart.corruptions.transforms import LibraryTransform, frozen_copy

            return [LibraryTransform(transform=frozen_copy(written))]
        parts = split_chain(written) if isinstance(written, str) else written
        if isinstance(parts, list | tuple) and (len(parts) > 1 or parts is written):
            choices = [self.perturbations(part) for part in parts]
            if not 0 < math.prod(map(len, choices)) <= MAX_CELLS or not choices:
                raise InputError(f"A chain must stand for 1 to {MAX_CELLS:,} perturbations.")
            return on_one_curve(
                [chained([x for p in one for x in p.links]) for one in product(*choices)]
            )
        spec = parse_spec(written)
        members = groups().get(spec.head.lower(), [spec.head])
        return [one for member in members for one in self._member(member, spec)]

    def _member(self, member: str, spec: Spec) -> list[Perturbation]:
        """One name or mixture, with the spec's options. A mixture's links step up together."""
        links = []
        for link in map(parse_spec, split_chain(member)) if member != spec.head else [Spec(member)]:
            cls = cast(type[Perturbation], self._find("perturbation", link.head, *groups()))
            own = [link.options] if link.options else variants(cls, options_of(cls, spec))
            links.append([self._build(cls, Spec(spec.head, None, options)) for options in own])
        steps = range(max(map(len, links)))
        return [chained([link[min(at, len(link) - 1)] for link in links]) for at in steps]

    def chain(self, written: object) -> Chain:
        links = self._links(written)
        chain = Chain(tuple(links))
        if early := [link for link in links[:-1] if link.answers]:
            raise InputError(f"In {chain.spec}, {early[0].keyword} answers, so it must come last.")
        asking = [link for link in links if not link.answers]
        if early := [link for link in asking[:-1] if link.crops]:
            raise InputError(f"In {chain.spec}, {early[0].keyword} crops, so it must come last.")
        if sum(isinstance(link, Rewriter) for link in links) > 1:
            raise InputError(f"{chain.spec} has two rewrites. A chain can have one.")
        return chain

    def _links(self, written: object) -> list[Strategy]:
        if isinstance(written, Strategy):
            return [written]
        if isinstance(written, list | tuple):
            return [link for part in written for link in self._links(part)]
        if isinstance(written, str) and len(parts := split_chain(written)) > 1:
            return self._links(parts)
        spec = parse_spec(written)
        if spec.head.lower() != "direct":
            return [cast(Strategy, self._build(self._find("strategy", spec.head, "direct"), spec))]
        if spec.bare is not None or spec.options:
            raise InputError("direct takes no options.")
        return []

    def _find(self, section: Section, name: str, *other_names: str) -> type[Component]:
        known = entries(section)
        if name.lower() in known:
            return known[name.lower()]
        if "=" in name:
            raise InputError(
                f"'{name}' is an option without a {section}. Options follow a colon, as in "
                "pgd:eps=8/255,steps=5; inside a YAML [list], quote a spec that holds commas."
            )
        files = " A file is given by its path." if section == "data" else ""
        raise InputError(unknown_name(section, name, [*known, *other_names]) + files)

    def _parse_path(self, written: object) -> Spec:
        """A name that exists as a path is taken whole, whatever characters it has."""
        is_path = isinstance(written, str) and os.path.exists(self._base / written)  # noqa: PTH110
        if isinstance(written, os.PathLike) or (is_path and written):
            return Spec(str(written))
        return parse_spec(written)

    def _build(self, cls: type[C], spec: Spec, **given: object) -> C:
        options = options_of(cls, spec) | given
        weights = (
            ["encoder", "tower", "base", "id"] if issubclass(cls, ModelSpec | DetectorSpec) else []
        )
        # Beside `image=`, `images=` names columns and no folder.
        paths = (n for n in _PATH_OPTIONS if n != "images" or "image" not in cls.model_fields)
        for name in [*paths, *weights]:
            value = options.get(name)
            if isinstance(value, str | os.PathLike):
                options[name] = self._located(str(value))
        builders: dict[str, Callable[[Any], Component]] = {
            "model": self.model,
            "detector": self.detector,
        }
        return validated(cls, spec.head, options, builders)

    def _located(self, path: str) -> str:
        """The path as seen from the working folder, or the text itself if it is no path."""
        located = os.path.normpath(self._base / os.path.expanduser(path))  # noqa: PTH111
        return located if path and os.path.exists(located) else path  # noqa: PTH110


def is_loaded_pair(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and hasattr(value[0], "state_dict")


def is_rows(value: object) -> bool:
    """Whether this is data itself, and not a spec or a list of specs."""
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], Mapping) and len(value[0]) > 1
    return hasattr(value, "columns") or hasattr(value, "column_names")
