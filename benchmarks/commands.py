"""Each command's own cost, through the CLI and the Python API, with a model that costs nothing.

python benchmarks/commands.py [RECORDS...]

A command starts a new process. The API's time is that of a call once its modules are imported.
"""

import shlex
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from engine import write_samples
from PIL import Image

import eyechart

PLUGIN = 'import eyechart\neyechart.register("model", name="free")(lambda images, prompt: "yes")\n'
STUDY = "{model: free, data: samples.jsonl, perturb: 'contrast:1-4', strategy: [direct, jpeg]}"
CELLS = 10
CALLS = {
    "run study.yaml --out a --dry-run": lambda: eyechart.dry_run("study.yaml", out="a"),
    "run study.yaml --out a": lambda: eyechart.run("study.yaml", out="a", progress=False),
    "run study.yaml --out a --seed 0": lambda: eyechart.run("study.yaml", out="a", progress=False),
    "table a": lambda: eyechart.load("a").table(),
    "report a": lambda: eyechart.load("a").report(),
    "export a": lambda: eyechart.load("a").records(),
    "compare a a": lambda: eyechart.compare("a", "a"),
    "merge a a --out b": lambda: eyechart.merge("a", "a", out="b"),
    "rescore a --metric anls": lambda: eyechart.rescore("a", "anls", progress=False),
    "perturb photo.jpg --perturb imagenet_c:3 --out c": lambda: eyechart.perturb(
        "photo.jpg", "imagenet_c:3", "c"
    ),
}


def through_cli(command):
    words = shlex.split(command) + ["--plugin", "plugin.py"] * command.startswith("run")
    subprocess.run([sys.executable, "-m", "eyechart", *words], check=True, capture_output=True)


def through_api(command):
    CALLS[command]()


def measure(records, call):
    """The photo has 640×480 pixels for a small study, and 4000×3000 for a large one."""
    size = (640, 480) if records < 10_000 else (4000, 3000)
    blotches = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
    seconds = {}
    with TemporaryDirectory() as scratch, chdir(scratch):
        write_samples(Path(scratch), records // CELLS)
        Image.fromarray(blotches).resize(size).save("photo.jpg")
        Path("study.yaml").write_text(STUDY)
        Path("plugin.py").write_text(PLUGIN)
        for command in CALLS:
            started = time.perf_counter()
            call(command)
            seconds[command] = time.perf_counter() - started
    return seconds


if __name__ == "__main__":
    exec(PLUGIN)
    measure(100, through_api)
    columns = {
        f"{records:,}, {name}": measure(records, call)
        for records in map(int, sys.argv[1:] or [400, 100_000])
        for name, call in [("CLI", through_cli), ("API", through_api)]
    }
    print(pd.DataFrame(columns).round(2).to_string())
