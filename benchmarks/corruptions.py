"""Time the corruptions against imagecorruptions-imaug on one thread, and check that they agree.

    python benchmarks/corruptions.py PHOTO [--sizes 224x224 640x480 2000x1500]

Both sides use ImageNet-C's definition in pixels.
docs/corruptions.md says how to install that package.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import imagecorruptions
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from eyechart.core.images import Pixels, to_pixels
from eyechart.corruptions import BUILTIN, GROUPS
from eyechart.corruptions.base import Corruption, RandomCorruption

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.imagenet_c import reference

CLASSES = {one.keyword: one for one in BUILTIN}
MIN_DRAWS = 12
PEER_PIXELS = 1_000_000
"""The peer is called until it has seen this many pixels: once for a large image."""


def timed(call: Callable[[], Pixels]) -> tuple[float, Pixels]:
    start = time.perf_counter()
    image = call()
    return (time.perf_counter() - start) * 1000, image


def summary(image: Pixels, clean: Pixels) -> list[float]:
    """In levels: the mean, the distance from the clean image, and the roughness."""
    roughness = cv2.absdiff(image[1:], image[:-1])
    return [np.mean(cv2.mean(part)[:3]) for part in (image, cv2.absdiff(image, clean), roughness)]


def agreement(
    corruption: Corruption, clean: Pixels, ours: list[Pixels], theirs: list[Pixels]
) -> tuple[float, bool]:
    """The gap in levels, and whether it is small enough."""
    if corruption.keyword == "elastic_transform":  # The peer has another transform by this name.
        theirs = [
            reference(corruption.keyword, clean, corruption.severity, corruption.random(0, clean))
        ]
    elif isinstance(corruption, RandomCorruption):
        a, b = (np.array([summary(image, clean) for image in side]) for side in (ours, theirs))
        gaps = abs(a.mean(axis=0) - b.mean(axis=0))
        pooled = (a.var(axis=0) * len(a) + b.var(axis=0) * len(b)) / (len(a) + len(b) - 2)
        errors = np.sqrt(pooled * (1 / len(a) + 1 / len(b)))
        return gaps.max(), bool((gaps <= 4 * errors + 0.25).all())
    gap = cv2.absdiff(ours[0], theirs[0]).mean()
    return gap, gap <= 1


def measure(corruption: Corruption, clean: Pixels) -> tuple[float, float, float, bool]:
    """The peer's time and ours in ms, then the agreement. Our time includes seeding."""
    calls = -(-PEER_PIXELS // clean[..., 0].size)
    peer = partial(imagecorruptions.corrupt, clean, corruption.severity, corruption.keyword)
    their_times, theirs = zip(*(timed(peer) for _ in range(calls)), strict=True)
    seeds = range(max(calls, MIN_DRAWS if isinstance(corruption, RandomCorruption) else 3))
    our_times, ours = zip(
        *(timed(partial(corruption.corrupt, clean, seed, 1)) for seed in seeds), strict=True
    )
    gap, agrees = agreement(corruption, clean, list(ours), list(theirs))
    return statistics.median(their_times), statistics.median(our_times), gap, agrees


def timing(name: str, peer: float, ours: float) -> str:
    return f"{name:18}{peer:9.1f}{ours:9.1f}{peer / ours:7.1f}"


def report(clean: Pixels) -> None:
    print(f"\n{clean.shape[1]}×{clean.shape[0]}, ms an image, mean of five severities")
    print(f"{'':18}{'peer':>9}{'eyechart':>9}{'ratio':>7}{'lowest':>7}{'gap':>7}  agrees")
    times = {}
    for name in GROUPS["imagenet_c"]:
        rows = np.array(
            [measure(CLASSES[name](severity=severity), clean) for severity in range(1, 6)]
        )
        peer, ours = times[name] = rows[:, :2].mean(axis=0)
        lowest, gap, agrees = min(rows[:, 0] / rows[:, 1]), rows[:, 2].max(), rows[:, 3].all()
        check = f"{lowest:7.1f}{gap:7.2f}  {'yes' if agrees else 'NO'}"
        print(timing(name, peer, ours) + check, flush=True)
    for group in ("common8", "imagenet_c"):
        print(timing(group, *sum(times[name] for name in GROUPS[group])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--sizes", nargs="+", default=["224x224", "640x480", "2000x1500"])
    arguments = parser.parse_args()
    photo = Image.fromarray(to_pixels(arguments.photo))
    cv2.setNumThreads(1)
    threadpool_limits(1)
    np.random.seed(0)
    for name in GROUPS["imagenet_c"]:  # Keeps the peer's compilation out of the times.
        imagecorruptions.corrupt(np.array(photo.resize((64, 64))), 1, name)
    for size in arguments.sizes:
        width, height = map(int, size.split("x"))
        report(np.array(photo.resize((width, height))))


if __name__ == "__main__":
    main()
