"""What a run takes over from its folder: its defaults, and answers that are still the model's.

The weights behind a function or a server cannot be seen, so stored questions are asked again.
Each set of weights that is found behind one fingerprint is a generation, with keys of its own.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import NamedTuple, TypeVar

import numpy as np
from rapidfuzz.distance import Levenshtein

from eyechart.core.calls import without_thoughts
from eyechart.core.errors import EyechartError, InputError
from eyechart.core.keys import key_of, random_for
from eyechart.core.metrics import RuleMetric
from eyechart.core.models import ModelSpec
from eyechart.core.samples import DataSource
from eyechart.engine.drawing import DrawnData, keyed
from eyechart.engine.plan import PlannedCell, Rewrite, Slot
from eyechart.engine.units import AnswerUnit, Result, RunSettings, Unit
from eyechart.store.writer import Store
from eyechart.study.builder import Builder
from eyechart.study.study import Study

_log = logging.getLogger(__name__)

T = TypeVar("T")

TELLING = 8
_AT_RANDOM = 16
_REPEATS = 3
_FALSE_ALARMS = 0.01
_CANDIDATES = 4000
_MOST_NEW_TOKENS = 4096


def with_kept_defaults(
    store: Store, source: DataSource, data: DrawnData, is_named: bool
) -> DrawnData:
    """A folder keeps its metric and its limit on new tokens, unless the study names others."""
    spec, keys = store.grid.stored_data(data.name)
    if spec not in (None, data.metric.spec) and not (is_named or source.metric):
        with suppress(InputError):  # It is a plug-in that is not loaded, or the data has changed.
            metric = Builder().metric(spec)
            metric.check_data(data.samples)
            if isinstance(metric, RuleMetric):  # No judge is called unless it is named.
                _log.warning("This run keeps its metric, %s. --metric names another.", spec)
                data = replace(data, metric=metric)
    stored = [one for one in data.drawn if one.sample.id in keys]
    if dict(source).get("max_new_tokens") or any(keys[one.sample.id] == one.key for one in stored):
        return data
    for one, limit in product(stored[:3], range(1, _MOST_NEW_TOKENS + 1)):
        sample = replace(one.sample, max_new_tokens=limit)
        if keyed(sample, 0, one.image_keys, one.sizes).key == keys[sample.id]:
            _log.warning("This run keeps its limit of %d new tokens on %s.", limit, data.name)
            split = [replace(sample, max_new_tokens=limit) for sample in data.split]
            drawn = [
                keyed(split[d.position], d.position, d.image_keys, d.sizes) for d in data.drawn
            ]
            return replace(data, drawn=drawn, split=split)
    return data


class StoredProbe(NamedTuple):
    slot: Slot
    answer: str
    is_wrong: bool


class Recheck:
    """Finds the generation that a model is now."""

    def __init__(
        self,
        store: Store,
        study: Study,
        data: Sequence[DrawnData],
        ask: Callable[[ModelSpec, Iterable[Unit]], Iterator[Result]],
        rewrite: Rewrite,
    ) -> None:
        self._store, self._data, self._ask, self._rewrite = store, data, ask, rewrite
        # The folder's other cells will be paired with the study's, so they are asked about too.
        build, (specs, chains) = Builder(), store.grid.plain_specs()
        stored = [p for found in _built(build.perturbations, specs) for p in found]
        listed = {p.spec: p for p in [*stored, *study.perturbations] if p.kind != "attack"}
        self._perturbations = [p for p in listed.values() if not p.needs]
        plain = [c for c in _built(build.chain, chains) if not (c.crops or c.rewriter)]
        self._chains = list({chain.spec: chain for chain in [*plain, *study.strategies]}.values())
        self.asked = 0

    def identity_of(self, model: ModelSpec, settings: RunSettings) -> str:
        fingerprint = model.identity()
        known = self._store.grid.generations(model.label, fingerprint)
        for identity in known:
            probes = self._stored(model, replace(settings, identities={fingerprint: identity}))
            if self._answers_alike(model, probes) if probes else identity == known[0]:
                break
        else:
            identity = key_of(fingerprint, time.time_ns())
        self._store.grid.use_generation(model.label, fingerprint, identity)
        if identity != known[0]:
            _log.warning(
                "%s no longer gives the answers that are stored, so they are not reused. The run "
                "as it was is kept in %s.",
                model.label,
                self._store.keep_a_copy(),
            )
            self._store.commit()
        return identity

    def _stored(self, model: ModelSpec, settings: RunSettings) -> list[StoredProbe]:
        """In an order that has nothing to do with their answers."""
        probes = []
        for data in self._data:
            grid = islice(product(self._perturbations, self._chains), _CANDIDATES)
            cells = [PlannedCell(model, data, *cell, settings) for cell in grid]
            drawn = data.drawn[: _CANDIDATES // len(cells)]
            slots = {c.answer_key(d): (c, d) for d in drawn for c in cells}
            for key, answer, score in self._store.outputs.scored(slots):
                probes.append(
                    StoredProbe(Slot(*slots[key], key), without_thoughts(answer), score == 0)
                )
        return sorted(probes, key=lambda probe: probe.slot.key)

    def _answers_alike(self, model: ModelSpec, probes: list[StoredProbe]) -> bool:
        model.check_reachable()
        first = self._replies(model, _telling(probes), 1)
        differing = [probe for probe, replies in first if replies != [probe.answer]]
        if not differing:
            return True
        # Wrong answers are where a server's flukes gather, so only a random draw can be tested.
        drawn = self._replies(model, probes[:_AT_RANDOM], _REPEATS)
        repeated = [*drawn, *self._replies(model, differing, _REPEATS)]
        comes_back = any(probe.answer in replies for probe, replies in repeated[len(drawn) :])
        varies = comes_back or any(len(set(replies)) > 1 for _, replies in repeated)
        return varies and _p_value([[p.answer, *replies] for p, replies in drawn]) > _FALSE_ALARMS

    def _replies(
        self, model: ModelSpec, probes: Sequence[StoredProbe], times: int
    ) -> list[tuple[StoredProbe, list[str]]]:
        """Those that failed every time are left out."""
        units = []
        for (at, probe), turn in product(enumerate(probes), range(times)):
            job = replace(probe.slot.job(self._rewrite), key=f"{at} {turn}")
            cell = probe.slot.cell
            units.append(AnswerUnit([job], cell.perturbation, max_pixels=cell.max_pixels))
        self.asked += len(units)
        replies: list[list[str]] = [[] for _ in probes]
        for key, record, _ in self._ask(model, units):
            if record.answer is not None:
                replies[int(key.split()[0])].append(without_thoughts(record.answer))
        if not any(replies):
            raise EyechartError(
                f"{model.label} fails on questions that it answered before, so its stored answers "
                f"cannot be checked. Nothing was changed. The last failure: {record.error}"
            )
        return [pair for pair in zip(probes, replies, strict=True) if pair[1]]


def _built(build: Callable[[str], T], specs: Iterable[str]) -> Iterator[T]:
    for spec in specs:
        with suppress(InputError):  # A plug-in that is not loaded.
            yield build(spec)


def _telling(probes: list[StoredProbe]) -> list[StoredProbe]:
    """Damaged and wrongly answered ones first, and as unlike each other as can be."""

    def traits(probe: StoredProbe) -> list[object]:
        cell, drawn, _ = probe.slot
        return [(probe.is_wrong, cell.perturbation.kind), probe.answer, cell, drawn.image_key]

    left = sorted(
        probes, key=lambda p: (p.slot.cell.perturbation.kind != "corruption", -p.is_wrong)
    )
    used, chosen = Counter[object](), list[StoredProbe]()
    while left and len(chosen) < TELLING:
        chosen.append(min(left, key=lambda probe: [used[trait] for trait in traits(probe)]))
        left.remove(chosen[-1])
        used.update(traits(chosen[-1]))
    return chosen


def _p_value(replies: list[list[str]]) -> float:
    """A permutation test: whether each first reply stands out more than any other would."""
    random, draws = random_for(["recheck"]), 4000
    observed, shuffled = 0.0, np.zeros(draws)
    for alike in replies:
        oddness = [sum(Levenshtein.normalized_distance(a, b) for b in alike) for a in alike]
        observed += oddness[0]
        shuffled += random.choice(oddness, draws)
    return float(np.mean(shuffled >= observed - 1e-9))
