"""The one contract, as users' plug-ins meet it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw
from support import shapes
from support.colours import Spy, read_colour, run
from support.mock_server import MockServer

import eyechart
from eyechart.attacks import Ascent, CrossEntropy, Steepest
from eyechart.core.boxes import Box
from eyechart.core.calls import Turn
from eyechart.core.perturbations import Attack, Perturbation
from eyechart.core.threats import L2, Linf

pytestmark = pytest.mark.usefixtures("own_catalog")


class QuarterTurn(Perturbation):
    scope = "image"

    def apply(self, sample, context):
        width = sample.image.shape[1]
        boxes = tuple(Box(b.y1, width - b.x2, b.y2, width - b.x1) for b in sample.boxes)
        return replace(sample.with_images(map(np.rot90, sample.images)), boxes=boxes)


class WrongLabel(Perturbation):
    def apply(self, sample, context):
        wrong = "blue" if sample.answers[0] == "red" else "red"
        image = Image.fromarray(sample.image)
        ImageDraw.Draw(image).text((2, 2), wrong, fill="white")
        context.note("letters", len(wrong), better="lower")
        return replace(sample, image=np.asarray(image), target=wrong)


class PgdL2(Attack):
    eps: float = 1.0
    steps: int = 10

    @property
    def threat(self):
        return L2(self.eps)

    def apply(self, sample, context):
        ascent = Ascent(sample, context, self.threat)
        reply = yield from context.victim.answer(sample)
        loss = CrossEntropy(context.victim, context.model.answer_tokens(reply))
        last, _ = yield from ascent.climb(loss, Steepest(self.eps / 4), ascent.origin, self.steps)
        return (yield from ascent.finish(loss, last))


class Tint(Attack):
    needs = ("answers",)

    @property
    def threat(self):
        return Linf(90 / 255)

    def apply(self, sample, context):
        for channel in range(3):
            change = np.where(np.arange(3) == channel, 90, -90)
            tried = replace(sample, image=(sample.image + change).clip(0, 255).astype(np.uint8))
            if not context.victim.score((yield from context.victim.answer(tried))):
                return tried
        return sample


def under(results, spec):
    records = results.records()
    assert set(records["status"]) == {"ok"}, set(records["error"])
    return records[records["perturbation"] == spec]


def audit(results):
    [row] = results.table(show="audit").to_dict("records")
    return row


def test_a_rotation_changes_the_size_and_takes_each_question_s_box_along(tmp_path):
    eyechart.register("corruption", "turn", QuarterTurn)
    image, model = np.zeros((40, 60, 3), np.uint8), Spy()
    rows = [
        {"id": str(x), "image": image, "question": f"{x}?", "answer": "a", "boxes": [[x, 0, 30, 9]]}
        for x in (5, 20)
    ]
    results = run(
        model=model, data=rows, perturb="turn", strategy="visual_cot:oracle", out=tmp_path
    )
    turned = under(results, "turn").set_index("sample")
    assert turned["boxes"].to_dict() == {"5": [[0, 30, 9, 55]], "20": [[0, 30, 9, 40]]}
    assert turned[["width", "height"]].values.tolist() == [[40, 60]] * 2
    assert model.asked[-1][0][0].shape == (60, 40, 3)
    assert eyechart.corrupt(image, "turn+contrast:1").shape == (60, 40, 3)


def test_boxes_that_a_change_of_size_left_behind_are_dropped(colours, tmp_path):
    eyechart.register("corruption", "half", lambda pixels, severity, random: pixels[::2, ::2])
    grid = {"perturb": "half:1", "strategy": "visual_cot:oracle"}
    assert (
        under(run(model=read_colour, data=colours, out=tmp_path, **grid), "half:1")["iou"]
        .isna()
        .all()
    )


def test_a_printed_wrong_answer_is_made_per_sample_with_its_measures(colours, tmp_path):
    eyechart.register("corruption", "label", WrongLabel)
    results = run(model=lambda i, p: "red", data=colours, perturb="label", out=tmp_path)
    labelled = under(results, "label")
    assert [json.loads(one)["target"] for one in labelled["changes"][:2]] == ["blue", "red"]
    assert labelled["letters"].tolist()[:2] == [4, 3]
    assert labelled["hit"].tolist()[:2] == [False, True]
    assert results.runs[0].measures["letters"] == "lower"


def test_an_l2_attack_gets_its_own_control_and_audit(tiny_vlm, shapes_file, tmp_path):
    eyechart.register("attack", "pgd_l2", PgdL2)
    results = run(model=tiny_vlm, data=shapes_file, perturb="pgd_l2:eps=4", limit=8, out=tmp_path)
    attacked, noise = under(results, "pgd_l2:eps=4"), under(results, "l2_noise:eps=4")
    for record in attacked.itertuples():
        clean = Image.open(shapes_file.with_name(f"{record.sample.rpartition('-')[0]}.png"))
        change = np.asarray(Image.open(tmp_path / record.image)) / 255 - np.asarray(clean) / 255
        assert record.l2 == record.distance == pytest.approx(np.linalg.norm(change))
    assert attacked["l2"].between(2, 4).all() and noise["l2"].between(3.9, 4).all()
    assert attacked["score"].mean() < noise["score"].mean()
    assert audit(results)["budget"] == 4


def test_an_attack_that_only_asks_runs_on_a_server(colours, tmp_path):
    eyechart.register("attack", "tint", Tint)
    with MockServer(lambda received: read_colour(received.images, "")) as server:
        results = run(model=server.spec, data=colours, perturb="tint", out=tmp_path)
    attacked = under(results, "tint")
    assert attacked["score"].max() == 0 and attacked["linf"].max() == 90
    assert attacked["queries"].tolist()[:3] == [2, 1, 1]
    assert len(under(results, "uniform_noise:eps=90/255")) == 12


def test_an_option_called_eps_is_no_threat(colours, tmp_path):
    @eyechart.register("attack", "idle")
    class Idle(Tint):
        eps: float = 0.5
        threat = property(lambda self: None)

        def apply(self, sample, context):
            return sample

    results = run(model=read_colour, data=colours, perturb="idle", out=tmp_path)
    assert set(results.records()["perturbation"]) == {"clean", "idle"}
    assert audit(results)["audit"] != "passed"


def test_a_chain_is_its_links_in_turn_and_its_control_makes_the_same_trip(colours, tmp_path):
    eyechart.register("attack", "tint", Tint)
    model, spec = Spy(), "tint+pixelate:3"
    results = run(model=model, data=colours, perturb=["tint", spec], limit=1, out=tmp_path)
    [first], [both] = (under(results, one)["image"] for one in ("tint", spec))
    expected = eyechart.corrupt(tmp_path / first, "pixelate", 3)
    assert np.array_equal(np.asarray(Image.open(tmp_path / both)), expected)
    assert any(np.array_equal(images[0], expected) for images, _ in model.asked)
    assert under(results, spec)["distance"].tolist() == [90]
    assert len(under(results, "uniform_noise:eps=90/255+pixelate:3")) == 1


def test_a_crop_that_is_attacked_again_records_what_the_model_saw(tiny_vlm, shapes_file, tmp_path):
    spec = "encoder_pgd:3,steps=3,on=both"
    grid = {"perturb": spec, "strategy": ["direct", "visual_cot:oracle"], "limit": 2}
    results = run(model=tiny_vlm, data=shapes_file, out=tmp_path, **grid)
    for one in (spec, "uniform_noise:eps=4/255,on=both"):
        assert under(results, one)["linf"].tolist() == [4, 4, 8, 8]


def test_several_images_and_a_system_message_reach_a_function(tmp_path):
    seen = []

    def model(images, prompt, system):
        seen.append(([np.asarray(image).mean() for image in images], prompt, system))
        return "a"

    images = [np.full((8, 8, 3), level, np.uint8) for level in (10, 200)]
    Image.fromarray(images[0]).save(tmp_path / "1.png")
    Image.fromarray(images[1]).save(tmp_path / "2.png")
    (tmp_path / "d.jsonl").write_text('{"images": ["1.png", "2.png"], "answer": "a"}')
    data = f"{tmp_path / 'd.jsonl'}:system=[Be brief.],prompt=[Which?]"
    run(model=model, data=data, perturb="blank", out=tmp_path / "run")
    assert seen == [([10, 200], "Which?", "Be brief."), ([128, 128], "Which?", "Be brief.")]


def test_a_strategy_that_sets_a_history_still_shows_the_image(colours, tmp_path):
    history = Turn("user", "Hello."), Turn("assistant", "Hello!")
    eyechart.register("strategy", "greet", lambda query: replace(query, history=history))
    results = run(model=read_colour, data=colours, strategy="greet", out=tmp_path)
    assert under(results, "clean")["score"].min() == 100


@given(st.floats(0.02, 10), st.integers(1, 20), st.integers(0, 99))
def test_an_l2_budget_holds_after_rounding_and_is_nearly_used(eps, side, seed):
    clean = np.random.default_rng(seed).integers(0, 256, (side + 20, 30, 3), np.uint8)
    noisy = eyechart.corrupt(clean, f"l2_noise:eps={eps}", seed=seed)
    assert 0.9 * eps <= np.linalg.norm(noisy / 255 - clean / 255) <= eps


def test_an_attack_runs_alone_and_leaves_no_file(tiny_vlm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sqlite3.connect", None)
    image, _ = shapes.draw("red", "circle", (64, 64), np.random.default_rng(0))
    made = eyechart.attack(tiny_vlm, image, shapes.COLOUR_QUESTION, "auto:eps=16/255")
    change = made.image.astype(int) - image
    assert made.clean_answer == "Red." != made.answer and made.steps > 0
    assert made.linf == np.abs(change).max() <= 16
    assert made.l2 == pytest.approx(np.linalg.norm(change / 255))
    assert made._repr_html_().count("<img") == 3
    assert not list(tmp_path.iterdir())


def test_an_attack_moves_every_image_of_its_sample(tiny_vlm):
    random = np.random.default_rng(0)
    images = [shapes.draw("red", "circle", size, random)[0] for size in [(64, 64), (80, 48)]]
    for spec in ("fgsm:eps=2/255", "encoder_fgsm:2"):
        made = eyechart.attack(tiny_vlm, images, shapes.COLOUR_QUESTION, spec)
        changes = [
            np.abs(a.astype(int) - b).max() for a, b in zip(made.images, images, strict=True)
        ]
        assert changes == [2, 2]
