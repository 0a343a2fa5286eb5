"""A run of each store format, which every later version must open whole.

The fixtures are never rewritten. `expected.jsonl` is what a fixture's own version exported from
it. `format_1_resumable` holds `support.stored_study`.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from support.stored_study import LOADS, studies

import eyechart
from eyechart.study.builder import Builder
from eyechart.study.study import condition_of

FIXTURE = Path(__file__).with_name("format_1")


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FIXTURE, tmp_path / "run")


@pytest.mark.parametrize("name", ["format_1", "format_2"])
def test_every_record_comes_back_as_it_was_exported(name, tmp_path):
    stored = shutil.copytree(FIXTURE.with_name(name), tmp_path / "run")
    expected = [json.loads(line) for line in (stored / "expected.jsonl").read_text().splitlines()]
    records = json.loads(
        eyechart.load(stored).records().to_json(orient="records", double_precision=15)
    )
    assert len(records) == len(expected) > 0
    for record, old in zip(records, expected, strict=True):
        for key, value in old.items():
            assert record[key] == (pytest.approx(value) if isinstance(value, float) else value)


def test_its_tables_are_the_means_of_its_records(stored):
    results = eyechart.load(stored)
    cell = ["perturbation", "strategy"]
    means = results.records().groupby(cell)["score"].mean()
    table = results.table().set_index(cell)
    np.testing.assert_allclose(table["score"].astype(float), means[table.index])
    assert table["errors"].sum() == results.errors > 0
    assert set(results.table_names()) >= {"audit", "controls", "iou", "entropy"}


def test_it_keeps_its_provenance_and_images(stored):
    [run] = eyechart.load(stored).runs
    assert run.history[0]["study"]["precision"] == run.models["tiny"]["precision"] == "fp32"
    assert run.history[0]["versions"]["eyechart"] == "0.1.0"
    for column in ("image", "thumbnail", "difference"):
        files = set(run.records[column].dropna())
        assert files
        assert all((stored / file).is_file() for file in files)


def test_it_reports_rescores_and_merges(stored, tmp_path):
    assert "data:image/jpeg" in eyechart.load(stored).report().read_text()
    rescored = eyechart.rescore(stored, "contains", progress=False, report=False)
    assert set(rescored.table()["metric"]) == {"contains"}
    merged = eyechart.merge(stored, out=tmp_path / "merged", report=False)
    assert merged.records().equals(rescored.records())


def test_parts_with_different_servers_merge(tmp_path):
    parts = [shutil.copytree(FIXTURE, tmp_path / name) for name in "ab"]
    for part in parts:
        with closing(sqlite3.connect(part / "results.sqlite")) as db, db:
            db.execute(
                """UPDATE components SET label = label || ?1, identity = identity || ?1,
                facts = json_set(facts, '$.spec', 'openai:' || ?1) WHERE kind = 'model'""",
                [part.name],
            )
    merged = eyechart.merge(*parts, out=tmp_path / "merged", report=False)
    assert len(merged.records()) == 2 * len(eyechart.load(FIXTURE).records())


@pytest.fixture
def resumable(tmp_path):
    return shutil.copytree(FIXTURE.with_name("format_1_resumable"), tmp_path / "run")


def test_reading_it_changes_no_byte(stored):
    before = (stored / "results.sqlite").read_bytes()
    [run] = eyechart.load(stored).runs
    assert run.severity == "pixels"
    assert (stored / "results.sqlite").read_bytes() == before


def test_its_facts_become_those_that_a_new_run_stores(resumable):
    for spec, condition in eyechart.load(resumable).runs[0].conditions.items():
        assert condition == condition_of(Builder().perturbations(spec)[0])


def test_it_resumes_with_its_attacks_and_its_function_s_answers(resumable):
    kept = ["model", "sample", "perturbation", "strategy", "metric", "answer", "score", "image"]
    before = eyechart.load(resumable).records()[kept]
    LOADS.clear()
    for study in studies(resumable):
        assert eyechart.dry_run(**grid(study))["answers"].sum() == 0
        results = eyechart.run(**study)
    assert not LOADS
    assert results.records()[kept].equals(before)
    assert results.records()["outcome"].notna().all()


def test_attack_images_that_it_had_made_but_not_asked_about_are_used(resumable):
    with closing(sqlite3.connect(resumable / "results.sqlite")) as db, db:
        db.execute("DELETE FROM answers WHERE steps > 0")
    study = studies(resumable)[0]
    [row] = eyechart.dry_run(**grid(study)).itertuples()
    assert row.answers > 0 == row.attack_images
    attacked = eyechart.run(**study).records().query("perturbation == 'pgd:eps=8/255,steps=3'")
    assert attacked[["steps", "distance"]].values.tolist() == [[3, 8]] * 9


def grid(study):
    return {name: value for name, value in study.items() if name not in ("progress", "report")}


def test_a_migration_that_is_killed_loses_nothing(stored):
    before = eyechart.load(stored).records()
    dying = """
import os, sys, eyechart
from eyechart.store import schema
fill = schema.fill_from_format_1
def fill_and_die(db):
    db.execute("PRAGMA cache_size = 1")  # So that changed pages reach the file.
    fill(db)
    os._exit(9)
schema.fill_from_format_1 = fill_and_die
eyechart.rescore(sys.argv[1], "exact")
"""
    assert subprocess.run([sys.executable, "-c", dying, stored]).returncode == 9
    assert (stored / "results.sqlite-journal").exists()
    assert eyechart.load(stored).records().equals(before)
    assert len(eyechart.rescore(stored, "exact", progress=False).records()) == len(before)
