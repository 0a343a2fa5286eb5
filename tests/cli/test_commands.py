import json
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from support import SMOLVLM
from support.colours import read_colour, run
from support.command_line import write_plugin
from support.scenes import scene

import eyechart
from eyechart.cli import main
from eyechart.core.images import to_jpeg
from eyechart.study import catalog

pytestmark = pytest.mark.usefixtures("own_catalog")

ROW = {"model", "data", "perturbation", "strategy", "attacked", "metric", "n", "errors", "score"}
ROW |= {"score_low", "score_high", "pdr", "pdr_low", "pdr_high"}
RECORD = {"model", "data", "sample", "perturbation", "strategy", "attacked", "status", "error"}
RECORD |= {"prompt", "answer", "score", "boxes", "iou", "image", "linf", "steps"}


@pytest.fixture
def command(capfd):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capfd.readouterr()

    return call


@pytest.fixture
def finished(colours, tmp_path):
    return run(model=read_colour, data=colours, perturb="blank", out=tmp_path / "run").folder


def test_run_prints_the_table_and_writes_the_report(command, colours, tmp_path):
    model = ["--plugin", write_plugin(tmp_path), "--model", "reader"]
    grid = ["--data", colours, "--perturb", "blank", "--perturb", "contrast:1-2"]
    code, output, log = command("run", *model, *grid, "--out", tmp_path / "run")
    assert code == 0
    assert all(name in output for name in ["clean", "blank", "contrast:2", "100.0"])
    assert "48/48" in log
    assert "48/48" not in output
    assert "contrast:2" in (tmp_path / "run/report.html").read_text()


def test_error_records_give_exit_code_1(command, colours, tmp_path):
    eyechart.register("model", "broken", lambda images, prompt: 1 / 0)
    code, output, _ = command(
        "run", "--model", "broken", "--data", colours, "--out", tmp_path / "r"
    )
    assert code == 1
    assert "ZeroDivisionError" in output
    eyechart.register("model", "sound", read_colour)
    assert command("run", "--model", "sound", "--data", colours, "--out", tmp_path / "r")[0] == 0


def test_table_and_export_have_the_documented_fields(command, finished):
    rows = json.loads(command("table", finished, "--format", "json")[1])
    assert [(row["perturbation"], row["score"]) for row in rows] == [("clean", 100), ("blank", 0)]
    assert set(rows[0]) >= ROW
    records = [json.loads(line) for line in command("export", finished)[1].splitlines()]
    assert len(records) == 24
    assert set(records[0]) >= RECORD
    command("export", finished, "--out", finished / "all.CSV")
    assert len(pd.read_csv(finished / "all.CSV")) == 24
    path = command("export", finished, "--format", "parquet")[1].strip()
    assert list(pd.read_parquet(path)["answer"]) == [record["answer"] for record in records]


def test_table_splits_by_a_column_of_the_data(command, finished):
    rows = json.loads(command("table", finished, "--by", "half", "--format", "json")[1])
    assert sorted((row["half"], row["n"]) for row in rows) == [("early", 6)] * 2 + [("late", 6)] * 2


def test_rescore_applies_another_metric(command, finished):
    assert command("rescore", finished, "--metric", "anls")[0] == 0
    table = eyechart.load(finished).table()
    # "grey" is two edits from "green" and from "red", and too far from "blue".
    assert table["score"].tolist() == pytest.approx([100, (60 + 50) / 3])
    assert set(table["metric"]) == {"anls"}


def test_compare_fails_on_a_regression_only(command, colours, finished, tmp_path):
    worse = run(model=lambda i, p: "pink", data=colours, perturb="blank", out=tmp_path / "w").folder
    assert command("compare", finished, finished)[0] == 0
    assert command("compare", worse, finished)[0] == 0
    assert command("compare", finished, worse)[0] == 1
    assert command("compare", finished, finished, "--min-score", 100)[0] == 0
    assert command("compare", worse, worse, "--min-score", 1)[0] == 1


def test_dry_run_counts_gradient_steps(command, tiny_vlm, shapes_file, tmp_path):
    grid = ["--perturb", "pgd:eps=4/255,steps=7", "--strategy", "direct", "--strategy", "prompt:ap"]
    study = ["run", "--model", tiny_vlm, "--data", shapes_file, "--limit", 5, *grid]
    code, output, _ = command(*study, "--out", tmp_path / "run", "--dry-run")
    assert code == 0
    assert output.split()[-9:] == ["5", "6", "0", "30", "10", "70", "0", "0", "0"]
    assert not (tmp_path / "run").exists()


def test_dry_run_names_a_truncated_jpeg(command, tiny_vlm, tmp_path):
    whole = to_jpeg(scene(90, 90), 90)
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "d.csv").write_text("image,question,answer\ncut.jpg,What?,x\n")
    study = ["--model", tiny_vlm, "--data", tmp_path / "d.csv"]
    code, _, errors = command("run", *study, "--out", tmp_path / "run", "--dry-run")
    assert code == 2 and "cut.jpg: it is damaged" in " ".join(errors.split())


