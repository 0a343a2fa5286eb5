"""What lies behind a cell's change: replies without an answer, or other wording."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from eyechart.report.cells import Cell
from eyechart.report.frames import number
from eyechart.report.measures import (
    FAILED,
    NOTHING,
    Estimator,
    Places,
    Statistic,
    Values,
    statistic_of,
)
from eyechart.stats import DropRate, Mean

WORST_FIRST = ("wrong", "abstained", "cut_off", "blocked", "partial", "right")
UNANSWERED = ("blocked", "cut_off", "abstained")
READINGS = ("reading", "content")
"""The measures that say, from 0 to 100, what a reply would earn if wording did not count."""
_NOTABLE = 0.1
"""The least share of the replies, or of a score, that is worth a remark."""
_ALL = slice(None)
_OUTCOMES = pd.Index(WORST_FIRST)


def outcomes_of(cell: Cell) -> Values | None:
    """Each sample's place in WORST_FIRST. None if the records were stored without outcomes."""
    codes = _OUTCOMES.get_indexer(pd.Index(cell.column("outcome")))
    if (codes[cell.is_ok] < 0).any():
        return None
    return cell.panel.data.by_question(cell.spread(np.where(cell.is_ok, codes, FAILED)))


def share_of(codes: Values, outcome: str) -> Values:
    """100 for each sample with that outcome, and 0 for each with another."""
    return np.where(np.isfinite(codes), 100.0 * (codes == WORST_FIRST.index(outcome)), codes)


def pdr_part(cell: Cell, codes: Values, outcome: str) -> Statistic:
    """The PDR if only the samples with that outcome had changed. The parts add up to the PDR."""
    if cell.baseline is None:
        return NOTHING
    clean = cell.baseline.scores
    changed = np.where(share_of(codes, outcome) == 0, clean, cell.scores)
    return cell.panel.estimator.estimate(DropRate, clean, changed)


def readings_of(cell: Cell) -> Values | None:
    for name in READINGS:
        if name in cell.panel.run.measures:
            values = cell.values(name)
            if cell.is_ok.any() and not np.isnan(values[cell.places]).any():
                return cell.panel.data.by_question(values)
    return None


def mean_reading(cells: Sequence[Cell], places: Places | slice = _ALL) -> Statistic | None:
    """Of cells on the same samples."""
    columns = [[values[places]] for values in map(readings_of, cells) if values is not None]
    if len(columns) < len(cells):
        return None
    return statistic_of(Mean, [(Estimator(cells[0].panel.estimator.images[places], 100), columns)])


class Unanswered(NamedTuple):
    outcome: str
    replies: int
    of: int
    share_of_loss: float
    """Of the points lost by the samples whose score fell. 0 if the score did not fall."""

    def __str__(self) -> str:
        counted = f"{self.replies} of {self.of} replies {self.outcome.replace('_', ' ')}"
        if not self.share_of_loss:
            return counted
        part = "all" if self.share_of_loss == 1 else "most" if self.share_of_loss > 0.5 else "part"
        return f"{counted} ({part} of the drop)"


def unanswered(cells: Sequence[Cell], places: Places | slice = _ALL) -> list[Unanswered]:
    """Every blocked or cut-off reply is worth a remark, and abstentions where they matter."""
    coded = [(cell, codes) for cell in cells if (codes := outcomes_of(cell)) is not None]
    if not coded:
        return []
    codes = np.concatenate([codes[places] for _, codes in coded])
    drops = np.concatenate([_drops(cell)[places] for cell, _ in coded])
    losses = drops.clip(min=0) * (drops.sum() > 0)
    found, total = [], int(np.isfinite(codes).sum())
    for outcome in UNANSWERED:
        has_it = codes == WORST_FIRST.index(outcome)
        count, lost = int(has_it.sum()), losses[has_it].sum()
        share = float(lost / (lost + losses[~has_it].sum())) if lost else 0.0
        if count and (outcome != "abstained" or max(share, count / total) >= _NOTABLE):
            found.append(Unanswered(outcome, count, total, share))
    return found


def _drops(cell: Cell) -> Values:
    """In points; 0 for a sample without a pair."""
    scores = cell.scores
    with np.errstate(invalid="ignore"):
        drops = (cell.baseline.scores if cell.baseline else scores) - scores
    return np.nan_to_num(drops, posinf=0, neginf=0)


class Rewording(NamedTuple):
    """A change of the score that the reading does not share."""

    hides_loss: bool
    """Whether the reading fell further than the score."""
    measure: str
    means: dict[str, tuple[float, float]]
    """Clean and perturbed, on the samples that both have."""

    def __str__(self) -> str:
        cause = "wording or length" if "words" in self.means else "wording"
        claim = "the score hides lost answers" if self.hides_loss else f"mostly {cause}"
        return f"{claim}: {self.changes(self.measure, 'words')}"

    def changes(self, *names: str) -> str:
        known = ((name, *self.means[name]) for name in names if name in self.means)
        return ", ".join(f"{name} {number(old)} to {number(new)}" for name, old, new in known)


def rewording(cells: Sequence[Cell], places: Places | slice = _ALL) -> Rewording | None:
    """If the reading has at most half of the score's change, or twice its drop."""
    parts = []
    for cell in cells:
        sides = [side for side in (cell.baseline, cell) if side]
        readings = [values for values in map(readings_of, sides) if values is not None]
        if len(readings) < 2:
            return None
        columns = [*(side.scores for side in sides), *readings]
        if "words" in cell.panel.run.measures:
            columns += [side.values("words") for side in sides]
        own = np.array(columns)[:, places]
        parts.append(own[:, np.isfinite(own[:4]).all(axis=0)])
    if not parts or not (paired := np.hstack(parts)).size:
        return None
    score, reading, *words = map(tuple, paired.mean(axis=1).reshape(-1, 2).tolist())
    has_words = bool(words) and not np.isnan(words).any()
    measure = "content" if has_words else "reading"
    means = {"score": score, measure: reading} | ({"words": words[0]} if has_words else {})
    # Relative to the higher side, since scales differ and a clean score can be 0.
    drop, lost = ((old - new) / (max(old, new) or 1) for old, new in (score, reading))
    if lost - max(drop, 0) >= max(_NOTABLE, lost / 2) and lost > -drop / 2:
        return Rewording(True, measure, means)
    if abs(drop) >= _NOTABLE and abs(drop - lost) >= _NOTABLE and lost / drop <= 0.5:
        return Rewording(False, measure, means)
    return None


def remarks(cells: Sequence[Cell], places: Places | slice = _ALL) -> str | None:
    """What must be said beside these cells' score or drop, taken together."""
    found = [*unanswered(cells, places), rewording(cells, places)]
    return "; ".join(str(remark) for remark in found if remark) or None
