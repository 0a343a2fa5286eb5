"""What a run takes over from its folder: its defaults, and answers that are still the model's.

The weights behind a function or a server cannot be seen, so stored questions are asked again.
Each set of weights that is found behind one fingerprint is a generation, with keys of its own.
"""

import itertools
import logging
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice, product
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from rapidfuzz.distance import Levenshtein

from eyechart.core.calls import Reply, Request, without_thoughts
from eyechart.core.errors import EyechartError, InputError, SampleError
from eyechart.core.keys import key_of, random_for
from eyechart.core.metrics import JudgedMetric, Metric, RuleMetric, SelfReferencedMetric
from eyechart.core.models import ModelSpec
from eyechart.core.perturbations import Perturbation
from eyechart.core.samples import DataSource, DrawnSample
from eyechart.core.strategies import Chain
from eyechart.engine.drawing import DrawnData, draw, keyed
from eyechart.engine.plan import PlannedCell, Rewrite, Slot
from eyechart.engine.units import AnswerUnit, Result, RunSettings, TextJob, TextUnit, Unit
from eyechart.store.outputs import storable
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
    stored = [one for one in data.drawn if one.sample.id in keys]
    is_unchanged = any(keys[one.sample.id] == one.key for one in stored)
    if spec not in (None, data.metric.spec) and not (is_named or source.metric):
        with suppress(InputError):  # It is a plug-in that is not loaded, or the data has changed.
            metric = Builder().metric(spec)
            metric.check_data(data.samples)
            has_gained_labels = isinstance(metric, SelfReferencedMetric) and not is_unchanged
            # No judge is called unless it is named.
            if isinstance(metric, RuleMetric) and not has_gained_labels:
                _log.warning("This run keeps its metric, %s. --metric names another.", spec)
                data = replace(data, metric=metric)
    if dict(source).get("max_new_tokens") or is_unchanged:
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
    """A question that was answered before."""

    key: str
    reply: str
    unit: Callable[[str], Unit]
    """Asks it again, under a key."""
    read: Callable[[Reply], object]
    """What must stay the same of a reply."""
    traits: tuple[Hashable, ...] = ()
    is_damaged: bool = False
    is_wrong: bool = False

    def gist(self, reply: str) -> str:
        try:
            return str(self.read(Reply(storable(reply))))
        except SampleError:
            return ""

    @property
    def answer(self) -> str:
        return self.gist(self.reply)


Finder: TypeAlias = Callable[[ModelSpec, RunSettings], Iterable[StoredProbe]]
"""Gives what a model answered in one role, as the generation that the settings name."""


def stored_verdicts(store: Store, metrics: Iterable[Metric]) -> Finder:
    judges = [metric for metric in metrics if isinstance(metric, JudgedMetric)]

    def find(model: ModelSpec, settings: RunSettings) -> Iterator[StoredProbe]:
        own = (judge for judge in judges if judge.model.identity() == model.identity())
        for judge, data in product(own, store.metrics()):
            answers = store.scores(data).answers(_CANDIDATES)
            asked = (judge.request(s, without_thoughts(text)) for s, text in answers if s.answers)
            yield from _stored_texts(store, settings.of_model(model), asked, judge.verdict)

    return find


def stored_rewrites(store: Store, chains: Sequence[Chain]) -> Finder:
    def find(model: ModelSpec, settings: RunSettings) -> Iterator[StoredProbe]:
        rewriters = (chain.rewriter for chain in chains if chain.rewriter)
        own = (rewriter for rewriter in rewriters if rewriter.llm.identity() == model.identity())
        for rewriter, data in product(own, store.metrics()):
            samples = islice(store.scores(data).samples().values(), _CANDIDATES)
            asked = (rewriter.request(sample.question) for sample in samples)
            yield from _stored_texts(store, settings.of_model(model), asked, rewriter.read)

    return find


def _stored_texts(
    store: Store, model_key: object, requests: Iterable[Request], read: Callable[[Reply], object]
) -> Iterator[StoredProbe]:
    def unit(request: Request, key: str) -> Unit:
        return TextUnit([TextJob(key, request)])

    for key, request in (TextJob.of(model_key, request) for request in requests):
        if (reply := store.outputs.reply(key)) is not None:
            yield StoredProbe(key, reply, partial(unit, request), read, (read,))