def test_perturb_writes_the_pixels_that_corrupt_gives(command, colours, tmp_path):
    image = colours.parent / "images/0.png"
    code, output, _ = command("perturb", image, "--perturb", "shot_noise:2-3", "--out", tmp_path)
    paths = dict(line.split("\t") for line in output.splitlines())
    assert (code, list(paths)) == (0, ["shot_noise:2", "shot_noise:3"])
    written = np.asarray(Image.open(paths["shot_noise:3"]))
    assert np.array_equal(written, eyechart.corrupt(image, "shot_noise", severity=3))


def test_perturb_attacks_the_models_own_answer(tiny_vlm, shapes_file, tmp_path):
    row = json.loads(shapes_file.read_text().splitlines()[0])
    image = shapes_file.parent / row["image"]
    clean, attacked = eyechart.perturb(
        image, "auto:eps=16/255", tmp_path, model=tiny_vlm, question=row["question"]
    )
    assert clean["answer"] != attacked["answer"]
    change = eyechart.corrupt(attacked["image"], "clean").astype(int) - np.asarray(
        Image.open(image)
    )
    assert 0 < np.abs(change).max() <= 16


@pytest.mark.parametrize(
    ("section", "name"),
    [
        ("perturbations", "common8"),
        ("strategies", "visual_cot"),
        ("data", "vqav2"),
        ("metrics", "cider"),
        ("recipes", "b-prompts"),
    ],
)
def test_list(command, section, name):
    assert name in command("list", section)[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run --data builtin", "names no model"),
        ("run nothing.yaml", "no study file"),
        ("run quik", "Did you mean 'quick'"),
        ("run a-fragility", "--metric"),
        ("run --model m --data builtin --perturb pgd:eps=8", "Did you mean 8/255"),
        ("run --model m --data missing.jsonl", "missing.jsonl"),
        ("run --model ./missing/folder --data builtin --limit 1", "missing/folder"),
        ("run --limit many", "--limit"),
        ("table nowhere", "is no run"),
        ("rescore nowhere --metric exact", "is no run"),
        ("perturb missing.png --perturb contrast:1 --out x", "missing.png"),
        ("run --model m --data builtin --perturb visual_cot", "Unknown perturbation"),
        ("list things", "Choose from"),
    ],
)
def test_bad_input_gives_a_message_and_exit_code_2(
    command, arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    code, output, log = command(*arguments.split())
    assert (code, output) == (2, "")
    assert message in log
    assert not list(tmp_path.iterdir())


def imported_by(code):
    ending = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    done = subprocess.run(
        [sys.executable, "-c", f"{ending}\n{code}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


def test_help_and_corrupt_import_nothing_heavy():
    heavy = {"torch", "pandas", "matplotlib", "transformers"}
    assert not imported_by("from eyechart.cli import main; main(['--help'])") & heavy
    corrupt = "import eyechart, numpy; eyechart.corrupt(numpy.zeros((9, 9, 3), 'uint8'), 'fog', 1)"
    assert not imported_by(corrupt) & heavy


def test_a_finished_study_and_its_table_import_no_torch(tiny_vlm, shapes_file, tmp_path):
    out = str(tmp_path / "run")
    attack = "pgd:eps=4/255,steps=1"
    run(model=tiny_vlm, data=shapes_file, perturb=attack, limit=2, out=out)
    again = ["run", "--model", str(tiny_vlm), "--data", str(shapes_file), "--perturb", attack]
    for arguments in ([*again, "--limit", "2", "--out", out], ["table", out]):
        assert "torch" not in imported_by(f"from eyechart.cli import main; main({arguments})")


@pytest.mark.trained
def test_the_real_model_reads_the_generated_set_and_needs_the_image(tmp_path):
    model = f"{SMOLVLM}:tiles=off"
    table = run(model=model, data="builtin", limit=8, perturb="blank", out=tmp_path).table()
    clean, blank = table["score"]
    assert clean >= 62.5
    assert blank <= 25


def test_the_stored_command_repeats_the_study(command, colours, tmp_path):
    with catalog.loading_plugins():  # As an installed package registers.
        eyechart.register("model", "reader", read_colour)
    grid = {"perturb": ["common8:5", {"contrast": [1, 2]}], "strategy": "prompt:text=[It's, um.]"}
    first = run(model="reader", data=colours, limit=3, seed=4, out=tmp_path / "a", **grid)
    words = shlex.split(first.runs[0].history[0]["command"])
    assert "common8:5" in words
    assert command(*words[1:-1], tmp_path / "b")[0] == 0
    assert eyechart.load(tmp_path / "b").records().equals(first.records())


def test_a_wide_latex_table_says_what_is_constant_once(command, finished):
    lines = command("table", finished, "--format", "latex")[1].splitlines()
    assert lines[2].startswith("perturbation & strategy & score & pdr")
    assert "model: read\\_colour; data: data/colours.jsonl; metric: match; n: 12" in lines[-2]
