"""Strategies inside whole studies."""

import numpy as np
import pytest
import torch
from PIL import Image
from support import SMOLVLM
from support.colours import Spy, run
from support.driving import drive
from support.queries import noise, query
from support.tiny_detectors import write_detector
from support.tiny_families import write_tiny

import eyechart
from eyechart.core.boxes import Box
from eyechart.core.errors import InputError
from eyechart.core.images import to_pixels
from eyechart.core.models import Runtime
from eyechart.core.views import Picture, View
from eyechart.models.adapter.base import Adapter
from eyechart.runtime.tensors import to_tensor
from eyechart.strategies import locators
from eyechart.study.builder import Builder

COT = "visual_cot:frame=thousand"
QUARTER = np.s_[:250, :250]


@pytest.fixture
def rows():
    sample = {"image": Image.fromarray(noise(500, 500)), "boxes": [[0, 0, 250, 125]]}
    return [sample | {"question": text, "answer": "yes"} for text in ("Is it here?", "Is it lost?")]


def box_writer():
    def reply(images, prompt):
        if "bounding box" not in prompt:
            return "yes"
        return "[0, 0, 500, 500]" if "here" in prompt else "I cannot tell."

    return Spy(reply)


def test_records_hold_the_box_its_iou_and_whether_it_was_read(rows, tmp_path):
    records = run(model=box_writer(), data=rows, strategy=COT, out=tmp_path).records()
    read, unread = records.sort_values("prompt").to_dict("records")
    assert (read["boxes"], read["iou"], read["box_unread"]) == ([[0, 0, 250, 250]], 0.5, False)
    assert (unread["boxes"], unread["iou"], unread["box_unread"]) == ([[0, 0, 500, 500]], 0, True)
    assert list(records["score"]) == [100, 100]


def test_both_turns_and_a_changed_prompt_are_computed_afresh(rows, tmp_path):
    model, asked = box_writer(), []
    for strategy in (COT, COT, f"prompt:text=One.+{COT}", f"prompt:text=Two.+{COT}"):
        model.asked.clear()
        run(model=model, data=rows[:1], strategy=strategy, out=tmp_path)
        asked.append([len(images) for images, _ in model.asked])
    # Each run after the first also asks every stored question again, as a check.
    assert asked == [[1, 2], [1, 2], [1, 2] * 2, [1, 2] * 3]


@pytest.mark.parametrize("on", ["input", "both", "overview"])
def test_where_a_perturbation_lands(on, rows, tmp_path):
    model, clean = box_writer(), noise(500, 500)
    run(model=model, data=rows[:1], strategy=COT, perturb=f"contrast:1,on={on}", out=tmp_path)
    faint = eyechart.corrupt(clean, "contrast", severity=1)
    expected = {
        "input": faint[QUARTER],
        "both": eyechart.corrupt(faint[QUARTER], "contrast", severity=1),
        "overview": clean[QUARTER],
    }
    locate, answer = (images for images, _ in model.asked if np.array_equal(images[0], faint))
    assert len(locate) == 1 and np.array_equal(answer[1], expected[on])


def test_an_unfit_locator_or_detector_stops_the_run_before_any_inference(rows, tiny_vlm, tmp_path):
    model = box_writer()
    for strategy, message in [
        ("visual_cot", "shows its attention"),
        (f"grounded_cot:frame=unit,detector={tiny_vlm}", "no detector"),
    ]:
        with pytest.raises(InputError, match=message):
            run(model=model, data=rows, strategy=["direct", strategy], out=tmp_path)
    assert not model.asked


@pytest.mark.parametrize("family", ["llava", "qwen2_5_vl", "paligemma"])
def test_the_model_locator_runs_on_a_checkpoint(family, rows, tmp_path):
    folder = write_tiny(family, tmp_path / family)
    strategies = ["visual_cot", "visual_cot:locator=oracle", "visual_cot:locator=attention"]
    records = run(model=folder, data=rows[:1], strategy=strategies, out=tmp_path / "run").records()
    assert list(records["status"]) == ["ok"] * 3
    # Random weights write no box, but most of PaliGemma's tokens are parts of one.
    assert list(records["box_unread"]) == [family != "paligemma", False, False]
    assert records["iou"][1] == 1