class StoredAnswers:
    """A Finder. It looks in the folder's other cells too, since they share the study's tables."""

    def __init__(
        self, store: Store, study: Study, data: Sequence[DrawnData], rewrite: Rewrite
    ) -> None:
        self._store, self._study, self._data, self._rewrite = store, study, data, rewrite

    def __call__(self, model: ModelSpec, settings: RunSettings) -> list[StoredProbe]:
        if model.identity() not in {tested.identity() for tested in self._study.models}:
            return []
        build, (specs, chain_specs) = Builder(), self._store.grid.plain_specs()
        stored = [p for found in _built(build.perturbations, specs) for p in found]
        listed = {p.spec: p for p in [*stored, *self._study.perturbations]}
        perturbations = [p for p in listed.values() if p.kind != "attack" and not p.needs]
        others = list(_built(build.chain, chain_specs))
        plain = [chain for chain in others if not (chain.crops or chain.rewriter)]
        chains = {chain.spec: chain for chain in [*plain, *self._study.strategies]}
        grid = list(islice(product(perturbations, chains.values()), _CANDIDATES))
        found = [probe for data in self._data for probe in self._of(model, data, grid, settings)]
        if found or not self._store.grid.has_cells(settings.of_model(model)[0]):
            return found
        # Only as a last resort, since these may load a detector or another data set.
        grid = list(islice(product(perturbations, [*others, *chains.values()]), _CANDIDATES))
        for data in itertools.chain(self._data, self._other_data()):
            for save_images in (False, True):
                found += self._of(model, data, grid, replace(settings, save_images=save_images))
            if found:
                break
        return found

    def _of(
        self,
        model: ModelSpec,
        data: DrawnData,
        grid: Sequence[tuple[Perturbation, Chain]],
        settings: RunSettings,
    ) -> Iterator[StoredProbe]:
        slots: dict[str, tuple[PlannedCell, DrawnSample]] = {}
        for cell in (PlannedCell(model, data, *pair, settings) for pair in grid):
            with suppress(InputError):  # It names a model that is no longer there.
                if cell.chain.rewriter and cell.chain.rewriter.llm.identity() == model.identity():
                    continue  # Its rewrites are asked for, and these answers depend on them.
                drawn = data.drawn[: _CANDIDATES // len(grid)]
                slots |= {cell.answer_key(one): (cell, one) for one in drawn}
        for key, answer, score in self._store.outputs.scored(slots):
            cell, one = slots[key]
            kind, unit = cell.perturbation.kind, partial(self._unit, Slot(cell, one, key))
            traits = (score == 0, kind), cell, one.image_key
            yield StoredProbe(key, answer, unit, _said, traits, kind == "corruption", score == 0)

    def _unit(self, slot: Slot, key: str) -> Unit:
        job = replace(slot.job(self._rewrite), key=key)
        return AnswerUnit([job], slot.cell.perturbation, max_pixels=slot.cell.max_pixels)

    def _other_data(self) -> Iterator[DrawnData]:
        few = self._study.settings.model_copy(update={"limit": _AT_RANDOM})
        study = replace(self._study, settings=few, perturbations=[], metric=None)
        named = {source.spec for source in study.data}
        specs = (spec for entry in self._store.grid.history() for spec in entry["study"]["data"])

        def drawn(spec: str) -> DrawnData:
            source = Builder().data(spec)
            return with_kept_defaults(self._store, source, draw(source, study), is_named=True)

        return _built(drawn, (spec for spec in dict.fromkeys(specs) if spec not in named))


def _said(reply: Reply) -> str:
    return without_thoughts(reply.text)


def _built(build: Callable[[str], T], specs: Iterable[str]) -> Iterator[T]:
    for spec in specs:
        with suppress(InputError):  # A plug-in that is not loaded, or a file that has moved.
            yield build(spec)


class Recheck:
    """Finds the generation that a model is now."""

    def __init__(
        self,
        store: Store,
        finders: Sequence[Finder],
        ask: Callable[[ModelSpec, Iterable[Unit]], Iterator[Result]],
    ) -> None:
        self._store, self._finders, self._ask = store, finders, ask
        self.asked = 0

    def identity_of(self, model: ModelSpec, settings: RunSettings) -> str:
        fingerprint = model.identity()
        known = self._store.grid.generations(model.label, fingerprint)
        for identity in known:
            tried = replace(settings, identities={**settings.identities, fingerprint: identity})
            found = {probe.key: probe for find in self._finders for probe in find(model, tried)}
            probes = [found[key] for key in sorted(found)]  # An order that ignores the answers.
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
        turns = product(enumerate(probes), range(times))
        units = [probe.unit(f"{at} {turn}") for (at, probe), turn in turns]
        self.asked += len(units)
        replies: list[list[str]] = [[] for _ in probes]
        for key, record, _ in self._ask(model, units):
            if record.answer is not None:
                at = int(key.split()[0])
                replies[at].append(probes[at].gist(record.answer))
        if not any(replies):
            raise EyechartError(
                f"{model.label} fails on questions that it answered before, so its stored answers "
                f"cannot be checked. Nothing was changed. The last failure: {record.error}"
            )
        return [pair for pair in zip(probes, replies, strict=True) if pair[1]]


def _telling(probes: list[StoredProbe]) -> list[StoredProbe]:
    """Damaged and wrongly answered ones first, and as unlike each other as can be."""
    traits = {probe.key: [*probe.traits[:1], probe.answer, *probe.traits[1:]] for probe in probes}
    left = sorted(probes, key=lambda probe: (not probe.is_damaged, not probe.is_wrong))
    used, chosen = Counter[Hashable](), list[StoredProbe]()
    while left and len(chosen) < TELLING:
        chosen.append(min(left, key=lambda probe: [used[trait] for trait in traits[probe.key]]))
        left.remove(chosen[-1])
        used.update(traits[chosen[-1].key])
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
