import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from support.colours import Spy, read_colour, read_rows, run, write_rows

import eyechart
from eyechart.engine.reuse import TELLING


def merge(tmp_path, **options):
    return eyechart.merge(
        tmp_path / "a", tmp_path / "b", out=tmp_path / "ab", report=False, **options
    )


def test_runs_made_apart_merge_into_the_run_made_at_once(colours, tmp_path):
    study = {"data": colours, "save_images": True}
    run(model=Spy(), **study, perturb="blank", limit=5, out=tmp_path / "a")
    run(model=Spy(), **study, perturb="shot_noise:5", out=tmp_path / "b")
    run(model=Spy(), **study, perturb="blank", limit=5, out=tmp_path / "once")
    once = run(model=Spy(), **study, perturb="shot_noise:5", out=tmp_path / "once")
    merged = merge(tmp_path)
    pd.testing.assert_frame_equal(merged.records(), once.records())
    pd.testing.assert_frame_equal(merged.table(), once.table())
    assert all((merged.folder / image).is_file() for image in merged.records()["image"])
    model = Spy()
    run(model=model, **study, perturb="shot_noise:5", out=merged.folder)
    assert len(model.asked) == TELLING  # The check of the stored answers.


def test_an_answer_replaces_an_error(colours, tmp_path):
    broken = tmp_path / "broken"

    def flaky(images, prompt):
        assert not broken.exists()
        return read_colour(images, prompt)

    run(model=flaky, data=colours, out=tmp_path / "b")
    broken.touch()
    assert run(model=flaky, data=colours, out=tmp_path / "a").errors == 12
    assert merge(tmp_path).records()["score"].tolist() == [100] * 12


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"seed": 1}, "its seed"),
        ({"model": Spy(lambda images, prompt: "red")}, "its model Spy"),
        ({"metric": "contains"}, "another metric"),
        ({"save_images": True}, "other settings"),
    ],
)
def test_conflicting_runs_are_refused(colours, tmp_path, other, message):
    run(model=Spy(), data=colours, out=tmp_path / "a")
    run(**{"model": Spy(), "data": colours, "out": tmp_path / "b"} | other)
    with pytest.raises(eyechart.InputError, match=message):
        merge(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {"a", "b", "data"}


def test_an_edited_sample_is_a_conflict(colours, tmp_path):
    run(model=read_colour, data=colours, out=tmp_path / "a")
    write_rows(colours, [row | {"question": "Which?"} for row in read_rows(colours)[3:4]])
    run(model=read_colour, data=colours, out=tmp_path / "b")
    with pytest.raises(eyechart.InputError, match="sample s3"):
        merge(tmp_path)


def test_other_answers_to_the_same_records_need_a_choice(colours, tmp_path):
    for name in "ab":
        run(model=read_colour, data=colours, out=tmp_path / name)
    with closing(sqlite3.connect(tmp_path / "b/results.sqlite")) as db, db:
        db.execute("UPDATE answers SET answer = 'pink' WHERE answer = 'red'")
    with pytest.raises(eyechart.InputError, match="for 4 of the same records"):
        merge(tmp_path)
    assert "pink" not in set(merge(tmp_path, prefer_first=True).records()["answer"])


def test_an_existing_folder_is_never_overwritten(colours, tmp_path):
    run(model=read_colour, data=colours, out=tmp_path / "a")
    with pytest.raises(eyechart.InputError, match="exists already"):
        eyechart.merge(tmp_path / "a", out=tmp_path / "a")


def test_an_unfinished_part_stays_unfinished(colours, tmp_path):
    def stopping(images, prompt):
        if read_colour(images, prompt) == "grey":
            raise KeyboardInterrupt
        return "red"

    run(model=stopping, data=colours, out=tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        run(model=stopping, data=colours, perturb="blank", out=tmp_path / "b")
    merged = merge(tmp_path)
    assert (merged.complete, merged.runs[0].pending, len(merged.records())) == (False, 12, 12)
