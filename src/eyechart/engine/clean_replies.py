"""For a metric without labels: the clean replies that a model's other replies are held to.

`direct` is asked about the clean image, a blank one, and the clean one again. The second clean
reply gives the clean cell its score, so that no drop includes the model's own wavering.
"""

from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import NamedTuple, TypeAlias

from eyechart.core.calls import Reply
from eyechart.core.errors import InputError
from eyechart.core.metrics import CLEAN_REPLIES, Apart, Grade, Metric, SelfReferencedMetric
from eyechart.core.perturbations import Perturbation
from eyechart.core.samples import Sample
from eyechart.core.strategies import Chain
from eyechart.store.scores import Scores, Unscored
from eyechart.study.builder import Builder
from eyechart.study.study import Study

CLEAN, BLANK, REPEAT = CLEAN_REPLIES
Borrowed: TypeAlias = Mapping[tuple[str, str], tuple[Reply, Reply]]
"""Another run's clean and blank reply, by this run's model and sample."""


class Pairing(NamedTuple):
    record: Unscored
    sample: Sample
    """With its references."""
    reply: Reply


def grid_of(study: Study, metric: Metric) -> list[tuple[Perturbation, Chain]]:
    """The study's perturbations and strategies in pairs, with those that the metric adds."""
    if not isinstance(metric, SelfReferencedMetric):
        return list(product(study.perturbations, study.strategies))
    controls = [one for spec in (CLEAN, REPEAT, BLANK) for one in Builder().perturbations(spec)]
    added = product(controls, [direct := Chain()])
    pairs = [*added, *product(study.perturbations, [direct, *study.strategies])]
    return list({(one.spec, chain.spec): (one, chain) for one, chain in pairs}.values())


class CleanReplies:
    def __init__(
        self, metric: SelfReferencedMetric, scores: Scores, borrowed: Borrowed | None
    ) -> None:
        self._metric, self._scores, self._borrowed = metric, scores, borrowed
        self._referenced: dict[Hashable, tuple[Sample, Apart | None]] = {}
        self._cells = scores.cells()
        self._sources = {
            cell: (model, spec)
            for cell, (model, spec, strategy) in self._cells.items()
            if spec in CLEAN_REPLIES and strategy == Chain().spec
        }
        if borrowed is None and {spec for _, spec in self._sources.values()} != {*CLEAN_REPLIES}:
            raise InputError(
                f"{metric.spec} needs a second clean reply and one to a blank image, which this "
                f"run lacks. Repeat its `run` command with --metric {metric.spec}: only those are "
                "asked, and the stored answers are reused."
            )
        scores.forget_with(self._sources)

    def pair(
        self, page: Sequence[Pairing]
    ) -> tuple[list[Pairing], list[tuple[Unscored, Grade | str]]]:
        """Those that can be graded; and the rest, set apart or with why they have no score."""
        stored = self._scores.replies(self._sources, {one.record.sample for one in page})
        replies = {
            (*self._sources[cell], sample): reply for (cell, sample), reply in stored.items()
        }
        paired, rest = list[Pairing](), list[tuple[Unscored, Grade | str]]()
        for record, sample, reply in page:
            model = self._cells[record.cell][0]
            own = {spec: replies.get((model, spec, record.sample)) for spec in CLEAN_REPLIES}
            clean, blank = own[CLEAN], own[BLANK]
            if self._borrowed is not None:
                clean, blank = self._borrowed.get((model, sample.id), (None, None))
            if clean is None or blank is None:
                failed = f"No score: there is no reply to the {BLANK if clean else CLEAN} image."
                unmatched = Grade(0, None, "wrong", apart="unmatched")
                rest.append((record, failed if self._borrowed is None else unmatched))
                continue
            if (key := (record.sample, clean, blank)) not in self._referenced:
                self._referenced[key] = self._metric.referenced(sample, clean, blank)
            sample, apart = self._referenced[key]
            if apart:
                rest.append((record, Grade(0, None, "wrong", apart=apart)))
            elif self._borrowed is not None or self._sources.get(record.cell) != (model, CLEAN):
                paired.append(Pairing(record, sample, reply))
            elif second := own[REPEAT]:
                paired.append(Pairing(record, sample, second))
            else:
                rest.append((record, "No score: there is no second reply to the clean image."))
        return paired, rest
