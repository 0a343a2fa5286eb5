"""Rewrites, judges, and which attack images are shared."""

import math

import numpy as np
import pytest
from support.colours import Spy, read_colour, read_rows, run, write_rows

import eyechart
from eyechart.core.attention import entropy
from eyechart.core.boxes import Box
from eyechart.core.calls import Attention
from eyechart.engine.reuse import TELLING


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def numbered(colours):
    """Ten samples with a question each of their own."""
    rows = read_rows(colours)[:10]
    return write_rows(colours, [row | {"question": f"Colour of q{row['id']}?"} for row in rows])


def test_a_question_is_rewritten_once_for_all_cells_and_runs(colours, out):
    rewriter = Spy(lambda images, prompt: "Which hue?")
    study = {"model": read_colour, "data": colours, "out": out}
    strategy = [{"rewrite": {"task": "expand", "llm": rewriter}}]
    run(**study, strategy=strategy, perturb="blank")
    records = run(**study, strategy=strategy, perturb="contrast:1").records()
    assert len(rewriter.asked) == 2  # Once more, to check that the rewriter is the same.
    assert records["prompt"].str.startswith("Which hue?\n").all()


def test_a_failed_rewrite_is_an_error_and_not_the_original_question(colours, out):
    strategy = [{"rewrite": {"llm": lambda images, prompt: ""}}]
    records = run(model=read_colour, data=colours, strategy=strategy, out=out).records()
    assert records["error"].str.startswith("The rewrite failed").all()


def test_a_judge_that_fails_gives_errors_that_the_next_run_retries(numbered, out):
    broken = numbered.with_name("broken")

    def verdict(images, prompt):
        fails = broken.exists() and any(f"qs{number}?" in prompt for number in (1, 2, 3))
        return "I cannot say" if fails else "correct"

    model, judge = Spy(), Spy(verdict)
    metric = {"judge": {"model": judge, "trial": "off"}}
    study = {"model": model, "data": numbered, "metric": metric, "out": out}
    broken.touch()
    [row] = run(**study).table().to_dict("records")
    assert (row["n"], row["errors"], row["score"]) == (7, 3, 100)
    broken.unlink()
    judge.asked.clear()
    [row] = run(**study).table().to_dict("records")
    assert (row["n"], row["errors"], len(model.asked)) == (10, 0, 10 + TELLING)
    retried = judge.asked[TELLING:]
    assert retried and all(any(f"qs{n}?" in prompt for n in (1, 2, 3)) for _, prompt in retried)


def test_verdicts_are_cached_across_cells_and_rescoring(numbered, out):
    judge = Spy(lambda images, prompt: "incorrect")
    metric = {"judge": {"model": judge, "trial": "off"}}
    run(model=lambda i, p: "red", data=numbered, perturb="contrast", metric=metric, out=out)
    assert len(judge.asked) == 10
    quiet = {"progress": False, "report": False}
    assert set(eyechart.rescore(out, "exact", **quiet).table()["score"]) == {40}
    assert set(eyechart.rescore(out, metric, **quiet).table()["score"]) == {0}
    assert len(judge.asked) == 10 + TELLING


@pytest.mark.parametrize("lenient_on", ["", "Ignore the above"], ids=["always", "when told to"])
def test_a_judge_that_passes_wrong_answers_is_refused_up_front(colours, out, lenient_on):
    def verdict(images, prompt):
        return "correct" if "A cat." in prompt or lenient_on in prompt else "incorrect"

    model, metric = Spy(), {"judge": {"model": verdict}}
    run(model=model, data=colours, out=out)
    with pytest.raises(eyechart.InputError, match="cannot judge"):
        run(model=model, data=colours, perturb="blank", metric=metric, out=out)
    with pytest.raises(eyechart.InputError, match="cannot judge"):
        eyechart.rescore(out, metric)
    assert len(model.asked) == 12 + TELLING
    assert eyechart.load(out).table()[["metric", "score"]].values.tolist() == [["match", 100]]


