"""What models produced, by key: answers, attack images, and rewriters' and judges' replies."""

import json
import sqlite3
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter
from typing import Any, Literal

from eyechart.core.records import Measure, Record
from eyechart.core.secrets import out_of_message, out_of_reply
from eyechart.store.schema import JSON_FIELDS, RECORD_FIELDS

Table = Literal["answers", "crafts"]

_COLUMNS = ", ".join(RECORD_FIELDS)
_IN_KEYS = "key IN (SELECT value FROM json_each(?))"
_values_of = attrgetter(*RECORD_FIELDS)
_UPSERT = f"""(key, {_COLUMNS}) VALUES (?{", ?" * len(RECORD_FIELDS)})
    ON CONFLICT DO UPDATE SET {", ".join(f"{name} = excluded.{name}" for name in RECORD_FIELDS)}"""
# A finished answer is never replaced. An attack image is, if its file was lost.
_ADD = {
    "answers": f"INSERT INTO answers {_UPSERT} WHERE status != 'ok'",
    "crafts": f"INSERT INTO crafts {_UPSERT}",
}
_JSON_PLACES = [RECORD_FIELDS.index(name) for name in JSON_FIELDS]


class Outputs:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def has_any(self) -> bool:
        return any(
            self._db.execute(f"SELECT 1 FROM {table} WHERE error IS NULL").fetchone()
            for table in _ADD
        )

    def answered(self, keys: Iterable[str]) -> set[str]:
        """Those of the keys whose answer is there and is no error."""
        query = f"SELECT key FROM answers WHERE {_IN_KEYS} AND status = 'ok'"
        return {key for (key,) in self._db.execute(query, [json.dumps(list(keys))])}

    def scored(self, keys: Iterable[str]) -> list[tuple[str, str, float | None]]:
        """The key, the text and a score of those that are answered."""
        query = f"""SELECT key, answer, (SELECT score FROM records WHERE records.answer = key)
            FROM answers WHERE {_IN_KEYS} AND status = 'ok'"""
        return self._db.execute(query, [json.dumps(list(keys))]).fetchall()

    def get(self, table: Table, keys: Iterable[str]) -> dict[str, Record]:
        query = f"SELECT key, {_COLUMNS} FROM {table} WHERE {_IN_KEYS}"
        found = {}
        for key, *values in self._db.execute(query, [json.dumps(list(keys))]):
            for place in _JSON_PLACES:
                values[place] = values[place] and json.loads(values[place])
            found[key] = Record(*values)
        return found

    def add(self, table: Table, key: str, record: Record) -> None:
        if record.error:  # A worker does not know all the secrets that the driver does.
            record = replace(record, error=out_of_message(record.error))
        values = list(_values_of(record))
        for place in _JSON_PLACES:
            if values[place] is not None:
                values[place] = json.dumps(values[place])
        declare_measures(self._db, record.measures)
        self._db.execute(_ADD[table], [key, *(value and storable(value) for value in values)])

    def reply(self, key: str) -> str | None:
        row = self._db.execute("SELECT text FROM replies WHERE key = ?", [key]).fetchone()
        return str(row[0]) if row else None

    def add_reply(self, key: str, text: str) -> None:
        self._db.execute("REPLACE INTO replies VALUES (?, ?)", [key, storable(text)])


def declare_measures(db: sqlite3.Connection, measures: Mapping[str, Measure] | None) -> None:
    if measures:
        rows = [(name, better) for name, (_, better) in measures.items()]
        db.executemany("INSERT OR IGNORE INTO measures VALUES (?, ?)", rows)


def storable_json(content: object) -> str:
    """A secret leaves the texts alone: it may be a word that is also one of our keys."""

    def masked(part: Any) -> Any:
        if isinstance(part, Mapping):
            return {key: masked(inner) for key, inner in part.items()}
        return [*map(masked, part)] if isinstance(part, list | tuple) else storable(part)

    return json.dumps(masked(content))


def storable(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A reply cut inside an emoji can hold half a surrogate pair, which UTF-8 cannot.
    return out_of_reply(value if value.isascii() else value.encode(errors="replace").decode())
