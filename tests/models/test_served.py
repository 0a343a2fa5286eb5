import json
import signal
import threading
import time
from email.utils import formatdate

import numpy as np
import pytest
from support.colours import Spy, read_colour, run, write_colours
from support.mock_server import HANG_UP, MockServer, Response, completion, failure
from support.rate_limits import TokenBucket

import eyechart
from eyechart.core.calls import Reply, Request, Turn, without_thoughts
from eyechart.core.errors import EyechartError, InputError, SampleError
from eyechart.core.images import to_pixels, to_png
from eyechart.core.models import Runtime
from eyechart.core.views import Picture, View
from eyechart.models.served import pacing, requests
from eyechart.study.builder import Builder


def reads_colours(received):
    return read_colour(received.images, received.text)


def generate(model, asked):
    futures = model.generate(asked)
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
    monkeypatch.setattr(
        requests, "to_png", lambda p: encoded.append(threading.current_thread()) or to_png(p)
    )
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
    assert all(thread.name.startswith("ThreadPool") for thread in encoded), "the loop would stall"


def test_a_system_message_and_each_image_keep_their_places():
    first, second = (View(Picture(np.zeros((8, width, 3), np.uint8))) for width in (5, 6))
    asked = Turn("user", "Is <image 2> like <image 1>?", (first, second), marks_images=True)
    with MockServer() as server:
        generate(load(server), [Request((Turn("system", "Be {brief}."), asked), 7)])
    [received] = server.received
    assert received.body["messages"][0] == {"role": "system", "content": "Be {brief}."}
    assert [part.get("text") for part in received.parts[1:]] == ["Is ", None, " like ", None, "?"]
    assert [image.width for image in received.images] == [6, 5]


def test_pure_noise_at_the_default_size_is_under_five_megabytes():
    with MockServer() as server:
        pixels = Builder().model(server.spec).info.max_pixels
        noise = np.random.default_rng(0).integers(0, 256, (960, pixels // 960, 3), np.uint8)
        generate(load(server), [question("?", View(Picture(noise)))])
        assert Builder().model(f"{server.spec},max_pixels=5000").info.max_pixels == 5000
    assert 4_500_000 < int(server.received[0].headers["content-length"]) < 5_000_000
    assert np.array_equal(server.received[0].images[0], noise)


def decoding(received):
    return {name: v for name, v in received.body.items() if name not in ("model", "messages")}


def test_a_reasoning_model_is_greedy_too_and_gets_the_limit_that_ollama_knows():
    with MockServer() as server:
        generate(load(server, ",reasoning_tokens=100"), [question()])
    assert decoding(server.received[0]) == {"max_tokens": 116, "temperature": 0}


def like_openai_reasoning(received):
    if "max_tokens" in received.body:
        return failure(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if "temperature" in received.body:
        return failure(400, "Only the default value is supported.", param="temperature")
    return completion("", "length") if received.body["max_completion_tokens"] < 300 else "red"


def wants_some_temperature(received):
    is_zero = received.body.get("temperature") == 0
    return failure(422, "temperature must be strictly positive") if is_zero else "red"


def thinks_for(response):
    return lambda received: response if received.body["max_tokens"] < 300 else "red"


HIDDEN_THOUGHTS = completion("r", "length")
HIDDEN_THOUGHTS.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 15}
ROOMY = {"max_tokens": 4112, "temperature": 0}


@pytest.mark.parametrize(
    ("answer", "learnt"),
    [
        (like_openai_reasoning, {"max_completion_tokens": 4112}),
        (wants_some_temperature, {"max_tokens": 16, "temperature": 0.01}),
        (thinks_for(completion("<think>Red or", "length")), ROOMY),
        (thinks_for(completion(None, "length", reasoning="Red or")), ROOMY),
        (thinks_for(HIDDEN_THOUGHTS), ROOMY),
        (thinks_for(failure(400, "max_tokens or model output limit was reached")), ROOMY),
    ],
)
def test_what_a_server_takes_is_learnt_once(answer, learnt):
    with MockServer(answer) as server:
        model = load(server)
        assert [reply.text for reply in generate(model, [question()] * 8)] == ["red"] * 8
        server.received.clear()
        generate(model, [question()])
    assert list(map(decoding, server.received)) == [learnt]


@pytest.mark.parametrize(
    "refusal",
    [
        failure(400, "The temperature chart in this image cannot be decoded; see max_tokens."),
        failure(400, "'max_tokens' or 'max_completion_tokens' is too large: 16."),
        Response({"detail": [{"msg": "bad", "input": {"text": "content policy"}}]}, 422),
    ],
)
def test_a_refusal_that_no_setting_cures_teaches_nothing(refusal):
    with MockServer(lambda r: refusal if r.text == "bad" else "fine") as server:
        model = load(server, ",concurrency=1")
        failed, _ = generate(model, [question("bad"), question()])
    assert isinstance(failed, SampleError)
    assert decoding(server.received[-1]) == {"max_tokens": 16, "temperature": 0}


def part(kind, words):
    return {"type": kind, kind: words}


@pytest.mark.parametrize(
    ("response", "text"),
    [
        (completion("<think>Or blue?</think>\n\nRed"), "<think>Or blue?</think>\n\nRed"),
        (completion("Or blue?</think>Red"), "Or blue?</think>Red"),
        (completion("Red", reasoning_content="Hm"), "<think>Hm</think>\n\nRed"),
        (completion("Red", reasoning="Hm", reasoning_content="Hm"), "<think>Hm</think>\n\nRed"),
        (completion("Red", reasoning="A</think>B"), "<think>AB</think>\n\nRed"),
        (completion("Red", reasoning={"effort": "low"}, reasoning_content=""), "Red"),
        (completion([part("text", "R"), part("text", "ed"), part("image_url", {})]), "Red"),
        (
            completion([part("thinking", [part("text", "Hm")]), part("text", "Red")]),
            "<think>Hm</think>\n\nRed",
        ),
        (completion([part("thinking", "Hm"), part("text", "Red")]), "<think>Hm</think>\n\nRed"),
    ],
)
def test_thoughts_stay_in_the_reply_and_are_marked_as_such(response, text):
    assert ask(lambda _: response)[0].text == text
    assert without_thoughts(text) == "Red"


SCHEMA = {"type": "object", "properties": {"total": {"type": "string"}}, "required": ["total"]}
NAMED = {"name": "reply", "schema": SCHEMA}
FORMAT = {"type": "json_schema", "json_schema": NAMED}


@pytest.mark.parametrize("given", [SCHEMA, NAMED, FORMAT])
@pytest.mark.parametrize("encoding", [None, "utf-8", "utf-8-sig", "utf-16"])
def test_a_schema_is_sent_as_the_response_format(given, encoding, tmp_path):
    written = f"[{json.dumps(given)}]"
    if encoding:
        written = "schema.json"
        (tmp_path / written).write_text(json.dumps(given, indent=2), encoding, newline="\r\n")
    with MockServer() as server:
        model = Builder(tmp_path).model(f"{server.spec},schema={written}")
        generate(Builder().model(model.spec).load(Runtime()), [question()])
    assert server.received[0].body["response_format"] == FORMAT


def test_a_schemas_content_is_in_the_fingerprint_and_its_place_is_not(tmp_path):
    def identity(schema):
        return (
            Builder().model({"openai:m,base_url=http://127.0.0.1:1": {"schema": schema}}).identity()
        )

    path = tmp_path / "schema.json"
    path.write_text(json.dumps(SCHEMA))
    assert identity(path) == identity(SCHEMA) != identity(None)
    path.write_text(json.dumps(SCHEMA | {"required": []}))
    assert identity(path) != identity(SCHEMA)


def test_extra_fields_are_sent():
    with MockServer() as server:
        generate(load(server, ',extra=[{"reasoning_effort": "none"}]'), [question()])
    assert server.received[0].body["reasoning_effort"] == "none"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("schema=absent.json", "No such file"),
        ("schema=[{'a': 1}]", "double quotes"),
        ('extra=[{"stream": true}]', "cannot set 'stream'"),
    ],
)
def test_bad_json_options_are_refused_before_the_run(option, message):
    with pytest.raises(InputError, match=message):
        Builder().model(f"openai:m,base_url=http://127.0.0.1:1,{option}").describe()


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


