"""How often each metric agrees with the labels of tests/metrics/replies.jsonl, and how fast.

pip install --no-deps --target PEERS lmms-eval ms-vlmeval
python benchmarks/replies.py PEERS... [--half tuning] [--mistakes]
"""

import argparse
import json
import random
import sys
import time
from collections import Counter
from importlib import import_module
from pathlib import Path
from statistics import fmean
from string import ascii_uppercase
from types import ModuleType

from speed_setup import DATA

import eyechart
from eyechart.core.images import NO_IMAGE
from eyechart.core.samples import Sample
from eyechart.metrics import Anls, Contains, Exact
from eyechart.metrics.reading import is_right, read, reading_of

CORPUS = Path(__file__).resolve().parents[1] / "tests" / "metrics" / "replies.jsonl"
SETS = ["held_out", "tuning", "later", "independent", "independent_later"]
HOSTILE = [
    "a ", "A ", "A. ", "A, ", "1 ", "1,", "9", " ", "\n", "(", '"', "cat ", "cat or ", "not ",
    "no ", "one hundred ", "<think>", "<answer>", "\\boxed{", "answer: ", "1 May ", "red, ",
    "Xx Yy, ", "I cannot tell. ", "wait, ", "猫", "*", "_", "$", "1;", "\\text{",
    "one, ", "it is ", "I ", "A. x\nB. y\n", "12 ", "~~", "a1-", "it is a x in a cat ",
]  # fmt: skip


def sample_of(row):
    options = tuple(row.get("options", ()))
    return Sample("", NO_IMAGE, row["question"], tuple(row["references"]), options=options)


def ours(row):
    sample = sample_of(row)
    return is_right(sample, reading_of(sample, row["reply"], row["finish"] != "stop"))


def by_metric(metric):
    """Any score above 0 is credit."""
    return lambda row: metric.score_reply(sample_of(row), row["reply"]) > 0


def peer_readers(folders):
    """Their own functions. The packages' first lines import every model, so those are skipped."""
    for package in (
        "lmms_eval",
        "lmms_eval.api",
        "lmms_eval.tasks",
        "vlmeval",
        "vlmeval.smp",
        "vlmeval.utils",
    ):
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(Path(f, *package.split("."))) for f in folders]
    strip = import_module("lmms_eval.api.reasoning").strip_reasoning_tags
    extract = import_module("lmms_eval.tasks._task_utils.mcq_extract").extract_mcq_answer
    mmmu = import_module("lmms_eval.tasks._task_utils.mmmu_mcq_utils")
    can_infer = import_module("vlmeval.utils.matching_util").can_infer

    def reader(letter_in):
        def credits(row):
            options = dict(zip(ascii_uppercase, row["options"], strict=False))
            said = strip(row["reply"], [["<think>", "</think>"]])
            return options.get(letter_in(said, dict(options))) in row["references"]

        return credits

    return {
        "lmms-eval extract_mcq_answer": reader(lambda said, options: extract(said, list(options))),
        "lmms-eval, MMMU's": reader(
            lambda said, options: mmmu.parse_mmmu_multi_choice_response(
                said, list(options), options
            )
        ),
        "VLMEvalKit can_infer": reader(can_infer),
    }


def compare(title, rows, readers, shows_mistakes):
    others = sum(row["label"] != "right" for row in rows)
    real = sum(row["source"] != "scripted" for row in rows)
    print(f"\n{title}: {len(rows)} replies, {real} of them real and {others} not right")
    for name, credits in readers.items():
        random.seed(0)  # MMMU's reader guesses when it finds no option.
        mistakes = [row for row in rows if credits(row) != (row["label"] == "right")]
        credited = sum(row["label"] != "right" for row in mistakes)
        on_real = sum(row["source"] != "scripted" for row in mistakes)
        read.cache_clear()
        each = seconds(lambda credits=credits: [credits(row) for row in rows]) / len(rows)
        print(
            f"  {name:30} agrees on {1 - len(mistakes) / len(rows):6.1%}: "
            f"{len(mistakes):2} mistakes ({on_real} on real replies), "
            f"credits {credited} ({credited / others:.1%}) that are "
            f"not right; {each * 1e6:.0f} µs a reply"
        )
        if shows_mistakes and credits is ours:
            for row in mistakes:
                print(f"    {row['label']}: {row['reply']!r} for {row['references']}")


def seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def hostile_text():
    """Time that is linear in the length grows fourfold; quadratic time would grow sixteenfold."""
    values = ("cat", "1", "1 May 2020", "red", "no", "A", "left", "AB-123")
    times = {}
    for piece in HOSTILE:
        texts = (f"x {piece * (size // len(piece))}x" for size in (10_000, 40_000))
        times[piece] = [
            seconds(lambda t=t: read(t, values, lettered=True, broken_off=True)) for t in texts
        ]
    slowest = max(times, key=lambda piece: times[piece][1])
    growth = {piece: long / short for piece, (short, long) in times.items() if long > 0.02}
    steepest = max(growth, key=growth.get)
    print(f"\n{len(HOSTILE)} hostile texts of 10,000 and 40,000 characters")
    print(f"  slowest: {slowest!r} repeated, {times[slowest][1]:.2f} s")
    print(f"  steepest: {steepest!r} repeated, {growth[steepest]:.1f} times as long")


def captions():
    """What CIDEr and `content` make of good, padded and misplaced captions."""
    lines = (DATA / "metric_parity" / "captions_vinvl.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines]
    said, references = [row["prediction"] for row in rows], [row["references"] for row in rows]
    filler = " It is a lovely and rather detailed scene, with much else to notice as well."
    print(f"\n{len(said)} captions")
    for title, pair in {
        "the model's": (said, references),
        "with filler": ([caption + filler for caption in said], references),
        "a person's": ([one[0] for one in references], [one[1:] for one in references]),
        "of another image": (said[1:] + said[:1], references),
    }.items():
        scored = eyechart.score("cider", *pair)
        content, outcomes = fmean(scored.measures["content"]), dict(Counter(scored.outcomes))
        print(f"  {title:18} CIDEr {scored.value:5.1f}, content {content:4.1f}, {outcomes}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="+", help="folders that hold lmms_eval and vlmeval")
    parser.add_argument("--half", default="held_out", choices=SETS)
    parser.add_argument("--mistakes", action="store_true", help="list ours")
    given = parser.parse_args()
    rows = map(json.loads, CORPUS.read_text(encoding="utf-8").splitlines())
    rows = [row for row in rows if row["half"] == given.half and not row.get("knowledge")]
    plain = {metric.keyword: by_metric(metric) for metric in (Exact(), Contains(), Anls())}
    short = [row for row in rows if "options" not in row]
    compare("Short answers", short, {"match": ours, **plain}, given.mistakes)
    choices = [row for row in rows if "options" in row]
    readers = {"choice": ours, **peer_readers(given.peers)}
    compare("Multiple choice", choices, readers, given.mistakes)
    hostile_text()
    captions()


if __name__ == "__main__":
    main()
