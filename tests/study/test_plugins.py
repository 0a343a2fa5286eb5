import sys
from dataclasses import replace

import numpy as np
import pytest
from support.colours import Spy, read_colour, read_rows, run

import eyechart
from eyechart.core.perturbations import Attack
from eyechart.core.threats import Budget, Linf
from eyechart.study import catalog

pytestmark = pytest.mark.usefixtures("own_catalog")


def scores(results):
    return results.table().set_index(["perturbation", "strategy"])["score"].to_dict()


def test_a_strategy_takes_options_and_chains(colours, tmp_path):
    @eyechart.register("strategy")
    def polite(query, times=1):
        return replace(query, preamble="Please. " * times)

    results = run(model=read_colour, data=colours, strategy="polite:2+jpeg:90", out=tmp_path / "r")
    assert set(results.records()["strategy"]) == {"polite:2+jpeg:90"}
    assert results.records()["prompt"].str.startswith("Please. Please. What").all()


def test_a_strategy_may_ask_on_its_own_and_give_the_answer(colours, tmp_path):
    @eyechart.register("strategy")
    def twice(query):
        first = yield query.request()
        second = yield query.filtered(lambda pixels: pixels[..., ::-1]).request()
        return f"{first.text} {second.text}"

    results = run(model=read_colour, data=colours, strategy="twice", out=tmp_path / "r")
    assert list(results.records()["answer"][:3]) == ["red blue", "green green", "blue red"]


def test_a_corruption_is_seeded_and_graded(colours, tmp_path):
    @eyechart.register("corruption", "fade")
    def fade(pixels, severity, random):
        return pixels if severity < 5 else random.integers(100, 103, pixels.shape, np.uint8)

    results = run(model=read_colour, data=colours, perturb="fade:4-5", out=tmp_path / "r")
    assert scores(results) == {
        ("clean", "direct"): 100,
        ("fade:4", "direct"): 100,
        ("fade:5", "direct"): 0,
    }
    image = np.zeros((8, 8, 3), np.uint8)
    assert (eyechart.corrupt(image, "fade", 5) == eyechart.corrupt(image, "fade", 5)).all()


def test_a_metric_a_model_and_a_data_set(colours, tmp_path):
    rows = [row | {"image": str(colours.parent / row["image"])} for row in read_rows(colours)]
    eyechart.register("data", "swatches", lambda count=3: rows[:count])
    eyechart.register("model", "always", lambda images, prompt, say="red": say)
    eyechart.register("metric", "same_length", lambda answer, right: len(answer) == len(right[0]))
    results = run(model="always:pink", data="swatches:6", metric="same_length", out=tmp_path / "r")
    [row] = results.table().to_dict("records")
    assert (row["model"], row["data"], row["n"]) == ("always:pink", "swatches:6", 6)
    assert row["score"] == pytest.approx(100 / 3)


def test_an_attack(tiny_vlm, shapes_file, tmp_path):
    @eyechart.register("attack", "darken")
    class Darken(Attack):
        eps: Budget = 4 / 255

        @property
        def threat(self):
            return Linf(self.eps)

        def apply(self, sample, context):
            levels = self.threat.budget
            return replace(sample, image=np.maximum(sample.image, levels) - levels)

    results = run(
        model=tiny_vlm, data=shapes_file, perturb="darken:eps=3/255", limit=2, out=tmp_path / "r"
    )
    attacked = results.records().query("perturbation == 'darken:eps=3/255'")
    assert list(attacked["linf"]) == [3, 3]


def test_an_edited_plugin_never_reuses_or_pairs_with_old_records(colours, tmp_path):
    model, out = Spy(), tmp_path / "r"
    eyechart.register("strategy", "mine", lambda query: replace(query, preamble="One. "))
    run(model=model, data=colours, strategy="mine", perturb="blank", out=out)
    eyechart.register("strategy", "mine", lambda query: replace(query, preamble="Two. "))
    records = run(model=model, data=colours, strategy="mine", out=out).records()
    assert set(records["perturbation"]) == {"clean"}
    assert records["prompt"].str.startswith("Two. ").all()


def test_entry_points_add_names(tmp_path, monkeypatch):
    (tmp_path / "lens.py").write_text(
        "import eyechart\neyechart.register('corruption', 'invert', lambda p, s, r: 255 - p)\n"
    )
    info = tmp_path / "lens-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lens\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[eyechart.plugins]\nlens = lens\n")
    monkeypatch.syspath_prepend(tmp_path)
    catalog._load_entry_points.cache_clear()
    assert (eyechart.corrupt(np.zeros((4, 4, 3), np.uint8), "invert", 1) == 255).all()
    del sys.modules["lens"]


