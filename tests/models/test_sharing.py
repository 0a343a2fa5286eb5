"""Work that requests share is done once, and sharing changes no result."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import SMOLVLM
from support.plain_transformers import Reference, asking, photo, shown, traced
from support.tiny_families import build_tiny, write_tiny

from eyechart.core.calls import Request, Turn
from eyechart.core.models import Runtime
from eyechart.models.adapter import adapt, family_of
from eyechart.models.lru import LruCache
from eyechart.models.pretrained import PretrainedModel

FP32 = Runtime("cpu", "fp32")
PHOTOS = [photo(60, 40), photo(30, 90, seed=1), photo(60, 40, seed=2)]


@pytest.fixture
def counted():
    """A tiny LLaVA with 16 tokens an image, and how many images and tokens it works on."""
    model = adapt(family_of(*build_tiny("llava")), FP32)
    work = {"images": 0, "tokens": 0, "logits": 0}

    def count(name, module, axis):
        def add(_, inputs):
            work[name] += inputs[0].shape[axis]

        module.register_forward_pre_hook(add)

    count("images", model.family.tower, 0)
    count("tokens", model.family.language_model.norm, 1)
    count("logits", model.family.model.lm_head, 0)
    return model, work


def test_an_image_is_encoded_and_read_once_within_a_call_and_across_calls(counted):
    model, work = counted
    first, _ = model.generate([asking(q, shown(PHOTOS[0]), tokens=1) for q in ("A", "B")])
    own = len(model.family.tokenizer.encode("B<|end|>assistant:"))
    assert work["tokens"] == first.input_tokens + own
    work["tokens"] = 0
    model.generate([asking("C", shown(PHOTOS[0].copy()), tokens=1)])
    assert work["tokens"] == 1 + own  # With the line break after the image.
    assert work["images"] == 1


def test_no_work_goes_to_padding_or_to_finished_replies(counted):
    model, work = counted
    texts = {"A": 2, "B" * 50: 9, "C" * 9: 30}
    requests = [
        asking(t, shown(p), tokens=n) for (t, n), p in zip(texts.items(), PHOTOS, strict=True)
    ]
    replies = model.generate(requests)
    assert work["tokens"] == sum(r.input_tokens + r.output_tokens - 1 for r in replies)
    assert work["logits"] == sum(r.output_tokens for r in replies)


def test_replies_share_their_prompt_and_decoding_reuses_the_attacked_image(counted):
    model, work = counted
    model.logits([asking("A", traced(PHOTOS[0])[0])], [[(70, 71, 2), (80, 81, 82, 2)]])
    forced = dict(work)
    (reply,) = model.generate([asking("A", shown(PHOTOS[0]), tokens=1)])
    assert forced == {"images": 1, "tokens": reply.input_tokens + 2 + 3, "logits": 7}
    assert work["images"] == 1


def test_an_image_is_embedded_once_unless_it_takes_a_gradient(counted):
    model, work = counted
    first, other, again = model.embed([shown(PHOTOS[n].copy()) for n in (0, 2, 0)])
    (later,) = model.embed([shown(PHOTOS[2])])
    assert work["images"] == 2
    assert torch.equal(first, again) and torch.equal(other, later) and not torch.equal(first, other)
    (with_gradient,) = model.embed([traced(PHOTOS[0])[0]])
    assert with_gradient.requires_grad
    torch.testing.assert_close(with_gradient, first)


def test_equal_pixels_under_two_attacks_keep_their_own_gradients(counted):
    (one, first), (other, second) = traced(PHOTOS[0]), traced(PHOTOS[0])
    found = counted[0].logits([asking("A", one), asking("A", other)], [[(70,)], [(70,)]])
    (found[0][0][0, 5] + 2 * found[1][0][0, 5]).backward()
    assert first.grad.any()
    torch.testing.assert_close(second.grad, 2 * first.grad)


@pytest.fixture(scope="module")
def gemma(tmp_path_factory):
    folder = write_tiny("gemma3", tmp_path_factory.mktemp("gemma3"))
    model = PretrainedModel(id=str(folder)).load(FP32)
    model._plan.tokens = 400  # Several batches of trees.
    return model, Reference(folder)


turns = st.builds(
    Turn,
    st.just("user"),
    st.lists(st.sampled_from(["What", " is", "?" * 150]), max_size=2).map("".join),
    st.lists(st.sampled_from(PHOTOS).map(shown), max_size=2).map(tuple),
)
requests = st.builds(
    Request, st.lists(turns, min_size=1, max_size=2).map(tuple), st.integers(1, 20)
)


@settings(max_examples=25)
@given(st.lists(requests, max_size=6))
def test_any_batch_gives_each_request_its_own_reply(gemma, batch):
    model, reference = gemma
    assert model.generate_tokens(batch) == [reference.generate(one)[:2] for one in batch]


def test_the_cache_drops_what_was_used_longest_ago():
    cache = LruCache(10)
    cache.put("a", 1, 4)
    cache.put("b", 2, 4)
    cache.get("a")
    cache.put("c", 3, 4)
    cache.put("huge", 4, 11)
    assert [cache.get(key) for key in ("a", "b", "c", "huge")] == [1, None, 3, None]


@pytest.mark.trained
def test_smolvlm_answers_as_under_transformers_and_its_answer_tokens_are_its_own():
    red = photo(500, 333) * 0 + (220, 20, 20)
    request = asking("What colour is this? Answer with one word.", shown(red.astype("uint8")))
    small = {"do_image_splitting": False, "max_image_size": {"longest_edge": 128}}
    reference = Reference(SMOLVLM)
    reference.processor.image_seq_len = 4
    length, tokens, logits = reference.generate(request, **small)
    model = PretrainedModel(id=SMOLVLM, resolution=128).load(FP32)
    assert model.generate_tokens([request]) == [(length, tokens)]
    assert "red" in model.token_text(tokens).lower()
    assert model.answer_tokens(model.token_text(tokens)) == tokens
    torch.testing.assert_close(model.logits([request], [[tokens]])[0][0], logits, atol=2e-3, rtol=0)
