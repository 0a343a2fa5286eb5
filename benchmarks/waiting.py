"""How much of a run the model waits for data, corruptions or the store, and the CLI's own cost.

python benchmarks/waiting.py [FILE.jsonl ...] [--images 6] [--model SPEC ...]

It is a hard case: one tile, one question an image, and a new corruption for each answer. At
256 pixels the model is at its quickest. A second thread prepares images, which costs the model
nothing if a core is free.
"""

import argparse
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from speed_setup import DATA, MODEL, VQA, read_rows, stopwatch

import eyechart
from eyechart.engine.units import Unit
from eyechart.engine.worker import Worker
from eyechart.models.adapter.base import Adapter
from eyechart.models.adapter.families import Family
from eyechart.runtime.hardware import auto_precision, describe_hardware

WATCHED = {
    "loading": (Worker, "load", time.perf_counter),
    "freeing": (Worker, "close", time.perf_counter),
    "model": (Adapter, "generate", time.perf_counter),
    "processor": (Family, "inputs", time.thread_time),
    "images": (Unit, "tasks", time.thread_time),
}


def counting(method, clock, spent, name):
    def counted(*arguments, **options):
        start = clock()
        result = method(*arguments, **options)
        spent[name] += clock() - start
        return result

    return counted


def shares(model, rows, title):
    spent = Counter()
    with ExitStack() as stack:
        for name, (owner, method, clock) in WATCHED.items():
            counted = counting(getattr(owner, method), clock, spent, name)
            stack.enter_context(patch.object(owner, method, counted))
        out = stack.enter_context(TemporaryDirectory())
        with stopwatch(title, spent):
            results = eyechart.run(
                model=model, data=rows, perturb="common8:3", out=out, progress=False, report=False
            )
        assert results.complete
    run = spent[title] - spent["loading"] - spent["freeing"]
    print(
        f"    {len(results.records())} answers in {run:.1f} s without loading and freeing; "
        f"outside the model {1 - spent['model'] / run:.1%}; "
        f"preparing images {spent['images'] / run:.1%}; "
        f"the model's own processor {spent['processor'] / run:.1%}"
    )


def command_line(model):
    with TemporaryDirectory() as out:
        run = ["run", "--model", model, "--data", str(VQA), "--limit", "1", "--out", out]
        for title, arguments in [
            ("eyechart --help", ["--help"]),
            ("eyechart run, one question, with its report", run),
            ("the same again, with nothing to do", run),
        ]:
            with stopwatch(title, {}):
                command = [sys.executable, "-m", "eyechart", *arguments]
                subprocess.run(command, check=True, capture_output=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    files = [VQA, DATA / "sroie" / "samples.jsonl"]
    parser.add_argument("data", type=Path, nargs="*", default=files, help="JSONL files")
    parser.add_argument("--images", type=int, default=6, help="of each file")
    models = [f"{MODEL}:tiles=off", f"{MODEL}:resolution=256"]
    parser.add_argument("--model", nargs="+", default=models)
    options = parser.parse_args()
    for model in options.model:
        print(model, auto_precision(None), describe_hardware())
        shares(model, read_rows(VQA)[-1:], "warm-up")
        for file in options.data:
            shares(model, read_rows(file)[: options.images], file.parent.name)
    command_line(model)


if __name__ == "__main__":
    main()
