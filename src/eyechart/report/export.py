"""Every record, for other tools."""

import json
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import pandas as pd

from eyechart.core.errors import InputError, unknown_name
from eyechart.core.records import RunData
from eyechart.report.formats import csv_text, plain_rows
from eyechart.report.runs import run_names

_FIRST = [
    *("model", "data", "sample", "perturbation", "strategy", "attacked", "status", "error"),
    *("question", "prompt", "answer", "read", "answers", "metric", "score", "outcome"),
]
_FOR_THE_REPORT = ["thumbnail", "difference", "attention", "is_control"]
_CHUNK = 20_000


def public_records(runs: Sequence[RunData]) -> pd.DataFrame:
    frames = [_records(run) for run in runs]
    if len(frames) > 1:
        for frame, name in zip(frames, run_names(runs), strict=True):
            frame.insert(0, "run", name)
    return pd.concat(frames, ignore_index=True)


def export_records(run: RunData, format: str, out: BinaryIO) -> None:
    writers = {"jsonl": _write_jsonl, "csv": _write_csv, "parquet": _write_parquet}
    if format not in writers:
        raise InputError(unknown_name("format", format, writers))
    writers[format](_records(run), out)


def _records(run: RunData) -> pd.DataFrame:
    asked = run.samples[["data", "sample", "question", "answers"]]
    records = run.records.drop(columns=_FOR_THE_REPORT).merge(asked, "left", ["data", "sample"])
    records["changes"] = records["changes"].map(json.dumps, na_action="ignore").astype("str")
    return records[[*_FIRST, *(name for name in records if name not in _FIRST)]]


def _chunks(records: pd.DataFrame) -> Iterator[pd.DataFrame]:
    return (records.iloc[start : start + _CHUNK] for start in range(0, len(records), _CHUNK))


def _write_jsonl(records: pd.DataFrame, out: BinaryIO) -> None:
    # ASCII escapes keep a model's control codes from reaching the terminal.
    for chunk in _chunks(records):
        out.write("".join(json.dumps(row) + "\n" for row in plain_rows(chunk)).encode())


def _write_csv(records: pd.DataFrame, out: BinaryIO) -> None:
    out.write(csv_text(records.iloc[:0]).encode())
    for chunk in _chunks(records):
        out.write(csv_text(chunk, header=False).encode())


def _write_parquet(records: pd.DataFrame, out: BinaryIO) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = pa.Table.from_pandas(records, preserve_index=False)
    # A run without boxes must have the same schema as one with them.
    boxes = table["boxes"].cast(pa.list_(pa.list_(pa.float64())))
    pq.write_table(table.set_column(table.column_names.index("boxes"), "boxes", boxes), out)
