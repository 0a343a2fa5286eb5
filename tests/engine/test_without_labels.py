"""Whole runs that are scored by `consistency`."""

import itertools
import json

import numpy as np
import pytest
from support.colours import Spy, read_colour, read_rows, run, write_rows

import eyechart
from eyechart.api.running import dry_run
from eyechart.core.perturbations import Attack
from eyechart.core.samples import Sample

NOISE = "gaussian_noise:5"


@pytest.fixture
def photos(colours):
    return f"{colours.parent / 'images'}/:prompt=[What colour is it?]"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


def column(results, name="score", strategy="direct"):
    table = results.table()
    return table[table["strategy"] == strategy].set_index("perturbation")[name].to_dict()


def mistaken(images, prompt):
    """As steady as `read_colour`, and never right."""
    return {"red": "green", "green": "blue", "blue": "red", "grey": "grey"}[
        read_colour(images, prompt)
    ]


def test_a_folder_and_a_prompt_are_enough(photos, out):
    spy = Spy(mistaken)
    results = run(model=spy, data=photos, perturb=[NOISE, "jpeg_compression:1"], out=out)
    expected = {"clean": 100, "repeat": 100, "blank": 0, NOISE: 0, "jpeg_compression:1": 100}
    assert column(results) == expected
    assert len(spy.asked) == 5 * 12
    first = [images[0].tobytes() for images, _ in spy.asked[:24]]
    assert all(images[0].tobytes() in first for images, _ in spy.asked[24:36])
    for text in (results.render(), results.report().read_text()):
        assert "agreement with the model" in text
        assert "accura" not in text.lower()


def test_wavering_is_measured_and_is_no_drop(photos, out):
    seen = set()

    def wavering(images, prompt):
        """Its first reply about a red image is one that it never gives again."""
        is_new, answer = images[0].size not in seen, read_colour(images, prompt)
        seen.add(images[0].size)
        return "pink" if is_new and answer == "red" else answer

    results = run(model=wavering, data=photos, perturb="jpeg_compression:1", out=out)
    assert column(results)["clean"] == pytest.approx(200 / 3)
    assert column(results, "pdr")["jpeg_compression:1"] == 0


def test_a_model_that_always_says_the_same_has_no_score(photos, out):
    results = run(
        model=lambda images, prompt: "red", data=photos, perturb=[NOISE, Greying()], out=out
    )
    assert results.complete
    for name in results.table_names():
        results.render(show=name)
    assert set(column(results, "n").values()) == {0}
    assert results.records()["score"].isna().all()
    for text in (results.render(), results.report().read_text()):
        assert "12 of 12 samples are counted apart" in text
    with pytest.raises(eyechart.InputError, match="counted apart"):
        eyechart.compare(out, out)


def test_samples_are_counted_apart_by_their_reason(photos, out):
    def model(images, prompt):
        replies = {"red": "I cannot tell.", "grey": "green"}
        return replies.get(answer := read_colour(images, prompt), answer)

    results = run(model=model, data=photos, perturb=NOISE, out=out)
    assert (column(results, "n")[NOISE], column(results)[NOISE]) == (4, 0)
    apart = results.table(show="apart").set_index("clean_reply")["samples"].to_dict()
    assert apart == {"declines to answer": 4, "is the same for a blank image": 4}


def test_strategies_are_held_to_the_direct_reply(photos, out):
    def swayed(images, prompt):
        return (read_colour if prompt == "What colour is it?" else mistaken)(images, prompt)

    results = run(model=swayed, data=photos, strategy="prompt:ac", perturb=NOISE, out=out)
    assert column(results)["clean"] == 100
    assert column(results, strategy="prompt:ac") == {"clean": 0, NOISE: 0}


def test_labels_are_not_looked_at_and_one_set_of_answers_serves_both(colours, out):
    spy = Spy(mistaken)
    study = {"model": spy, "data": colours, "perturb": NOISE, "out": out}
    assert column(run(**study))["clean"] == 0
    with pytest.raises(eyechart.InputError, match="--metric consistency"):
        eyechart.rescore(out, "consistency")
    planned = dry_run(**study, metric="consistency").iloc[0]
    assert (planned["reused"], planned["answers"]) == (24, 24)
    assert column(run(**study, metric="consistency"))["clean"] == 100
    for metric, clean in [("match", 0), ("consistency", 100)]:
        assert column(eyechart.rescore(out, metric, report=False))["clean"] == clean


@pytest.mark.parametrize("metric", ["match", "fields", "vqa", "cider", "anls"])
def test_other_metrics_refuse_data_without_references(photos, out, metric):
    spy = Spy()
    with pytest.raises(eyechart.InputError, match=f"{metric} needs references"):
        run(model=spy, data=photos, metric=metric, out=out)
    assert not spy.asked


