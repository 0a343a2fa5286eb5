"""Time each defect beside the nearest effects of Augraphy and Albumentations, on one thread.

    python benchmarks/defects.py PHOTO [--sizes 640x480 4000x3000]

docs/corruptions.md says how to install those packages.
"""

import argparse
import os
import random
import time

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

import albumentations as alb
import augraphy as aug
import cv2
import numba
import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from eyechart.core.images import to_pixels
from eyechart.corruptions.defects import DEFECTS

SEVERITY = 3
SECONDS, MOST_CALLS = 0.5, 30


def peers(side):
    """For each defect, Augraphy's nearest effects and Albumentations', set like severity 3."""
    return {
        "rotate": (
            [aug.Geometric(rotate_range=(30, 30))],
            [alb.Affine(rotate=(-30, -30), fit_output=True, p=1)],
        ),
        "perspective": ([], [alb.Perspective(keep_size=False, fit_output=True, p=1)]),
        "downscale": (
            [aug.Geometric(scale=(400 / side,) * 2)],
            [alb.LongestMaxSize(400, interpolation=cv2.INTER_AREA)],
        ),
        "cut_off": ([aug.Geometric(crop=(0.0, 0.0, 0.82, 1.0))], [alb.RandomCropFromBorders()]),
        "shadow": ([aug.ShadowCast()], [alb.RandomShadow(p=1)]),
        "glare": ([aug.ReflectedLight()], [alb.RandomSunFlare(src_radius=side // 4, p=1)]),
        "low_light": ([aug.LowLightNoise()], [alb.ISONoise(p=1)]),
        "occlusion": ([aug.BindingsAndFasteners()], [alb.CoarseDropout(p=1)]),
        "crumple": ([aug.Folding()], [alb.ElasticTransform(p=1)]),
        "photocopy": ([aug.BadPhotoCopy()], []),
        "screen": ([aug.Moire()], []),
        "chat_app": (
            [aug.Geometric(scale=(600 / side,) * 2), aug.Jpeg((40, 40))],
            [
                alb.LongestMaxSize(600, interpolation=cv2.INTER_AREA),
                alb.ImageCompression(quality_range=(40, 40), p=1),
            ],
        ),
    }


def milliseconds(effect, pixels):
    """The median processor time of as many calls as fit in half a second."""
    times = []
    while sum(times) < SECONDS and len(times) < MOST_CALLS:
        start = time.process_time()
        effect(pixels)
        times.append(time.process_time() - start)
    return 1000 * np.median(times)


def in_turn(effects):
    def apply(pixels):
        for effect in effects:
            is_albumentations = isinstance(effect, alb.BasicTransform)
            pixels = effect(image=pixels)["image"] if is_albumentations else effect(pixels)

    return apply


def measure(defect, pixels):
    """Our time, seeding included, then each peer's."""
    seeds, scale = iter(range(MOST_CALLS)), max(1, (pixels.size / 3) ** 0.5 / 640)
    ours = milliseconds(lambda image: defect.corrupt(image, next(seeds), scale), pixels)
    nearest = peers(max(pixels.shape))[defect.keyword]
    return ours, *(milliseconds(in_turn(own), pixels) if own else np.nan for own in nearest)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo")
    parser.add_argument("--sizes", nargs="+", default=["640x480", "4000x3000"])
    arguments = parser.parse_args()
    photo = Image.fromarray(to_pixels(arguments.photo))
    cv2.setNumThreads(1)
    numba.set_num_threads(1)
    threadpool_limits(1)
    random.seed(0)
    np.random.seed(0)
    defects = [defect(severity=SEVERITY) for defect in DEFECTS]
    for defect in defects:  # Keeps the peers' compilation out of the times.
        for effects in peers(640)[defect.keyword]:
            for _ in range(12 if defect.keyword == "photocopy" else 1):  # It has several kinds.
                in_turn(effects)(np.array(photo.resize((320, 240))))
    for size in arguments.sizes:
        pixels = np.array(photo.resize(tuple(map(int, size.split("x")))))
        print(f"\n{size + ', ms':14}{'eyechart':>10}{'Augraphy':>10}{'Albument.':>10}")
        rows = []
        for defect in defects:
            rows.append(measure(defect, pixels))
            print(f"{defect.keyword:14}" + "".join(f"{ms:10.2f}" for ms in rows[-1]), flush=True)
        ours, augraphy, albumentations = np.array(rows).T
        for title, theirs in {
            "Augraphy, else Albumentations": np.where(np.isnan(augraphy), albumentations, augraphy),
            "the faster of the two": np.fmin(augraphy, albumentations),
        }.items():
            print(
                f"Against {title}: {theirs.sum():.1f} / {ours.sum():.1f} ms = "
                f"{theirs.sum() / ours.sum():.1f}x in total, {min(theirs / ours):.2f}x at least"
            )


if __name__ == "__main__":
    main()