def test_llava_s_box_and_grounding_dino_s_regions_reach_the_answer(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(Adapter, "token_text", lambda self, tokens: "[0.0, 0.0, 0.5, 0.25]")
    detector = write_detector("grounding_dino", tmp_path / "dino")
    cot, grounded = run(
        model=write_tiny("llava", tmp_path / "llava"),
        data=rows[:1],
        strategy=["visual_cot", f"grounded_cot:detector={detector},regions=2"],
        out=tmp_path / "run",
    ).records().to_dict("records")  # fmt: skip
    assert cot["iou"] == grounded["iou"] == 1 and len(grounded["boxes"]) == 3
    assert grounded["input_tokens"] >= cot["input_tokens"] + 2 * 16


def test_batching_changes_no_box_and_no_answer(tiny_vlm, shapes_file, tmp_path):
    detector = write_detector("owlvit", tmp_path / "owl")
    study = {"model": tiny_vlm, "data": shapes_file, "limit": 8, "precision": "fp32"}
    study["strategy"] = ["visual_cot", "visual_cot:random", f"grounded_cot:detector={detector}"]
    alone, batched = (
        run(**study, batch_size=size, out=tmp_path / str(size)).records() for size in (1, 4)
    )
    assert alone["boxes"].map(str).nunique() > 8 and set(alone["status"]) == {"ok"}
    assert alone[["boxes", "answer"]].equals(batched[["boxes", "answer"]])


def test_entropy_is_over_the_tokens_of_every_image_shown(tiny_vlm, shapes_file, tmp_path):
    strategies = ["direct", "visual_cot"]
    study = {"model": tiny_vlm, "data": shapes_file, "limit": 1, "attention": True}
    records = run(**study, strategy=strategies, out=tmp_path).records()
    tokens = np.exp(records["entropy"] / records["entropy_normalised"])
    assert list(tokens) == pytest.approx([4, 8])


@pytest.mark.parametrize("defence", ["", "jpeg+"])
def test_the_gradient_through_the_crop_alone_is_not_zero(defence, tiny_vlm):
    model = Builder().model(tiny_vlm).load(Runtime(precision="fp32"))
    pixels = noise(64, 64) // 8 + 112
    picture = Picture(pixels, to_tensor(pixels).requires_grad_())
    chain = Builder().chain(f"{defence}visual_cot:locator=oracle")
    ((asked, _),) = drive(model, [chain.run(query(picture, true_boxes=(Box(20, 20, 30, 30),)))])
    request = query(image=View(Picture(pixels)), crops=asked.crops).request()
    ((logits,),) = model.logits([request], [[model.answer_tokens("Red.")]])
    logits[0, 0].backward()
    inside = torch.zeros(64, 64, dtype=torch.bool)
    inside[9:41, 9:41] = True
    assert torch.equal(picture.tensor.grad.abs().sum(0) > 0, inside)


def test_an_adaptive_attack_locates_again_at_every_step(
    tiny_vlm, shapes_file, tmp_path, monkeypatch
):
    seen, attended_point = set(), locators.attended_point
    monkeypatch.setattr(
        locators, "attended_point", lambda asked: seen.add(asked.image.key) or attended_point(asked)
    )
    attack = "pgd:eps=8/255,steps=4"
    run(
        model=tiny_vlm,
        data=shapes_file,
        limit=1,
        strategy="visual_cot",
        perturb=attack,
        out=tmp_path,
    )
    assert len(seen) == 2 + 4 + 1  # The clean image and its noise control, each step's, the last.


def test_each_defence_is_attacked_as_deployed(tiny_vlm, shapes_file, tmp_path):
    strategies = ["prompt:ap", "jpeg:90", "blur:2", "bit_depth:6", "jpeg:90+visual_cot"]
    attacks = ["auto:eps=12/255,steps=12", "auto:eps=12/255,steps=12,against=direct"]
    records = run(
        model=tiny_vlm,
        data=shapes_file,
        limit=6,
        strategy=strategies,
        perturb=attacks,
        out=tmp_path,
    ).records()
    clean, adaptive, transfer = (
        records[records["perturbation"] == spec] for spec in ("clean", *attacks)
    )
    assert list(adaptive["attacked"]) == list(adaptive["strategy"])
    assert set(transfer["attacked"]) == {"direct"} and transfer["image"].nunique() == 6
    assert len({to_pixels(tmp_path / path).tobytes() for path in adaptive["image"]}) == 30
    before, after = (cell.groupby("strategy")["score"].mean() for cell in (clean, adaptive))
    assert (before > 80).all() and (after < 50).all()


@pytest.mark.trained
def test_attention_lets_smolvlm_read_small_print(tmp_path):
    table = run(
        model=f"{SMOLVLM}:tiles=off",
        data="builtin:kinds=long_receipt,size=4",
        strategy=["direct", "visual_cot"],
        metric="contains",
        out=tmp_path,
    ).table()
    direct, cot = table["score"]
    assert cot > direct


def test_an_adaptive_attacks_source_must_suit_the_strategy_too(rows, tmp_path):
    source = write_tiny("smolvlm", tmp_path / "smolvlm")
    study = {
        "model": write_tiny("qwen2_vl", tmp_path / "qwen"),
        "data": rows,
        "out": tmp_path / "run",
    }
    with pytest.raises(InputError, match="not known to write boxes"):
        run(strategy="visual_cot:locator=model", perturb=f"fgsm:source=[{source}]", **study)
