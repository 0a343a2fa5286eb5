"""The further figures that benchmarks publish: over rotated options, and for yes or no."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from eyechart.core.calls import without_thoughts
from eyechart.report.cells import Panel, TableRow
from eyechart.report.frames import with_n
from eyechart.report.measures import FAILED, Statistic


def rotation_rows(panel: Panel) -> Iterator[TableRow]:
    for cell in panel if panel.data.first_rotations is not None else ():
        apart = panel.estimator.mean(cell.values("score"))
        yield cell.key | {"n": cell.score.n, "circular": cell.score} | with_n("apart", apart)


def yes_no_rows(panel: Panel) -> Iterator[TableRow]:
    references = [{a.lower().rstrip(".") for a in each} for each in panel.data.samples["answers"]]
    if not all(each in ({"yes"}, {"no"}) for each in references):
        return
    from eyechart.metrics.benchmarks import yes_or_no

    is_yes = np.array([each == {"yes"} for each in references])
    mean = panel.estimator.mean
    for cell in panel:
        replies = map(without_thoughts, cell.column("answer").fillna(""))
        said = np.full(len(is_yes), np.nan)
        said[cell.places] = np.where(
            cell.is_ok, [100 * bool(yes_or_no(r)) for r in replies], FAILED
        )
        # Of the samples where either side says yes, whether both do.
        both = np.where(is_yes | (said == FAILED), said, np.where(said > 0, 0, np.nan))
        share = mean(said)
        yield cell.key | {
            "n": share.n,
            "score": cell.score,
            "f1": _f1(mean(both)),
            "says_yes": share,
            "is_yes": 100 * float(is_yes[cell.places].mean()),
        }


def _f1(jaccard: Statistic) -> Statistic:
    """F1 is 2J / (1 + J) for the share J = TP / (TP + FP + FN), so J's interval gives its own."""
    ends = {name: getattr(jaccard, name) for name in ("value", "low", "high", "least", "most")}
    return replace(jaccard, widened=None, **{k: 200 * j / (100 + j) for k, j in ends.items()})
