"""Images for the tests of corruptions."""

import numpy as np

from eyechart.core.perturbations import Context
from eyechart.core.samples import Sample
from eyechart.corruptions import BUILTIN

TRANSFORMS = {one.keyword: one for one in BUILTIN}


def scene(height, width, seed=0):
    """Coloured blocks under fine grain. Read-only, as a shared clean image may be."""
    random = np.random.default_rng(seed)
    blocks = random.integers(0, 224, (height // 7 + 1, width // 7 + 1, 3), np.uint8)
    pixels = blocks.repeat(7, 0).repeat(7, 1)[:height, :width]
    pixels = pixels + random.integers(0, 33, pixels.shape, np.uint8)
    pixels.flags.writeable = False
    return pixels


def corrupted(name, pixels, severity, seed=0):
    return applied(TRANSFORMS[name](severity=severity), pixels, seed)


def applied(perturbation, pixels, seed):
    return perturbation.run_alone(Sample("", pixels, ""), Context(seed)).image


def gaps(first, second):
    return np.abs(first.astype(np.int16) - second)
