"""Nothing stale is reused, and a folder keeps what it began with."""

import itertools
import random
import shutil

import numpy as np
import pytest
from support.colours import Spy, read_colour, read_rows, run, write_rows
from support.mock_server import MockServer, failure

import eyechart
from eyechart.engine.reuse import TELLING


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def weights(tmp_path):
    """A file that a model reads, and eyechart cannot see."""
    path = tmp_path / "weights"
    path.write_text("good")
    return path


def behind(weights):
    def model(images, prompt):
        answer, kind = read_colour(images, prompt), weights.read_text()
        if kind == "steadier":  # The same on clean images.
            return answer.replace("grey", "red")
        return answer if kind == "good" else "pink"

    return Spy(model)


def scores(results):
    return results.table().set_index("perturbation")["score"].to_dict()


def test_edited_settings_that_the_function_also_writes_to_give_new_answers(colours, out):
    settings = {"model": "red"}

    def model(images, prompt):
        settings.setdefault("calls", 0)
        # One answer alone differs, so asking a few again would miss it.
        return settings["model"] if images[0].width == 48 else "green"

    run(model=model, data=colours, perturb="contrast", out=out)
    settings["model"] = "blue"
    answers = run(model=model, data=colours, perturb="contrast", out=out).records()["answer"]
    assert set(answers) == {"blue", "green"}


def test_other_weights_are_never_paired_with_old_answers_and_nothing_is_lost(
    colours, out, weights, caplog
):
    model = behind(weights)
    before = run(model=model, data=colours, perturb="contrast:1", out=out).records()
    weights.write_text("bad")
    assert scores(run(model=model, data=colours, perturb="contrast:2", out=out)) == {
        "clean": 0,
        "contrast:2": 0,
    }
    assert "no longer gives the answers" in caplog.text
    assert eyechart.load(out / "earlier-1").records().equals(before)
    weights.write_text("good")
    asked = len(model.asked)
    again = run(model=model, data=colours, perturb="contrast:1", out=out).records()
    assert again.equals(before)
    assert eyechart.dry_run(model=model, data=colours, out=out)["answers"].sum() == 0
    assert len(model.asked) > asked


def test_a_change_that_shows_only_on_damaged_images_of_an_earlier_study_is_noticed(
    colours, out, weights
):
    model = behind(weights)
    run(model=model, data=colours, perturb=["contrast:1-2", "shot_noise:5"], out=out)
    weights.write_text("steadier")
    assert set(scores(run(model=model, data=colours, perturb="contrast:3", out=out))) == {
        "clean",
        "contrast:3",
    }


def test_a_dry_run_asks_nothing_and_a_run_says_what_it_reused(colours, out, capsys):
    with MockServer() as server:
        study = {"model": server.spec, "data": colours, "out": out}
        eyechart.run(**study, report=False)
        assert "Reusing 0 stored answers; 12 to do" in capsys.readouterr().err
        [row] = eyechart.dry_run(**study, perturb="blank").itertuples()
        assert (row.reused, row.answers, len(server.received)) == (12, 12, 12)
        eyechart.run(**study, perturb="blank", report=False)
        assert "Reusing 12 stored answers" in capsys.readouterr().err
        assert len(server.received) == 24 + TELLING


@pytest.mark.parametrize("flukes", [0.1, 0.3, 1.0])
def test_a_server_that_varies_is_not_taken_for_another_until_it_is(colours, out, flukes):
    draws, phrases = random.Random(0), ["It is {}.", "That looks {}", "Surely {}!"]
    colour = [None]

    def answer(received):
        said = colour[0] or read_colour(received.images, "")
        return draws.choice(phrases).format(said) if draws.random() < flukes else said

    with MockServer(answer) as server:
        study = {
            "model": f"{server.spec},concurrency=1",
            "data": colours,
            "perturb": "contrast:1-2",
        }
        for _ in range(4):
            run(**study, out=out)
        assert not (out / "earlier-1").exists()
        colour[0] = "a shade of purple"
        assert run(**study, out=out).records()["answer"].str.contains("purple").all()


def test_answers_that_cannot_be_checked_are_not_reused(colours, out):
    with MockServer() as server:
        run(model=server.spec, data=colours, out=out)
        server.answer = lambda _: failure(400)
        with pytest.raises(eyechart.EyechartError, match="cannot be checked"):
            run(model=server.spec, data=colours, out=out)
    assert len(eyechart.load(out).records()) == 12


def test_a_folder_keeps_its_metric_and_its_token_limit(colours, out, caplog):
    with MockServer() as server:
        run(model=server.spec, data=f"{colours}:max_new_tokens=9", metric="anls", limit=6, out=out)
        results = run(model=server.spec, data=colours, out=out)
    assert set(results.table()["metric"]) == {"anls"}
    assert {request.body["max_tokens"] for request in server.received} == {9}
    assert "keeps its metric, anls" in caplog.text and "limit of 9 new tokens" in caplog.text


