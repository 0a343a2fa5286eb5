"""Runs many sequential tasks at once, and serves their calls in batches."""

import math
import traceback
from collections.abc import Hashable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from eyechart.core.calls import Call, Host, Request, Steps
from eyechart.core.errors import FAILURES, EyechartError
from eyechart.core.secrets import remember_variables

T = TypeVar("T")
Waiting: TypeAlias = list[tuple[Steps[T], Call]]

_GOOD_BATCHES_TO_GROW = 16
_REQUESTS_KEPT_FOR_A_TASK = 4


@dataclass
class Allowance:
    """How many requests a run may still send."""

    left: float = math.inf


class Scheduler:
    """A finished task's place goes to the next one, so batches stay full."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._shrunk: dict[Hashable, float] = {}
        """The batch size since memory ran out. Each batch that fits raises it a little."""
        self._allowance = Allowance()
        self._in_flight: dict[Future[Any], Steps[Any]] = {}

    def run(
        self,
        bundles: Iterable[Sequence[Steps[T]]],
        width: int,
        allowance: Allowance | None = None,
    ) -> Iterator[list[T]]:
        """Yield the results of the tasks that have finished, after each batch.

        About `width` tasks are under way at a time. Those of one bundle start together, so that
        they can share the work on their image; an empty one means "not yet". A failed call
        is raised inside its task.
        """
        self._allowance = allowance or Allowance()
        try:
            yield from self._run(iter(bundles), width)
        finally:
            while self._in_flight:
                self._in_flight.popitem()[0].cancel()
        if self._allowance.left < 0:
            raise EyechartError(
                "The run has sent as many requests as --max-requests allows. Their answers are "
                "kept, and the same command goes on from here."
            )

    def _run(self, supply: Iterator[Sequence[Steps[T]]], width: int) -> Iterator[list[T]]:
        waiting: Waiting[T] = []
        while True:
            finished: list[T] = []
            # Fewer start as the cap nears, since one that is stopped half way keeps nothing.
            most = min(width, 1 + self._allowance.left / _REQUESTS_KEPT_FOR_A_TASK)
            room = most - len(self._in_flight) if self._allowance.left >= 0 else 0
            while len(waiting) + len(finished) < room and (bundle := next(supply, None)):
                for task in bundle:
                    _resume(task, None, waiting, finished)
            if finished:
                yield finished
            elif not waiting and not self._in_flight:
                return
            groups: dict[Hashable, Waiting[T]] = {}
            for task, call in waiting:
                self._allowance.left -= isinstance(call, Request)
                if self._allowance.left >= 0:
                    groups.setdefault(call.group, []).append((task, call))
            waiting = []
            for group in groups.values():
                yield from self._serve_group(group, waiting)
            if self._in_flight and not groups and not finished:
                yield from self._collect(waiting)

    def _collect(self, waiting: Waiting[T]) -> Iterator[list[T]]:
        """Wait for a server. Its answers come before a failure that ends the run."""
        done, _ = wait(self._in_flight, return_when=FIRST_COMPLETED)
        for future in sorted(done, key=lambda f: isinstance(_outcome(f), EyechartError)):
            finished: list[T] = []
            _resume(self._in_flight.pop(future), _outcome(future), waiting, finished)
            if finished:
                yield finished

    def _serve_group(self, group: Waiting[T], waiting: Waiting[T]) -> Iterator[list[T]]:
        first = group[0][1]
        while group:
            size, most = first.batch_size(self._host), self._shrunk.get(first.group, math.inf)
            # A small remainder rides along: it may share an image with the batch before it.
            size = int(min(len(group) if len(group) < size * 1.5 else size, most))
            batch, group = group[:size], group[size:]
            finished: list[T] = []
            results = self._serve([call for _, call in batch])
            if self._shrunk.get(first.group) == most:
                self._shrunk[first.group] *= 2 ** (1 / _GOOD_BATCHES_TO_GROW)
            for (task, _), result in zip(batch, results, strict=True):
                if isinstance(result, Future):
                    self._in_flight[result] = task
                else:
                    _resume(task, result, waiting, finished)
            if finished:
                yield finished

    def _serve(self, calls: list[Call]) -> Sequence[Any]:
        """Split a batch that fails, until it fits in memory or the bad call stands alone."""
        try:
            return calls[0].serve(calls, self._host)
        except EyechartError:
            raise
        except FAILURES as error:
            remember_variables(error)
            traceback.clear_frames(error.__traceback__)  # They hold the batch's tensors.
            group, half = calls[0].group, len(calls) // 2
            if _is_out_of_memory(error):
                # One that does not fit alone was the cause, and not the size of its batch.
                self._shrunk[group] = half or math.inf
            if not half:
                return [error]
        return [*self._serve(calls[:half]), *self._serve(calls[half:])]


def _outcome(future: Future[Any]) -> Any:
    return future.exception() or future.result()


def _resume(task: Steps[T], result: Any, waiting: Waiting[T], finished: list[T]) -> None:
    try:
        call = task.throw(result) if isinstance(result, FAILURES) else task.send(result)
    except StopIteration as stop:
        finished.append(stop.value)
    else:
        waiting.append((task, call))


def _is_out_of_memory(error: BaseException) -> bool:
    # On the CPU, torch raises a plain RuntimeError.
    text = str(error).lower()
    return isinstance(error, MemoryError) or "out of memory" in text or "allocate memory" in text
