import signal
import threading
import time

import numpy as np
import pytest
from support.colours import Spy, read_colour, run, write_colours
from support.mock_server import HANG_UP, MockServer, Response, completion, failure

import eyechart
from eyechart.core.calls import Reply, Request, Turn
from eyechart.core.errors import EyechartError, InputError, SampleError
from eyechart.core.images import to_pixels
from eyechart.core.models import Runtime
from eyechart.core.views import Picture, View
from eyechart.models.served import wire
from eyechart.study.builder import Builder


def reads_colours(received):
    return read_colour(received.images, received.text)


def generate(model, requests):
    futures = model.generate(requests)
    try:
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def question(text="Hello?", *images):
    return Request((Turn("user", text, images),), 16)


def load(server, options=""):
    return Builder().model(server.spec + options).load(Runtime())


def ask(answer, options=""):
    """The outcome of one request, and how many attempts the server saw."""
    with MockServer(answer) as server:
        [outcome] = generate(load(server, options), [question()])
    return outcome, len(server.received)


def test_a_server_gets_the_same_pixels_and_prompts_as_a_local_model(colours, tmp_path):
    local = Spy()
    run(model=local, data=colours, perturb="gaussian_noise:3", out=tmp_path / "local")
    with MockServer(reads_colours) as server:
        results = run(model=server.spec, data=colours, perturb="gaussian_noise:3", out=tmp_path)
    sent = sorted((r.images[0].tobytes(), r.text) for r in server.received)
    assert sent == sorted((images[0].tobytes(), prompt) for images, prompt in local.asked)
    assert len(set(sent)) == 24
    assert {r.images[0].format for r in server.received} == {"PNG"}
    assert {r.path for r in server.received} == {"/v1/chat/completions"}
    clean = results.records().query("perturbation == 'clean'")
    assert list(clean.score) == [100] * 12
    assert (clean.input_tokens.sum(), clean.output_tokens.sum()) == (12 * 70, 12 * 3)


def test_a_conversation_keeps_its_roles_and_each_image_is_encoded_once(monkeypatch):
    encoded = []
    monkeypatch.setattr(wire, "to_png", lambda p, real=wire.to_png: encoded.append(p) or real(p))
    full = View(Picture(np.zeros((8, 6, 3), np.uint8)))
    crop = View(Picture(np.ones((4, 4, 3), np.uint8)))
    turns = (Turn("user", "Where?", (full,)), Turn("assistant", "[0]"), Turn("user", "?", (crop,)))
    with MockServer() as server:
        generate(load(server, ",detail=low"), [Request(turns, 7)] * 5)
    body = server.received[0].body
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "user"]
    assert [part["type"] for part in body["messages"][0]["content"]] == ["image_url", "text"]
    assert body["messages"][0]["content"][0]["image_url"]["detail"] == "low"
    assert (body["model"], body["temperature"], body["max_tokens"]) == ("mock", 0, 7)
    assert [image.size for image in server.received[0].images] == [(6, 8), (4, 4)]
    assert len(encoded) == 2


def test_a_reasoning_model_gets_room_to_think_and_no_temperature():
    with MockServer() as server:
        generate(load(server, ",reasoning_tokens=100"), [question()])
    body = server.received[0].body
    assert body["max_completion_tokens"] == 116
    assert not {"temperature", "max_tokens"} & set(body)


@pytest.mark.parametrize(
    ("content", "options", "answer"),
    [
        ("<think>Red or blue?</think>\n\nRed", "", "Red"),
        ("<think>Red or", "", ""),
        ("Red or blue?\n</think>\n\nRed", ",reasoning_tokens=100", "Red"),
        ("Red", ",reasoning_tokens=100", "Red"),
        ("It says </think> twice", "", "It says </think> twice"),
    ],
)
def test_thoughts_are_no_part_of_the_answer(content, options, answer):
    assert ask(lambda _: content, options)[0].text == answer


