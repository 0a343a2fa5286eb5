from contextlib import suppress
from dataclasses import dataclass, field

import pytest
from support.driving import drive

from eyechart.core.calls import Reply, Request, Turn
from eyechart.core.errors import EyechartError


@dataclass
class Echo:
    batch_size: int = 4
    memory: int = 99
    batches: list = field(default_factory=list)

    def generate(self, requests):
        if len(requests) > self.memory:
            raise RuntimeError("CUDA out of memory.")
        texts = [request.text for request in requests]
        if "bad" in texts:
            raise ValueError("cannot")
        if "fatal" in texts:
            raise EyechartError("the key was rejected")
        self.batches.append(len(requests))
        return [Reply(text) for text in texts]


def ask(text, times=1):
    try:
        for _ in range(times):
            reply = yield Request((Turn("user", text),), 1)
    except (ValueError, RuntimeError) as error:
        return type(error).__name__
    return reply.text


def test_finished_places_are_refilled():
    model = Echo()
    tasks = [ask("long", 10), *(ask(str(number)) for number in range(30))]
    assert drive(model, tasks, width=4) == ["long", *map(str, range(30))]
    assert model.batches == [4] * 10


def test_out_of_memory_shrinks_the_batch():
    model = Echo(batch_size=8, memory=2)
    assert drive(model, [ask(str(n)) for n in range(24)]) == [*map(str, range(24))]
    assert model.batches == [2] * 12


def test_the_batch_size_recovers_after_one_sample_that_does_not_fit():
    class Picky(Echo):
        def generate(self, requests):
            if any(request.text == "huge" for request in requests):
                raise MemoryError
            return super().generate(requests)

    def ask_or_fail(text):
        with suppress(MemoryError):
            return (yield from ask(text))

    model = Picky(batch_size=16)
    answers = drive(model, [ask_or_fail("huge" if n == 20 else "a") for n in range(5000)], 16)
    assert answers.count("a") == 4999
    assert len(model.batches) < 5000 / 16 + 6


def test_the_batch_size_recovers_when_memory_comes_free():
    model = Echo(batch_size=8, memory=1)

    def freeing():
        yield from ask("a")
        model.memory = 99

    drive(model, [freeing(), *(ask("b") for _ in range(400))])
    assert model.batches[0] == 1 and model.batches[-2] == 8


def test_out_of_memory_on_one_request_fails_that_request():
    assert drive(Echo(memory=0), [ask("a"), ask("b")]) == ["RuntimeError"] * 2


def test_a_bad_request_fails_alone():
    assert drive(Echo(), map(ask, ["a", "bad", "c", "d"])) == ["a", "ValueError", "c", "d"]


def test_a_fatal_error_stops_everything():
    with pytest.raises(EyechartError, match="rejected"):
        drive(Echo(), map(ask, ["a", "fatal"]))