def test_a_folder_keeps_its_definition_of_severity(tmp_path, out, caplog):
    photo = np.random.default_rng(0).integers(0, 256, (900, 1200, 3), np.uint8)
    model, data = Spy(), [{"image": photo, "question": "?", "answer": "red"}]
    run(model=model, data=data, severity="pixels", out=out)
    run(model=model, data=data, perturb="defocus_blur:3", out=out)
    in_pixels = eyechart.corrupt(photo, "defocus_blur", 3, scale="pixels")
    assert np.array_equal(model.asked[-1][0][0], in_pixels)
    assert not np.array_equal(in_pixels, eyechart.corrupt(photo, "defocus_blur", 3))
    assert "keeps its definition of severity" in caplog.text
    with pytest.raises(eyechart.InputError, match="made with severity pixels"):
        run(model=model, data=data, severity="picture", out=out)


def test_the_cap_on_requests_holds_for_strategies_that_ask_twice(colours, out, own_catalog):
    @eyechart.register("strategy")
    def twice(query):
        yield query.request()
        return query

    rows = [row | {"question": f"Colour {n}?"} for n, row in enumerate(read_rows(colours))]
    study = {"data": write_rows(colours, rows), "strategy": ["direct", "twice"], "out": out}
    with MockServer() as server:
        for attempt in itertools.count(1):
            try:
                results = run(model=f"{server.spec},concurrency=2", max_requests=20, **study)
                break
            except eyechart.EyechartError as error:
                assert "--max-requests" in str(error) and attempt < 6
                assert len(server.received) == 20 * attempt
    assert attempt > 1 and results.complete and len(results.records()) == 24


@pytest.mark.parametrize("cap", [3, TELLING])
def test_a_cap_that_the_check_uses_up_does_not_promise_progress(colours, out, cap):
    run(model=read_colour, data=colours, out=out)
    with pytest.raises(eyechart.InputError, match="used up --max-requests"):
        run(model=read_colour, data=colours, perturb="blank", max_requests=cap, out=out)


def test_a_cap_below_the_server_s_concurrency_still_finishes_some(colours, out, own_catalog):
    @eyechart.register("strategy")
    def twice(query):
        yield query.request()
        return query

    with MockServer() as server, pytest.raises(eyechart.EyechartError, match="--max-requests"):
        run(model=server.spec, data=colours, strategy="twice", max_requests=10, out=out)
    assert len(eyechart.load(out).records()) >= 3


@pytest.mark.parametrize(
    "first",
    [{"data": "builtin"}, {"strategy": "visual_cot:locator=oracle"}, {"save_images": True}],
    ids=str,
)
def test_a_change_is_noticed_by_a_study_that_shares_no_record(colours, out, first):
    with MockServer() as server:
        study = {"model": server.spec, "data": colours, "limit": 4, "out": out}
        run(**study | first, perturb="contrast:1")
        kept = out.with_name("kept")
        shutil.copytree(out, kept)
        assert len(run(**study | {"out": kept}).records()) >= 8
        assert not (kept / "earlier-1").exists()
        server.answer = lambda _: "pink"
        assert set(run(**study).records()["answer"]) == {"pink"}


@pytest.mark.parametrize("command", ["run", "rescore"])
def test_another_judge_behind_the_same_name_judges_everything_again(colours, out, command):
    reasons = itertools.count()
    with MockServer(lambda _: f"CORRECT. Reason {next(reasons)}") as server:
        judge = f"judge:model=[{server.spec}],trial=off"
        study = {"model": read_colour, "data": colours, "metric": judge, "out": out}
        run(**study)
        asked = len(server.received)
        assert scores(run(**study)) == {"clean": 100}
        assert len(server.received) == asked + 3  # One for each colour.
        server.answer = lambda _: "INCORRECT"
        if command == "run":
            assert scores(run(**study, perturb="blank")) == {"clean": 0, "blank": 0}
        else:
            assert scores(eyechart.rescore(out, judge, report=False)) == {"clean": 0}
    assert scores(eyechart.load(out / "earlier-1")) == {"clean": 100}


def test_another_rewriter_behind_the_same_name_rewrites_again(colours, out):
    with MockServer(lambda _: "Which hue?") as server:
        strategy = f"rewrite:rephrase,llm=[{server.spec}]"
        study = {"model": read_colour, "data": colours, "strategy": strategy, "out": out}
        run(**study, perturb="blank")
        server.answer = lambda _: "Which tint?"
        prompts = run(**study).records()["prompt"]
    assert len(prompts) == 12 and prompts.str.startswith("Which tint?").all()


def test_without_labels_a_change_is_noticed_and_labels_then_take_over(colours, out, weights):
    rows, model = read_rows(colours), behind(weights)
    write_rows(colours, [{k: v for k, v in row.items() if k != "answer"} for row in rows])
    for _ in range(2):
        assert scores(run(model=model, data=colours, perturb="contrast:1", out=out))["clean"] == 100
    assert not (out / "earlier-1").exists()
    weights.write_text("bad")
    assert set(run(model=model, data=colours, out=out).records()["answer"]) == {"pink"}
    labelled = run(model=model, data=write_rows(colours, rows), out=out)
    assert set(labelled.table()["metric"]) == {"match"} and scores(labelled)["clean"] == 0