def test_requests_overlap_up_to_the_limit_and_replies_keep_their_order():
    together, places = threading.Barrier(8, timeout=10), threading.BoundedSemaphore(8)

    def echo(received):
        if not places.acquire(blocking=False):
            return "too many"
        together.wait()
        places.release()
        return received.text

    with MockServer(echo) as server:
        replies = generate(load(server, ",concurrency=8"), [question(str(n)) for n in range(24)])
    assert [reply.text for reply in replies] == [str(n) for n in range(24)]


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (completion(""), ""),
        (completion(None, "content_filter"), ""),
        (completion(None, refusal="I cannot help."), "I cannot help."),
        (completion(" It is a\n", "length"), "It is a"),
        (Response({"choices": [{"message": {"content": "no usage"}}]}), "no usage"),
    ],
)
def test_an_empty_refused_or_cut_reply_is_an_answer(response, text):
    assert ask(lambda _: response)[0].text == text


def test_a_model_that_thinks_past_its_limit_draws_a_warning(caplog):
    assert ask(lambda _: completion(None, "length"))[0].text == ""
    assert "reasoning_tokens" in caplog.text


@pytest.mark.parametrize(
    "body",
    [
        b"<html>Welcome</html>",
        b"",
        [],
        {"choices": []},
        {"choices": [{"text": "old API"}]},
        {"choices": [{"message": {}}]},
        {"choices": [{"message": {"content": 7}}]},
        {"error": {"message": "overloaded"}},
        completion("half", "abort").body,
    ],
)
def test_a_malformed_reply_is_an_error(body):
    outcome, attempts = ask(lambda _: Response(body))
    assert isinstance(outcome, SampleError)
    assert attempts == 1


@pytest.mark.parametrize(
    ("status", "attempts"), [(408, 3), (409, 3), (429, 3), (500, 3), (503, 3), (400, 1), (413, 1)]
)
def test_only_passing_failures_are_retried(status, attempts):
    outcome, seen = ask(lambda _: failure(status, "why"))
    assert isinstance(outcome, SampleError)
    assert f"HTTP {status}: why" in str(outcome)
    assert seen == attempts


def test_a_retry_waits_as_long_as_the_server_asks():
    responses, times = [failure(429, headers={"retry-after": "0.7"}), "yes"], []
    outcome, _ = ask(lambda _: times.append(time.monotonic()) or responses.pop(0))
    assert outcome == Reply("yes", 70, 3)
    assert times[1] - times[0] >= 0.7


def test_a_silent_server_and_a_broken_connection_are_errors():
    assert "timed out" in str(ask(lambda _: time.sleep(3) or "late", ",timeout=0.5,retries=0")[0])
    assert "broke" in str(ask(lambda _: HANG_UP, ",retries=0")[0])


def test_failed_requests_are_error_records_and_only_they_are_asked_again(colours, tmp_path):
    def no_blue(received):
        return failure(500) if reads_colours(received) == "blue" else reads_colours(received)

    with MockServer(no_blue) as server:
        [row] = run(model=server.spec, data=colours, out=tmp_path).table().itertuples()
        assert (row.n, row.errors, row.score) == (8, 4, 100)
        server.answer, server.received = reads_colours, []
        faster = server.spec + ",concurrency=2,timeout=9"
        [row] = run(model=faster, data=colours, out=tmp_path).table().itertuples()
    assert (row.n, row.errors, len(server.received)) == (12, 0, 4)


@pytest.mark.parametrize(
    ("response", "advice", "most"),
    [
        (failure(401), "needs a key", 4),
        (failure(404, "no such model"), "Check the name 'mock'", 4),
        (failure(429, code="insufficient_quota"), "credit", 12),
        (failure(400, code="unsupported_value", param="temperature"), "reasoning_tokens", 4),
        (failure(400, "This model takes no images."), "takes no images", 70),
    ],
)
def test_a_run_that_can_only_fail_stops_early(response, advice, most, tmp_path):
    data = write_colours(tmp_path, 120)
    with MockServer(lambda _: response) as server, pytest.raises(EyechartError, match=advice):
        run(model=server.spec + ",concurrency=4", data=data, out=tmp_path / "run")
    assert len(server.received) <= most


