"""The tables that `eyechart table --show NAME` prints."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from eyechart.core.errors import InputError, unknown_name
from eyechart.core.records import RunData
from eyechart.report.analyses import (
    agreement,
    audit,
    axes,
    benchmarks,
    contrasts,
    controls,
    defences,
    fields,
    hits,
    layouts,
    mechanisms,
    outcomes,
)
from eyechart.report.cells import Panel, TableRow
from eyechart.report.frames import to_frame
from eyechart.report.runs import panels_of

_Rows = Callable[[Sequence[Panel]], Iterator[TableRow]]


@dataclass(frozen=True)
class Analysis:
    title: str
    explanation: str
    needs: str
    rows: _Rows


def _each(rows: Callable[[Panel], Iterator[TableRow]]) -> _Rows:
    return lambda panels: (row for panel in panels for row in rows(panel))


ANALYSES = {
    "audit": Analysis(
        "Attack audit",
        "A weak attack makes a model look safe. The largest change that the model saw (distance) "
        "must stay within the budget; linf counts levels of 255. The loss should rise, and the "
        "score be below that of random noise of that size, and not above the next milder level's.",
        "an attack",
        _each(audit.audit_rows),
    ),
    "hits": Analysis(
        "Hit rates",
        "How often the planted or target answer comes out, in per cent, beside how often it does "
        "under the attack's control: an empty note, or noise. The gain is their paired difference.",
        "printed text, or an attack with a target",
        _each(hits.hit_rows),
    ),
    "controls": Analysis(
        "Controls",
        "What a score is worth. The clean lead is the model's clean score less the control's, on "
        "the same samples. A small lead over a constant answer or a blank image means that little "
        "of the score needs the image.",
        "a scored clean condition",
        _each(controls.control_rows),
    ),
    "apart": Analysis(
        "Samples counted apart",
        "A reply that says nothing, or needs no image, survives any damage. So these samples are "
        "in no consistency score.",
        "samples that `consistency` counts apart",
        _each(agreement.apart_rows),
    ),
    "fields": Analysis(
        "What goes wrong in the JSON",
        "The share of replies, in per cent, with a wrong value, with a value omitted, with a value "
        "invented where there is none, and with no JSON that can be read. --by field has more.",
        "replies that are scored field by field",
        _each(fields.fault_rows),
    ),
    "outcomes": Analysis(
        "Outcomes",
        "The share of the replies with each outcome, in per cent, and its change from the same "
        "samples' clean replies. PDR is the part of the drop that comes from the replies with that "
        "outcome; the parts add up to the cell's PDR.",
        "records with outcomes, which `eyechart rescore` adds to an older run",
        _each(outcomes.outcome_rows),
    ),
    "measures": Analysis(
        "Other measures",
        "The mean of each measure that the metric or a perturbation records beside the score, and "
        "its change from the same samples' clean records. Better says which way is good.",
        "a metric or a perturbation that records a measure",
        _each(outcomes.measure_rows),
    ),
    "groups": Analysis(
        "Means per group of corruptions",
        "The mean over each group's conditions, at all the severities that ran.",
        "a corruption",
        _each(controls.group_rows),
    ),
    "rotations": Analysis(
        "Rotated options",
        "Each question is asked once for each rotation of its options. The circular score, which "
        "all other tables show, counts it as right only if every rotation is. Apart, each "
        "rotation counts as a question.",
        "questions with rotated options, as MMBench has",
        _each(benchmarks.rotation_rows),
    ),
    "yes_no": Analysis(
        "Yes or no",
        "F1 takes yes as the positive answer. A model that says yes more often than the answer "
        "is yes sees things that are not there.",
        "data whose answers are all yes or no",
        _each(benchmarks.yes_no_rows),
    ),
    "strategies": Analysis(
        "Strategies, condition by condition",
        "Paired differences: the strategy less the one named under versus. A positive PDR "
        "difference means that it loses the larger share of its own clean score.",
        "two strategies",
        _each(contrasts.strategy_rows),
    ),
    "wins": Analysis(
        "Mean PDR and win counts",
        "Over all corruptions and attacks: in how many the strategy has the higher score, the "
        "higher or lower PDR, and a PDR difference that is beyond the noise of so many.",
        "two strategies and a perturbation",
        contrasts.win_rows,
    ),
    "defences": Analysis(
        "Defence gains, adaptive beside transfer",
        "An adaptive attack is made against the strategy as deployed; a transfer attack is made "
        "against direct. Gains are points over direct. A gain under transfer alone is no defence "
        "against an attacker who knows the system.",
        "an answer attack and a strategy other than direct",
        _each(defences.defence_rows),
    ),
    "iou": Analysis(
        "Box accuracy",
        "The overlap (IoU, 0 to 1) of the located box with the true one. An unread box has 0.",
        "a strategy that locates, on data with true boxes",
        _each(mechanisms.iou_rows),
    ),
    "correlation": Analysis(
        "Drop in IoU against PDR",
        "Pearson's r, with a point per condition that has no errors. The interval covers the "
        "choice of conditions.",
        "a strategy that locates, on perturbed data with true boxes",
        _each(mechanisms.correlation_rows),
    ),
    "entropy": Analysis(
        "Attention entropy",
        "How widely attention spreads over the image tokens, in nats and as a share of the most "
        "possible. Crops add tokens, so only the normalised figure compares across strategies.",
        "a run with --attention",
        _each(mechanisms.entropy_rows),
    ),
    "models": Analysis(
        "Models against each other",
        "Paired differences, averaged over the conditions: the model less the one named under "
        "versus. A negative PDR difference means that it keeps more of its own clean score.",
        "two models on the same samples",
        contrasts.model_rows,
    ),
    "axes": Analysis(
        "Design axes",
        "Means over the models that share a value. Models may differ in more than one axis, so a "
        "gap is not proof of its cause.",
        "models that differ in a design axis",
        axes.axis_rows,
    ),
}


def declared_tables(runs: Sequence[RunData]) -> dict[str, Analysis]:
    return {
        name: Analysis(
            layout.get("title") or name,
            "PDR, in per cent of the clean score." if layout.get("value") == "pdr" else "Scores.",
            "cells that match its `where`",
            partial(layouts.layout_rows, layout=layout),
        )
        for name, layout in layouts.layouts_of(runs).items()
    }


def table_names(runs: Sequence[RunData], panels: Sequence[Panel] = ()) -> list[str]:
    analyses, panels = ANALYSES | declared_tables(runs), panels or panels_of(runs)
    return [name for name, analysis in analyses.items() if next(analysis.rows(panels), None)]


def named_table(runs: Sequence[RunData], name: str) -> pd.DataFrame:
    analyses = ANALYSES | declared_tables(runs)
    analysis = analyses.get(name) or {n.lower(): a for n, a in analyses.items()}.get(name.lower())
    if analysis is None:
        raise InputError(unknown_name("table", name, table_names(runs)))
    table = to_frame(analysis.rows(panels_of(runs)))
    if table.empty:
        others = ", ".join(table_names(runs)) or "none"
        raise InputError(f"The table '{name}' needs {analysis.needs}. These runs have: {others}.")
    table.attrs["title"] = analysis.title
    return table