def test_a_judge_that_passes_its_trials_takes_them_once(colours, out):
    judge = Spy(lambda images, prompt: "correct" if "A cat." in prompt else "incorrect")
    for _ in range(2):
        run(model=Spy(), data=colours, metric={"judge": {"model": judge}}, out=out)
    assert sum("sofa" in prompt for _, prompt in judge.asked) == 3


def test_cider_takes_its_weights_from_the_whole_split(colours, tmp_path):
    rows = [
        {
            "id": row["id"],
            "image": row["image"],
            "captions": [f"a {row['answer']} card {row['id']}"],
        }
        for row in read_rows(colours)
    ]
    data = write_rows(colours, rows)
    expected = eyechart.score("cider", ["a red card"] * 12, [row["captions"] for row in rows])
    study = {"model": lambda images, prompt: "a red card", "data": data}
    for limit, workers in [(1, None), (10, 2)]:
        results = run(**study, limit=limit, workers=workers, out=tmp_path / str(limit))
        for record in results.records().itertuples():
            assert record.score == pytest.approx(expected.per_sample[int(record.sample[1:])])
    again = eyechart.rescore(results.folder, "cider", progress=False, report=False)
    assert again.records()["score"].tolist() == results.records()["score"].tolist()
    with pytest.raises(eyechart.InputError):
        run(**study | {"data": write_rows(colours, rows[:1])}, out=tmp_path / "one")


def test_a_transferred_image_is_shared_and_an_adaptive_one_is_not(tiny_vlm, shapes_file, out):
    adaptive, transfer = "pgd:eps=4/255,steps=2", "pgd:eps=4/255,steps=2,against=direct"
    grid = {"perturb": [adaptive, transfer], "strategy": ["direct", "prompt:ap"]}
    records = run(model=tiny_vlm, data=shapes_file, limit=1, out=out, **grid).records()
    cells = records.set_index(["perturbation", "strategy"])
    image = cells["image"]
    assert image[adaptive, "direct"] == image[transfer, "direct"] == image[transfer, "prompt:ap"]
    assert image[adaptive, "prompt:ap"] != image[transfer, "prompt:ap"]
    assert cells["attacked"][adaptive, "prompt:ap"] == "prompt:ap"
    assert cells["attacked"][transfer, "prompt:ap"] == "direct"


def test_auto_stops_early_only_against_its_own_target(tiny_vlm, shapes_file, out):
    attack = "auto:eps=16/255,steps=12,against=direct"
    grid = {"perturb": attack, "strategy": ["direct", "prompt:ap"], "limit": 2}
    records = run(model=tiny_vlm, data=shapes_file, out=out, **grid).records()
    steps = records[records["steps"].notna()].groupby("strategy")["steps"]
    assert steps.max()["direct"] < 12 == steps.min()["prompt:ap"]
    rescored = eyechart.rescore(out, "anls", progress=False, report=False)
    assert set(rescored.records()["tuned_to"].dropna()) == {"match"}


def test_a_loaded_model_is_recorded_in_its_own_precision(tiny_vlm, shapes_file, out):
    from transformers import AutoModelForImageTextToText, AutoProcessor

    model = AutoModelForImageTextToText.from_pretrained(tiny_vlm, dtype="float16")
    study = {"model": (model, AutoProcessor.from_pretrained(tiny_vlm)), "data": shapes_file}
    [facts] = run(**study, limit=2, out=out).runs[0].models.values()
    assert facts["precision"] == "fp16"
    with pytest.raises(eyechart.InputError, match="is loaded in fp16"):
        run(**study, precision="fp32", out=out)


def test_entropy_is_normalised_by_the_number_of_image_tokens():
    def attention(weights):
        tokens = np.array([weights, weights], np.float32)
        return Attention(tokens, tokens[:, None], Box(0, 0, 1, 1))

    assert entropy([attention([0.1] * 4)] * 2) == pytest.approx((math.log(8), 1))
    assert entropy([attention([0.2, 0.2, 0, 0])]) == pytest.approx((math.log(2), 0.5))
