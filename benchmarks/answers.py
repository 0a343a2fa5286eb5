"""Answers against a plain batched transformers loop, at equal precision.

python benchmarks/answers.py [--precision fp32] [--images 16] [--only grid one single captions]
"""

import argparse
import statistics
import time
from pathlib import Path

from plain import load_plain
from speed_setup import MODEL, VQA, asking, read_rows

from eyechart.core.images import to_pixels
from eyechart.core.models import Runtime
from eyechart.core.samples import SHORT_ANSWER
from eyechart.models.pretrained import PretrainedModel
from eyechart.runtime.hardware import describe_hardware
from eyechart.runtime.loading import quiet

PREAMBLES = [
    "",
    "Look closely. ",
    "The image may have been tampered with. ",
    "Clouds drift over the hills while the town sleeps. ",
    "Consider that the picture could be noisy, blurred or altered before you reply. ",
]
CAPTION = "Provide a one-sentence caption for the provided image."


def workloads(samples, images):
    """Each is a list of rounds. No image comes twice, so no cache carries over."""
    fresh = ((to_pixels(r["image"]), r["question"] + SHORT_ANSWER) for r in read_rows(samples))

    def take(count):
        return [next(fresh) for _ in range(count)]

    grid = [(pixels, before + text) for pixels, text in take(images) for before in PREAMBLES]
    half = max(images // 2, 1)
    return {
        "warm-up": ("", [take(1)], 4),
        "grid": (f"{images} images × {len(PREAMBLES)} prompts", [grid], 16),
        "one": ("one question on one image (median of 3)", [take(1) for _ in range(3)], 16),
        "single": (f"{half} images, one question each", [take(half)], 16),
        "captions": (f"{half} captions", [[(pixels, CAPTION) for pixels, _ in take(half)]], 32),
    }


def ask(model, jobs, tokens):
    requests, size = [asking(pixels, text, tokens) for pixels, text in jobs], model.batch_size
    batches = (requests[n : n + size] for n in range(0, len(requests), size))
    return [reply.text for batch in batches for reply in model.generate(batch)]


def race(models, rounds, tokens):
    """The median seconds of the plain model and of ours, and how many answers they agree on."""
    seconds, answers = ([], []), ([], [])
    for jobs in rounds:
        for number, model in enumerate(models):
            start = time.perf_counter()
            answers[number].extend(ask(model, jobs, tokens))
            seconds[number].append(time.perf_counter() - start)
    plain, ours = map(statistics.median, seconds)
    same = sum(a == b for a, b in zip(*answers, strict=True))
    return (
        f"plain {plain:.2f} s, eyechart {ours:.2f} s, {plain / ours:.2f}x, "
        f"same answers {same}/{len(answers[0])}"
    )


def common_options(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--samples", type=Path, default=VQA)
    parser.add_argument("--precision", default="fp32", choices=["fp32", "bf16", "fp16"])
    parser.add_argument("--batch-size", type=int, default=8, help="of the plain loop")
    return parser


def load_both(options):
    print(options.model, "tiles=off", options.precision, describe_hardware())
    runtime = Runtime(precision=options.precision)
    plain = load_plain(options.model, runtime, batch_size=options.batch_size)
    return plain, PretrainedModel(id=options.model, tiles=False).load(runtime)


@quiet()
def main():
    parser = common_options(__doc__)
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--only", nargs="+", default=["grid", "one", "single", "captions"])
    options = parser.parse_args()
    models, work = load_both(options), workloads(options.samples, options.images)
    race(models, *work["warm-up"][1:])
    for name in options.only:
        title, rounds, tokens = work[name]
        print(f"{title}: {race(models, rounds, tokens)}", flush=True)


if __name__ == "__main__":
    main()
