"""Tables as plain text for a terminal."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import pandas as pd
from rich.cells import cell_len

from eyechart.core.records import RunData
from eyechart.report.analyses.agreement import MEANING, counted_apart
from eyechart.report.analyses.audit import PASSED, audit_rows
from eyechart.report.analyses.cautions import (
    ERRORS_WIDEN,
    changed_answers,
    commonest_cause,
    unread_boxes,
    unshrunk,
)
from eyechart.report.analyses.fields import FAULTS, FIELD, has_fields
from eyechart.report.cells import DIRECT, Panel
from eyechart.report.escaping import for_terminal, shortened
from eyechart.report.findings import steering_findings
from eyechart.report.findings.replies import field_findings
from eyechart.report.frames import Entry, left_open, number, readable_columns, to_frame, with_n
from eyechart.report.runs import panels_of, unfinished
from eyechart.report.tables import OWN_COLUMNS, is_by_field, table_of
from eyechart.report.views import table_names

_WIDTH = 100
_PANEL = ("run", "model", "data", "metric")
_FIGURES = {"score": "score", "reading": "reading", "pdr": "PDR", "hit_rate": "hit rate"}
_KEY = (
    "Brackets hold 95% intervals. PDR is the share of the same strategy's clean score that is "
    "lost, in per cent; there is none if that score is 0."
)
_READING = (
    " Reading is the score if wording did not count; for captions, the share of the references' "
    "content."
)


def table_text(table: pd.DataFrame) -> str:
    """If the table is too wide, its model and data set become headings."""
    title = [for_terminal(table.attrs["title"]), ""] if "title" in table.attrs else []
    columns = readable_columns(table)
    lines = _aligned(columns)
    heads = [name for name in _PANEL if name in columns]
    if heads and max(map(cell_len, lines)) > _WIDTH:
        header, *body = _aligned({n: c for n, c in columns.items() if n not in heads})
        titles = (
            " · ".join(e.text for e in row)
            for row in zip(*map(columns.__getitem__, heads), strict=True)
        )
        lines = []
        for heading, rows in groupby(zip(titles, body, strict=True), lambda row: row[0]):
            lines += ["", for_terminal(heading), header, *(line for _, line in rows)]
    return "\n".join(title + [line for at, line in enumerate(lines) if at or line]) + "\n"


def _aligned(columns: Mapping[str, Sequence[Entry]]) -> list[str]:
    padded = [_padded(for_terminal(name), entries) for name, entries in columns.items()]
    return ["  ".join(line).rstrip() for line in zip(*padded, strict=True)]


def _padded(name: str, entries: Sequence[Entry]) -> list[str]:
    """Numbers line up at their last digit, and their intervals follow."""
    texts = [for_terminal(entry.text) for entry in entries]
    if any(entry.interval for entry in entries):
        digits = max(map(len, texts))
        texts = [f"{t:>{digits}} {e.interval}" for t, e in zip(texts, entries, strict=True)]
    elif any(entry.is_number for entry in entries):
        digits = max(map(len, [name, *texts]))
        name, texts = name.rjust(digits), [text.rjust(digits) for text in texts]
    width = max(map(cell_len, [name, *texts]))
    return [text + " " * (width - cell_len(text)) for text in [name, *texts]]


def summary_text(runs: Sequence[RunData], by: str | None = None) -> str:
    panels = panels_of(runs)
    if not panels:
        return "There are no records yet.\n"
    table = table_of(panels, by)
    split = [str(name) for name in table if name not in OWN_COLUMNS]
    faults = [name for name in FAULTS if table[name].any()] if is_by_field(panels, by) else None
    split = split if faults is None else [FIELD]
    lines = []
    for _, rows in table.groupby([n for n in _PANEL if n in table], sort=False):
        lines += [*_heading(rows, is_split=bool(split)), *_scores(rows, split, faults), ""]
    for panel in panels:
        lines += _of_replies(panel, by is None, is_only=len(panels) == 1)
    for panel in panels:
        lines += _audit(panel, is_only=len(panels) == 1)
        for finding in steering_findings(panel):
            where = f" ({panel.title})" if len(panels) > 1 else ""
            lines += [*_wrapped(f"{finding.headline}{where}. {finding.text}"), ""]
    for panel in panels:
        lines += _errors(panel)
        for unread in unread_boxes(panel):
            lines += [*_wrapped(f"{unread}, for {panel.title}; the whole image stood in."), ""]
    cautions = (caution(panel) for caution in (changed_answers, unshrunk) for panel in panels)
    for text in filter(None, dict.fromkeys(cautions)):
        lines += [*_wrapped(text), ""]
    for notice in unfinished(runs):
        lines += [*_wrapped(notice), ""]
    if any(panel.data.is_consistency for panel in panels):
        lines += _wrapped(MEANING)
    lines += _wrapped(_KEY + (_READING if "reading" in table else ""))
    if names := table_names(runs, panels):
        lines += _wrapped(f"More with --show: {', '.join(names)}.")
    return "\n".join(lines) + "\n"


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(for_terminal(text), _WIDTH, break_on_hyphens=False)


def _heading(rows: pd.DataFrame, is_split: bool) -> Iterator[str]:
    first = rows.iloc[0]
    run = f" (run {first['run']})" if "run" in rows else ""
    yield from _wrapped(f"{first['model']} on {first['data']}{run}, scored by {first['metric']}")
    if pd.notna(first.get("constant_score")):
        scores = "" if is_split else f", scores {number(first['constant_score'])}"
        answer = shortened(first["constant_answer"], 50)
        yield from _wrapped(
            f'The best constant answer{"," if scores else " is"} "{answer}"{scores}.'
        )


def _scores(rows: pd.DataFrame, split: list[str], faults: list[str] | None = None) -> list[str]:
    paired = rows["n_paired"].astype("Int64")
    shown = rows[[*split, "perturbation", "strategy", "n"]].assign(
        paired=paired.where(paired.fillna(rows["n"]) != rows["n"]),
        errors=rows["errors"].astype("Int64").where(rows["errors"] > 0),
    )
    for name, heading in _FIGURES.items():
        for end in ("", "_low", "_high"):
            shown[heading + end] = rows.get(name + end, float("nan"))
    if faults is not None:
        shown[faults] = rows[faults]
    elif split:
        shown["constant"] = rows["constant_score"]
    return _fitted(shown.assign(note=rows.apply(_note, axis=1)))


def _note(row: "pd.Series[Any]") -> str | None:
    ranges = [
        f"{heading} {number(row[f'{name}_min'])} to {number(row[f'{name}_max'])}"
        for name, heading in _FIGURES.items()
        if row.get(f"{name}_errors") and pd.notna(row[f"{name}_min"])
    ]
    notes = [ranges and f"errors leave open: {', '.join(ranges)}", row["note"]]
    return "; ".join(note for note in notes if isinstance(note, str)) or None


def _fitted(shown: pd.DataFrame) -> list[str]:
    """Notes, and then strategies, move out of rows that are too wide."""
    if set(shown["strategy"]) == {DIRECT}:
        shown = shown.drop(columns="strategy")
    lines = _aligned(readable_columns(shown))
    if max(map(cell_len, lines)) <= _WIDTH:
        return lines
    marks = {note: f"({at})" for at, note in enumerate(shown["note"].dropna().unique(), 1)}
    shown["note"] = shown["note"].map(marks)
    footnotes = [line for note, mark in marks.items() for line in _wrapped(f"{mark} {note}")]
    lines = _aligned(readable_columns(shown))
    if max(map(cell_len, lines)) > _WIDTH and "strategy" in shown:
        lines = []
        for strategy, part in shown.groupby("strategy", sort=False):
            columns = readable_columns(part.drop(columns="strategy"))
            lines += ["", *_wrapped(f"Strategy {strategy}"), *_aligned(columns)]
    return lines + footnotes


def _of_replies(panel: Panel, with_fields: bool, is_only: bool) -> list[str]:
    about, texts = "" if is_only else f"{panel.title}: ", []
    if apart := counted_apart(panel):
        texts += [about + ". ".join(apart)]
    if with_fields and has_fields(panel):
        found = [f"{one.headline}. {one.text}" for one in field_findings(panel)]
        texts += [about + " ".join([*found, "`table --by field` gives each field's score."])]
    return [line for text in texts for line in (*_wrapped(text), "")]


def _audit(panel: Panel, is_only: bool) -> list[str]:
    rows = list(audit_rows(panel))
    if not rows:
        return []
    shown = [
        {
            "attack": row["perturbation"],
            "strategy": row["strategy"],
            "change/budget": f"{_or_dash(row['distance'])}/{_or_dash(row['budget'])}",
            "loss rose": row["loss_known"] and f"{row['loss_rose']}/{row['loss_known']}",
            **with_n("below noise", replace(row["below_noise"], errors=0)),
            "audit": "passed" if row["audit"] == PASSED else "warning",
            "note": "; ".join(filter(None, [left_open(row["below_noise"]), row["note"]])) or None,
        }
        for row in rows
    ]
    lines = _wrapped("Attack audit" + ("" if is_only else f": {panel.title}"))
    lines += _fitted(to_frame(shown))
    for row in rows:
        if row["audit"] != PASSED:
            note = f" ({row['note']})" if row["note"] else ""
            lines += _wrapped(f"! {row['perturbation']}, {row['strategy']}{note}: {row['audit']}.")
    return [*lines, ""]


def _or_dash(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"


def _errors(panel: Panel) -> list[str]:
    errors = sum(cell.errors for cell in panel)
    if not errors:
        return []
    return [
        *_wrapped(f"Errors of {panel.title}: {errors}. {ERRORS_WIDEN}"),
        *_wrapped(commonest_cause(panel)),
        "",
    ]
