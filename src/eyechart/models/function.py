"""Any Python function as the model."""

import inspect
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from PIL import Image
from pydantic import Field

from eyechart.core.calls import Reply, Request
from eyechart.core.code_identity import code_identity
from eyechart.core.errors import FAILURES, InputError, SampleError, explain
from eyechart.core.keys import key_of
from eyechart.core.models import Model, ModelInfo, ModelSpec, Runtime

Answerer = Callable[..., str]

_FIRST_CALL_SECONDS = 3600
"""It may load weights."""
_LEAST_SECONDS = 120
_TIMES_THE_SLOWEST = 20


class FunctionModel(ModelSpec):
    """A function `f(images, prompt) -> str`, with a parameter `system` if it likes."""

    keyword = "function"
    is_named = False

    function: Answerer = Field(exclude=True)

    @property
    def head(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__).strip("<>")

    def describe(self) -> ModelInfo:
        fingerprint = key_of(self.label, code_identity(self.function))
        return ModelInfo(fingerprint, frozenset({"images"}), local=False)

    def load(self, runtime: Runtime) -> Model:
        return _Calling(self.function, runtime.timeout)


class _Calling:
    batch_size = 1

    def __init__(self, function: Answerer, timeout: float | None) -> None:
        self._function, self._timeout = function, timeout
        system = inspect.signature(function).parameters.get("system")
        self._takes_system = system is not None
        self._no_system = {"system": ""} if system and system.default is system.empty else {}
        self._slowest: float | None = None

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        return [self._ask(request) for request in requests]

    def _ask(self, request: Request) -> Reply:
        images = [Image.fromarray(view.pixels) for view in request.images]
        first, prompt, more = request.turns[0], request.text, self._no_system
        if request.final and first.role == "system":
            prompt = replace(request, turns=request.turns[1:]).text
            more = {"system": first.text} if self._takes_system else {}
            prompt = prompt if more else f"{first.text}\n\n{prompt}"
        started = time.monotonic()
        try:
            with _deadline(self._timeout or self._patience):
                answer: object = self._function(images, prompt, **more)
        except InputError as error:  # Of the function's own calls to eyechart, on this sample.
            raise SampleError(str(error)) from error
        except (*FAILURES, KeyboardInterrupt):
            raise
        except BaseException as error:  # Such as asyncio's CancelledError.
            raise SampleError(explain(error)) from error
        self._slowest = max(self._slowest or 0, time.monotonic() - started)
        if not isinstance(answer, str):
            raise SampleError(f"The model function must return a str, not {type(answer).__name__}.")
        return Reply(answer.strip())

    @property
    def _patience(self) -> float:
        if self._slowest is None:
            return _FIRST_CALL_SECONDS
        return max(_LEAST_SECONDS, _TIMES_THE_SLOWEST * self._slowest)


class _Late(BaseException):
    """No Exception, so that the function's own retry loop does not catch it."""


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """By a signal, so that the function stays on its own thread. Elsewhere, a hang is a crash."""
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(*_: object) -> None:
        raise _Late

    handler = signal.signal(signal.SIGALRM, interrupt)
    timer = signal.setitimer(signal.ITIMER_REAL, seconds, 1)
    try:
        yield
    except _Late:
        raise SampleError(
            f"The model function gave no answer within {seconds:g} s. --timeout sets that limit."
        ) from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
