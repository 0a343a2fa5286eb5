"""Reads a run folder into data frames, also while a run is writing to it."""

import json
import sqlite3
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eyechart.core.records import Condition, Direction, RunData
from eyechart.store import schema
from eyechart.store.grid import RecordGrid

_CHUNK = 50_000
_TYPES = {
    **dict.fromkeys(["cell", "sample_id"], "int64"),
    **dict.fromkeys(["linf", "steps", "queries", "input_tokens", "output_tokens"], "Int64"),
    **dict.fromkeys(["width", "height"], "Int64"),
    **dict.fromkeys(["score", "iou", "loss_start", "loss_end"], "float64"),
    **dict.fromkeys(["entropy", "entropy_normalised", "l2", "distance"], "float64"),
    **dict.fromkeys(["status", "error", "prompt", "answer", "finish", "read", "outcome"], "str"),
    **dict.fromkeys(["image", "thumbnail", "difference", "verdicts", "apart"], "str"),
    "box_unread": "boolean",
}
_OTHER_FIELDS = [name for name in schema.RECORD_FIELDS if name not in ("status", "error")]
_RECORDS = f"""
    SELECT cell, sample AS sample_id,
        iif(records.scorer = data.scorer, score, NULL) AS score,
        iif(records.scorer = data.scorer AND score IS NOT NULL, status, 'error') AS status,
        coalesce(error, iif(records.scorer = data.scorer, score_error, 'Not scored yet.')) AS error,
        iif(records.scorer = data.scorer, read, NULL) AS read,
        iif(records.scorer = data.scorer, outcome, NULL) AS outcome,
        iif(records.scorer = data.scorer, records.measures, NULL) AS graded,
        iif(records.scorer = data.scorer, verdicts, NULL) AS verdicts,
        iif(records.scorer = data.scorer, apart, NULL) AS apart,
        {", ".join(f"answers.{name}" for name in _OTHER_FIELDS)}
    FROM records JOIN answers ON answers.key = records.answer
    JOIN cells ON cells.id = cell JOIN data ON data.id = cells.data"""
_CELLS = """
    SELECT cells.id AS cell, m.label AS model, data.name AS data, p.label AS perturbation,
        s.label AS strategy, attacked, tuned_to, metric, is_control
    FROM cells JOIN data ON data.id = cells.data JOIN components m ON m.id = model
    JOIN components p ON p.id = perturbation JOIN components s ON s.id = strategy
    ORDER BY m.id, data.id, p.id, s.id"""
_SAMPLES = """
    SELECT samples.id AS sample_id, data.name AS data, samples.name AS sample, image_key, width,
        height, content, constant_answer, constant_score
    FROM samples JOIN data ON data.id = samples.data ORDER BY data.id, position, samples.name"""
_PENDING = """
    SELECT count(*), printf('sample %s of %s, under %s with %s', samples.name, m.label, p.label,
        s.label)
    FROM records JOIN cells ON cells.id = cell JOIN samples ON samples.id = sample
    JOIN components m ON m.id = model JOIN components p ON p.id = perturbation
    JOIN components s ON s.id = strategy WHERE answer NOT IN (SELECT key FROM answers)"""
_ASKED = [
    "question",
    "system",
    "answers",
    "fields",
    "options",
    "true_boxes",
    "columns",
    "is_caption",
]


def read_run(folder: Path) -> RunData:
    with schema.reading(folder) as db:
        db.execute("PRAGMA query_only = ON")
        db.execute("BEGIN")  # One snapshot for all the queries.
        return run_in(db, folder)


