"""Runs many sequential tasks at once, and serves their calls in batches."""

import traceback
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from eyechart.core.calls import Call, Host, Steps
from eyechart.core.errors import EyechartError

T = TypeVar("T")


@dataclass
class _Waiting(Generic[T]):
    task: Steps[T]
    call: Call


class Scheduler:
    """A finished task's place goes to the next one, so batches stay full."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._shrunk: dict[Hashable, int] = {}
        self._in_flight: dict[Future[Any], Steps[Any]] = {}

    def run(self, bundles: Iterable[Iterable[Steps[T]]], width: int) -> Iterator[list[T]]:
        """Yield the results of the tasks that have finished, after each batch.

        About `width` tasks are under way at a time. Those of one bundle start together, so that
        they can share the work on their image. A failed call is raised inside its task.
        """
        try:
            yield from self._run(iter(bundles), width)
        finally:
            while self._in_flight:
                self._in_flight.popitem()[0].cancel()

    def _run(self, supply: Iterator[Iterable[Steps[T]]], width: int) -> Iterator[list[T]]:
        waiting: list[_Waiting[T]] = []
        while True:
            finished: list[T] = []
            room = width - len(self._in_flight)
            while (
                len(waiting) + len(finished) < room and (bundle := next(supply, None)) is not None
            ):
                for task in bundle:
                    _resume(task, None, waiting, finished)
            if finished:
                yield finished
            elif not waiting and not self._in_flight:
                return
            groups: dict[Hashable, list[_Waiting[T]]] = {}
            for entry in waiting:
                groups.setdefault(entry.call.group, []).append(entry)
            waiting = []
            for group in groups.values():
                yield from self._serve_group(group, waiting)
            if self._in_flight and not groups and not finished:
                yield from self._collect(waiting)

    def _collect(self, waiting: list[_Waiting[T]]) -> Iterator[list[T]]:
        """Wait for a server. Its answers come before a failure that ends the run."""
        done, _ = wait(self._in_flight, return_when=FIRST_COMPLETED)
        for future in sorted(done, key=lambda f: isinstance(_outcome(f), EyechartError)):
            finished: list[T] = []
            _resume(self._in_flight.pop(future), _outcome(future), waiting, finished)
            if finished:
                yield finished

    def _serve_group(
        self, group: list[_Waiting[T]], waiting: list[_Waiting[T]]
    ) -> Iterator[list[T]]:
        first = group[0].call
        while group:
            size = self._shrunk.get(first.group) or first.batch_size(self._host)
            # A small remainder rides along: it may share an image with the batch before it.
            if first.group not in self._shrunk and len(group) < size * 1.5:
                size = len(group)
            batch, group = group[:size], group[size:]
            finished: list[T] = []
            results = self._serve([entry.call for entry in batch])
            for entry, result in zip(batch, results, strict=True):
                if isinstance(result, Future):
                    self._in_flight[result] = entry.task
                else:
                    _resume(entry.task, result, waiting, finished)
            if finished:
                yield finished

    def _serve(self, calls: list[Call]) -> Sequence[Any]:
        """Split a batch that fails, until it fits in memory or the bad call stands alone."""
        try:
            return calls[0].serve(calls, self._host)
        except EyechartError:
            raise
        except Exception as error:
            traceback.clear_frames(error.__traceback__)  # They hold the batch's tensors.
            if len(calls) == 1:
                return [error]
            half = len(calls) // 2
            if _is_out_of_memory(error):
                self._shrunk[calls[0].group] = half
        return [*self._serve(calls[:half]), *self._serve(calls[half:])]


def _outcome(future: Future[Any]) -> Any:
    return future.exception() or future.result()


def _resume(task: Steps[T], result: Any, waiting: list[_Waiting[T]], finished: list[T]) -> None:
    try:
        call = task.throw(result) if isinstance(result, Exception) else task.send(result)
    except StopIteration as stop:
        finished.append(stop.value)
    else:
        waiting.append(_Waiting(task, call))


def _is_out_of_memory(error: Exception) -> bool:
    # On the CPU, torch raises a plain RuntimeError.
    text = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in text or "allocate memory" in text
