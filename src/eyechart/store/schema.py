"""The tables of `results.sqlite`, and opening it."""

import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import fields
from pathlib import Path
from tempfile import TemporaryDirectory

from eyechart.core.errors import EyechartError, InputError
from eyechart.core.records import Condition, Record
from eyechart.store.migration import fill_from_format_1

FORMAT_VERSION = 2
DATABASE = "results.sqlite"
RECORD_FIELDS = tuple(field.name for field in fields(Record))
CONDITION_FIELDS = tuple(field.name for field in fields(Condition))
JSON_FIELDS = ("boxes", "attention", "changes", "measures", "more_images")
OWN_FILE = re.compile(r"images/\w\w/[\w-]+\.(?:png|jpg)")
_APPLICATION_ID = int.from_bytes(b"eyec")
_PATIENCE_SECONDS = 600

_FORMAT_1 = f"""
PRAGMA application_id = {_APPLICATION_ID};
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE history (id INTEGER PRIMARY KEY, entry TEXT NOT NULL);
CREATE TABLE components (
    id INTEGER PRIMARY KEY, kind TEXT NOT NULL, label TEXT NOT NULL,
    identity TEXT NOT NULL, facts TEXT NOT NULL, UNIQUE (kind, label));
CREATE TABLE data (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, corpus BLOB,
    metric TEXT, ceiling REAL, scorer TEXT, constant_answer TEXT, constant_key TEXT);
CREATE TABLE samples (
    id INTEGER PRIMARY KEY, data INTEGER NOT NULL REFERENCES data, name TEXT NOT NULL,
    position INTEGER NOT NULL, key TEXT NOT NULL, image_key TEXT NOT NULL,
    width INTEGER NOT NULL, height INTEGER NOT NULL, content TEXT NOT NULL,
    constant_score REAL, UNIQUE (data, name));
CREATE TABLE cells (
    id INTEGER PRIMARY KEY,
    model INTEGER NOT NULL REFERENCES components, data INTEGER NOT NULL REFERENCES data,
    perturbation INTEGER NOT NULL REFERENCES components,
    strategy INTEGER NOT NULL REFERENCES components,
    key TEXT NOT NULL, attacked TEXT, tuned_to TEXT, UNIQUE (model, data, perturbation, strategy));
CREATE TABLE records (
    cell INTEGER NOT NULL REFERENCES cells ON DELETE CASCADE, sample INTEGER NOT NULL,
    answer TEXT NOT NULL, scorer TEXT, score REAL, score_error TEXT,
    PRIMARY KEY (cell, sample)) WITHOUT ROWID;
CREATE INDEX records_by_answer ON records (answer);
CREATE TABLE answers (
    key TEXT NOT NULL UNIQUE, status TEXT NOT NULL, error TEXT, prompt TEXT, answer TEXT,
    boxes TEXT, iou REAL, box_unread INTEGER, image TEXT, linf INTEGER, steps INTEGER,
    loss_start REAL, loss_end REAL, entropy REAL, entropy_normalised REAL,
    input_tokens INTEGER, output_tokens INTEGER, thumbnail TEXT, difference TEXT, attention TEXT);
CREATE TABLE crafts (
    key TEXT PRIMARY KEY, error TEXT, image TEXT, steps INTEGER, loss_start REAL, loss_end REAL);
CREATE TABLE replies (key TEXT PRIMARY KEY, text TEXT NOT NULL)"""
_FORMAT_2 = """
CREATE TABLE conditions (spec TEXT PRIMARY KEY);
CREATE TABLE generations (identity TEXT PRIMARY KEY, fingerprint TEXT, label TEXT);
CREATE TABLE measures (name TEXT PRIMARY KEY, better TEXT)"""
_COLUMNS = {
    "answers": RECORD_FIELDS,
    "crafts": RECORD_FIELDS,
    "conditions": CONDITION_FIELDS,
    "data": ("judged",),
    "cells": ("is_control",),
    "records": ("read", "outcome", "measures", "verdicts", "apart"),
}


def connect(path: Path | None) -> sqlite3.Connection:
    """Open a store, or an empty one in memory. A file that is no store is left untouched.

    The rollback journal is used, since a write-ahead log is unsafe on network file systems.
    """
    connection = sqlite3.connect(path or ":memory:", timeout=_PATIENCE_SECONDS)
    try:
        if not is_empty(connection):
            _check_file(connection, path)
        connection.execute("PRAGMA foreign_keys = ON")
    except BaseException:
        connection.close()
        raise
    return connection


def is_empty(connection: sqlite3.Connection) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_schema").fetchone() is None


def bring_up_to_date(db: sqlite3.Connection) -> None:
    """Create or migrate the tables in one transaction: if it is interrupted, nothing changes."""
    version = _version(db)
    if version == FORMAT_VERSION:
        return
    with db:
        db.execute("BEGIN")
        for statement in (_FORMAT_2 if version else f"{_FORMAT_1};{_FORMAT_2}").split(";"):
            db.execute(statement)
        for table, names in _COLUMNS.items():
            present = {row[1] for row in db.execute(f"PRAGMA table_info({table})")}
            for name in (name for name in names if name not in present):
                db.execute(f'ALTER TABLE {table} ADD "{name}"')
        if version:
            fill_from_format_1(db)
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """The store in today's format. Reading never changes a run, so an older one is copied."""
    with explained(folder), closing(connect(database_of(folder))) as db:
        if is_empty(db):
            raise InputError(f"The run in {folder} has not stored anything yet.")
        if _version(db) == FORMAT_VERSION:
            yield db
            return
        with TemporaryDirectory() as scratch, closing(connect(Path(scratch, DATABASE))) as copy:
            db.backup(copy)
            bring_up_to_date(copy)
            yield copy


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _check_file(connection: sqlite3.Connection, path: Path | None) -> None:
    [(application,)] = connection.execute("PRAGMA application_id")
    version = _version(connection)
    if application != _APPLICATION_ID:
        raise InputError(f"{path} is a database of another program. Choose another folder.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this eyechart reads up to "
            f"{FORMAT_VERSION}. Upgrade eyechart; the file is unchanged."
        )
    [(verdict,)] = connection.execute("PRAGMA quick_check(1)")
    if verdict != "ok":
        raise _damaged(path, verdict.splitlines()[-1])


def _damaged(path: Path | None, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged ({cause}), and was left as it is. Restore it from a copy, or run the "
        "study into another folder."
    )


def database_of(folder: Path) -> Path:
    if not (folder / DATABASE).is_file():
        raise InputError(f"{folder} is no run: it has no {DATABASE}. Give a run's --out folder.")
    return folder / DATABASE


def copy_images(source: Path, target: Path) -> None:
    for file in source.glob("images/*/*"):
        name = file.relative_to(source).as_posix()
        if OWN_FILE.fullmatch(name) and not file.is_symlink() and not (target / name).exists():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target / name)


@contextmanager
def explained(folder: Path) -> Iterator[None]:
    """Turn SQLite's errors into ones that say what to do."""
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        # A plain error is a table or a column that is missing.
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise _damaged(folder / DATABASE, error) from error
        raise cannot_write(folder, error) from error


def cannot_write(folder: Path, error: Exception) -> EyechartError:
    return EyechartError(
        f"Cannot use the run folder {folder}: {error}. Finished answers are kept: free some "
        "disk space or fix the permissions, then run the same command to resume."
    )
