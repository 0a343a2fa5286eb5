"""`llava:` and `prismatic:` against forward passes that were written apart from the loaders."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from support import tiny_checkpoints as tiny
from support.colours import read_rows, run, write_rows
from support.original_models import OriginalLlava, OriginalPrismatic, write_trained_prismatic

from eyechart.core.calls import Request, Turn
from eyechart.core.models import Runtime
from eyechart.core.views import Picture, View
from eyechart.runtime.tensors import to_tensor
from eyechart.study.builder import Builder

QUESTION = "What colour is the shape?"
REPLY = (360, 375, 2)
SIZES = [(500, 333), (61, 90), (70, 70)]
BEFORE, AFTER = f"{tiny.SYSTEM} USER: ", f"{QUESTION} ASSISTANT:"


def load(spec, precision="fp32"):
    return Builder().model(spec).load(Runtime("cpu", precision))


def photo(size, seed=0):
    coarse = np.random.default_rng(seed).integers(30, 226, (9, 9, 3), np.uint8)
    return np.asarray(Image.fromarray(coarse).resize(size, Image.Resampling.BILINEAR))


def asking(picture, text=QUESTION):
    return Request((Turn("user", text, (View(picture),)),), 4)


def assert_same(model, request, original, prompt):
    [[logits]] = model.logits([request], [[REPLY]])
    torch.testing.assert_close(logits, original.logits(prompt, REPLY), atol=2e-4, rtol=0)
    assert list(model.generate_tokens([request])[0][1]) == original.greedy(prompt, 4)


@pytest.fixture(scope="module")
def llava(tmp_path_factory):
    return tiny.write_llava(tmp_path_factory.mktemp("llava") / "model")


@pytest.fixture(scope="module")
def fused(tmp_path_factory):
    root = tmp_path_factory.mktemp("prismatic")
    return tiny.write_prismatic(root), OriginalPrismatic(root)


@pytest.fixture(params=["llava", "prismatic"])
def spec(request, llava, fused):
    return f"llava:{llava}" if request.param == "llava" else fused[0]


@pytest.mark.parametrize("options", [{}, {"own_tower": False}, {"image_aspect_ratio": "square"}])
def test_llava_matches_the_original(options, tmp_path):
    folder = tiny.write_llava(tmp_path / "model", **options)
    model, original = load(f"llava:{folder}"), OriginalLlava(folder)
    for pixels in map(photo, SIZES):
        assert_same(model, asking(Picture(pixels)), original, [BEFORE, pixels, f"\n{AFTER}"])


def test_llava_reads_bin_shards(llava, tmp_path):
    model, pixels = load(f"llava:{tiny.write_llava(tmp_path / 'model', 'bin')}"), photo((80, 50))
    assert_same(
        model, asking(Picture(pixels)), OriginalLlava(llava), [BEFORE, pixels, f"\n{AFTER}"]
    )


def test_llava_takes_another_encoder(llava, tmp_path):
    plain, pixels = tiny.write_llava(tmp_path / "model", own_tower=False), photo((80, 50))
    model = load(f"llava:{llava},encoder={llava}-clip")
    assert_same(
        model, asking(Picture(pixels)), OriginalLlava(plain), [BEFORE, pixels, f"\n{AFTER}"]
    )


def test_llava_writes_visual_cots_second_turn_as_the_original(llava):
    full, crop = photo((80, 50)), photo((30, 30), 1)
    turns = (
        Turn("user", "Where?", (View(Picture(full)),)),
        Turn("assistant", "[0.1, 0.2, 0.3, 0.4]"),
        Turn("user", QUESTION, (View(Picture(crop)),)),
    )
    between = "\nWhere? ASSISTANT: [0.1, 0.2, 0.3, 0.4]</s>USER: "
    prompt = [BEFORE, full, between, crop, f"\n{AFTER}"]
    assert_same(load(f"llava:{llava}"), Request(turns, 4), OriginalLlava(llava), prompt)


def test_a_system_message_and_placed_images_reach_both_as_written(llava, fused):
    first, second = photo((80, 50)), photo((30, 30), 1)
    views, system = (View(Picture(first)), View(Picture(second))), Turn("system", "Be brief.")
    placed = Request((system, Turn("user", "Is <image 2> like <image 1>?", views, True)), 4)
    prompt = ["Be brief. USER: Is ", second, " like ", first, "? ASSISTANT:"]
    assert_same(load(f"llava:{llava}"), placed, OriginalLlava(llava), prompt)
    prismatic = load(fused[0])
    assert_same(prismatic, placed, fused[1], prompt)
    in_front = Request((system, Turn("user", "<image 2>Why?", views, True)), 4)
    assert_same(prismatic, in_front, fused[1], [first, second, "Be brief. USER: Why? ASSISTANT:"])


@pytest.mark.parametrize(
    ("backbone", "resize"),
    [
        *((backbone, "letterbox") for backbone in tiny.BACKBONES),
        ("dinosiglip-vit-so-384px", "resize-naive"),
        ("clip-vit-l-336px", "resize-crop"),
    ],
)
def test_prismatic_matches_the_original(backbone, resize, tmp_path):
    model = load(tiny.write_prismatic(tmp_path, backbone=backbone, resize=resize))
    original = OriginalPrismatic(tmp_path)
    for pixels in map(photo, SIZES):
        assert_same(model, asking(Picture(pixels)), original, [pixels, BEFORE + AFTER])


@pytest.mark.parametrize("encoder", ["dino", "siglip"])
def test_one_encoder_alone_sees_its_picture(encoder, fused):
    model, original = load(fused[0]), fused[1]
    clean, other = photo((80, 50)), photo((80, 50), 1)
    seen = (other, clean) if encoder == "dino" else (clean, other)
    model.generate([asking(Picture(other))])  # Its features must not be reused.
    for tensor in (None, to_tensor(other).requires_grad_()):
        request = asking(Picture(other, tensor, encoder, Picture(clean)))
        assert_same(model, request, original, [seen, BEFORE + AFTER])


def test_special_tokens_in_a_question_stay_text(spec):
    model, picture = load(spec), Picture(photo((40, 40)))
    texts = ["a", "a<image>", "a</s>", "a\ufdd1"]
    plain, *lengths = (r.input_tokens for r in model.generate([asking(picture, t) for t in texts]))
    assert all(3 <= length - plain <= 7 for length in lengths)


@pytest.mark.parametrize("size", SIZES)
def test_the_differentiable_preprocessing_is_within_a_level(size, spec):
    family, pixels = load(spec).family, photo(size)
    for encoder in family._encoders.values():
        smooth = encoder.resize.smooth([to_tensor(pixels) * 255], True)
        exact = encoder.resize.inputs(View(Picture(pixels)), True)["pixel_values"]
        assert (smooth - exact).abs().mean() * 255 * 0.5 < 1


@pytest.mark.parametrize("checkpointing", ["off", "on"])
def test_the_gradient_predicts_the_change_in_the_logit(spec, checkpointing):
    model, pixels = load(f"{spec},checkpointing={checkpointing}"), photo((80, 51))

    def logit(tensor):
        return model.logits([asking(Picture(pixels, tensor))], [[REPLY]])[0][0][0, REPLY[0]]

    start = to_tensor(pixels).requires_grad_()
    [gradient] = torch.autograd.grad(logit(start), start)
    step = gradient.sign() * 0.03 / 255
    change = (logit(start + step) - logit(start - step)).item() / 2
    assert change == pytest.approx((gradient * step).sum().item(), rel=0.05)
    assert change > 0


def test_half_precision_stays_close(spec):
    request = asking(Picture(photo((80, 50))))
    full, half = (load(spec, p).logits([request], [[REPLY]])[0][0] for p in ("fp32", "bf16"))
    assert 0 < (full - half).abs().mean() < 0.1 * full.std()


def test_the_canvas_is_what_the_encoder_sees(llava):
    model, pixels = load(f"llava:{llava}"), photo((100, 50))
    canvas = model.canvas(pixels)
    assert canvas.shape[:2] == model.resized_size(100, 50) == (56, 56)
    assert tuple(canvas[0, 0]) == (122, 116, 104)
    torch.testing.assert_close(*model.embed([View(Picture(pixels)), View(Picture(canvas))]))


def test_attention_lies_over_the_padded_image(llava, fused):
    request = asking(Picture(photo((96, 48))))
    [[found]] = load(f"llava:{llava}").attention([request])
    assert (found.grid.shape, found.extent) == ((2, 4, 4), pytest.approx((0, -24, 96, 72)))
    [[found]] = load(fused[0]).attention([request])  # Five patches of 74 cover 370 of 384 pixels.
    assert (found.grid.shape, found.extent) == ((2, 5, 5), pytest.approx((0, -24, 92.5, 68.5)))


def test_a_batch_gives_the_answers_of_single_requests(spec):
    requests = [asking(Picture(photo(size)), text) for size in SIZES for text in ("Why?", QUESTION)]
    requests.append(replace(requests[0], turns=(Turn("user", "No image?"),)))
    alone = load(spec)
    assert load(spec).generate(requests) == [alone.generate([r])[0] for r in requests]


def test_one_encoder_and_the_whole_image_can_both_be_attacked(shapes_file, tmp_path):
    rows = [row for row in read_rows(shapes_file) if row["topic"] == "colour"][:6]
    rows = [row | {"image": str(shapes_file.parent / row["image"])} for row in rows]
    whole = "pgd:eps=16/255,steps=10"
    results = run(
        model=write_trained_prismatic(tmp_path),
        data=write_rows(tmp_path / "colours.jsonl", rows),
        perturb=[whole, f"{whole},encoder=dino"],
        precision="fp32",
        out=tmp_path / "run",
    )
    scores = results.table().set_index("perturbation").score
    assert (results.errors, scores["clean"]) == (0, 100)
    assert max(scores[whole], scores[f"{whole},encoder=dino"]) < 20
    assert scores["uniform_noise:eps=16/255"] > 60
