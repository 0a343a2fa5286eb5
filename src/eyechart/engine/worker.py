"""Holds a model and runs units on it. Every executor is made of these."""

import gc
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, Protocol

from eyechart.core.calls import Steps
from eyechart.core.models import Detector, DetectorSpec, Precision, Runtime
from eyechart.engine.checks import lacking
from eyechart.engine.scheduler import Scheduler
from eyechart.engine.units import Result, Stage, Unit, decoded

Tasks = dict[str, Steps[Result]]

_MOST_UNITS_AHEAD = 16
_BYTES_AHEAD = 150_000_000
_BYTES_UNDER_WAY = 500_000_000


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
                bundles = _admitted(self._prepared(stage, units, pool, ahead), stage.note)
                allowance = None if stage.model.info.local else stage.settings.allowance
                yield from self._scheduler.run(bundles, width, allowance)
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
    ) -> Iterator[tuple[Tasks, int]]:
        """Decode and corrupt the next images while the model works on these."""
        queue: deque[tuple[Future[Tasks], int]] = deque()
        for unit in chain(units, [None]):
            if unit:
                queue.append((pool.submit(unit.tasks, stage, self.model), unit.memory(self.model)))
            while queue and (
                not unit or len(queue) > ahead or sum(size for _, size in queue) > _BYTES_AHEAD
            ):
                yield queue[0][0].result(), queue.popleft()[1]


def _admitted(
    prepared: Iterator[tuple[Tasks, int]], note: Callable[[Iterable[str]], None] | None
) -> Iterator[list[Steps[Result]]]:
    """Starts no more tasks than fit in memory, however many questions a large photo has."""
    under_way: dict[str, int] = {}

    def tracked(key: str, task: Steps[Result]) -> Steps[Result]:
        result = yield from task
        del under_way[key]
        return result

    for tasks, size in prepared:
        while tasks:
            room = (_BYTES_UNDER_WAY - sum(under_way.values())) // max(size, 1)
            keys = list(islice(tasks, max(room, not under_way)))
            under_way |= dict.fromkeys(keys, size)
            if keys and note:
                note(under_way)
            yield [tracked(key, tasks.pop(key)) for key in keys]
