"""Draws a study's samples from a data set, and checks their images before any inference."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar, cast

from eyechart.core.errors import InputError
from eyechart.core.images import ImageFile, ImageSource, image_size
from eyechart.core.keys import digest, key_of
from eyechart.core.metrics import Metric, References, RuleMetric, Scorer
from eyechart.core.perturbations import Perturbation
from eyechart.core.samples import ROTATION_OF, DataSource, DrawnSample, Sample
from eyechart.study.builder import Builder
from eyechart.study.study import Study

T = TypeVar("T")
R = TypeVar("R")

_PROBLEMS_SHOWN = 20
_READERS = 8


@dataclass(frozen=True)
class DrawnData:
    name: str
    metric: Metric
    drawn: list[DrawnSample]
    """In drawn order, so a smaller limit gives a prefix."""
    split: Sequence[Sample]
    supplied: dict[int, dict[str, tuple[tuple[ImageFile, ...], str]]] = field(default_factory=dict)
    """The files that perturbations read, with their keys: by perturbation, then by sample."""

    @property
    def samples(self) -> list[Sample]:
        return [one.sample for one in self.drawn]

    @cached_property
    def by_image(self) -> list[list[DrawnSample]]:
        groups: dict[str, list[DrawnSample]] = {}
        for one in self.drawn:
            groups.setdefault(one.image_key, []).append(one)
        return list(groups.values())

    @cached_property
    def corpus(self) -> References | None:
        """The whole split's references, if a metric may need them."""
        is_needed = self.metric.needs_corpus or self.drawn[0].sample.is_caption
        return [sample.answers for sample in self.split] if is_needed else None

    @cached_property
    def rule(self) -> RuleMetric:
        """The metric as an attack knows it. A judge is too dear for that, so a rule stands in."""
        is_rule = isinstance(self.metric, RuleMetric)
        return cast(RuleMetric, self.metric if is_rule else Builder().metric("match"))

    @cached_property
    def scorer(self) -> Scorer:
        in_order = sorted(self.drawn, key=lambda one: one.position)
        references = [one.sample.answers for one in in_order]
        return self.rule.scorer(self.corpus or references, references)

    def current_keys(self, ids: Iterable[str]) -> dict[str, str]:
        """The keys that samples of an earlier, larger draw have now, if they are still there."""
        keys = {one.sample.id: one.key for one in self.drawn}
        wanted = set(ids) - keys.keys()
        others = [
            at for at, sample in enumerate(self.split if wanted else ()) if sample.id in wanted
        ]
        return keys | {one.sample.id: one.key for one in with_keys(self.split, others)}


def draw(source: DataSource, study: Study) -> DrawnData:
    loaded = source.load()
    name, seed = source.name or loaded.name, study.settings.seed
    if not loaded.samples:
        raise InputError(f"The data set {name} has no samples.")
    metric = study.metric or Builder().metric(source.metric or loaded.metric)
    positions = drawn_positions(loaded.samples, seed, study.settings.limit)
    data = DrawnData(name, metric, with_keys(loaded.samples, positions), loaded.samples)
    metric.check_data(data.samples)
    if metric.needs_corpus:
        _ = data.scorer  # Refuses a corpus that gives no weights.
    for perturbation in study.perturbations:
        find_supplied(perturbation, data)
    return data


def drawn_positions(split: Sequence[Sample], seed: int, limit: int | None) -> list[int]:
    """The rotations of one question count as one, and are drawn together."""
    questions: dict[str, list[int]] = {}
    for position, sample in enumerate(split):
        questions.setdefault(sample.columns.get(ROTATION_OF, sample.id), []).append(position)

    def rank(id: str) -> bytes:
        return hashlib.sha256(f"{seed}:{id}".encode()).digest()

    drawn = heapq.nsmallest(limit or len(questions), questions, key=rank)
    return [position for id in drawn for position in questions[id]]


def find_supplied(perturbation: Perturbation, data: DrawnData) -> None:
    with suppress(InputError):  # All the samples' problems are told at once, below.
        if perturbation.supplied(data.drawn[0].sample) is None:
            return
    files = cast(list[ImageFile], checked_all(perturbation.supplied, data.samples))
    images, found = inspect_images(files), data.supplied.setdefault(id(perturbation), {})
    for one, file in zip(data.drawn, files, strict=True):
        (key, size), clean = images[file], one.sizes[0]
        if size != clean and perturbation.canvas == "image":
            raise InputError(
                f"{file.name} is {size[0]}×{size[1]}, but its clean image is "
                f"{clean[0]}×{clean[1]}. If it was made at the model's input size, "
                "add canvas=model, so that it is compared with a clean image of that size."
            )
        found[one.sample.id] = (file,), key


def with_keys(split: Sequence[Sample], positions: Sequence[int]) -> list[DrawnSample]:
    samples = [split[position] for position in positions]
    images = inspect_images(image for sample in samples for image in sample.images)
    return [
        keyed(sample, position, *zip(*map(images.__getitem__, sample.images), strict=True))
        for sample, position in zip(samples, positions, strict=True)
    ]


def keyed(
    sample: Sample, position: int, keys: tuple[str, ...], sizes: tuple[tuple[int, int], ...]
) -> DrawnSample:
    if sample.boxes:
        clipped = (box.clipped(*sizes[0]) for box in sample.boxes)
        sample = replace(sample, boxes=tuple(box for box in clipped if box.area))
    # What a sample lacks is left out, so that widening the sample changed no key.
    prompt = [sample.question, sample.instruction, sample.max_new_tokens]
    prompt_key = key_of("".join(keys), *prompt, *filter(None, [sample.system, sample.marks_images]))
    labels = [sample.answers, sample.options, sample.boxes, sample.is_caption]
    key = key_of(prompt_key, *labels, *filter(None, [dict(sample.fields), sample.target]))
    return DrawnSample(sample, position, keys, sizes, prompt_key, key)


def inspect_images(
    sources: Iterable[ImageSource],
) -> dict[ImageSource, tuple[str, tuple[int, int]]]:
    """Each image's key and size. Raises InputError with those that are missing or damaged."""

    def inspect(source: ImageSource) -> tuple[str, tuple[int, int]]:
        encoded = source.read()
        return digest(encoded), image_size(encoded, source.name)

    distinct = list(dict.fromkeys(sources))
    return dict(zip(distinct, checked_all(inspect, distinct), strict=True))


def checked_all(check: Callable[[T], R], things: Sequence[T]) -> list[R]:
    """Check files on several threads, and report all the problems at once."""

    def attempt(share: Sequence[T]) -> list[R | InputError]:
        outcomes: list[R | InputError] = []
        for thing in share:
            try:
                outcomes.append(check(thing))
            except InputError as error:
                outcomes.append(error)
        return outcomes

    with ThreadPoolExecutor(_READERS) as pool:
        step = min(len(things) // _READERS + 1, 64)
        shares = pool.map(attempt, (things[at : at + step] for at in range(0, len(things), step)))
        outcomes = [outcome for share in shares for outcome in share]
    if problems := [str(outcome) for outcome in outcomes if isinstance(outcome, InputError)]:
        more = len(problems) - _PROBLEMS_SHOWN
        raise InputError(
            "\n".join(problems[:_PROBLEMS_SHOWN] + [f"…and {more} more."] * (more > 0))
        )
    return [outcome for outcome in outcomes if not isinstance(outcome, InputError)]
