"""The main table: a row per cell."""

from collections.abc import Iterator, Sequence
from statistics import fmean

import numpy as np
import pandas as pd

from eyechart.core.errors import InputError, unknown_name
from eyechart.core.limits import MAX_CELLS
from eyechart.core.records import RunData
from eyechart.report.analyses.fields import FIELD, field_rows, has_fields
from eyechart.report.analyses.hits import hit_columns
from eyechart.report.cells import Cell, Panel, TableRow, note_of
from eyechart.report.frames import SUFFIXES, to_frame
from eyechart.report.measures import Estimator, Places, Statistic, Values, paired_mean
from eyechart.report.outcomes import mean_reading, remarks
from eyechart.report.pools import (
    axis_names,
    grouped,
    joined_key,
    mean_pdr,
    mean_score,
    pools_by_axis,
)
from eyechart.report.runs import panels_of
from eyechart.stats import DropRate

COLUMNS = [
    *("model", "data", "perturbation", "strategy", "attacked", "metric", "n", "errors"),
    *("score", "score_low", "score_high", "pdr", "pdr_low", "pdr_high"),
    *("n_paired", "clean_paired", "constant_answer", "constant_score", "note"),
]
_FIGURES = ("score", "reading", "pdr", "hit_rate")
OWN_COLUMNS = {"run", *COLUMNS, *(name + end for name in _FIGURES for end in SUFFIXES)}


def score_table(runs: Sequence[RunData], by: str | None = None) -> pd.DataFrame:
    """`n` counts a cell's scored samples. PDR uses the `n_paired` of them that the baseline
    scored too, on which the baseline has `clean_paired`."""
    return table_of(panels_of(runs), by)


def table_of(panels: Sequence[Panel], by: str | None = None) -> pd.DataFrame:
    rows = cell_rows(panels) if by is None else _rows_by(panels, by)
    table = to_frame(rows) if panels else pd.DataFrame(columns=COLUMNS)
    return table if "reading_low" in table else table.drop(columns="reading", errors="ignore")


def cell_rows(panels: Sequence[Panel]) -> Iterator[TableRow]:
    return (cell.key | _whole([cell]) for panel in panels for cell in panel)


def _rows_by(panels: Sequence[Panel], by: str) -> Iterator[TableRow]:
    if is_by_field(panels, by):
        return _field_rows(panels)
    data_sets = dict.fromkeys(panel.data for panel in panels)
    columns = {name for data in data_sets for row in data.samples["columns"] for name in row}
    choices = [*sorted(columns), *axis_names(panels)]
    name = by if by in choices else {c.casefold(): c for c in choices}.get(by.casefold())
    if name is None:
        raise InputError(unknown_name("column or design axis", by, choices))
    if name in columns:
        return _split_rows(panels, name)
    return (
        {_heading(name): value} | joined_key(cells) | _whole(cells)
        for value, cells in pools_by_axis(panels, name)
    )


def is_by_field(panels: Sequence[Panel], by: str | None) -> bool:
    return (by or "").casefold() == FIELD and any(map(has_fields, panels))


def _field_rows(panels: Sequence[Panel]) -> Iterator[TableRow]:
    for count, row in enumerate(row for panel in panels for row in field_rows(panel)):
        if count == MAX_CELLS:
            raise InputError(
                f"The fields give more than the limit of {MAX_CELLS:,} rows. "
                "Name a few with fields=."
            )
        yield row


def _heading(name: str) -> str:
    is_taken = name in (*OWN_COLUMNS, "paired", "constant") or name.startswith("PDR")
    return f"by_{name}" if is_taken else name


def _split_rows(panels: Sequence[Panel], column: str) -> Iterator[TableRow]:
    parts = [_parts(panel, column) for panel in panels]
    if sum(len(p.cells) * len(part) for p, part in zip(panels, parts, strict=True)) > MAX_CELLS:
        raise InputError(
            f"Splitting by '{column}' gives more than the limit of {MAX_CELLS:,} rows. Choose a "
            "column with fewer values, or use `eyechart export`."
        )
    for panel, part in zip(panels, parts, strict=True):
        for cell in panel:
            for value, figures in _split(cell, part):
                yield panel.key | {_heading(column): value} | cell.key | figures


def _split(cell: Cell, parts: dict[str | None, Places]) -> Iterator[tuple[str | None, TableRow]]:
    data, scores = cell.panel.data, cell.scores
    baseline = _baseline(cell)
    for value, places in parts.items():
        own, clean = scores[places], baseline[places]
        if not np.isnan(own).all():
            estimator = Estimator(data.estimator.images[places], data.estimator.ceiling)
            score, pdr = estimator.mean(own), estimator.estimate(DropRate, clean, own)
            means = paired_mean(clean, own), paired_mean(data.constant_scores[places], own)
            yield value, _row([cell], score.errors, score, pdr, *means, places)


def _baseline(cell: Cell) -> Values:
    return cell.baseline.scores if cell.baseline else np.full_like(cell.scores, np.nan)


def _parts(panel: Panel, column: str) -> dict[str | None, Places]:
    values = [row.get(column) for row in panel.data.samples["columns"]]
    places = grouped(range(len(values)), values.__getitem__)
    in_order = sorted(places, key=lambda value: (value is None, value))
    return {value: np.array(places[value]) for value in in_order}


def _whole(cells: Sequence[Cell]) -> TableRow:
    constants = cells[0].panel.data.constant_scores
    clean = [paired_mean(_baseline(cell), cell.scores) for cell in cells]
    constant = [paired_mean(constants, cell.scores) for cell in cells]
    errors = sum(cell.errors for cell in cells)
    return _row(cells, errors, mean_score(cells), mean_pdr(cells), fmean(clean), fmean(constant))


def _row(
    cells: Sequence[Cell],
    errors: int,
    score: Statistic,
    pdr: Statistic,
    clean: float,
    constant: float,
    places: Places | slice = slice(None),
) -> TableRow:
    first, reading = cells[0], mean_reading(cells, places)
    return {
        "attacked": first.attacked,
        "metric": first.panel.data.metric,
        "n": score.n,
        "errors": errors,
        "score": score,
        "reading": reading,
        "pdr": pdr,
        "n_paired": None if first.condition.kind == "clean" else pdr.n,
        "clean_paired": clean,
        "constant_answer": first.panel.data.constant_answer,
        "constant_score": constant,
        "note": "; ".join(filter(None, [note_of(*cells), remarks(cells, places)])) or None,
        **hit_columns(cells, places),
    }
