"""Hands parcels of units to remote workers, and hands a dead worker's parcels out again."""

import logging
from collections import Counter, deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from queue import SimpleQueue
from typing import Any

import cloudpickle

from eyechart.core.errors import EyechartError, InputError, explain
from eyechart.core.models import Precision, Runtime
from eyechart.engine.units import Result, Stage, Unit
from eyechart.executors.remote import Fleet, RestartedError

_log = logging.getLogger(__name__)

Parcel = list[Unit]

_PARCEL_SECONDS = 0.5
"""Long enough to hide the cost of a call, and short enough to end a stage evenly."""
_MOST_UNITS = 256
_DEATHS_OF_A_JOB = 2
_DEATHS_ON_LOADING = 3


class Dispatcher:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet

    def inspect(self, runtime: Runtime) -> tuple[Precision, dict[str, str]]:
        workers = self._fleet.start(runtime)
        try:
            outcome = self._fleet.submit(0, "inspect", _packed(runtime)).result()
        except Exception as error:
            raise EyechartError(f"The workers did not start: {explain(error)}") from error
        if isinstance(outcome, Exception):
            raise outcome
        return outcome[0], {**outcome[1], "workers": str(workers)}

    def run(self, stage: Stage, units: Iterator[Unit]) -> Iterator[list[Result]]:
        return _StageRun(self._fleet, stage, units).results()

    def close(self) -> None:
        self._fleet.close()


@dataclass
class _Lane:
    """One life of one worker."""

    number: int
    failed_loads: int = 0
    width: int = 0
    """How many jobs it likes at once; 0 until its model is loaded."""
    seconds_per_job: float | None = None
    parcels: deque[tuple[Future[Any], Parcel]] = field(default_factory=deque)

    @property
    def parcel_size(self) -> int:
        if self.seconds_per_job is None:
            return self.width
        return max(self.width, int(_PARCEL_SECONDS / self.seconds_per_job))

    @property
    def has_room(self) -> bool:
        """A second parcel hides the round trip, which only matters if parcels are quick."""
        quick = self.seconds_per_job is not None and self.seconds_per_job * self.width < 2
        return self.width > 0 and len(self.parcels) < 1 + quick


class _StageRun:
    def __init__(self, fleet: Fleet, stage: Stage, units: Iterator[Unit]) -> None:
        self._fleet, self._units = fleet, units
        self._stage = _packed(replace(stage, note=None))
        self._events: SimpleQueue[tuple[_Lane, Future[Any]]] = SimpleQueue()
        self._again: deque[Parcel] = deque()
        self._deaths: Counter[str] = Counter()
        self._ready: list[Result] = []
        self._next = next(units, None)
        self._lanes = [_Lane(number) for number in range(fleet.start(stage.settings.runtime))]

    def results(self) -> Iterator[list[Result]]:
        for lane in self._lanes:
            self._submit(lane, "load", self._stage)
        while self._next or self._again or any(lane.parcels for lane in self._lanes):
            lane, future = self._events.get()
            if lane is self._lanes[lane.number]:
                self._settle(lane, future)
            # Workers get their next parcel before the driver turns to writing.
            for hungry in self._lanes if self._deaths else [self._lanes[lane.number]]:
                self._feed(hungry)
            if self._ready:
                ready, self._ready = self._ready, []
                yield ready

    def _submit(self, lane: _Lane, method: str, payload: bytes) -> Future[Any]:
        future = self._fleet.submit(lane.number, method, payload)
        future.add_done_callback(lambda done: self._events.put((lane, done)))
        return future

    def _feed(self, lane: _Lane) -> None:
        if self._again:
            # A retried job runs alone, so that a death can only be its own doing.
            if lane.width and not lane.parcels:
                self._send(lane, self._again.popleft())
                lane.seconds_per_job = None  # Leaves no room until it is back.
            return
        while lane.has_room and (parcel := self._take(lane.parcel_size)):
            self._send(lane, parcel)

    def _send(self, lane: _Lane, parcel: Parcel) -> None:
        lane.parcels.append((self._submit(lane, "work", _packed(parcel)), parcel))

    def _take(self, jobs: int) -> Parcel:
        parcel: Parcel = []
        while self._next and jobs > 0 and len(parcel) < _MOST_UNITS:
            unit, self._next = self._next, next(self._units, None)
            try:
                parcel.append(unit if self._fleet.shares_files else unit.portable())
                jobs -= len(unit.jobs)
            except InputError as error:
                self._ready += unit.failed(str(error))
        return parcel

    def _settle(self, lane: _Lane, future: Future[Any]) -> None:
        outcome = future.exception() or future.result()
        if isinstance(outcome, EyechartError):
            raise outcome
        if isinstance(outcome, BaseException):
            self._replace(lane, blame=not isinstance(outcome, RestartedError))
        elif not lane.width:
            lane.width, lane.failed_loads = outcome, 0
        else:
            results, seconds = outcome
            lane.parcels = deque(entry for entry in lane.parcels if entry[0] is not future)
            lane.seconds_per_job = max(seconds / len(results), 1e-6)
            self._ready += results

    def _replace(self, lane: _Lane, blame: bool) -> None:
        failed_loads = lane.failed_loads + (not lane.width)
        if failed_loads >= _DEATHS_ON_LOADING:
            raise EyechartError(
                "A worker keeps dying while it loads the model, most likely for lack of memory. "
                "Use fewer workers; the same command then resumes."
            )
        _log.warning("Worker %d died. Its work will be done again.", lane.number + 1)
        for _, parcel in lane.parcels:
            self._retry(parcel, blame and len(lane.parcels) == 1)
        self._fleet.revive(lane.number)
        self._lanes[lane.number] = _Lane(lane.number, failed_loads)
        self._submit(self._lanes[lane.number], "load", self._stage)

    def _retry(self, parcel: Parcel, was_alone: bool) -> None:
        singles = [replace(unit, jobs=[job]) for unit in parcel for job in unit.jobs]
        for single in singles:
            key = single.jobs[0].key
            self._deaths[key] += was_alone and len(singles) == 1
            if self._deaths[key] >= _DEATHS_OF_A_JOB:
                self._ready += single.failed("This sample killed its worker every time.")
            else:
                self._again.append([single])


def _packed(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise InputError(
            f"Cannot send the study to the workers ({explain(error)}). A model function or "
            "plug-in must not hold open files, locks or clients: make them on first use."
        ) from error
