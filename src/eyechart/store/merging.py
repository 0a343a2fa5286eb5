"""Joins runs that were made apart. Everything is matched by name and checked by key."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from eyechart.core.errors import InputError
from eyechart.store import schema

# Each query finds a name that stands for different things in the two runs.
# CROSS JOIN fixes the order of the loops: SQLite's own choice can take quadratic time.
_CONFLICTS = {
    "its {} is not that of the runs before it": """
        SELECT name FROM other.settings a JOIN main.settings b USING (name)
        WHERE a.value != b.value""",
    "its {} is not the same as the one of that name before it": """
        SELECT kind || ' ' || label FROM other.components a JOIN main.components b
        USING (kind, label) WHERE a.identity != b.identity""",
    "it scores {} with another metric; rescore it first": """
        SELECT name FROM other.data a JOIN main.data b USING (name) WHERE a.metric != b.metric""",
    "its data set {} has other references": """
        SELECT name FROM other.data a JOIN main.data b USING (name) WHERE a.corpus != b.corpus""",
    "its sample {} has another image, prompt or reference": """
        SELECT a.name FROM other.samples a JOIN data_ids ON data_ids.old = a.data
        JOIN main.samples b ON b.data = data_ids.new AND b.name = a.name WHERE a.key != b.key""",
    "its cells with {} were made with other settings": """
        SELECT label FROM placed_cells a JOIN main.cells b
        USING (model, data, perturbation, strategy)
        JOIN main.components ON components.id = b.perturbation WHERE a.key != b.key""",
    "its sample {} was tested on another supplied image": """
        SELECT name FROM placed_records a CROSS JOIN main.records b USING (cell, sample)
        CROSS JOIN main.samples ON samples.id = sample WHERE a.answer != b.answer""",
}
_OTHER_ANSWERS = """
    SELECT count(*) FROM other.answers a JOIN main.answers b USING (key)
    WHERE a.status = 'ok' AND b.status = 'ok' AND a.answer != b.answer"""

_ID_MAPS = """
CREATE TEMP VIEW IF NOT EXISTS component_ids AS SELECT a.id AS old, b.id AS new
    FROM other.components a JOIN main.components b USING (kind, label);
CREATE TEMP VIEW IF NOT EXISTS data_ids AS SELECT a.id AS old, b.id AS new
    FROM other.data a JOIN main.data b USING (name);
CREATE TEMP VIEW IF NOT EXISTS placed_cells AS
    SELECT id AS old, m.new AS model, d.new AS data, p.new AS perturbation, s.new AS strategy,
        key, attacked, tuned_to, is_control
    FROM other.cells c JOIN component_ids m ON m.old = c.model JOIN data_ids d ON d.old = c.data
    JOIN component_ids p ON p.old = c.perturbation JOIN component_ids s ON s.old = c.strategy;
CREATE TEMP VIEW IF NOT EXISTS placed_records AS
    SELECT cells.id AS cell, samples.id AS sample, r.answer, r.scorer, r.score, r.score_error,
        r.read, r.outcome, r.measures, r.verdicts, r.apart
    FROM placed_cells c JOIN main.cells cells USING (model, data, perturbation, strategy)
    CROSS JOIN other.records r ON r.cell = c.old CROSS JOIN other.samples s ON s.id = r.sample
    CROSS JOIN main.samples samples ON samples.data = cells.data AND samples.name = s.name;
"""
_COPY = """
INSERT OR IGNORE INTO main.settings SELECT * FROM other.settings;
INSERT INTO main.history (entry) SELECT entry FROM other.history ORDER BY id;
INSERT OR IGNORE INTO main.components (kind, label, identity, facts)
    SELECT kind, label, identity, facts FROM other.components ORDER BY id;
INSERT OR IGNORE INTO main.data
    (name, corpus, metric, ceiling, scorer, judged, constant_answer)
    SELECT name, corpus, metric, ceiling, scorer, judged, constant_answer
    FROM other.data ORDER BY id;
INSERT OR IGNORE INTO main.samples
    (data, name, position, key, image_key, width, height, content, constant_score)
    SELECT b.id, s.name, position, key, image_key, width, height, content,
        iif(a.scorer = b.scorer AND a.constant_answer = b.constant_answer, constant_score, NULL)
    FROM other.samples s JOIN other.data a ON a.id = s.data JOIN main.data b ON b.name = a.name;
INSERT OR IGNORE INTO main.cells
    (model, data, perturbation, strategy, key, attacked, tuned_to, is_control)
    SELECT model, data, perturbation, strategy, key, attacked, tuned_to, is_control
    FROM placed_cells ORDER BY old;
INSERT OR IGNORE INTO main.conditions SELECT * FROM other.conditions;
INSERT OR IGNORE INTO main.generations SELECT * FROM other.generations ORDER BY rowid;
INSERT OR IGNORE INTO main.measures SELECT * FROM other.measures;
DELETE FROM main.answers WHERE status != 'ok' AND key IN (SELECT key FROM other.answers);
DELETE FROM main.crafts WHERE error IS NOT NULL AND key IN (SELECT key FROM other.crafts);
INSERT OR IGNORE INTO main.answers SELECT * FROM other.answers;
INSERT OR IGNORE INTO main.crafts SELECT * FROM other.crafts;
INSERT OR IGNORE INTO main.replies SELECT * FROM other.replies;
-- A score comes along only if its answer is the one that was kept.
INSERT INTO main.records
    SELECT cell, sample, r.answer, iif(a.answer IS b.answer, scorer, NULL), score, score_error,
        read, outcome, r.measures, verdicts, apart
    FROM placed_records r LEFT JOIN other.answers a ON a.key = r.answer
    LEFT JOIN main.answers b ON b.key = r.answer WHERE true
    ON CONFLICT DO UPDATE SET scorer = excluded.scorer, score = excluded.score,
        score_error = excluded.score_error, read = excluded.read, outcome = excluded.outcome,
        measures = excluded.measures, verdicts = excluded.verdicts, apart = excluded.apart
    WHERE score IS NULL;
"""


def merge_stores(sources: Sequence[Path], target: Path, prefer_first: bool) -> None:
    """Into a new, empty folder. Where runs overlap, the earlier one's answer and image stay."""
    with schema.explained(target), closing(schema.connect(target / schema.DATABASE)) as db:
        schema.bring_up_to_date(db)
        for source in sources:
            with schema.reading(source) as other:
                [(_, _, path), *_] = other.execute("PRAGMA database_list")
                db.execute("ATTACH ? AS other", [path])
                _add(db, source, prefer_first)
            schema.copy_images(source, target)


def _add(db: sqlite3.Connection, source: Path, prefer_first: bool) -> None:
    db.executescript(_ID_MAPS)
    for problem, query in _CONFLICTS.items():
        if found := db.execute(query).fetchone():
            raise InputError(f"Cannot merge {source}: {problem.format(found[0])}.")
    [(differing,)] = db.execute(_OTHER_ANSWERS)
    if differing and not prefer_first:
        raise InputError(
            f"Cannot merge {source}: it has other answers than the runs before it for {differing} "
            "of the same records, as half precision or a served model can give. To keep the "
            "earlier answers, add --prefer-first."
        )
    db.executescript(f"BEGIN; {_COPY} COMMIT; DETACH other;")
