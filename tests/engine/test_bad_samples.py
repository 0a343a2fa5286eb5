"""One sample can neither end a run quietly, nor block it, nor fill the memory."""

import asyncio
import sys
import time
import tracemalloc

import numpy as np
import pytest
from support.colours import read_colour, run
from support.command_line import finish, start, write_plugin
from support.mock_server import MockServer

import eyechart


def errors(results):
    return results.records().query("status == 'error'").set_index("sample")["error"].to_dict()


@pytest.mark.parametrize("kind", ["model", "strategy", "corruption", "metric"])
def test_sys_exit_in_the_user_s_code_is_an_error_record(colours, tmp_path, own_catalog, kind):
    plugins = {
        "model": lambda i, p: sys.exit() if i[0].width == 50 else read_colour(i, p),
        "strategy": lambda query: sys.exit() if query.image.size[0] == 50 else query,
        "corruption": lambda pixels, s, r: sys.exit() if pixels.shape[1] == 50 else pixels,
        "metric": lambda answer, references: sys.exit() if answer == "blue" else 1,
    }
    eyechart.register(kind, "quits", plugins[kind])
    named = {"perturb": "quits:1"} if kind == "corruption" else {kind: "quits"}
    results = run(**{"model": read_colour, "data": colours, "out": tmp_path / "run"} | named)
    assert "SystemExit" in errors(results)["s2"]
    assert not results.complete and not results.runs[0].pending


def test_a_function_s_own_input_error_fails_that_sample_alone(colours, tmp_path):
    def model(images, prompt):
        severity = 6 if images[0].width == 50 else 1
        return read_colour([eyechart.corrupt(images[0], "contrast", severity)], prompt)

    assert list(errors(run(model=model, data=colours, out=tmp_path / "run"))) == ["s2"]


def test_a_function_that_hangs_gives_an_error_record_for_that_sample(colours, tmp_path):
    def stubborn(images, prompt):
        while images[0].width == 50:
            try:  # noqa: SIM105
                time.sleep(100)
            except Exception:
                pass
        return read_colour(images, prompt)

    failed = errors(run(model=stubborn, data=colours, timeout=0.5, out=tmp_path / "run"))
    assert list(failed) == ["s2"] and "no answer within 0.5 s" in failed["s2"]


def test_a_sample_that_kills_the_process_is_named_and_then_passed_over(colours, tmp_path):
    out = tmp_path / "run"
    command = ["run", "--plugin", write_plugin(tmp_path), "--model", "reader:deadly_width=50"]
    command += ["--data", colours, "--out", out]
    logs = [finish(start(*command)) for _ in range(3)]
    assert [code for code, _, _ in logs] == [1, 1, 1]
    assert "the sample s2 under clean" in logs[1][2]
    results = eyechart.load(out)
    assert len(results.records()) == 12
    assert errors(results) == {"s2": "The run hung or died twice on the sample s2 under clean."}
    # The command in the report runs as it stands, so it names the plug-in.
    assert f"--plugin {tmp_path / 'reader.py'}" in results.runs[0].history[-1]["command"]


def test_a_study_that_only_python_can_repeat_gives_no_command_that_fails(colours, tmp_path):
    [stored] = run(model=read_colour, data=colours, out=tmp_path / "run").runs
    assert stored.history[0]["command"].startswith("# Run the Python code")


def test_memory_does_not_grow_with_the_questions_on_a_photo(tmp_path, monkeypatch):
    photo = np.full((1000, 1000, 3), 90, np.uint8)
    monkeypatch.setattr("eyechart.engine.worker._BYTES_UNDER_WAY", 4 * photo.nbytes)

    def peak(count):
        rows = [{"image": photo, "question": f"{n}?", "answer": "a"} for n in range(count)]
        tracemalloc.start()
        try:
            run(model=lambda i, p: "a", data=rows, strategy="jpeg", out=tmp_path / str(count))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(5) + 5 * photo.nbytes > peak(40)


@pytest.mark.parametrize(
    ("severity", "option", "size"),
    [
        ("picture", "", (1280, 960)),
        ("pixels", "", (1600, 1200)),
        ("pixels", ",max_pixels=480000", (800, 600)),
    ],
)
def test_a_severity_in_pixels_is_of_the_whole_photo(tmp_path, severity, option, size):
    row = {"image": np.zeros((1200, 1600, 3), np.uint8), "question": "?", "answer": "red"}
    with MockServer() as server:
        run(model=server.spec + option, data=[row], severity=severity, out=tmp_path)
    assert [request.images[0].size for request in server.received] == [size]


def test_a_large_photo_is_shrunk_before_it_is_perturbed_for_a_server(tmp_path):
    photo = np.random.default_rng(0).integers(0, 256, (600, 800, 3), np.uint8)
    row = {"image": photo, "question": "?", "answer": "red", "boxes": [[400, 300, 800, 600]]}
    with MockServer() as server:
        model = f"{server.spec},max_pixels=120000,concurrency=1"
        records = run(model=model, data=[row], perturb="shot_noise:3", out=tmp_path).records()
    clean, noisy = (np.asarray(request.images[0]) for request in server.received)
    halved = photo.reshape(300, 2, 400, 2, 3).mean(axis=(1, 3))
    assert np.abs(clean - halved).max() <= 0.5
    assert np.array_equal(noisy, eyechart.corrupt(clean, "shot_noise", 3))
    assert records[["width", "height"]].values.tolist() == [[400, 300]] * 2
    assert set(records["changes"]) == {'{"boxes": [[200.0, 150.0, 400.0, 300.0]]}'}


def test_a_cancelled_coroutine_is_one_sample_s_error(colours, tmp_path):
    def model(images, prompt):
        if images[0].width == 50:
            raise asyncio.CancelledError("no reply")
        return "red"

    errors = run(model=model, data=colours, out=tmp_path / "run").records()["error"]
    assert errors.dropna().tolist() == ["CancelledError: no reply"]
