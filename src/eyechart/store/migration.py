"""From format 1 to format 2. No key changes, so a run resumes where it stopped."""

import json
import re
import sqlite3
from dataclasses import astuple

from eyechart.core.records import Condition

_AGAINST_DIRECT = re.compile(r",against=direct|(?<=:)against=direct,|:against=direct$")
_FILL = """
UPDATE answers SET distance = linf;
UPDATE crafts SET status = iif(error IS NULL, 'ok', 'error');
UPDATE cells SET is_control = (
    SELECT label GLOB '*_cot:*locator=oracle*' OR label GLOB '*_cot:*locator=random*'
    FROM components WHERE id = strategy);
UPDATE data SET judged = metric GLOB 'judge:*';
UPDATE components SET facts = 'null' WHERE kind = 'perturbation';
INSERT INTO settings VALUES ('severity', '"pixels"');
-- Functions had another kind of fingerprint. Their answers will tell whether they are the same.
INSERT OR IGNORE INTO generations SELECT identity, NULL, label FROM components
    WHERE kind = 'model' AND json_extract(facts, '$.spec') NOT GLOB 'openai:*'
    AND json_extract(facts, '$.precision') IS NULL"""


def fill_from_format_1(db: sqlite3.Connection) -> None:
    """Format 2's tables and columns are there, and empty."""
    query = "SELECT facts FROM components WHERE kind = 'perturbation'"
    for (written,) in db.execute(query).fetchall():
        facts = json.loads(written)
        is_severity = facts["budget"] is None or re.match(r"[^:]+:\d(,|$)", facts["spec"])
        facts |= {
            "unit": "" if facts["level"] is None else "severity" if is_severity else "/255",
            "norm": None if facts["budget"] is None else "linf",
            "attack": _AGAINST_DIRECT.sub("", facts["spec"]),
            "canvas": "image" if facts["baseline"] == "clean" else "model",
            "control": facts.pop("noise_control"),
        }
        values = astuple(Condition(**facts))
        db.execute(f"INSERT INTO conditions VALUES ({', '.join('?' * len(values))})", values)
    for statement in _FILL.split(";"):
        db.execute(statement)
