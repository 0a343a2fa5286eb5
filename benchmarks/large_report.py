"""Time, memory and size of `table`, `report`, `export` and `compare` on a large stored run.

The run is written through the real store, with made-up answers and scores. Each command then runs
as a user would run it, and the page is opened in Chromium if there is one.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from itertools import product
from multiprocessing import get_context
from pathlib import Path

MODELS, DATA_SETS = 2, 2
PERTURB = ["common8", "encoder_pgd", *(f"pgd:eps={levels}/255" for levels in (2, 4, 8, 16))]
STRATEGIES = ["direct", "jpeg"]
PROMPT = "What is written on sign number {}?\nAnswer the question using a single word or phrase."


def write_run(folder, records):
    import numpy as np

    from eyechart.core.metrics import Grade
    from eyechart.core.records import Record
    from eyechart.store.scores import Unscored
    from eyechart.store.writer import writing
    from eyechart.study.history import history_entry
    from eyechart.study.study import condition_of, resolve_study

    def model(images, prompt):
        return ""

    given = {"model": model, "data": "builtin", "perturb": PERTURB, "strategy": STRATEGIES}
    study = resolve_study(None, given)
    conditions = [condition_of(perturbation) for perturbation in study.perturbations]
    count = -(-records // (MODELS * DATA_SETS * len(conditions) * len(STRATEGIES)))
    random = np.random.default_rng(0)
    with writing(folder) as store:
        grid = store.grid
        grid.add_history(history_entry(study.as_written(), "eyechart run", {}))
        for data in range(DATA_SETS):
            data_id = grid.data(f"signs-{data}", None)
            samples = [
                *grid.samples(data_id, [*sample_entries(data, count)], lambda _: {}).values()
            ]
            scores = store.scores(data_id)
            scores.use_metric("exact", 100, "exact", False)
            scores.set_constant("key", "stop")
            scores.add_constant_scores((100.0 * (at % 9 == 0), s) for at, s in enumerate(samples))
            difficulty = random.random(count)
            pictures = {condition: write_pictures(store, random) for condition in conditions}
            for size, condition, chain in product(range(MODELS), conditions, study.strategies):
                facts = {"spec": f"model-{size}", "axes": {"size": f"{7 + 6 * size}B"}}
                place = (
                    grid.component("model", f"model-{size}", "", facts),
                    data_id,
                    grid.component("perturbation", condition.spec, ""),
                    grid.component("strategy", chain.spec, ""),
                )
                cell = grid.cell(place, "", condition.against and chain.spec, None, False)
                grid.condition(condition)
                harm = {"corruption": 0.06, "attack": 0.1}.get(condition.kind, 0)
                skill = (0.75 + 0.05 * size) * (1 - harm) ** (condition.level or 0)
                right = difficulty + random.normal(0, 0.1, count) < skill
                keys = [f"{cell:016x}{sample:016x}" for sample in samples]
                for at, key in enumerate(keys):
                    record = Record(prompt=PROMPT.format(at), distance=condition.budget)
                    record.answer = f"word {at}" if right[at] else "I cannot read the sign."
                    if at // 2 < len(pictures[condition]):
                        record.thumbnail, record.difference = pictures[condition][at // 2]
                    store.outputs.add("answers", key, record)
                grid.link((cell, sample, key) for sample, key in zip(samples, keys, strict=True))
                scores.add(
                    (Unscored(cell, sample, ""), Grade(100.0 * bool(is_right)))
                    for sample, is_right in zip(samples, right, strict=True)
                )
    cells = MODELS * DATA_SETS * len(conditions) * len(STRATEGIES)
    print(f"{cells * count:,} records: {cells} cells of {count:,} samples", flush=True)


def sample_entries(data, count):
    """Two questions on each image."""
    from eyechart.core.images import ImageBytes
    from eyechart.core.samples import DrawnSample, Sample

    for at in range(count):
        question, columns = PROMPT.format(at).splitlines()[0], {"topic": f"topic {at % 4}"}
        sample = Sample(str(at), ImageBytes("", b""), question, (f"word {at}",), columns=columns)
        yield DrawnSample(sample, at, (f"{data}-{at // 2}",), ((640, 480),), "", f"{data}-{at}")


def write_pictures(store, random):
    """A thumbnail and a difference per example: pure noise, which packs worse than any photo."""
    from eyechart.core.thumbnails import thumbnail
    from eyechart.engine.plan import EXAMPLE_IMAGES
    from eyechart.engine.units import image_path

    def written():
        path = image_path(random.bytes(16).hex(), ".jpg")
        store.add_file(path, thumbnail(random.integers(0, 256, (288, 384, 3), "uint8")))
        return path

    return [(written(), written()) for _ in range(EXAMPLE_IMAGES)]


def measure(*arguments):
    started = time.perf_counter()
    command = [sys.executable, "-m", "eyechart", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    assert status == 0, arguments
    shown = " ".join(word for word in arguments if isinstance(word, str))
    busy, peak = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    print(f"{shown:24}{seconds:6.1f} s, {busy:5.1f} s of CPU,{peak:5.2f} GB", flush=True)


def browse(path, chromium):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        actions = {
            "open the page": lambda: page.goto(path.as_uri()),
            "choose another model": lambda: page.select_option("#panel", index=3),
            "filter the samples": lambda: page.fill(".explorer:visible input", "number 1"),
        }
        for name, action in actions.items():
            started = time.perf_counter()
            action()
            page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            print(f"{name:24}{time.perf_counter() - started:6.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=500_000)
    parser.add_argument("--keep", type=Path, help="Write the run here, and leave it.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        run = (options.keep or Path(scratch, "run")).resolve()
        # In its own process: a child's peak memory starts at its parent's.
        writer = get_context("spawn").Process(target=write_run, args=(run, options.records))
        writer.start()
        writer.join()
        assert writer.exitcode == 0
        measure("table", run)
        measure("table", run, "--by", "topic")
        measure("compare", run, run)
        measure("export", run)
        measure("report", run)
        print(f"{'report.html':24}{(run / 'report.html').stat().st_size / 1e6:6.1f} MB")
        if chromium := shutil.which("chromium"):
            browse(run / "report.html", chromium)


if __name__ == "__main__":
    main()
