"""Every example of the manual runs, page by page and in order, on stand-ins."""

import re
from pathlib import Path

import pytest
from docs.pages import PAGES, blocks, blocks_in, commands
from docs.reader import Reader
from support.colours import read_colour, run
from support.data_files import put, refusal

from eyechart.study.study import resolve_study

NOT_RUN = {
    r"^(make test|pip|python3 -m venv|source)\b": "It installs packages.",
    r"^python benchmarks/": "It times trained models for minutes or hours.",
    r"^ray |--ray FIRST": "It needs several machines. tests/executors has a cluster on one.",
    r"^#SBATCH ": "The script needs Slurm.",
}

# What differs between an example and what is typed. `{url}` is the mock server's.
EDITS = [
    # The command that is meant.
    (r"^make demo", "eyechart demo"),
    (r"^--data ", "eyechart run --model MODEL --dry-run --data "),
    # Servers, and files outside the working folder.
    (r"\bURL\b|http://localhost:\d+/v1", "{url}"),
    (r"=/datasets/", "=datasets/"),
    (r"prismatic:\S+", r"\g<0>,root=."),
    # A table of drops needs a clean score, and the tiny VLM has none on `builtin`.
    (r"^data: (builtin.*)", r"data:\n  - \1\n  - questions.jsonl"),
    # Less work. tests/study/test_recipes.py runs the recipes' whole grids.
    (r"^eyechart run standard .*", r"\g<0> --perturb blank --strategy direct"),
    (r"^eyechart run quick .*", r"\g<0> --perturb blank --perturb auto:eps=4/255"),
    (r"^eyechart run .*", r"\g<0> --limit 2"),
    (r",steps=\d+", ""),
    (r"\b(auto|pgd|encoder_pgd):[^,\s']+", r"\g<0>,steps=2"),
    (r"resolution=256", "resolution=32"),
    (r"resolution=512", "resolution=64"),
    (r"--workers \d+", "--workers 2"),
]

# The runs that a page takes for granted, with the perturbation of each.
GIVEN_RUNS = {
    "metrics.md": {"first": "blank"},
    "reading-results.md": {"x": "fgsm", "y": "blank", "base": "blank", "new": "blank"},
    "scaling-out.md": {"part1": "blank", "part2": "contrast:5"},
}


def reasons_not_to_run(text):
    return [reason for pattern, reason in NOT_RUN.items() if re.search(pattern, text, re.MULTILINE)]


@pytest.fixture
def reader(working_folder, server, monkeypatch, capsys):
    edits = [(pattern, new.replace("{url}", server.url)) for pattern, new in EDITS]
    reader = Reader(edits, monkeypatch, capsys)
    for study in Path("benchmarks").iterdir():
        study.write_text(reader.edited(study.read_text()))
    Path("study.yaml").write_text(f"model: {server.spec}\ndata: questions.jsonl\nperturb: blank")
    return reader


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_examples_run(page, reader, shapes_file):
    for name, perturb in GIVEN_RUNS.get(page.name, {}).items():
        grid = {"perturb": perturb, "strategy": ["direct", "prompt:ap"]}
        # `compare` passes no run of a few images.
        grid["data"] = shapes_file if name in ("base", "new") else "questions.jsonl"
        run(model="MODEL", out=f"runs/{name}", **grid)
    runners = {"python": reader.run_python, "yaml": reader.run_study, "json": reader.run_row}
    for language, text in blocks(page):
        if language in runners:
            runners[language](text)
        elif language == "sh":
            for command in [text] if text.startswith("#!") else commands(text):
                if not reasons_not_to_run(command):
                    reader.type(command)
        else:
            assert language in ("text", "toml"), f"Name the language of this block:\n{text}"
            assert not re.search(r"^\W*(eyechart|import) ", text, re.MULTILINE), text


def test_every_reason_not_to_run_is_needed():
    scripts = "\n".join(text for page in PAGES for text in blocks_in(page, "sh"))
    assert reasons_not_to_run(scripts) == list(NOT_RUN.values())


def test_the_first_table_has_the_shape_that_getting_started_shows(reader):
    def shape(table):
        """Without the figures and the constant answer."""
        return [re.sub(r'".*"|\s+[\d.]+(\s.*)?$', "", line).split() for line in table.splitlines()]

    script = blocks_in("docs/getting-started.md", "sh")[1]
    script = script.replace("builtin", "questions.jsonl:name=builtin")
    *_, printed = map(reader.type, commands(script))
    shown = shape(blocks_in("docs/getting-started.md", "text")[0])
    assert shape(printed)[: len(shown)] == shown


def test_a_files_problems_read_as_the_manual_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    put(tmp_path / "a.png")
    starts = ["8,a.png", "9,a.png", "1,a.png", "2,photos/4.jpg", "1,a.png", "3,a.png", "4,a.png,,"]
    rows = ["id,image,question,answer,shop", *(f"{start},What?,red,north" for start in starts)]
    put(tmp_path / "survey.csv", "\n".join(rows))
    (shown,) = blocks_in("docs/data.md", "text")
    assert refusal("survey.csv") == shown.strip().replace("/data", str(tmp_path))


def test_the_plugin_is_short_and_faces_an_adaptive_attack(reader, shapes_file):
    example = blocks_in("docs/extending.md", "python")[0]
    assert len(example.splitlines()) < 20
    reader.run_python(example)
    grid = {"perturb": "pgd:eps=16/255,steps=10", "strategy": "desaturate:0.2", "limit": 6}
    table = run(model="MODEL", data=shapes_file, **grid).table()
    assert table["attacked"][1] == "desaturate:0.2"
    assert table["score"][1] < table["score"][0]


def test_the_voting_plugin_answers(reader, colours):
    reader.run_python(blocks_in("docs/extending.md", "python")[1])
    table = run(model=read_colour, data=colours, strategy="mirror_vote").table()
    assert table["score"].tolist() == [100]


def test_the_study_file_has_enough_samples_and_its_axis(tmp_path):
    (tmp_path / "study.yaml").write_text(blocks_in("docs/studies.md", "yaml")[0])
    study = resolve_study(tmp_path / "study.yaml", {})
    assert len(study.data[0].load().samples) >= study.settings.limit
    assert study.models[1].axes == {"size": "500M"}
