"""Which records a run consists of.

Answers are kept by key for good. When a name comes to stand for something else, such as an
edited sample or new weights, the records under that name are unlinked, so that no table mixes
old and new. Going back links the old answers again at no cost.
"""

import json
import logging
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple
from typing import Any

from eyechart.core import secrets
from eyechart.core.metrics import References
from eyechart.core.records import Condition
from eyechart.core.samples import DrawnSample
from eyechart.store.outputs import storable_json

_log = logging.getLogger(__name__)

_SAMPLE_FIELDS = (
    *("question", "instruction", "system", "answers", "fields", "options"),
    *("is_caption", "columns"),
)


class RecordGrid:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection
        self.cells_set_aside = 0

    def setting(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return json.loads(row[0]) if row else None

    def set_setting(self, name: str, value: object) -> None:
        self._db.execute("REPLACE INTO settings VALUES (?, ?)", [name, json.dumps(value)])

    def history(self) -> list[dict[str, Any]]:
        return [json.loads(row[0]) for row in self._db.execute("SELECT entry FROM history")]

    def add_history(self, entry: Mapping[str, Any]) -> None:
        self._db.execute("INSERT INTO history (entry) VALUES (?)", [storable_json(entry)])

    def generations(self, label: str, fingerprint: str) -> list[str]:
        """The identities that a model has had, the latest first."""
        rows = self._db.execute(
            """SELECT identity FROM generations
            WHERE fingerprint = ? OR (fingerprint IS NULL AND label = ?) ORDER BY rowid DESC""",
            [fingerprint, label],
        )
        return [identity for (identity,) in rows] or [fingerprint]

    def use_generation(self, label: str, fingerprint: str, identity: str) -> None:
        for one in [*self.generations(label, fingerprint)[::-1], identity]:
            self._db.execute("REPLACE INTO generations VALUES (?, ?, ?)", [one, fingerprint, label])

    def has_cells(self, model_identity: str) -> bool:
        query = "SELECT 1 FROM cells JOIN components m ON m.id = model WHERE identity = ?"
        return self._db.execute(query, [model_identity]).fetchone() is not None

    def plain_specs(self) -> tuple[list[str], list[str]]:
        """Of the stored perturbations that are no attacks, and of the strategies."""
        perturbations = self._db.execute("SELECT spec FROM conditions WHERE kind != 'attack'")
        strategies = self._db.execute("SELECT label FROM components WHERE kind = 'strategy'")
        return [spec for (spec,) in perturbations], [spec for (spec,) in strategies]

    def stored_data(self, name: str) -> tuple[str | None, dict[str, str]]:
        """A data set's metric, and the key of each of its samples."""
        rows = self._db.execute(
            """SELECT metric, samples.name, key FROM samples JOIN data ON data.id = samples.data
            WHERE data.name = ?""",
            [name],
        ).fetchall()
        return rows[0][0] if rows else None, {sample: key for _, sample, key in rows}

    def forget_unanswered(self) -> None:
        """Drop what an interrupted study planned and never did."""
        self._db.execute("DELETE FROM records WHERE answer NOT IN (SELECT key FROM answers)")
        self._db.execute("DELETE FROM samples WHERE id NOT IN (SELECT sample FROM records)")

    def component(self, kind: str, label: str, identity: str, facts: object = None) -> int:
        """The id of a model, perturbation or strategy."""
        changed = self._db.execute(
            "SELECT id FROM components WHERE kind = ? AND label = ? AND identity != ?",
            [kind, label, identity],
        ).fetchone()
        if changed:
            _log.warning(
                "The %s %s has changed, so its earlier records are set aside.", kind, label
            )
            self._db.execute(
                "DELETE FROM cells WHERE ? IN (model, perturbation, strategy)", changed
            )
        return self._upsert(
            """INSERT INTO components (kind, label, identity, facts) VALUES (?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET identity = excluded.identity, facts = excluded.facts""",
            [kind, label, identity, json.dumps(facts)],
        )

    def condition(self, facts: Condition) -> None:
        values = astuple(facts)
        self._db.execute(f"REPLACE INTO conditions VALUES ({', '.join('?' * len(values))})", values)

    def data_ids(self) -> dict[str, int]:
        return dict(self._db.execute("SELECT name, id FROM data"))

    def data(self, name: str, corpus: References | None) -> int:
        """The id of a data set. `corpus` is the whole split's references, if a metric needs it."""
        packed = None if corpus is None else zlib.compress(json.dumps(corpus).encode(), 1)
        return self._upsert(
            """INSERT INTO data (name, corpus) VALUES (?, ?)
            ON CONFLICT DO UPDATE SET corpus = excluded.corpus""",
            [name, packed],
        )

    def samples(
        self,
        data: int,
        drawn: Sequence[DrawnSample],
        current_keys: Callable[[Iterable[str]], Mapping[str, str]],
    ) -> dict[str, int]:
        """The ids of the drawn samples, by name. Each stored one is checked against the data."""
        secrets.exempt(text for one in drawn for text in (*one.sample.answers, *one.sample.options))
        query = "SELECT id, name, key FROM samples WHERE data = ?"
        stored = self._db.execute(query, [data]).fetchall()
        keys = current_keys(name for _, name, _ in stored)
        stale = [number for number, name, key in stored if keys.get(name) != key]
        if stale:
            _log.warning(
                "%d samples changed or left the data; their records are set aside.", len(stale)
            )
            for table, column in [("records", "sample"), ("samples", "id")]:
                self._db.execute(
                    f"DELETE FROM {table} WHERE {column} IN (SELECT value FROM json_each(?))",
                    [json.dumps(stale)],
                )
        return {entry.sample.id: self._sample(data, entry) for entry in drawn}

    def _sample(self, data: int, entry: DrawnSample) -> int:
        sample = entry.sample
        content = {name: getattr(sample, name) for name in _SAMPLE_FIELDS}
        content |= {"true_boxes": sample.boxes}
        place = [data, sample.id, entry.position]
        written = storable_json(content)
        return self._upsert(
            """INSERT INTO samples (data, name, position, key, image_key, width, height, content)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET position = excluded.position, content = excluded.content""",
            [*place, entry.key, entry.image_key, *entry.sizes[0], written],
        )

    def cell(self, place: tuple[int, int, int, int], key: str, *facts: object) -> int:
        """The id of the cell at (model, data, perturbation, strategy)."""
        stale = self._db.execute(
            """DELETE FROM cells
            WHERE model = ? AND data = ? AND perturbation = ? AND strategy = ? AND key != ?""",
            [*place, key],
        )
        self.cells_set_aside += stale.rowcount
        return self._upsert(
            """INSERT INTO cells
            (model, data, perturbation, strategy, key, attacked, tuned_to, is_control)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?)
            ON CONFLICT DO UPDATE SET tuned_to = excluded.tuned_to""",
            [*place, key, *facts],
        )

    def link(self, records: Iterable[tuple[int, int, str]]) -> None:
        """Say which answer belongs to each (cell, sample), whether or not it exists yet."""
        self._db.executemany(
            """INSERT INTO records (cell, sample, answer) VALUES (?, ?, ?)
            ON CONFLICT DO UPDATE SET answer = excluded.answer, scorer = NULL
            WHERE answer != excluded.answer""",
            records,
        )

    def _upsert(self, statement: str, values: Sequence[object]) -> int:
        [(number,)] = self._db.execute(f"{statement} RETURNING id", values)
        return int(number)
