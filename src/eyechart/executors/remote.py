"""The worker's end of an executor, and what the driver needs of a pool or a cluster."""

import pickle
import time
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, Protocol

from eyechart.core.errors import EyechartError, explain
from eyechart.core.models import Runtime
from eyechart.engine.units import Stage
from eyechart.engine.worker import Worker


class RestartedError(Exception):
    """The worker got work for a stage that it lost when it was restarted."""


class RemoteWorker:
    def __init__(self, number: int) -> None:
        self._number = number
        self._worker = Worker()
        self._stage: Stage | None = None

    def call(self, method: str, payload: bytes) -> Any:
        """Our errors are returned and not raised, so that Ray does not wrap them in its own."""
        methods: Any = {"inspect": self._worker.inspect, "load": self._load, "work": self._work}
        try:
            return methods[method](pickle.loads(payload))
        except (EyechartError, RestartedError) as error:
            return error
        except ModuleNotFoundError as error:
            return EyechartError(
                f"A worker cannot import '{error.name}'. Install it on every machine, or define "
                "your function in the main script or a --plugin file."
            )
        except Exception as error:
            return EyechartError(f"A worker failed: {explain(error)}")

    def _load(self, stage: Stage) -> int:
        if stage.model.info.local:
            self._worker.inspect(stage.settings.runtime)  # Machines of one cluster can differ.
            runtime = self._on_own_gpu(stage.settings.runtime)
            stage = replace(stage, settings=replace(stage.settings, runtime=runtime))
        self._stage = stage
        return self._worker.load(stage)

    def _work(self, units: list[Any]) -> object:
        if self._stage is None:
            raise RestartedError
        started = time.perf_counter()
        results = [one for batch in self._worker.run(self._stage, iter(units)) for one in batch]
        return results, time.perf_counter() - started

    def _on_own_gpu(self, runtime: Runtime) -> Runtime:
        import torch

        if runtime.device not in (None, "cuda") or not (gpus := torch.cuda.device_count()):
            return runtime
        return replace(runtime, device=f"cuda:{self._number % gpus}")


class Fleet(Protocol):
    """Numbered RemoteWorkers, each of which runs its calls in order."""

    shares_files: bool

    def start(self, runtime: Runtime) -> int:
        """Start the workers if they are not running, and return how many there are."""

    def submit(self, worker: int, method: str, payload: bytes) -> Future[Any]:
        """The future fails only if the worker dies."""

    def revive(self, worker: int) -> None: ...

    def close(self) -> None: ...