@pytest.mark.parametrize("failing", [1, 2, 3])
def test_a_failed_clean_reply_is_an_error_until_it_is_retried(photos, out, failing):
    class Flaky(Spy):
        calls = itertools.count(1)

        def __call__(self, images, prompt):
            if images[0].width == 48 and next(self.calls) == failing:
                raise RuntimeError("down")
            return read_colour(images, prompt)

    study = {"model": Flaky(), "data": photos, "perturb": NOISE, "out": out}
    first = run(**study)
    assert not first.complete
    assert column(first, "errors")["clean"] == 1
    assert column(first, "errors")[NOISE] == (failing < 3)
    second = run(**study)
    assert second.complete
    assert set(column(second, "n").values()) == {12}


def test_compare_holds_new_to_the_clean_replies_of_base(photos, colours, tmp_path):
    for name, model in [("base", read_colour), ("same", Spy()), ("other", mistaken)]:
        results = run(model=model, data=photos, perturb="jpeg_compression:1", out=tmp_path / name)
        assert column(results)["clean"] == 100
    run(model=lambda i, p: "pink", data=photos, perturb="jpeg_compression:1", out=tmp_path / "flat")
    for name, score in [("same", 100), ("other", 0), ("flat", 0)]:
        table = eyechart.compare(tmp_path / "base", tmp_path / name).set_index("perturbation")
        assert table.loc[["clean", "jpeg_compression:1"], "new"].tolist() == [score] * 2
        assert table["regression"].any() == (score == 0)
        assert not table["incomplete"].any()
    assert column(eyechart.load(tmp_path / "other"))["clean"] == 100


def test_merging_holds_every_reply_to_the_clean_one_that_is_kept(photos, tmp_path):
    weights = tmp_path / "weights"

    def model(images, prompt):
        return (read_colour if weights.read_text() == "a" else mistaken)(images, prompt)

    for name, perturb in [("a", "jpeg_compression:1"), ("b", "jpeg_compression:2")]:
        weights.write_text(name)
        run(model=model, data=photos, perturb=perturb, out=tmp_path / name)
    parts = tmp_path / "a", tmp_path / "b"
    merged = column(eyechart.merge(*parts, out=tmp_path / "both", prefer_first=True, report=False))
    assert (merged["jpeg_compression:1"], merged["jpeg_compression:2"]) == (100, 0)


class Greying(Attack):
    """Turns the image grey, but only if it was given the model's own reply as the reference."""

    keyword = "greying"
    needs = ("answers",)

    def apply(self, sample: Sample, context):
        reply = yield from context.victim.answer(sample)
        is_own = sample.answers == (reply,) and context.victim.score(reply) == 100
        return sample.with_images([np.full_like(sample.image, 9)]) if is_own else sample


def test_an_attack_aims_at_the_clean_reply_and_is_made_once(colours, out):
    spy = Spy(mistaken)
    study = {"model": spy, "data": colours, "perturb": Greying(), "out": out}
    labelled = run(**study)
    assert labelled.records().query("perturbation == 'greying'")["linf"].max() == 0
    assert dry_run(**study, metric="consistency")["attack_images"].item() == 12
    assert column(run(**study, metric="consistency"))["greying"] == 0
    left = dry_run(**study, metric="consistency").iloc[0]
    assert (left["attack_images"], left["answers"]) == (0, 0)


@pytest.mark.trained
def test_gradient_attacks_and_workers(tiny_vlm, shapes_file, out):
    results = run(
        model=str(tiny_vlm),
        data=f"{shapes_file}:answers=none",
        perturb=["auto:eps=32/255,steps=10", "fgsm:eps=32/255"],
        limit=6,
        workers=2,
        out=out,
    )
    scores = column(results)
    assert results.complete
    assert (scores["clean"], scores["auto:eps=32/255,steps=10"]) == (100, 0)


def test_fields_by_perturbation(colours, out):
    rows = [
        row | {"colour": row.pop("answer"), "side": "40", "tip": ""} for row in read_rows(colours)
    ]
    data = write_rows(colours.with_name("labels.jsonl"), rows)

    def extract(images, prompt):
        colour = read_colour(images, prompt)
        if colour != "grey":
            return json.dumps({"colour": colour, "side": 40, "tip": None})
        return "Grey." if np.ptp(images[0]) == 0 else '{"colour": null, "side": 40, "tip": 3}'

    results = run(
        model=extract, data=f"{data}:fields=[colour,side,tip]", perturb=[NOISE, "blank"], out=out
    )
    assert column(results) == pytest.approx({"clean": 100, NOISE: 100 / 3, "blank": 0})
    table = results.table(by="field").set_index(["perturbation", "field"])
    shown = ["n", "score", "pdr", "omitted", "invented", "unparsable"]
    assert table.loc[NOISE, shown].to_numpy().tolist() == [
        [12, 0, 100, 12, 0, 0],
        [12, 100, 0, 0, 0, 0],
        [12, 0, 100, 0, 12, 0],
    ]
    assert table.loc["blank", "unparsable"].tolist() == [12] * 3
    assert 0 < table.loc[(NOISE, "colour"), "score_high"] < 30
    faults = results.table(show="fields").set_index("perturbation")
    assert faults.loc[NOISE, ["invented", "omitted", "unparsable"]].tolist() == [100, 100, 0]
    assert "omitted" in results.render(by="field")
    for text in (results.render(), results.report().read_text()):
        assert "The field colour breaks in 1 of 1" in text
        assert "The field side" not in text