def unexplained(tokens):
    choices = [{"message": {"content": "It"}}]
    return Response({"choices": choices, "usage": tokens and {"completion_tokens": tokens}})


@pytest.mark.parametrize(
    ("response", "text", "finish"),
    [
        (completion(""), "", "stop"),
        (completion(" It is a\n", "length"), "It is a", "length"),
        (completion("It is a", "MAX_TOKENS"), "It is a", "length"),
        (unexplained(16), "It", "length"),
        (unexplained(None), "It", None),
        (completion(None, "content_filter"), "", "blocked"),
        (Response({"choices": [{"finish_reason": "content_filter: SAFETY"}]}), "", "blocked"),
        (completion(None, refusal="I cannot help."), "I cannot help.", "blocked"),
        (completion([part("refusal", "I cannot help.")]), "I cannot help.", "blocked"),
        (failure(400, "Filtered.", code="content_filter"), "", "blocked"),
        (failure(400, "Not allowed.", code="content_policy_violation"), "", "blocked"),
        (failure(400, "Input data may contain inappropriate content."), "", "blocked"),
    ],
)
def test_a_reply_says_why_it_ended(response, text, finish):
    reply, attempts = ask(lambda _: response)
    assert (reply.text, reply.finish, attempts) == (text, finish, 1)


def test_a_filter_on_noisy_images_shows_as_blocked_and_thoughts_cost_no_score(colours, tmp_path):
    def answer(received):
        colour = reads_colours(received)
        return completion(None, "content_filter") if colour == "grey" else f"Grey?</think>{colour}"

    with MockServer(answer) as server:
        results = run(model=server.spec, data=colours, perturb="gaussian_noise:5", out=tmp_path)
    records = results.records()
    clean, noisy = (
        records.query("perturbation == 'clean'"),
        records.query("perturbation != 'clean'"),
    )
    assert (set(clean.score), set(clean.finish), set(noisy.finish)) == (
        {100},
        {"stop"},
        {"blocked"},
    )
    assert clean.answer.str.startswith("Grey?</think>").all()