def test_many_refused_samples_do_not_stop_a_working_server():
    with MockServer(lambda r: failure(400) if r.text == "bad" else "fine") as server:
        outcomes = generate(load(server), [question("bad")] * 70 + [question()])
    assert [type(outcome) for outcome in outcomes] == [SampleError] * 70 + [Reply]


def test_a_server_that_is_down_stops_the_run(colours, tmp_path):
    with MockServer() as server:
        pass
    with pytest.raises(EyechartError, match="Cannot reach"):
        run(model=server.spec + ",retries=0", data=colours, out=tmp_path)


def test_answers_before_a_fatal_failure_are_kept(colours, tmp_path):
    def runs_dry(received):
        return failure(402) if len(server.received) > 5 else reads_colours(received)

    with MockServer(runs_dry) as server, pytest.raises(EyechartError, match="credit"):
        run(model=server.spec + ",concurrency=1", data=colours, out=tmp_path)
    assert list(eyechart.load(tmp_path).records().query("status == 'ok'").score) == [100] * 5


def test_a_slow_request_holds_up_no_other(colours, tmp_path):
    last = threading.Event()

    def first_waits_for_last(received):
        if len(server.received) == 12:
            last.set()
        if received is server.received[0] and not last.wait(10):
            return failure(400)
        return "red"

    with MockServer(first_waits_for_last) as server:
        assert run(model=server.spec + ",concurrency=2", data=colours, out=tmp_path).errors == 0


def test_a_finished_run_needs_no_server(colours, tmp_path):
    with MockServer(reads_colours) as server:
        run(model=server.spec, data=colours, out=tmp_path)
    assert run(model=server.spec, data=colours, out=tmp_path).errors == 0


def test_a_missing_image_is_found_before_any_request(colours, tmp_path):
    (colours.parent / "images" / "11.png").unlink()
    with MockServer() as server, pytest.raises(InputError, match=r"11\.png"):
        run(model=server.spec, data=colours, out=tmp_path)
    assert not server.received


def test_a_white_box_attack_is_refused_up_front(colours, tmp_path):
    with MockServer() as server, pytest.raises(InputError, match="source="):
        run(model=server.spec, data=colours, perturb="pgd:eps=8/255", out=tmp_path)
    assert not server.received


def test_ctrl_c_drops_the_requests_in_flight():
    release = threading.Event()

    def interrupt(_):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        release.wait(30)
        return "late"

    with MockServer(interrupt) as server:
        model, started = load(server, ",concurrency=1"), time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            generate(model, [question()] * 3)
        assert time.monotonic() - started < 15
        release.set()
        time.sleep(0.3)
    assert len(server.received) == 1


def test_it_serves_as_rewriter_and_judge(colours, tmp_path):
    spy = Spy()
    with MockServer(lambda _: "Which hue is it?") as llm, MockServer(lambda _: "CORRECT") as judge:
        results = run(
            model=spy,
            data=colours,
            perturb="blank",
            strategy=f"rewrite:rephrase,llm=[{llm.spec}]",
            metric=f"judge:model=[{judge.spec}]",
            out=tmp_path,
        )
    assert all(prompt.startswith("Which hue is it?") for _, prompt in spy.asked)
    assert set(results.records().query("answer == 'grey'").score) == {100}


def test_boxes_are_read_in_the_declared_frame(colours, tmp_path):
    with MockServer(lambda _: "[0, 0, 500, 500]") as server:
        model = server.spec + ",box_frame=thousand"
        records = run(model=model, data=colours, strategy="visual_cot", out=tmp_path).records()
    height, width, _ = to_pixels(colours.parent / "images" / "0.png").shape
    assert records.query("sample == 's0'").boxes.item()[0] == [0, 0, width / 2, height / 2]


def test_only_options_that_can_change_an_answer_change_the_fingerprint():
    def identity(options):
        return (
            Builder().model(f"openai:llava:7b,base_url=http://127.0.0.1:1/v1{options}").identity()
        )

    assert identity("/") == identity(",concurrency=3,retries=0,timeout=5,name=x") == identity("")
    others = ["", "/b", ",revision=2", ",detail=low", ",reasoning_tokens=9", ",box_frame=unit"]
    assert len(set(map(identity, others))) == len(others)
