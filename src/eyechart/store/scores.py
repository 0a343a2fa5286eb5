"""Scores, which are kept apart from answers so that rescoring needs no model."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from eyechart.core.calls import Finish, Reply
from eyechart.core.images import NO_IMAGE
from eyechart.core.metrics import Grade, References
from eyechart.core.samples import Sample
from eyechart.store.outputs import declare_measures, storable

_PAGE = 5000
_UNSCORED = """
    SELECT records.cell, records.sample, answers.answer, finish, changes,
        iif(outcome IS NULL, score, NULL) FROM records
    CROSS JOIN answers ON answers.key = records.answer
    WHERE status = 'ok' AND (scorer IS NOT :scorer OR score IS NULL OR outcome IS NULL)"""


class Unscored(NamedTuple):
    cell: int
    sample: int
    answer: str
    finish: Finish | None = "stop"
    changes: str | None = None
    """`Record.changes`, as JSON."""
    ungraded_score: float | None = None
    """Its score, if it was stored without an outcome, as in format 1."""


class Scores:
    """The scores of one data set."""

    def __init__(self, connection: sqlite3.Connection, data: int) -> None:
        self._db = connection
        self._data = data
        self._scorer: str | None = None

    def samples(self) -> dict[int, Sample]:
        rows = self._db.execute(
            "SELECT id, name, content FROM samples WHERE data = ? ORDER BY position, name",
            [self._data],
        )
        return {number: _parsed(name, json.loads(content)) for number, name, content in rows}

    def corpus(self) -> References | None:
        [(packed,)] = self._db.execute("SELECT corpus FROM data WHERE id = ?", [self._data])
        return json.loads(zlib.decompress(packed)) if packed else None

    def use_metric(self, metric: str, ceiling: float, scorer: str, judged: bool) -> None:
        """From now on, scores by any other scorer count as missing."""
        self._scorer = scorer
        self._db.execute(
            """UPDATE samples SET constant_score = NULL
            WHERE data IN (SELECT id FROM data WHERE id = ? AND scorer IS NOT ?)""",
            [self._data, scorer],
        )
        self._db.execute(
            """UPDATE data SET metric = ?2, ceiling = ?3, scorer = ?4, judged = ?5,
            constant_key = iif(scorer IS ?4, constant_key, NULL) WHERE id = ?1""",
            [self._data, metric, ceiling, scorer, judged],
        )

    def cells(self) -> dict[int, tuple[str, str, str]]:
        """The model, perturbation and strategy of each."""
        rows = self._db.execute(
            """SELECT cells.id, m.label, p.label, s.label FROM cells
            JOIN components m ON m.id = model JOIN components p ON p.id = perturbation
            JOIN components s ON s.id = strategy WHERE data = ?""",
            [self._data],
        )
        return {cell: (model, spec, strategy) for cell, model, spec, strategy in rows}

    def replies(self, cells: Iterable[int], samples: Iterable[int]) -> dict[tuple[int, int], Reply]:
        """By cell and sample, those that are there and are no error."""
        rows = self._db.execute(
            """SELECT cell, sample, answers.answer, finish FROM records
            CROSS JOIN answers ON answers.key = records.answer WHERE status = 'ok'
            AND cell IN (SELECT value FROM json_each(?))
            AND sample IN (SELECT value FROM json_each(?))""",
            [json.dumps(list(cells)), json.dumps(list(samples))],
        )
        return {(cell, sample): Reply(text, finish=finish) for cell, sample, text, finish in rows}

    def answers(self, most: int) -> list[tuple[Sample, str]]:
        """Distinct ones, each with its sample."""
        rows = self._db.execute(
            """SELECT DISTINCT sample, answers.answer FROM records
            CROSS JOIN answers ON answers.key = records.answer WHERE status = 'ok'
            AND cell IN (SELECT id FROM cells WHERE data = ?) LIMIT ?""",
            [self._data, most],
        ).fetchall()
        samples = self.samples()
        return [(samples[sample], answer) for sample, answer in rows]

    def forget(self) -> None:
        self._db.execute(
            "UPDATE records SET scorer = NULL WHERE cell IN (SELECT id FROM cells WHERE data = ?)",
            [self._data],
        )

    def forget_with(self, cells: Iterable[int]) -> None:
        """Where one of these cells has a new reply, forget the model's scores on that sample."""
        self._db.execute(
            """UPDATE records SET scorer = NULL WHERE (cell, sample) IN (
                SELECT other.id, sample FROM cells own CROSS JOIN records ON cell = own.id
                CROSS JOIN cells other ON other.model = own.model AND other.data = own.data
                WHERE own.id IN (SELECT value FROM json_each(?))
                AND (scorer IS NOT ? OR score IS NULL))""",
            [json.dumps(list(cells)), self._scorer],
        )

    def unscored(self) -> Iterator[list[Unscored]]:
        """Pages of the answers that lack a score. Scores may be written between pages."""
        query = f"{_UNSCORED} AND cell = :cell AND sample > :after ORDER BY sample LIMIT {_PAGE}"
        cells = self._db.execute("SELECT id FROM cells WHERE data = ?", [self._data]).fetchall()
        for (cell,) in cells:
            place = {"scorer": self._scorer, "cell": cell, "after": -1}
            while page := [Unscored(*row) for row in self._db.execute(query, place)]:
                yield page
                place["after"] = page[-1].sample

    def unscored_among(self, answer_keys: Sequence[str]) -> list[Unscored]:
        rows = self._db.execute(
            f"""{_UNSCORED} AND records.answer IN (SELECT value FROM json_each(:keys))
            AND +cell IN (SELECT id FROM cells WHERE data = :data)""",
            {"scorer": self._scorer, "keys": json.dumps(answer_keys), "data": self._data},
        )
        return [Unscored(*row) for row in rows]

    def add(self, graded: Iterable[tuple[Unscored, Grade | str]]) -> None:
        """Each with its grade, or with why it has none."""
        rows = []
        for record, grade in graded:
            values: list[object] = [grade, *[None] * 6]
            if isinstance(grade, Grade):
                declare_measures(self._db, grade.measures)
                named = (json.dumps(one) if one else None for one in grade[3:5])
                values = [None, *grade[:3], *named, grade.apart]
            rows.append((self._scorer, *map(storable, values), record.cell, record.sample))
        self._db.executemany(
            """UPDATE records SET scorer = ?, score_error = ?, score = ?, read = ?, outcome = ?,
            measures = ?, verdicts = ?, apart = ? WHERE cell = ? AND sample = ?""",
            rows,
        )

    def are_complete(self, cells: Iterable[int], samples: Iterable[int]) -> bool:
        lacking = self._db.execute(
            """SELECT 1 FROM records WHERE cell IN (SELECT value FROM json_each(?))
            AND +sample IN (SELECT value FROM json_each(?))
            AND (score IS NULL OR scorer IS NOT (SELECT scorer FROM data WHERE id = ?))""",
            [json.dumps(list(cells)), json.dumps(list(samples)), self._data],
        )
        return lacking.fetchone() is None

    def has_constant(self, key: str) -> bool:
        query = """SELECT 1 FROM data WHERE id = ?1 AND constant_key = ?2
            AND NOT EXISTS (SELECT 1 FROM samples WHERE data = ?1 AND constant_score IS NULL)"""
        return self._db.execute(query, [self._data, key]).fetchone() is not None

    def set_constant(self, key: str, answer: str | None) -> None:
        self._db.execute("UPDATE samples SET constant_score = NULL WHERE data = ?", [self._data])
        self._db.execute(
            "UPDATE data SET constant_key = ?, constant_answer = ? WHERE id = ?",
            [key, answer, self._data],
        )

    def add_constant_scores(self, scores: Iterable[tuple[float, int]]) -> None:
        """Each score with its sample."""
        self._db.executemany("UPDATE samples SET constant_score = ? WHERE id = ?", scores)


def _parsed(name: str, content: dict[str, Any]) -> Sample:
    """All that scoring needs, which is all but the images."""
    content["boxes"] = content.pop("true_boxes")
    return Sample(name, NO_IMAGE, "").with_changes(content)
