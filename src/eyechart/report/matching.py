"""Which cell and sample of a new run stands for each of a base run."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eyechart.core.calls import Reply
from eyechart.core.metrics import CLEAN_REPLIES, CONSISTENCY
from eyechart.core.records import RunData
from eyechart.report.cells import DIRECT, Cell, Panel, StoredData
from eyechart.report.measures import Places, Values
from eyechart.report.runs import panels_of

# In order of trust. Ids may be row numbers, which shift, and the wording may be what is tested.
_SAME_SAMPLE = (("sample", "question"), ("question",), ("sample",))


@dataclass(frozen=True, eq=False)
class CellMatch:
    base: Cell
    new: Cell | None
    columns: tuple[Values, Values]
    """The scores of both, by the samples of the base run."""
    problem: str | None
    """Why there is no new cell."""
    is_reworded: bool


@dataclass(frozen=True)
class DataMatch:
    new: StoredData
    places: Places
    """Where each base sample is among the new ones, or -1."""
    is_reworded: bool


def matches(before: Sequence[Panel], after: Sequence[Panel]) -> Iterator[CellMatch]:
    models = _partners((panel.model for panel in before), (panel.model for panel in after))
    data_sets = matched_data(before, after)
    panels = {(panel.model, panel.data): panel for panel in after}
    for panel in before:
        data = data_sets.get(panel.data)
        other = panels.get((models.get(panel.model, ""), data.new)) if data else None
        strategies = _partners(panel.strategies, other.strategies if other else [])
        for cell in panel:
            twin, problem = _twin(cell, other, strategies.get(cell.strategy, ""))
            scores = np.full(len(panel.data.samples), np.nan)
            if twin and data:
                scores = np.append(twin.scores, np.nan)[data.places]
            yield CellMatch(
                cell, twin, (cell.scores, scores), problem, bool(data and data.is_reworded)
            )


def matched_data(before: Sequence[Panel], after: Sequence[Panel]) -> dict[StoredData, DataMatch]:
    """By name, or else by the most samples in common, and of those the most in the same words."""
    old, new = ({panel.data.name: panel.data for panel in run} for run in (before, after))
    found = {old[name]: _paired(old[name], new[name]) for name in old if name in new}
    free = [data for name, data in new.items() if name not in old]
    for data in (data for name, data in old.items() if name not in new):
        rivals = [match for other in free if (match := _paired(data, other)).places.max() >= 0]
        if rivals:
            found[data] = max(rivals, key=lambda m: ((m.places >= 0).sum(), not m.is_reworded))
            free.remove(found[data].new)
    return found


def scored_apart(base: RunData, new: RunData) -> list[tuple[str, str, str]]:
    """The base name, new name and base metric of each data set that the runs score differently."""
    return [
        (data.name, match.new.name, data.metric)
        for data, match in matched_data(panels_of([base]), panels_of([new])).items()
        if (data.metric, data.scorer) != (match.new.metric, match.new.scorer)
    ]


def clean_replies_for(
    new: RunData, base: RunData
) -> dict[str, dict[tuple[str, str], tuple[Reply, Reply]]]:
    """BASE's clean and blank replies, by NEW's names for the data set, the model and the sample."""
    if CONSISTENCY not in base.ceilings:
        return {}
    before, after = panels_of([base]), panels_of([new])
    models = _partners((panel.model for panel in before), (panel.model for panel in after))
    data_sets, records = matched_data(before, after), base.records
    is_source = records["perturbation"].isin(CLEAN_REPLIES) & (records["strategy"] == DIRECT)
    names = ["model", "data", "sample", "perturbation", "answer", "finish"]
    rows = records.loc[is_source & records["answer"].notna(), names].itertuples(index=False)
    replies = {tuple(place): Reply(text, finish=finish) for *place, text, finish in rows}
    found: dict[str, dict[tuple[str, str], tuple[Reply, Reply]]] = {}
    for panel in before:
        if not panel.data.is_consistency or not (match := data_sets.get(panel.data)):
            continue
        own, ids = found.setdefault(match.new.name, {}), match.new.samples["sample"].tolist()
        for sample, place in zip(panel.data.samples["sample"], match.places, strict=True):
            clean, blank, _ = (
                replies.get((panel.model, panel.data.name, sample, spec)) for spec in CLEAN_REPLIES
            )
            if clean and blank and place >= 0:
                own[models.get(panel.model, ""), ids[place]] = clean, blank
    return found


def _partners(base: Iterable[str], new: Iterable[str]) -> dict[str, str]:
    """Equal names match, and so do the two that remain if each side has one."""
    before, after = set(base), set(new)
    gone, added = before - after, after - before
    renamed = {gone.pop(): added.pop()} if len(gone) == len(added) == 1 else {}
    return {name: name for name in before & after} | renamed


def _paired(base: StoredData, new: StoredData) -> DataMatch:
    places = np.full(len(base.samples), -1)
    for names in _SAME_SAMPLE:
        left = np.flatnonzero(places < 0)
        free = np.setdiff1d(np.arange(len(new.samples)), places)
        at = _keys(new.samples.take(free), names).get_indexer(_keys(base.samples.take(left), names))
        places[left] = np.append(free, -1)[at]
    return DataMatch(new, places, is_reworded=bool((at >= 0).any()))


def _keys(samples: pd.DataFrame, names: Sequence[str]) -> "pd.Index[str]":
    """The image and the references must always be the same. Repeats are numbered."""
    seen, keys = Counter[str](), []
    for *rest, answers in samples[["image_key", *names, "answers"]].itertuples(index=False):
        key = repr((rest, list(answers)))
        seen[key] += 1
        keys.append(f"{key}{seen[key]}")
    return pd.Index(keys)


def _twin(cell: Cell, other: Panel | None, strategy: str) -> tuple[Cell | None, str | None]:
    """The new run's cell, or why there is none."""
    data = cell.panel.data
    if other is None:
        return None, f"NEW lacks {cell.panel.title}"
    if other.data.metric != data.metric:
        return None, f"NEW is scored by {other.data.metric}"
    if other.data.scorer != data.scorer:
        return None, f"NEW's {data.metric} has other corpus weights, or another version"
    if other.data.seed != data.seed and cell.condition.kind != "clean":
        return None, f"NEW has seed {other.data.seed}, so its perturbed images differ"
    twin = other.cells.get((cell.condition.spec, strategy))
    return twin, None if twin else "NEW lacks this cell"
