"""The regression gate: whether a new run is really worse than a base run."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from eyechart.core.errors import InputError
from eyechart.core.perturbations import USUAL_SIDE
from eyechart.core.records import RunData
from eyechart.report.analyses.agreement import counted_apart
from eyechart.report.cells import Cell, TableRow, note_of
from eyechart.report.frames import number, to_frame
from eyechart.report.matching import CellMatch, matches
from eyechart.report.measures import NOTHING, Estimator, known, paired_mean
from eyechart.report.runs import panels_of
from eyechart.stats import FALSE_ALARM_RATE, Difference, images_needed, regression_p_values

_ROUNDING = 1e-6


def compare(
    base: RunData, new: RunData, max_drop: float = 0.0, min_score: float | None = None
) -> pd.DataFrame:
    """A row per cell of `base`. `attrs["summary"]` says in words whether `new` passes."""
    for name, points in [("tolerated drop", max_drop), ("minimum score", min_score or 0)]:
        if not (math.isfinite(points) and points >= 0):
            raise InputError(f"The {name} must be 0 or more points, not {points}.")
    if min_score and min_score < 1:
        raise InputError(
            f"Scores run from 0 to 100, so nearly any model reaches {min_score:g}. Did you mean "
            f"{100 * min_score:g}?"
        )
    before, after = panels_of([base]), panels_of([new])
    found = list(matches(before, after))
    rows = {match: _row(match) for match in found}
    tested = {match: row for match, row in rows.items() if row["n"] or row["drop"].errors}
    if not tested and (apart := next(filter(None, map(counted_apart, before)), None)):
        raise InputError(f"{base.folder} has no score to hold NEW to: {'. '.join(apart)}")
    if not tested:
        raise InputError(
            f"{base.folder} and {new.folder} have no cell with shared samples. "
            f"{rows[found[0]]['note'] or 'Nothing is scored' if rows else 'The base run is empty'}"
            ". Run the same study, with the same images, references, limit and seed, for both."
        )
    if base.severity != new.severity and any(map(_depends_on_severity, tested)):
        raise InputError(
            f"{base.folder} defines severity by {base.severity} and {new.folder} by "
            f"{new.severity}, so their large images are damaged differently. Run NEW into a fresh "
            f"folder with --severity {base.severity}, or make BASE again."
        )
    remarks = _test(tested, base, max_drop)
    listed = list(rows.values())
    if not min_score and all(max(row["base"], row["new"]) <= max_drop for row in tested.values()):
        _fail(listed, "incomplete", "nothing to lose")
        remarks = [
            f"Both runs score {max_drop:g} or less in every cell, so no run could fail. Lower "
            "--max-drop, mend the model, or give --min-score."
        ]
    if min_score is not None:
        for cell in (cell for panel in after for cell in panel if not cell.is_control):
            own = [row for match, row in rows.items() if match.new is cell]
            if cell.score.least < min_score - _ROUNDING and not own:
                listed += (own := [_row_of_new(cell)])
            if cell.score.most < min_score - _ROUNDING:
                reason = f"scores {number(cell.score.value)}, below the minimum of {min_score:g}"
                _fail(own, "regression", reason)
    table = to_frame(listed)
    regressions, incomplete = table["regression"].sum(), table["incomplete"].sum()
    count = f"Of {len(table)} cells, {regressions} regressed and {incomplete} are incomplete."
    table.attrs["summary"] = " ".join([count, *remarks])
    return table


def _depends_on_severity(match: CellMatch) -> bool:
    """Up to the usual size, both definitions give the same pixels."""
    samples = match.base.panel.data.samples[~np.isnan(match.columns).any(axis=0)]
    is_large = (samples["width"] * samples["height"] > USUAL_SIDE**2).any()
    return match.base.condition.kind == "corruption" and bool(is_large)


def _test(rows: dict[CellMatch, TableRow], base: RunData, max_drop: float) -> list[str]:
    """Fill in the verdicts, and say what holds only of the run as a whole."""
    images = pd.Index(base.samples["image_key"].unique())
    data_sets = {match.base.panel.data for match in rows}
    codes = {data: images.get_indexer(pd.Index(data.samples["image_key"])) for data in data_sets}
    estimators = {data: Estimator(codes[data], data.estimator.ceiling) for data in data_sets}
    # An error gets the score that speaks least for a regression. Its cell is incomplete anyway.
    drops = [estimators[m.base.panel.data].figure(Difference, m.columns, lean=-1) for m in rows]
    pooled, alone = regression_p_values(drops, max_drop)
    for row, p in zip(rows.values(), alone.tolist(), strict=True):
        row |= {"p_adjusted": p, "p_pooled": pooled, "regression": p <= FALSE_ALARM_RATE}
    fallen = [row for row in rows.values() if row["drop"].least > max_drop + _ROUNDING]
    if alone.min() <= FALSE_ALARM_RATE:
        return []
    if pooled <= FALSE_ALARM_RATE:
        _fail(fallen, "regression", "fell together with the other cells")
        return [f"No cell shows it alone, but together they fell (p = {pooled:.2g})."]
    # Only the images on which BASE scores can fall. If nothing fell, that limit hides nothing.
    have = len(np.unique(np.concatenate([drop.images for drop in drops])))
    to_lose = [d.columns[0] if fallen else np.full(d.n, d.ceiling) for d in drops]
    failures = [
        Difference([scores, np.zeros(drop.n)], drop.images, drop.ceiling)
        for scores, drop in zip(to_lose, drops, strict=True)
    ]
    if (needed := images_needed(failures, max_drop if fallen else 0)) <= have:
        unseen = number(max(np.fmax(row["drop"].high, row["drop"].most) for row in rows.values()))
        return [f"On {have} images, a cell may still have lost up to {unseen} points."]
    _fail(list(rows.values()), "incomplete", f"needs at least {needed} images")
    return [
        f"These runs share {have} images, too few to show even a total failure. "
        f"Run both on at least {needed} images."
    ]


def _fail(rows: Sequence[TableRow], verdict: str, reason: str) -> None:
    for row in rows:
        row |= {verdict: True, "note": "; ".join(filter(None, [reason, row["note"]]))}


def _row(match: CellMatch) -> TableRow:
    cell, twin, (old, new) = match.base, match.new, match.columns
    drop = cell.panel.estimator.difference(old, new)
    problems = [match.problem, _errors("BASE", cell), _errors("NEW", twin)]
    if twin and np.isnan(new[~np.isnan(old)]).any():
        problems.append("NEW lacks samples, or they have changed")
    other = (twin or cell).key
    key = {k: name if name == other[k] else f"{name} -> {other[k]}" for k, name in cell.key.items()}
    notes = [*problems, "asked in other words" if match.is_reworded else None, note_of(cell, twin)]
    return key | {
        "metric": cell.panel.data.metric,
        "n": drop.n,
        "missing": len(known(old)) - drop.n,
        "base": paired_mean(old, new),
        "new": paired_mean(new, old),
        "drop": drop,
        "p_adjusted": np.nan,
        "p_pooled": np.nan,
        "regression": False,
        "incomplete": any(problems),
        "note": "; ".join(filter(None, notes)) or None,
    }


def _row_of_new(cell: Cell) -> TableRow:
    """For a cell that only the minimum score applies to."""
    return cell.key | {
        "metric": cell.panel.data.metric,
        "n": cell.score.n,
        "missing": 0,
        "new": cell.score.value,
        "drop": NOTHING,
        "regression": False,
        "incomplete": cell.errors > 0,
        "note": "; ".join(filter(None, ["not in BASE", _errors("NEW", cell)])),
    }


def _errors(side: str, cell: Cell | None) -> str | None:
    if not (cell and cell.errors):
        return None
    least, most = number(cell.score.least), number(cell.score.most)
    return f"errors in {side}: {cell.errors}, so it scores {least} to {most}"
