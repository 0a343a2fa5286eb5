"""Which perturbation breaks which field of a JSON reply, and how."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from eyechart.report.cells import Cell, Panel, TableRow, note_of
from eyechart.report.measures import FAILED, NOTHING, Statistic, Values, direction
from eyechart.stats import DropRate

FIELD = "field"
MOST_FIELDS = 12
"""How many a page shows. `--by field` has them all."""
FAULTS = ("wrong", "omitted", "invented", "unparsable", "abstained", "cut_off", "blocked")
_POSITION = re.compile(r"(?<![^.])\d+(?![^.])")


@dataclass(eq=False)
class FieldCell:
    """One field in one cell. The items of a list count as one field, such as `items.*.price`."""

    cell: Cell
    verdicts: list[tuple[int, str]]
    """Each with its sample."""
    baseline: "FieldCell | None"

    @cached_property
    def scores(self) -> Values:
        places, size = [place for place, _ in self.verdicts], len(self.cell.panel.data.samples)
        right = np.bincount(places, [verdict == "right" for _, verdict in self.verdicts], size)
        counts = np.bincount(places, minlength=size)
        scores = 100 * right / np.where(counts, counts, np.nan)
        scores[self.cell.places[~self.cell.is_ok]] = FAILED
        return np.asarray(scores)

    @property
    def score(self) -> Statistic:
        return self.cell.panel.estimator.mean(self.scores)

    @property
    def pdr(self) -> Statistic:
        if self.baseline is None:
            return NOTHING
        return self.cell.panel.estimator.estimate(DropRate, self.baseline.scores, self.scores)


def shown_fields(panel: Panel) -> dict[str, dict[Cell, FieldCell]]:
    return dict(islice(field_cells(panel).items(), MOST_FIELDS))


def clear_drops(fields: dict[str, dict[Cell, FieldCell]]) -> dict[FieldCell, int]:
    """The direction of each PDR, allowing for the number of fields and perturbations."""
    return {
        one: direction(one.pdr, len(fields) * cell.panel.perturbations)
        for own in fields.values()
        for cell, one in own.items()
    }


def has_fields(panel: Panel) -> bool:
    return any(cell.column("verdicts").notna().any() for cell in panel)


def _verdicts(cell: Cell) -> Iterator[tuple[int, dict[str, str]]]:
    for place, written in zip(cell.places.tolist(), cell.column("verdicts"), strict=True):
        if isinstance(written, str):
            yield place, json.loads(written)


def field_cells(panel: Panel) -> dict[str, dict[Cell, FieldCell]]:
    """The fields that most samples have come first."""
    found: dict[str, dict[Cell, list[tuple[int, str]]]] = defaultdict(lambda: defaultdict(list))
    for cell in panel:
        for place, verdicts in _verdicts(cell):
            for path, verdict in verdicts.items():
                found[_POSITION.sub("*", path)][cell].append((place, verdict))
    fields: dict[str, dict[Cell, FieldCell]] = {}
    for name in sorted(found, key=lambda n: -len({p for own in found[n].values() for p, _ in own})):
        made = fields[name] = {}
        for cell in sorted(panel, key=lambda cell: cell.baseline is not None):
            if cell in found[name] or cell.errors:
                baseline = made.get(cell.baseline) if cell.baseline else None
                made[cell] = FieldCell(cell, found[name][cell], baseline)
    return fields


def field_rows(panel: Panel) -> Iterator[TableRow]:
    """A row per field and cell."""
    for name, own in field_cells(panel).items():
        for one in (own[cell] for cell in panel if cell in own):
            counts = Counter(verdict for _, verdict in one.verdicts)
            yield (panel.key | {FIELD: name} | one.cell.key) | {
                "metric": panel.data.metric,
                "n": one.score.n,
                "errors": one.score.errors,
                "score": one.score,
                "pdr": one.pdr,
                "n_paired": one.pdr.n if one.baseline else None,
                **{fault: counts[fault] for fault in FAULTS},
                "note": note_of(one.cell),
            }


def fault_rows(panel: Panel) -> Iterator[TableRow]:
    """A row per cell: the share of its replies that have each fault."""
    if not has_fields(panel):
        return
    shares: dict[Cell, dict[str, Values]] = {}
    for cell in panel:
        none = np.where(cell.scores == FAILED, FAILED, np.nan)
        own = shares[cell] = {fault: none.copy() for fault in FAULTS}
        for place, verdicts in _verdicts(cell):
            for fault in FAULTS:
                own[fault][place] = 100 * (fault in verdicts.values())
    seen = [f for f in FAULTS[4:] if any((own[f] == 100).any() for own in shares.values())]
    for cell, own in shares.items():
        figures = {fault: panel.estimator.mean(own[fault]) for fault in (*FAULTS[:4], *seen)}
        yield cell.key | {"n": figures["wrong"].n} | figures | {"note": note_of(cell)}