def test_built_in_names_cannot_be_replaced():
    with pytest.raises(eyechart.InputError, match="built-in"):
        eyechart.register("metric", "vqa", lambda answer, references: 1)


def test_a_metric_on_the_wrong_scale_is_refused(colours, tmp_path):
    eyechart.register("metric", "percent", lambda answer, references: 100)
    with pytest.raises(eyechart.InputError, match="must return 0 to 1"):
        run(model=read_colour, data=colours, metric="percent", out=tmp_path / "r")


def test_a_helper_below_a_plugin_is_part_of_its_key(colours, tmp_path):
    source = "import eyechart\neyechart.register('model', 'mine', lambda i, p: word())\n"
    for word in ("red", "pink"):
        exec(f"{source}def word(): return '{word}'", {"__name__": "mine"})
        assert set(run(model="mine", data=colours, out=tmp_path).records()["answer"]) == {word}


def test_a_filter_that_edits_in_place_harms_no_other_strategy(colours, tmp_path):
    def blacken(pixels):
        pixels[:] = 0
        return pixels

    eyechart.register("strategy", "mask", lambda query: query.filtered(blacken))
    grid = {"perturb": "contrast:1", "strategy": ["mask", "direct"]}
    found = scores(run(model=read_colour, data=colours, out=tmp_path, **grid))
    assert (found["contrast:1", "mask"], found["contrast:1", "direct"]) == (0, 100)


def test_a_strategy_that_answers_must_end_its_chain(colours, tmp_path):
    eyechart.register("strategy", "guess", lambda query: "red")
    with pytest.raises(eyechart.InputError, match="must come last"):
        run(model=read_colour, data=colours, strategy="guess+jpeg:75", out=tmp_path)


def test_a_metric_that_fails_on_an_answer_gives_an_error_record(colours, tmp_path):
    eyechart.register("metric", "picky", lambda answer, right: 1 / (answer != "red"))
    [row] = run(model=read_colour, data=colours, metric="picky", out=tmp_path).table().itertuples()
    assert (row.n, row.errors, row.score) == (8, 4, 100)


@pytest.mark.parametrize("name", ["source", "scope", "check", "control", "encoder", "level"])
def test_a_parameter_may_be_named_like_an_attribute(colours, tmp_path, name):
    exec(f"def fill(pixels, severity, random, {name}=0): return pixels * 0 + {name}", found := {})
    eyechart.register("corruption", "fill", found["fill"])
    model = Spy()
    results = run(model=model, data=colours, limit=1, perturb=f"fill:1,{name}=7", out=tmp_path)
    assert (model.asked[-1][0][0] == 7).all()
    as_shown = results.table()["perturbation"].iloc[-1]
    assert (eyechart.corrupt(model.asked[0][0][0], as_shown) == 7).all()


@pytest.mark.parametrize("is_registered", [False, True])
@pytest.mark.parametrize("system", ["", "Be brief."])
def test_a_model_s_system_parameter_needs_no_default(colours, tmp_path, is_registered, system):
    def echo(images, prompt, system):
        return f"({system})"

    eyechart.register("model", "echo", echo)
    data = f"{colours}:system=[{system}]" if system else colours
    results = run(model="echo" if is_registered else echo, data=data, limit=1, out=tmp_path)
    assert results.records()["answer"].tolist() == [f"({system})"]


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("needs", "answers", "must be a tuple"),
        ("needs", ("gradient",), "mean 'gradients'"),
        ("scope", "images", "mean 'image'"),
    ],
)
def test_a_mistyped_declaration_is_named(name, value, advice):
    mine = type("Mine", (Attack,), {name: value, "__module__": __name__})
    with pytest.raises(eyechart.InputError, match=advice):
        eyechart.register("attack", "mine", mine)


def test_a_defence_s_new_weights_are_not_given_the_old_answers(colours, tmp_path):
    import torch

    def to_do(gain):
        net = torch.nn.Sequential(torch.nn.Linear(1, 1, bias=False))
        torch.nn.init.constant_(net[0].weight, gain)

        @eyechart.register("strategy")
        def denoise(query):
            return query.filtered(lambda p: p * int(net(torch.ones(1)).item()))

        study = {"model": read_colour, "data": colours, "strategy": "denoise", "out": tmp_path}
        count = eyechart.dry_run(**study)["answers"].sum()  # It asks nothing again.
        run(**study)
        return count

    assert [to_do(1), to_do(1), to_do(0)] == [12, 0, 12]
