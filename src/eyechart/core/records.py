"""A stored run, as tables and the report read it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from eyechart.core.calls import Finish

if TYPE_CHECKING:
    import pandas as pd

Kind: TypeAlias = Literal["clean", "control", "corruption", "attack"]
Direction: TypeAlias = Literal["higher", "lower"] | None
SeverityScale: TypeAlias = Literal["picture", "pixels"]
"""Whether a severity's lengths grow with the picture, or are ImageNet-C's pixels at any size."""


class Measure(NamedTuple):
    value: float
    better: Direction = None
    """Which way is better for the model, if either."""


@dataclass(slots=True)
class Record:
    """What came of one sample in one cell. Its score is kept apart."""

    status: str = "ok"
    error: str | None = None
    prompt: str | None = None
    answer: str | None = None
    """The whole reply."""
    finish: Finish | None = None
    width: int | None = None
    height: int | None = None
    """Of the first image, as the model got it."""
    changes: dict[str, Any] | None = None
    """What the perturbation changed in the sample besides its images."""
    measures: dict[str, Measure] | None = None
    boxes: list[list[float]] | None = None
    """The regions that the strategy found, in pixels; the locator's is first."""
    iou: float | None = None
    """Of the locator's box with the best-matching true box, 0 to 1; 0 if it was unreadable."""
    box_unread: bool | None = None
    image: str | None = None
    """For an attack, the PNG, relative to the run folder."""
    more_images: list[str] | None = None
    linf: int | None = None
    """For attacks and bounded noise: the largest change in any view, in 8-bit levels."""
    l2: float | None = None
    distance: float | None = None
    """The change as its threat measures it."""
    queries: int | None = None
    """The replies that an attack asked for."""
    steps: int | None = None
    loss_start: float | None = None
    loss_end: float | None = None
    entropy: float | None = None
    """Of the attention over the image tokens, in nats."""
    entropy_normalised: float | None = None
    """The same, divided by the log of the number of image tokens."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    thumbnail: str | None = None
    """For the examples: a small JPEG of the image as asked about, relative to the run folder."""
    difference: str | None = None
    """For perturbed examples: a small JPEG of the amplified change, mid-grey where none."""
    attention: list[dict[str, Any]] | None = None
    """For the examples, per image: `grid` (rows × columns), and its `extent` in the sample's
    image as fractions x1, y1, x2, y2."""

    @property
    def images(self) -> list[str]:
        return [self.image, *(self.more_images or ())] if self.image else []


@dataclass(frozen=True)
class Condition:
    """What tables need to know of a perturbation, so that they need none of its code."""

    spec: str
    keyword: str
    kind: Kind
    group: str
    series: str
    """The spec without severity or budget: conditions of one series form a curve."""
    level: float | None
    unit: str
    """Of the level: `severity`, `/255`, or a physical one."""
    norm: str | None
    budget: float | None
    """What its threat allows, as `Record.distance` measures it."""
    baseline: str
    """The clean condition that it is paired with: `clean` or `clean:canvas=model`."""
    attack: str
    """The spec without `against=`."""
    canvas: str = "image"
    on: str = "input"
    against: str | None = None
    """For an answer attack, `adaptive` or `direct`."""
    source: str | None = None
    """The model that a transferred image was made on."""
    encoder: str | None = None
    """Set if one encoder's input alone was perturbed; no single image gives that input."""
    control: str | None = None
    """The condition that runs beside it, such as noise of an attack's size."""
    falls: bool = False
    """Whether a lower level does more harm, as with a side in pixels."""
    may_change: str = ""
    """What it alters so that the right answer may be another, such as `colours`."""
    may_hide: bool = False
    """Whether it may remove the answer from a sample that has no true box."""

    @property
    def strength(self) -> float:
        """Sorts the conditions of a series from the mildest to the harshest."""
        return abs(self.level or 0) * (-1 if self.falls else 1)


@dataclass(frozen=True)
class RunData:
    """Everything in one run folder. Scores are on the ×100 scale."""

    folder: Path
    records: pd.DataFrame
    """A row per sample and cell, in study order: `model`, `data`, `sample`, `perturbation`,
    `strategy`, `attacked` (the strategy that an answer attack was made against, else null),
    `tuned_to` (the metric that the attack knew, else null), `metric`, `score` (null unless the
    status is `ok`), `read`, `outcome`, `is_control` (of the strategy), `image_key` (equal for
    questions on one image), the fields of Record, and a column for each named measure.
    `verdicts` is JSON, with one for each field. `apart` is why a sample that is `ok` has no score.
    An answer whose scoring failed or is still to come has the status `error`."""
    samples: pd.DataFrame
    """A row per sample, in drawn order: `data`, `sample`, `image_key`, `width`, `height`,
    `question`, `system`, `answers`, `fields`, `options`, `is_caption`,
    `true_boxes` (lists), `columns` (a dict of strings),
    `constant_answer` and `constant_score` (the best constant answer and what it scores here)."""
    conditions: Mapping[str, Condition]
    """By spec, in study order."""
    models: Mapping[str, Mapping[str, Any]]
    """By label: `spec`, `revision`, `fingerprint`, `precision`, `axes`."""
    ceilings: Mapping[str, float]
    """The highest possible score, by metric."""
    history: list[dict[str, Any]]
    """An entry per time the study ran, oldest first: `started`, `command`, `study` (the resolved
    study, as a study file has it), `versions` and `hardware` (both name to text)."""
    scorers: Mapping[str, str | None] = field(default_factory=dict)
    """By data set, a key for the metric with its code and weights."""
    pending: int = 0
    """How many records are still to do, if the run is going or was stopped."""
    first_pending: str = ""
    """One of them, in words."""
    severity: SeverityScale = "picture"
    judged: frozenset[str] = frozenset()
    """The data sets that a model scores."""
    measures: Mapping[str, Direction] = field(default_factory=dict)
    """The columns of `records` that are named measures, and which way is better."""
