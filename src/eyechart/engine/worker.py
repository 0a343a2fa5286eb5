"""Holds a model and runs units on it. Every executor is made of these."""

import gc
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, cast

from eyechart.core.calls import Steps
from eyechart.core.errors import SampleError
from eyechart.core.images import ImageSource, Pixels, to_pixels
from eyechart.core.keys import digest
from eyechart.core.models import Detector, DetectorSpec, Differentiable, Model, Precision, Runtime
from eyechart.engine.checks import lacking
from eyechart.engine.scheduler import Scheduler
from eyechart.engine.units import Bench, Result, Stage, Unit

_MOST_UNITS_AHEAD = 16


class Worker:
    """On its own, it is the in-process executor."""

    def __init__(self) -> None:
        self._held: tuple[str, Runtime] | None = None
        self._model: Model | None = None
        self._detectors: dict[str, Detector] = {}
        self._scheduler = Scheduler(self)

    @property
    def model(self) -> Model:
        assert self._model is not None
        return self._model

    def detector(self, spec: DetectorSpec) -> Detector:
        assert self._held is not None
        if spec.spec not in self._detectors:
            self._detectors[spec.spec] = spec.load(self._held[1])
        return self._detectors[spec.spec]

    def inspect(self, runtime: Runtime) -> tuple[Precision, dict[str, str]]:
        from eyechart.runtime import hardware

        hardware.check_runtime(runtime)
        precision = runtime.precision or hardware.auto_precision(runtime.device)
        return precision, hardware.describe_hardware()

    def load(self, stage: Stage) -> int:
        """Have the stage's model ready, and return how many jobs it likes to have under way."""
        wanted = (stage.model.identity(), stage.runtime)
        if self._held != wanted:
            self.close()
            self._model, self._held = stage.model.load(stage.runtime), wanted
        for capability, purpose in stage.needs.items():
            if capability != "images" and (why := stage.model.lacking(self.model).get(capability)):
                raise lacking(stage.model, capability, purpose, why)
        if stage.takes_gradients:
            return cast(Differentiable, self.model).gradient_batch_size
        return self.model.batch_size

    def run(self, stage: Stage, units: Iterator[Unit[Any]]) -> Iterator[list[Result]]:
        width = self.load(stage)
        bench = Bench(stage, self.model, lru_cache(2)(_decode))
        with ThreadPoolExecutor(1, "eyechart-images") as pool:
            try:
                ahead = min(width, _MOST_UNITS_AHEAD)
                yield from self._scheduler.run(_prepared(units, bench, pool, ahead), width)
            finally:
                pool.shutdown(cancel_futures=True)

    def close(self) -> None:
        if self._model is not None:
            self._held, self._model, self._detectors = None, None, {}
            self._scheduler = Scheduler(self)
            gc.collect()  # Free the weights before the next model needs their memory.


def _prepared(
    units: Iterator[Unit[Any]], bench: Bench, pool: ThreadPoolExecutor, ahead: int
) -> Iterator[list[Steps[Result]]]:
    """Decode and corrupt the next images while the model works on these."""
    queue: deque[Future[list[Steps[Result]]]] = deque()
    for unit in units:
        queue.append(pool.submit(unit.tasks, bench))
        if len(queue) > ahead:
            yield queue.popleft().result()
    while queue:
        yield queue.popleft().result()


def _decode(image: ImageSource, key: str) -> Pixels:
    encoded = image.read()
    if digest(encoded) != key:
        raise SampleError(f"{image.name} changed while the study was running.")
    pixels = to_pixels(encoded, image.name)
    pixels.flags.writeable = False
    return pixels
