"""Images that show what a score, or a drop in it, is worth."""

import numpy as np
from pydantic import Field

from eyechart.core.images import Pixels
from eyechart.core.perturbations import Context, Perturbation
from eyechart.core.samples import Sample
from eyechart.core.threats import L2, Budget, Linf
from eyechart.corruptions.tiles import Array, Tile, render


class _Control(Perturbation):
    kind = "control"
    scope = "image"


class Blank(_Control):
    """A grey image of the same size: how much of a score needs the image."""

    keyword = "blank"

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        return sample.with_images(np.full_like(image, 128) for image in sample.images)


class Repeat(_Control):
    """The clean image, asked about a second time: how far a model agrees with itself."""

    keyword = "repeat"

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        return sample


class UniformNoise(_Control):
    """Random noise within an attack's budget: how much of a drop needs the attack."""

    keyword = "uniform_noise"
    main = "eps"
    main_is_bare = False

    eps: Budget = Field(default=8 / 255, description="The most that a value changes, like 8/255.")

    @property
    def threat(self) -> Linf:
        return Linf(self.eps)

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        return sample.with_images(self._noisy(image, context.seed) for image in sample.images)

    def _noisy(self, pixels: Pixels, seed: int) -> Pixels:
        random, reach = self.random(seed, pixels), self.threat.budget

        def levels(tile: Tile) -> Array:
            noise: Array = random.integers(-reach, reach + 1, pixels[tile].shape, np.int16)
            noise += pixels[tile]
            return noise

        return render(pixels.shape, levels)


class L2Noise(_Control):
    """Random noise as long as an L2 attack's budget."""

    keyword = "l2_noise"
    main = "eps"
    main_is_bare = False

    eps: float = Field(default=0.5, gt=0, le=1e5, description="Over pixel values from 0 to 1.")

    @property
    def threat(self) -> L2:
        return L2(self.eps)

    def apply(self, sample: Sample[Pixels], context: Context) -> Sample[Pixels]:
        clean = np.concatenate(sample.images, axis=None, dtype=np.float32) / 255
        noise = self.random(context.seed, sample.image).standard_normal(len(clean), np.float32)
        noisy = self.threat.on_levels(clean, clean + noise * (self.eps / np.linalg.norm(noise)))
        ends = np.cumsum([image.size for image in sample.images])
        parts = np.split((noisy * 255).round().astype(np.uint8), ends)
        return sample.with_images(parts[at].reshape(i.shape) for at, i in enumerate(sample.images))
