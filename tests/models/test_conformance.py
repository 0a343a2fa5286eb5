"""Every family against transformers' own code, on tiny random checkpoints."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from support.plain_transformers import Reference, asking, photo, shown, traced
from support.tiny_families import LISTED, UNLISTED, write_tiny
from torch.nn.functional import cross_entropy

from eyechart.core.calls import Request, Turn
from eyechart.core.models import Runtime
from eyechart.core.views import Picture, View
from eyechart.models.adapter.packed import PackedAdapter
from eyechart.models.pretrained import PretrainedModel
from eyechart.runtime.tensors import from_tensor, to_tensor

FP32 = Runtime("cpu", "fp32")
WIDE, TALL, SMALL = photo(100, 67), photo(45, 110, seed=1), photo(20, 20, seed=2)


@pytest.fixture(scope="module", params=[*LISTED, *UNLISTED])
def family(request, tmp_path_factory):
    folder = write_tiny(request.param, tmp_path_factory.mktemp(request.param))
    spec = PretrainedModel(id=str(folder))
    reference, requests = Reference(folder), mixed_requests(request.param)
    return SimpleNamespace(
        name=request.param,
        spec=spec,
        model=spec.load(FP32),
        reference=reference,
        requests=requests,
        expected=[reference.generate(one) for one in requests],
    )


def mixed_requests(family):
    wide, tall, small = map(shown, (WIDE, TALL, SMALL))
    located = (Turn("user", "Where?", (wide,)), Turn("assistant", "There."))
    requests = [
        asking("What is this?", wide, tokens=24),
        asking("What is the colour of this thing, if it has any at all?", tall, tokens=5),
        asking("What is the colour?", wide, tokens=20),
        asking("What is this?", tall, tokens=1),
        asking("What is this?", wide, tokens=3),
        asking("Which?", tall, small),
        asking("Which?", small, tall),
        asking("What is this?", shown(photo(100, 67, seed=3))),
        Request((*located, Turn("user", "What is this?", (wide.crop((10, 5, 60, 50)),))), 12),
    ]
    system = Turn("system", "Be brief.")
    requests.append(Request((system, Turn("user", "What?", (small,))), 4))
    if "paligemma" in family:
        return requests
    placed = Turn("user", "Is <image 2> like <image 1>?", (small, tall), marks_images=True)
    return [*requests, Request((system, placed), 4), asking("What is red?")]


def test_listed_families_take_the_fast_path(family):
    assert isinstance(family.model, PackedAdapter) == (family.name in LISTED)
    assert family.model.lacking == {}


def test_tokens_equal_those_of_transformers_batched_alone_and_from_the_caches(family):
    expected = [(length, tokens) for length, tokens, _ in family.expected]
    assert len({tokens[:3] for _, tokens in expected}) > 3, "the checkpoint ignores its input"
    model = family.spec.load(FP32)
    assert model.generate_tokens(family.requests) == expected
    assert model.generate_tokens(family.requests) == expected
    assert [family.model.generate_tokens([one])[0] for one in family.requests] == expected


def test_a_reply_says_whether_the_limit_ended_it(family):
    stops = family.reference.model.generation_config.eos_token_id
    expected = ["stop" if tokens[-1] in stops else "length" for _, tokens, _ in family.expected]
    assert [reply.finish for reply in family.model.generate(family.requests)] == expected


def test_teacher_forced_logits_equal_those_of_transformers(family):
    replies = [[tokens, tokens[:2], (*tokens[:1], 77, 78)] for _, tokens, _ in family.expected]
    found = family.model.logits(family.requests, replies)
    for (whole, start, other), (_, _, expected) in zip(found, family.expected, strict=True):
        torch.testing.assert_close(whole, expected, atol=2e-4, rtol=0)
        torch.testing.assert_close(start, expected[:2], atol=2e-4, rtol=0)
        torch.testing.assert_close(other[: len(start)], expected[:2], atol=2e-4, rtol=0)


@pytest.mark.parametrize("size", [(500, 333), (37, 91), (32, 32)])
def test_differentiable_preprocessing_matches_the_real_processor(family, size):
    pixels, other = photo(*size), photo(*size, seed=5)
    real, real_other = (
        family.reference.inputs(asking("", shown(image)))["pixel_values"]
        for image in (pixels, other)
    )
    ours = family.model.family
    assert torch.equal(ours.traced_inputs(traced(pixels)[0], True)["pixel_values"], real)
    # The path that carries the gradient is linear, so it must also match over a long way.
    smooth, smooth_other = (ours.smooth([to_tensor(i) * 255], True) for i in (pixels, other))
    levels = 255 * max(ours.processor.image_processor.image_std)
    assert ((smooth - smooth_other) - (real - real_other)).abs().mean() * levels < 0.6


def test_the_gradient_predicts_the_change_in_the_loss(family):
    def loss(tensor):
        view = View(Picture(WIDE, tensor))
        requests = [asking("What?", view, view.crop((8, 8, 50, 40))), asking("Why?", view)]
        found = family.model.logits(requests, [[(70, 71), (70, 80, 81)], [(90,)]])
        return sum(logits.log_softmax(-1)[:, 75].sum() for pair in found for logits in pair)

    point = traced(WIDE)[1]
    (gradient,) = torch.autograd.grad(loss(point), point)
    step = gradient.sign() * 0.05 / 255
    with torch.no_grad():
        change = (loss(point + step) - loss(point - step)) / 2
    assert change.item() == pytest.approx((gradient * step).sum().item(), rel=0.05)


def test_an_attack_raises_its_loss_on_the_real_path(family):
    reply = family.expected[0][1][:3]

    def loss(view):
        logits = family.model.logits([asking("What is this?", view)], [[reply]])[0][0]
        return cross_entropy(logits, torch.tensor(reply))

    pixels = WIDE
    for _ in range(3):
        view, tensor = traced(pixels)
        loss(view).backward()
        pixels = from_tensor(tensor + tensor.grad.sign() / 255)
    noise = np.random.default_rng(0).choice([-3, 3], WIDE.shape)
    noisy = (WIDE + noise).clip(0, 255).astype(np.uint8)
    clean = loss(shown(WIDE))
    assert loss(shown(pixels)) - clean > abs(loss(shown(noisy)) - clean)


def test_checkpointing_leaves_the_gradient_as_it_is(family):
    gradients = []
    thrifty = PretrainedModel(id=family.spec.id, checkpointing=True).load(FP32)
    kept, saved = [], []
    for model in family.model, thrifty:
        view, tensor = traced(WIDE)
        saved.clear()
        with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
            logits = model.logits([asking("What?", view)], [[(70, 71)]])[0][0]
        logits[:, 75].sum().backward()
        gradients.append(tensor.grad)
        kept.append(len(saved))
    torch.testing.assert_close(*gradients)
    assert kept[1] < kept[0]


def test_embeddings_come_from_before_the_projector_with_gradients(family):
    view, tensor = traced(WIDE)
    moving, still, other = family.model.embed([view, shown(WIDE), shown(TALL)])
    assert moving.shape[1] % 24 == 0  # The encoder's width. The language model's is 32.
    torch.testing.assert_close(moving, still)
    torch.testing.assert_close(other, family.model.embed([shown(TALL)])[0])
    moving[:, 0].sum().backward()
    assert tensor.grad.any()


def test_attention_equals_that_of_transformers(family):
    requests = [family.requests[index] for index in (0, 2, 5, 8)]
    for request, maps in zip(requests, family.model.attention(requests), strict=True):
        inputs = family.reference.inputs(request)
        with torch.no_grad():
            layers = family.reference.model(**inputs, output_attentions=True).attentions
        is_image = inputs["input_ids"][0] == family.reference.model.config.image_token_id
        expected = torch.stack([layer[0, :, -1].mean(0)[is_image] for layer in layers])
        assert len(maps) == len(request.images)
        np.testing.assert_allclose(np.hstack([m.tokens for m in maps]), expected, atol=1e-5)


@pytest.mark.parametrize("spot", [(0.3, 0.2), (0.7, 0.85)])
def test_the_grid_puts_a_token_where_its_pixels_are(family, spot):
    """With the encoder's layers and every token's mixing gone, a dot changes only its tokens."""
    model = family.spec.load(FP32)
    for name, weight in model.family.tower.named_parameters():
        if "attn" in name or "attention" in name:
            weight.zero_()
    plain = np.full((120, 180, 3), 90, np.uint8)
    dotted, (x, y) = plain.copy(), (int(spot[0] * 180), int(spot[1] * 120))
    dotted[y - 4 : y + 4, x - 4 : x + 4] = 255
    (before,), (after,) = model._vision.features([[shown(plain)], [shown(dotted)]])
    change = (after.embeddings - before.embeddings).norm(dim=1)[None]
    found = model.family.attention_map(change, after)
    _, rows, columns = found.grid.shape
    row, column = np.unravel_index(found.grid[0].argmax(), (rows, columns))
    extent = found.extent
    assert abs((x - extent.x1) / extent.width * columns - column - 0.5) < 0.8
    assert abs((y - extent.y1) / extent.height * rows - row - 0.5) < 0.8


@pytest.mark.parametrize("size", [(500, 333), (37, 91)])
def test_the_canvas_is_at_the_models_input_size(family, size):
    pixels = photo(*size)
    canvas = family.model.canvas(pixels)
    assert canvas.shape[1::-1] == family.model.resized_size(*size)
    assert np.array_equal(family.model.canvas(canvas), canvas)
    direct, through = (
        family.reference.inputs(asking("", shown(image)))["pixel_values"]
        for image in (pixels, canvas)
    )
    assert (direct - through).abs().mean() < 0.02


def test_special_tokens_in_a_question_are_asked_as_text(family):
    tokenizer = family.model.family.tokenizer
    specials = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
    question = "Is " + " or ".join(specials[:8]) + " {x} {{ y }} here?"
    (plain, _), (length, _) = family.model.generate_tokens(
        [asking(text, shown(SMALL), tokens=1) for text in ("Is", question)]
    )
    spelled = tokenizer.encode(question[2:], add_special_tokens=False, split_special_tokens=True)
    assert length - plain >= len(spelled)
    tokens = family.model.answer_tokens(question)
    assert not set(tokens[:-1]) & set(tokenizer.convert_tokens_to_ids(specials))
    assert tokenizer.decode(tokens[:-1]).strip() == question


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_half_precision_answers_and_has_the_same_gradient(family, precision):
    gradients = []
    for model in family.model, family.spec.load(Runtime("cpu", precision)):
        view, tensor = traced(SMALL)
        logits = model.logits([asking("What?", view)], [[(70,)]])[0][0]
        (cross_entropy(logits, torch.tensor([70])) * model.loss_scale).backward()
        gradients.append(tensor.grad.flatten())
    assert logits.dtype == torch.float32
    assert torch.cosine_similarity(*gradients, dim=0) > 0.9
    assert model.generate([asking("What?", shown(SMALL), tokens=2)])[0].output_tokens


@pytest.mark.parametrize("size", [(1, 1), (3, 150), (150, 2)])
def test_a_sliver_of_an_image_is_answered_and_attacked(family, size):
    pixels = photo(*size)
    request = asking("What?", shown(pixels), tokens=2)
    assert family.model.generate_tokens([request]) == [family.reference.generate(request)[:2]]
    assert family.model.attention([request])[0][0].grid.size
    view, tensor = traced(pixels)
    family.model.logits([asking("What?", view)], [[(70,)]])[0][0][0, 75].backward()
    assert tensor.grad.isfinite().all()