def test_a_given_room_for_thoughts_is_not_exceeded():
    reply, attempts = ask(lambda _: completion("<think>Hm", "length"), ",reasoning_tokens=5")
    assert (reply.text, reply.finish, attempts) == ("<think>Hm", "length", 1)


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
    ("status", "attempts"), [(408, 3), (409, 3), (500, 3), (503, 3), (400, 1), (413, 1)]
)
def test_only_passing_failures_are_retried(status, attempts):
    outcome, seen = ask(lambda _: failure(status, "why"))
    assert isinstance(outcome, SampleError)
    assert f"HTTP {status}: why" in str(outcome)
    assert seen == attempts


@pytest.mark.parametrize(
    ("status", "header", "value"),
    [
        (503, "retry-after", lambda: "0.6"),
        (429, "retry-after", lambda: "0.6"),
        (429, "retry-after-ms", lambda: "600"),
        (429, "retry-after", lambda: formatdate(time.time() + 1.7, usegmt=True)),
    ],
)
def test_a_retry_waits_as_long_as_the_server_asks(status, header, value):
    def answer(_):
        times.append(time.monotonic())
        return "yes" if times[1:] else failure(status, headers={header: value()})

    times = []
    assert ask(answer)[0] == Reply("yes", 70, 3)
    assert times[1] - times[0] >= 0.6


@pytest.mark.parametrize("headers", [{"retry-after-ms": "20"}, {"retry-after": "soon"}])
def test_a_rate_limit_costs_no_records(headers, tmp_path):
    bucket, data = TokenBucket(40, 2), write_colours(tmp_path, 40)
    with MockServer(
        lambda _: failure(429, "", headers) if bucket(time.time()) else "red"
    ) as server:
        results = run(model=server.spec + ",retries=0", data=data, out=tmp_path / "run")
    assert (results.errors, len(results.records())) == (0, 40)
    assert len(server.received) > 40


@pytest.mark.parametrize(("words", "patience"), [("Request too large for m", 600), ("No.", 0)])
def test_a_request_that_no_wait_gets_past_the_limit_fails_alone(words, patience, monkeypatch):
    monkeypatch.setattr(pacing, "PATIENCE", patience)
    with MockServer(lambda r: failure(429, words) if r.text == "huge" else "fine") as server:
        outcomes = generate(load(server), [question("huge"), question()])
    assert [type(outcome) for outcome in outcomes] == [SampleError, Reply]


def test_a_silent_server_and_a_broken_connection_are_errors():
    assert "timed out" in str(ask(lambda _: time.sleep(3) or "late", ",timeout=0.5,retries=0")[0])
    assert "broke" in str(ask(lambda _: HANG_UP, ",retries=0")[0])


def test_failed_requests_are_error_records_and_are_asked_again(colours, tmp_path):
    def no_blue(received):
        return failure(500) if reads_colours(received) == "blue" else reads_colours(received)

    with MockServer(no_blue) as server:
        [row] = run(model=server.spec, data=colours, out=tmp_path).table().itertuples()
        assert (row.n, row.errors, row.score) == (8, 4, 100)
        server.answer, server.received = reads_colours, []
        faster = server.spec + ",concurrency=2,timeout=9"
        [row] = run(model=faster, data=colours, out=tmp_path).table().itertuples()
    assert (row.n, row.errors) == (12, 0)
    assert sum(reads_colours(received) == "blue" for received in server.received) == 4


@pytest.mark.parametrize(
    ("response", "advice", "most"),
    [
        (failure(401), "needs a key", 4),
        (failure(404, "no such model"), "Check the name 'mock'", 4),
        (failure(429, code="insufficient_quota"), "credit", 12),
        (failure(429, headers={"retry-after": "7200"}), "quota", 12),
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


def test_refused_samples_do_not_stop_a_server_that_also_limits_its_rate():
    def answer(received):
        if received.text == "bad":
            return failure(400)
        return refusals.pop() if refusals else "fine"

    refusals = [failure(429)]
    with MockServer(answer) as server:
        outcomes = generate(load(server), [question("bad")] * 50)
    assert {type(outcome) for outcome in outcomes} == {SampleError}
    assert not refusals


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


def test_without_its_server_a_finished_run_can_be_read_but_is_not_reused(colours, tmp_path):
    with MockServer(reads_colours) as server:
        run(model=server.spec, data=colours, out=tmp_path)
    with pytest.raises(EyechartError, match="Cannot reach"):
        run(model=server.spec + ",retries=0", data=colours, out=tmp_path)
    assert list(eyechart.load(tmp_path).records().score) == [100] * 12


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
            metric=f"judge:model=[{judge.spec}],trial=off",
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
    assert identity("") == "f82352b7482564db96faef9f9cb5de59", "stored runs would no longer resume"
    others = [
        "",
        "/b",
        ",max_pixels=9999",
        ",revision=2",
        ",detail=low",
        ",reasoning_tokens=9",
        ",box_frame=unit",
    ]
    assert len(set(map(identity, others))) == len(others)
