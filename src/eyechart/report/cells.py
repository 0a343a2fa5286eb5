"""Stored records, arranged so that pairing is lining up two arrays.

A cell's values have one place per sample of its data set, with NaN for a sample that the cell
lacks, and FAILED for an error.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from eyechart.core.keys import key_of
from eyechart.core.metrics import CONSISTENCY
from eyechart.core.records import Condition, RunData
from eyechart.core.samples import ROTATION_OF
from eyechart.report.measures import (
    FAILED,
    NOTHING,
    Estimator,
    Places,
    Statistic,
    Values,
    direction,
)
from eyechart.stats import DropRate

TableRow: TypeAlias = dict[str, Any]

CLEAN = "clean"
DIRECT = "direct"


@dataclass(eq=False)
class StoredData:
    name: str
    metric: str
    scorer: str | None
    """A key for the metric's code and weights."""
    seed: int
    samples: pd.DataFrame
    estimator: Estimator

    @property
    def is_consistency(self) -> bool:
        return self.metric == CONSISTENCY

    @cached_property
    def identity(self) -> str:
        """Equal in two runs only for the same questions on the same images, marked alike."""
        samples = self.samples[["sample", "image_key", "question", "answers"]].to_numpy()
        return key_of(self.name, self.metric, self.seed, list(map(repr, samples.tolist())))

    @cached_property
    def constant_scores(self) -> Values:
        return self.by_question(self.samples["constant_score"].to_numpy(float, na_value=np.nan))

    @cached_property
    def first_rotations(self) -> Places | None:
        """For each sample, the first of its question's copies with rotated options, if any."""
        questions = [columns.get(ROTATION_OF) for columns in self.samples["columns"]]
        if not any(questions):
            return None
        first: dict[object, int] = {}
        return np.array([first.setdefault(q or at, at) for at, q in enumerate(questions)])

    def by_question(self, scores: Values) -> Values:
        """Circular scoring: a question counts once, with the worst score of its rotations."""
        if (first := self.first_rotations) is None:
            return scores
        worst = np.where(first == np.arange(len(first)), scores, np.nan)
        with np.errstate(invalid="ignore"):
            np.minimum.at(worst, first, scores)
        failed = first[scores == FAILED]
        worst[failed] += FAILED
        return worst

    @cached_property
    def constant_answer(self) -> str | None:
        return next(iter(self.samples["constant_answer"].dropna()), None)


@dataclass(eq=False)
class Panel:
    """One model on one data set in one run: the cells that are paired with each other."""

    run: RunData
    run_name: str | None
    """None if there is only one run."""
    model: str
    data: StoredData
    cells: dict[tuple[str, str], Cell] = field(default_factory=dict)
    """By perturbation and strategy, in study order."""
    control_strategies: set[str] = field(default_factory=set)
    peers: int = 1
    """How many panels are reported together, and so share the chance of a false finding."""

    def __iter__(self) -> Iterator[Cell]:
        return iter(self.cells.values())

    @property
    def key(self) -> TableRow:
        run = {"run": self.run_name} if self.run_name else {}
        return run | {"model": self.model, "data": self.data.name}

    @property
    def title(self) -> str:
        run = f" ({self.run_name})" if self.run_name else ""
        return f"{self.model} on {self.data.name}{run}"

    @property
    def estimator(self) -> Estimator:
        return self.data.estimator

    @cached_property
    def axes(self) -> Mapping[str, str]:
        axes = dict(self.run.models[self.model]["axes"])
        if "encoder" in axes:
            axes.setdefault("ensemble", "ensemble" if "+" in axes["encoder"] else "one encoder")
        return axes

    @cached_property
    def strategies(self) -> list[str]:
        """`direct` comes first, if it ran, and the controls last."""
        names = dict.fromkeys(cell.strategy for cell in self)
        return sorted(names, key=lambda name: (name != DIRECT, name in self.control_strategies))

    @property
    def reference(self) -> str:
        """The strategy that the others are measured against."""
        return self.strategies[0]

    @cached_property
    def perturbations(self) -> int:
        """How many corruptions and attacks a drop can be picked from."""
        return len({c.condition.spec for c in self if c.condition.kind in ("corruption", "attack")})

    def under(self, strategy: str) -> list[Cell]:
        return [cell for cell in self if cell.strategy == strategy]


