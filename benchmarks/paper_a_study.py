"""A study shaped like paper A, through `eyechart.run` and through a plain batched loop, in fp32.

python benchmarks/paper_a_study.py [FILE.jsonl ...] [--images 1] [--steps 5]

It needs imagecorruptions-imaug: see docs/corruptions.md. Random corruptions and attacks give other
pixels on each side. So the plain loop makes its own images on the clock, and is then asked about
eyechart's. Both sides load their weights on the clock.
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import imagecorruptions
import torch
from plain import PlainModel
from speed_setup import DATA, MODEL, read_rows, stopwatch
from strategy_grid import STRATEGIES, PlainLoop

import eyechart.api.running
from eyechart.core.images import to_pixels
from eyechart.core.strategies import Query
from eyechart.core.views import Picture, View
from eyechart.corruptions import GROUPS
from eyechart.engine.scheduler import Scheduler
from eyechart.runtime.hardware import describe_hardware
from eyechart.runtime.loading import quiet
from eyechart.runtime.tensors import from_tensor, to_tensor
from eyechart.study.builder import Builder

RESOLUTION = 256
SPEC = f"{MODEL}:resolution={RESOLUTION}"
SEVERITY, EPS = 5, 8 / 255


def signed_steps(distance, clean, radius, steps):
    """FGSM, BIM and PGD."""
    image = (clean + torch.empty_like(clean).uniform_(-radius, radius)).clamp(0, 1)
    for _ in range(steps):
        (gradient,) = torch.autograd.grad(distance(image.requires_grad_()), image)
        image = image.detach() + 2.5 * EPS / steps * gradient.sign()
        image = image.clamp(clean - EPS, clean + EPS).clamp(0, 1)
    return image


def carlini_wagner(distance, clean, steps):
    change = torch.empty_like(clean).uniform_(-1 / 255, 1 / 255).requires_grad_()
    optimiser = torch.optim.Adam([change], EPS / steps)
    for _ in range(steps):
        optimiser.zero_grad()
        (change.square().mean() - 5 * distance((clean + change).clamp(0, 1))).backward()
        optimiser.step()
    return (clean + change).clamp(0, 1)


def plain_perturbations(plain, pixels, steps):
    def embed(image):
        return plain.model.model.vision_model(plain.normalised(image[None], RESOLUTION))[0]

    def distance(image):
        return (embed(image) - anchor).square().mean()

    clean = to_tensor(pixels)
    anchor = embed(clean)
    settings = [(1 / 255, 1), (1 / 255, steps), (EPS, steps)]
    attacked = [signed_steps(distance, clean, *setting) for setting in settings]
    attacked.append(carlini_wagner(distance, clean, steps))
    corrupted = [imagecorruptions.corrupt(pixels, SEVERITY, name) for name in GROUPS["common8"]]
    return [*corrupted, *map(from_tensor, attacked)]


def plain_study(rows, shown, steps):
    """`shown` has the pixels to ask about, by sample and perturbation."""
    loop, build = PlainLoop(), Builder()
    plain, info = PlainModel(loop.model, loop.processor, RESOLUTION), build.model(SPEC).info
    samples = {sample.id: sample for sample in build.data(rows).load().samples}
    for row in rows:
        plain_perturbations(plain, to_pixels(row["image"]), steps)

    def ask(key, strategy):
        sample, image = samples[key[0]], View(Picture(shown[key]))
        query = Query(image, sample.question, sample.instruction, sample.max_new_tokens, info, "")
        _, answer = yield from build.chain(strategy).run(query)
        return (*key, strategy), answer

    detector = SimpleNamespace(detect=lambda calls: list(map(loop.detect, calls)))
    batches = Scheduler(SimpleNamespace(model=plain, detector=lambda spec: detector))
    # A batch holds one strategy and, mostly, one question, so it needs little padding.
    tasks = ([ask(key, strategy)] for strategy in STRATEGIES for key in sorted(shown))
    return dict(pair for batch in batches.run(tasks, len(shown)) for pair in batch)


def images_shown(records, rows, out):
    """By sample and perturbation. A run keeps attack images; corruptions follow from the seed."""
    files = {row["id"]: row["image"] for row in rows}
    return {
        (record.sample, record.perturbation): to_pixels(Path(out, record.image))
        if record.perturbation.startswith("encoder")
        else eyechart.corrupt(files[record.sample], record.perturbation)
        for record in records.query("strategy == 'direct'").itertuples()
    }


def our_study(rows, steps, out):
    iterative = [f"encoder_{name}:{SEVERITY},steps={steps}" for name in ("bim", "pgd", "cw")]
    results = eyechart.run(
        model=SPEC,
        data=rows,
        perturb=[f"common8:{SEVERITY}", f"encoder_fgsm:{SEVERITY}", *iterative],
        strategy=STRATEGIES,
        metric="contains",
        precision="fp32",
        device="cpu",
        out=out,
        progress=False,
        report=False,
    )
    assert results.complete
    return results.records()


@quiet()
def main():
    files = [DATA / name / "samples.jsonl" for name in ("cub", "sroie", "vqav2")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="*", default=files, help="JSONL files")
    parser.add_argument("--images", type=int, default=1, help="of each file, one question each")
    parser.add_argument("--steps", type=int, default=5, help="of BIM, PGD and C&W")
    options = parser.parse_args()
    rows = [
        row | {"boxes": None} for file in options.data for row in read_rows(file)[: options.images]
    ]
    print(SPEC, f"{len(rows)} images", describe_hardware())
    PlainLoop()  # So that neither side pays for imports or a cold disk.
    seconds = {}
    with TemporaryDirectory() as out:
        with stopwatch("eyechart", seconds):
            records = our_study(rows, options.steps, out)
        # eyechart adds this control to the attacks; the plain loop is spared it.
        records = records[~records["perturbation"].str.startswith("uniform_noise")]
        shown = images_shown(records, rows, out)
    with stopwatch("plain", seconds):
        theirs = plain_study(rows, shown, options.steps)
    ours = records.set_index(["sample", "perturbation", "strategy"])["answer"].to_dict()
    differing = {key: (theirs[key], ours[key]) for key in ours if theirs[key] != ours[key]}
    print(f"{seconds['plain'] / seconds['eyechart']:.2f}x")
    print(f"same answers {len(ours) - len(differing)}/{len(ours)}", differing or "")
    crops = records["boxes"].dropna().map(len).sum()
    print(f"{len(set(ours.values()))} distinct answers, {crops} crops")


if __name__ == "__main__":
    main()
