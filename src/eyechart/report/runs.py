"""From stored runs to their panels of cells."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from eyechart.core.records import RunData
from eyechart.report.cells import Cell, Panel, StoredData
from eyechart.report.measures import Estimator, Places

_CELL = ["model", "data", "perturbation", "strategy"]
_OF_A_CELL = ["attacked", "tuned_to", "metric", "is_control"]


def study_of(run: RunData) -> Mapping[str, Any]:
    return run.history[-1]["study"] if run.history else {}


def run_names(runs: Sequence[RunData]) -> list[str]:
    """Each folder's name, or its path where names repeat."""
    names = [run.folder.resolve().name for run in runs]
    counts = Counter(names)
    return [n if counts[n] == 1 else str(run.folder) for n, run in zip(names, runs, strict=True)]


def unfinished(runs: Sequence[RunData]) -> list[str]:
    return [
        f"The run {name} is unfinished: {run.pending:,} records are still to do, such as "
        f"{run.first_pending or 'the last'}. The figures cover only those that are done."
        for name, run in zip(run_names(runs), runs, strict=True)
        if run.pending
    ]


def panels_of(runs: Sequence[RunData]) -> list[Panel]:
    names = run_names(runs) if len(runs) > 1 else [None] * len(runs)
    panels = [p for run, name in zip(runs, names, strict=True) for p in _panels(run, name)]
    for panel in panels:
        panel.peers = len(panels)
    return panels


def _panels(run: RunData, run_name: str | None) -> list[Panel]:
    records = run.records
    places = _places(run)
    is_ok = ((records["status"] == "ok") & records["score"].notna()).to_numpy(bool)
    is_counted = records["apart"].isna().to_numpy()
    cells = sorted(records.groupby(_CELL, sort=False).indices.values(), key=lambda rows: rows[0])
    heads = records[[*_CELL, *_OF_A_CELL]].take([rows[0] for rows in cells]).astype(object)
    data_sets: dict[str, StoredData] = {}
    panels: dict[tuple[str, str], Panel] = {}
    for head, rows in zip(heads.where(heads.notna(), None).to_numpy(), cells, strict=True):
        model, data, spec, strategy, attacked, tuned_to, metric, is_control = head
        if data not in data_sets:
            data_sets[data] = _data_set(run, data, metric or "unscored")
        panel = panels.setdefault((model, data), Panel(run, run_name, model, data_sets[data]))
        panel.control_strategies |= {strategy} if is_control else set()
        rows = np.asarray(rows)[is_counted[rows]]
        condition, own = run.conditions[spec], (rows, places[rows], is_ok[rows])
        panel.cells[spec, strategy] = Cell(panel, condition, strategy, attacked, tuned_to, *own)
    return list(panels.values())


def _places(run: RunData) -> Places:
    """Each record's place among the samples of its data set."""
    names = ["data", "sample"]
    wanted = pd.MultiIndex.from_frame(run.records[names])
    found = pd.MultiIndex.from_frame(run.samples[names]).get_indexer(wanted)
    return np.asarray(run.samples.groupby("data").cumcount(), np.intp)[found]


def _data_set(run: RunData, name: str, metric: str) -> StoredData:
    samples = run.samples[run.samples["data"] == name].reset_index(drop=True)
    estimator = Estimator(pd.factorize(samples["image_key"])[0], run.ceilings.get(metric, 100.0))
    # A judge's key holds the run's precision, which may be the very thing that is compared.
    scorer = None if name in run.judged else run.scorers.get(name)
    return StoredData(name, metric, scorer, int(study_of(run).get("seed", 0)), samples, estimator)