@dataclass(eq=False)
class Cell:
    panel: Panel
    condition: Condition
    strategy: str
    attacked: str | None
    tuned_to: str | None
    rows: Places
    """Its rows in the run's records."""
    places: Places
    """The sample of each of those rows."""
    is_ok: NDArray[np.bool_]

    def column(self, name: str) -> pd.Series[Any]:
        return self.panel.run.records[name].take(self.rows)

    def values(self, name: str) -> Values:
        stored = self.column(name).to_numpy(float, na_value=np.nan)
        return self.spread(np.where(self.is_ok, stored, FAILED))

    def spread(self, values: Values) -> Values:
        spread = np.full(len(self.panel.data.samples), np.nan)
        spread[self.places] = values
        return spread

    @cached_property
    def _stored_scores(self) -> Values:
        return self.values("score")[self.places]

    @property
    def scores(self) -> Values:
        return self.panel.data.by_question(self.spread(self._stored_scores))

    @property
    def errors(self) -> int:
        return int((~self.is_ok).sum())

    @cached_property
    def crops(self) -> bool:
        return bool(self.column("boxes").notna().any())

    @property
    def has_clean_crops(self) -> bool:
        """The model then saw part of the clean image, which makes the cell a control."""
        return self.condition.on == "overview" and self.crops

    @property
    def baseline(self) -> Cell | None:
        """The same strategy on the clean images. A clean cell has none."""
        if self.condition.kind == "clean":
            return None
        return self.panel.cells.get((self.condition.baseline, self.strategy))

    @cached_property
    def score(self) -> Statistic:
        return self.panel.estimator.mean(self.scores)

    @cached_property
    def pdr(self) -> Statistic:
        if self.baseline is None:
            return NOTHING
        return self.panel.estimator.estimate(DropRate, self.baseline.scores, self.scores)

    @cached_property
    def clear_drop(self) -> int:
        """The direction of its PDR, allowing for the number of perturbations."""
        return direction(self.pdr, self.panel.perturbations)

    @property
    def is_control(self) -> bool:
        return self.condition.kind == "control" or self.strategy in self.panel.control_strategies

    @property
    def key(self) -> TableRow:
        return self.panel.key | {"perturbation": self.condition.spec, "strategy": self.strategy}

    @property
    def transferred_from(self) -> list[str]:
        """The other strategy or model that the attack was made against, if any."""
        sides = (self.attacked, self.strategy), (self.condition.source, self.panel.model)
        return [aim for aim, met in sides if aim and aim != met]

    @property
    def control(self) -> Cell | None:
        """Such as noise of an attack's size."""
        return self.panel.cells.get((self.condition.control or "", self.strategy))

    @property
    def labels(self) -> list[str]:
        """What must be said wherever this cell's figures are shown."""
        labels = [f"transfer from {aim}" for aim in self.transferred_from]
        if self.condition.encoder:
            labels.append(f"{self.condition.encoder} encoder only")
        if self.tuned_to not in (None, self.panel.data.metric):
            labels.append(f"tuned to {self.tuned_to}")
        return labels


def name_of(*cells: Cell) -> str:
    """The perturbation of these cells, with their labels."""
    note = note_of(*cells)
    return cells[0].condition.spec + (f" ({note})" if note else "")


def note_of(*cells: Cell | None) -> str | None:
    labels = (label for cell in cells if cell for label in cell.labels)
    return "; ".join(dict.fromkeys(labels)) or None
