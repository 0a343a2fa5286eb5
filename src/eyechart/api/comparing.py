"""The regression gate."""

from pathlib import Path

import pandas as pd

from eyechart.api.results import Results, load
from eyechart.core.errors import InputError
from eyechart.core.records import RunData
from eyechart.report.compare import compare as compare_runs
from eyechart.report.matching import clean_replies_for, scored_apart


def compare(
    base: Results | str | Path,
    new: Results | str | Path,
    max_drop: float = 0.0,
    min_score: float | None = None,
) -> pd.DataFrame:
    """A row per cell of `base`. `new` passes if no row is a `regression` or `incomplete`.

    A regression is a loss of over `max_drop` points that is no chance, in one cell or in all
    together, or a score below `min_score`. `new` is scored by `base`'s metric, and not changed.
    Under `consistency`, all of `new`'s replies are held to `base`'s clean ones.
    """
    before, after = (one if isinstance(one, Results) else load(one) for one in (base, new))
    if len(before.runs) > 1 or len(after.runs) > 1:
        raise InputError("compare takes one run on each side. Compare them in turn, or merge them.")
    return compare_runs(*_scored_alike(before.runs[0], after.runs[0]), max_drop, min_score)


def _scored_alike(base: RunData, new: RunData) -> tuple[RunData, RunData]:
    borrowed = clean_replies_for(new, base)
    apart = scored_apart(base, new) if base.scorers != new.scorers else []
    if not (apart or borrowed):
        return base, new
    from eyechart.api.running import scored_by

    try:
        new = scored_by(new.folder, {name: metric for _, name, metric in apart}, borrowed)
        # The metric's code may have changed since BASE was scored.
        if apart := scored_apart(base, new):
            base = scored_by(base.folder, {name: metric for name, _, metric in apart})
    except InputError as error:
        raise InputError(
            f"Cannot score both runs by the metric of {base.folder}. {error}"
        ) from error
    return base, new