def run_in(db: sqlite3.Connection, folder: Path) -> RunData:
    samples, grid = _samples(db), RecordGrid(db)
    records, measures = _with_measures(_records(db, samples), db)
    [(planned,)] = db.execute("SELECT count(*) FROM records")
    pending, first = db.execute(_PENDING).fetchone() if planned > len(records) else (0, "")
    conditions = db.execute(
        """SELECT conditions.* FROM components JOIN conditions ON spec = label
        WHERE id IN (SELECT perturbation FROM cells) ORDER BY id"""
    )
    models = db.execute(
        "SELECT label, facts FROM components WHERE id IN (SELECT model FROM cells) ORDER BY id"
    )
    return RunData(
        folder=folder,
        records=records,
        samples=samples.reset_index(drop=True),
        conditions={row[0]: Condition(*row) for row in conditions},
        models={label: json.loads(facts) for label, facts in models},
        ceilings=dict(db.execute("SELECT metric, ceiling FROM data WHERE metric IS NOT NULL")),
        history=grid.history(),
        scorers=dict(db.execute("SELECT name, scorer FROM data")),
        pending=pending,
        first_pending=first,
        severity=grid.setting("severity") or "picture",
        judged=frozenset(name for (name,) in db.execute("SELECT name FROM data WHERE judged")),
        measures=measures,
    )


def _with_measures(
    records: pd.DataFrame, db: sqlite3.Connection
) -> tuple[pd.DataFrame, dict[str, Direction]]:
    """A column for each named measure, from the perturbation or from the metric."""
    values: dict[str, Any] = defaultdict(lambda: np.full(len(records), np.nan))
    for source in ("measures", "graded"):
        for row, written in records.pop(source).dropna().items():
            for name, (value, _) in json.loads(written).items():
                values[name][row] = value
    records["hit"] = pd.Series(values.pop("hit", np.nan), records.index).astype("boolean")
    better = dict(db.execute("SELECT name, better FROM measures"))
    names = {
        name: f"measure_{name}" if name in records or name in _ASKED else name for name in values
    }
    columns = pd.DataFrame({names[name]: values[name] for name in values}, records.index)
    return pd.concat([records, columns], axis=1), {names[name]: better[name] for name in values}


def _frame(db: sqlite3.Connection, query: str, types: dict[str, str]) -> pd.DataFrame:
    """In chunks, since rows as Python tuples take several times the frame's memory."""
    cursor = db.execute(query)
    names = [column[0] for column in cursor.description]
    chunks: list[pd.DataFrame] = []
    while (rows := cursor.fetchmany(_CHUNK)) or not chunks:
        chunks.append(pd.DataFrame(rows, columns=names, dtype=object).astype(types))
    return pd.concat(chunks, ignore_index=True)


def _samples(db: sqlite3.Connection) -> pd.DataFrame:
    types = {
        **dict.fromkeys(["sample_id", "width", "height"], "int64"),
        **dict.fromkeys(["data", "sample", "image_key", "constant_answer"], "str"),
        "constant_score": "float64",
    }
    samples = _frame(db, _SAMPLES, types).set_index("sample_id")
    contents = [json.loads(content) for content in samples.pop("content")]
    contents = [{"system": "", "fields": {}} | content for content in contents]  # Of format 1.
    for name in _ASKED:
        samples[name] = pd.Series([c[name] for c in contents], index=samples.index, dtype=object)
    return samples


def _records(db: sqlite3.Connection, samples: pd.DataFrame) -> pd.DataFrame:
    labels = ["model", "data", "perturbation", "strategy", "attacked", "tuned_to", "metric"]
    types = {"cell": "int64", "is_control": "bool", **dict.fromkeys(labels, "str")}
    cells = _frame(db, _CELLS, types).set_index("cell")
    records = _frame(db, _RECORDS, _TYPES)
    records["cell"] = cells.index.get_indexer(pd.Index(records["cell"]))
    records["sample_id"] = samples.index.get_indexer(pd.Index(records["sample_id"]))
    records = records.sort_values(["cell", "sample_id"], ignore_index=True)
    for name in ("score", "outcome"):
        records[name] = records[name].where(records["apart"].isna())
    for name in set(schema.JSON_FIELDS) - {"measures"}:
        parsed = [None if text is None else json.loads(text) for text in records[name]]
        records[name] = pd.Series(parsed, dtype=object)
    # A store from someone else must not make the report embed files from outside its folder.
    for name in ["image", "thumbnail", "difference"]:
        records[name] = records[name].where(records[name].str.fullmatch(schema.OWN_FILE.pattern))
    of_cell = cells.take(records.pop("cell").to_numpy()).reset_index(drop=True)
    of_sample = samples[["sample", "image_key"]].take(records.pop("sample_id").to_numpy())
    return pd.concat([of_cell, of_sample.reset_index(drop=True), records], axis=1)
