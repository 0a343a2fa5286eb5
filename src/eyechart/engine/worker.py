"""Holds a model and runs units on it. Every executor is made of these."""

import gc
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Protocol

from eyechart.core.calls import Steps
from eyechart.core.models import Detector, DetectorSpec, Precision, Runtime
from eyechart.engine.checks import lacking
from eyechart.engine.scheduler import Scheduler
from eyechart.engine.units import Result, Stage, Unit, decoded

_MOST_UNITS_AHEAD = 16


class Executor(Protocol):
    """Runs units somewhere: here, on a pool of processes, or on a cluster."""

    def inspect(self, runtime: Runtime) -> tuple[Precision, dict[str, str]]:
        """The precision that `runtime` comes to on the workers, and their hardware.

        Raises InputError if they cannot run it.
        """

    def run(self, stage: Stage, units: Iterator[Unit]) -> Iterator[list[Result]]:
        """Results in any order. `units` is read only on the calling thread, and lazily."""

    def close(self) -> None: ...


class Worker:
    """On its own, it is the in-process executor."""

    def __init__(self) -> None:
        self._held: tuple[str, Runtime] | None = None
        self.model: Any = None
        self._detectors: dict[str, Detector] = {}
        self._scheduler = Scheduler(self)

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
        wanted = (stage.model.identity(), stage.settings.runtime)
        if self._held != wanted:
            self.close()
            self.model, self._held = stage.model.load(stage.settings.runtime), wanted
        for capability, purpose in stage.needs.items():
            is_doubted = capability not in ("images", "answers")
            if is_doubted and (why := stage.model.lacking(self.model).get(capability)):
                raise lacking(stage.model, capability, purpose, why)
        takes_gradients = stage.crafts and stage.needs.keys() & {"gradients", "embeddings"}
        return int(self.model.gradient_batch_size if takes_gradients else self.model.batch_size)

    def run(self, stage: Stage, units: Iterator[Unit]) -> Iterator[list[Result]]:
        width = self.load(stage)
        with ThreadPoolExecutor(1, "eyechart-images") as pool:
            try:
                ahead = min(width, _MOST_UNITS_AHEAD)
                yield from self._scheduler.run(self._prepared(stage, units, pool, ahead), width)
            finally:
                pool.shutdown(cancel_futures=True)

    def close(self) -> None:
        decoded.cache_clear()
        if self.model is not None:
            self._held, self.model, self._detectors = None, None, {}
            self._scheduler = Scheduler(self)
            gc.collect()  # Free the weights before the next model needs their memory.

    def _prepared(
        self, stage: Stage, units: Iterator[Unit], pool: ThreadPoolExecutor, ahead: int
    ) -> Iterator[Iterable[Steps[Result]]]:
        """Decode and corrupt the next images while the model works on these."""
        queue: deque[Future[dict[str, Steps[Result]]]] = deque()
        for unit in units:
            queue.append(pool.submit(unit.tasks, stage, self.model))
            if len(queue) > ahead:
                yield queue.popleft().result().values()
        while queue:
            yield queue.popleft().result().values()
