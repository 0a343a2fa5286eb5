import os
import stat

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from support import colours as study
from support.command_line import finish, start
from support.synthetic_runs import cell, right, synthetic_run

import eyechart
from eyechart.cli import main
from eyechart.core.errors import InputError
from eyechart.core.images import to_png
from eyechart.report.outputs import writing_output

RESULTS = eyechart.Results(
    [synthetic_run(cell("clean", right(9, 10)), cell("zoom_blur:1", right(3, 10)))]
)


def export(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["export", *map(str, arguments)])
    return stopped.value.code


@pytest.fixture
def run(colours, tmp_path):
    return study.run(model=study.read_colour, data=str(colours), out=tmp_path / "run").folder


@pytest.mark.parametrize("name", ["results.sqlite", "results.sqlite-journal", ".lock", "link"])
def test_an_export_never_lands_on_the_run(run, name):
    (run / "link").symlink_to(run / "results.sqlite")
    before = (run / "results.sqlite").read_bytes()
    assert export(run, "--out", run / name) == 2
    assert (run / "results.sqlite").read_bytes() == before


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_an_export_replaces_an_export_and_nothing_else(run, tmp_path, name):
    assert export(run, "--out", tmp_path / name) == export(run, "--out", tmp_path / name) == 0
    for labels in [b"image,question,answer\n", b'{"model": "mine"}\n', b"PAR1 cut short"]:
        (tmp_path / name).write_bytes(labels)
        assert export(run, "--out", tmp_path / name) == 2
        assert (tmp_path / name).read_bytes() == labels


def test_a_report_replaces_a_report_and_nothing_else(tmp_path):
    path = RESULTS.report(tmp_path / "report.html")
    path.chmod(0o600)
    assert stat.S_IMODE(RESULTS.report(path).stat().st_mode) == 0o600
    path.write_text(mine := "<!doctype html><title>My notes on eyechart</title>")
    with pytest.raises(InputError, match="no report that eyechart wrote"):
        RESULTS.report(path)
    assert path.read_text() == mine


@pytest.mark.parametrize("name", ["ranking.pdf", "ranking.png"])
def test_figures_replace_ours_but_not_the_users_own_plot(tmp_path, name):
    assert RESULTS.figures(tmp_path) == RESULTS.figures(tmp_path)
    figure = Figure()
    figure.add_subplot(title="Mine").plot([1, 2])
    figure.savefig(tmp_path / name)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=name):
        RESULTS.figures(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("side", [2, 300])
def test_a_perturbed_copy_is_told_from_the_users_image(tmp_path, side):
    pixels = np.zeros((side, side, 3), np.uint8)
    for _ in range(2):
        [row] = eyechart.perturb(pixels, "contrast:1", tmp_path)
    with Image.open(path := tmp_path / row["image"]) as image:
        assert np.array_equal(image, pixels) and image.info["Software"] == "eyechart"
    path.write_bytes(to_png(pixels))  # As the user's own OpenCV writes it.
    with pytest.raises(InputError, match="no image that eyechart wrote"):
        eyechart.perturb(pixels, "contrast:1", tmp_path)


def test_specs_that_give_one_file_name_get_a_file_each(tmp_path, own_catalog):
    eyechart.register("corruption", "fill", lambda pixels, s, r, by="": pixels + ord(by[1]))
    pixels = np.zeros((4, 4, 3), np.uint8)
    rows = eyechart.perturb(pixels, ["fill:1,by=a!b", "fill:1,by=a?b"], tmp_path)
    assert [np.asarray(Image.open(row["image"])).max() for row in rows] == [ord("!"), ord("?")]


def test_an_interrupted_write_leaves_the_earlier_file_whole(tmp_path):
    path = RESULTS.report(tmp_path / "report.html")
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), writing_output(path, "report") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


def test_a_console_that_lacks_a_character_gets_its_escape(tmp_path):
    rows = [{"image": np.zeros((4, 4, 3), np.uint8), "question": "Colour?", "answer": "赤"}]
    study.run(model=study.read_colour, data=rows, out=tmp_path)
    code, output, _ = finish(
        start("table", tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    )
    assert code == 0 and r"\u8d64" in output
