import errno
import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import pandas as pd
import psutil
import pytest
from support.colours import Spy, read_colour, run
from support.command_line import finish, start, stored_answers, wait_for_answers, write_plugin

import eyechart
from eyechart import EyechartError, InputError
from eyechart.store import schema


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def slow_study(colours, tmp_path):
    model = ["--plugin", write_plugin(tmp_path), "--model", "reader:0.03"]
    return ["run", *model, "--data", colours, "--perturb", "common8:5", "--save-images"]


def test_ctrl_c_stops_soon_and_says_how_to_resume(slow_study, out):
    process = start(*slow_study, "--workers", 2, "--out", out, start_new_session=True)
    wait_for_answers(process, out, 1)
    os.killpg(process.pid, signal.SIGINT)
    code, _, log = finish(process, seconds=20)
    assert code == 1
    assert "run the same command to resume" in log
    assert 0 < len(eyechart.load(out).records()) < 108


def test_after_kills_the_same_command_finishes_the_run(slow_study, out, tmp_path):
    for _ in range(2):
        process = start(*slow_study, "--out", out)
        wait_for_answers(process, out, stored_answers(out) + 1)
        process.kill()
        process.communicate()
    assert stored_answers(out) < 108
    assert finish(start(*slow_study, "--out", out))[0] == 0
    assert finish(start(*slow_study, "--out", tmp_path / "whole"))[0] == 0
    records = eyechart.load(out).records()
    pd.testing.assert_frame_equal(records, eyechart.load(tmp_path / "whole").records())
    assert all((out / image).is_file() for image in records["image"])


def test_workers_do_not_outlive_a_killed_driver(slow_study, out):
    process = start(*slow_study, "--workers", 2, "--out", out)
    wait_for_answers(process, out, 1)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.communicate(timeout=20)  # The workers hold its pipes open for as long as they live.
    time.sleep(0.2)
    assert len(workers) >= 2
    assert not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers)


def test_a_second_writer_is_refused_but_readers_are_not(colours, out):
    seen = []

    def meddling(images, prompt):
        time.sleep(0.15)
        if stored_answers(out) and not seen:
            with pytest.raises(EyechartError, match="Another process is writing"):
                run(model=read_colour, data=colours, out=out)
            results = eyechart.load(out)
            seen.append((results.table()["n"].item(), results.report().stat().st_size))
        return read_colour(images, prompt)

    assert run(model=meddling, data=colours, limit=6, out=out).errors == 0
    [(scored, report_size)] = seen
    assert 0 < scored < 6
    assert report_size > 1000


def test_a_disk_too_full_for_an_image_leaves_a_run_that_resumes(colours, out, monkeypatch):
    study = {"model": Spy(), "data": colours, "save_images": True, "out": out}
    room = iter(range(8))

    def fsync(descriptor):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(EyechartError, match=r"No space left.*same command"):
            run(**study)
    kept = eyechart.load(out).records()
    assert 0 < len(kept) < 12
    assert all(eyechart.corrupt(out / image, "clean").size for image in kept["image"])
    assert run(**study).records()["score"].tolist() == [100] * 12


def test_a_disk_too_full_for_the_store_leaves_a_run_that_resumes(colours, out, monkeypatch):
    study = {"model": lambda images, prompt: "long " * 2000, "data": colours, "out": out}
    run(**study, limit=2)
    connect = schema.connect

    def cramped(path):
        connection = connect(path)
        [(pages,)] = connection.execute("PRAGMA page_count")
        connection.execute(f"PRAGMA max_page_count = {pages + 8}")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(schema, "connect", cramped)
        with pytest.raises(EyechartError, match=r"disk is full.*same command"):
            run(**study)
    assert len(eyechart.load(out).records()) >= 2
    assert run(**study).records()["score"].tolist() == [0] * 12


def test_resuming_keeps_the_runs_precision_or_refuses(tiny_vlm, shapes_file, out, monkeypatch):
    from eyechart.runtime import hardware

    study = {"model": tiny_vlm, "data": shapes_file, "limit": 2, "out": out}
    monkeypatch.setattr(hardware, "auto_precision", lambda device: "fp32")
    run(**study)
    monkeypatch.setattr(hardware, "auto_precision", lambda device: "bf16")
    [stored] = run(**study, perturb="blank").runs
    assert [entry["study"]["precision"] for entry in stored.history] == ["fp32", "fp32"]
    assert stored_answers(out) == 4
    with pytest.raises(InputError, match="was made with precision fp32"):
        run(**study, precision="bf16")


def overwrite(path):
    path.write_bytes(b"not a database " * 500)


def truncate(path):
    path.write_bytes(path.read_bytes()[:9000])


def scramble_the_last_page(path):
    path.write_bytes(path.read_bytes()[:-4096] + b"\xff" * 4096)


def make_newer(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")


def make_foreign(path):
    path.unlink()
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE notes (text)")


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (overwrite, "damaged"),
        (truncate, "damaged"),
        (scramble_the_last_page, "damaged"),
        (make_newer, "format version 99.*Upgrade"),
        (make_foreign, "another program"),
    ],
)
def test_a_store_that_cannot_be_used_is_left_untouched(colours, out, harm, message):
    run(model=read_colour, data=colours, out=out)
    harm(out / "results.sqlite")
    before = (out / "results.sqlite").read_bytes()
    with pytest.raises(InputError, match=message):
        eyechart.load(out)
    with pytest.raises(InputError, match=message):
        run(model=read_colour, data=colours, perturb="blank", out=out)
    assert (out / "results.sqlite").read_bytes() == before


def test_a_moved_run_still_reports_with_its_images(colours, out, tmp_path):
    run(model=read_colour, data=colours, perturb="blank", out=out)
    moved = out.rename(tmp_path / "elsewhere #1?")
    shutil.rmtree(colours.parent)
    assert "data:image/jpeg" in eyechart.load(moved).report().read_text()


def test_a_store_cannot_point_outside_its_folder(colours, out):
    run(model=read_colour, data=colours, out=out)
    with closing(sqlite3.connect(out / "results.sqlite")) as db, db:
        db.execute("UPDATE answers SET thumbnail = '../data/images/0.png'")
    assert eyechart.load(out).runs[0].records["thumbnail"].isna().all()


def test_a_missing_column_is_not_blamed_on_the_disk(colours, out):
    run(model=read_colour, data=colours, out=out)
    with closing(sqlite3.connect(out / "results.sqlite")) as db, db:
        db.execute("ALTER TABLE records DROP apart")
    with pytest.raises(InputError, match=r"is damaged \(no such column"):
        eyechart.load(out)
