"""System messages, placed images and thoughts, through templates of each kind."""

import pytest
import torch
from support.plain_transformers import asking, photo, shown
from support.tiny_families import build_tiny, write_tiny

from eyechart.core.calls import Request, Turn, without_thoughts
from eyechart.core.models import Runtime
from eyechart.models.adapter import adapt, base, family_of
from eyechart.models.pretrained import PretrainedModel

IMAGES = (shown(photo(20, 20)), shown(photo(30, 20, seed=1)))
SYSTEM = Turn("system", "Be brief.")
PLACED = Turn("user", "Is <image 2> like <image 1>?", IMAGES, marks_images=True)
PARTS = "{% for p in m.content %}{{ '<image>' if p.type == 'image' else p.text }}{% endfor %}"
IMAGES_FIRST = (
    "{% for p in m.content if p.type == 'image' %}<image>;{% endfor %}"
    "{% for p in m.content if p.type == 'text' %}{{ p.text }}{% endfor %}"
)


def template(system, others=PARTS):
    return (
        "{% for m in messages %}{% if m.role == 'system' %}" + system + "{% else %}"
        "[{{ m.role }}]" + others + "{% endif %}{% endfor %}"
    )


def rendered(chat_template, *turns):
    model, processor = build_tiny("llava")
    processor.chat_template = chat_template
    return family_of(model, processor).render(turns)


FOLDED = "[user]<image>Be brief.\n\nWhy?"


@pytest.mark.parametrize(
    ("system", "expected"),
    [
        ("[system]" + PARTS, "[system]Be brief.[user]<image>Why?"),
        ("[system]{{ m.content }}", "[system]Be brief.[user]<image>Why?"),
        ("{{ '[system]' + m.content }}", "[system]Be brief.[user]<image>Why?"),
        ("{{ raise_exception('System role not supported') }}", FOLDED),
        ("", FOLDED),
    ],
)
def test_no_template_loses_or_garbles_a_system_message(system, expected):
    assert rendered(template(system), SYSTEM, Turn("user", "Why?", IMAGES[:1])) == expected


def test_a_template_that_takes_one_system_message_loses_no_other():
    first_only = template("{% if loop.first %}" + PARTS + "{% endif %}")
    text = rendered(first_only, SYSTEM, Turn("system", "See <image 1>."), PLACED)
    assert text == "[user]Be brief.\n\nSee <image 1>.\n\nIs <image> like <image>?"


@pytest.mark.parametrize("others", [PARTS, IMAGES_FIRST])
def test_images_keep_their_places_in_the_text(others):
    assert rendered(template("", others), PLACED) == "[user]Is <image> like <image>?"


def test_paligemma_gets_images_in_their_places_and_otherwise_in_front():
    model = adapt(family_of(*build_tiny("paligemma")), Runtime())
    render = model.family.render
    assert render([SYSTEM, PLACED]) == "<s>Be brief.\nIs <image> like <image>?\n"
    assert render([SYSTEM, Turn("user", "Why?", IMAGES)]) == "<image><image><s>Be brief.\nWhy?\n"
    [maps] = model.attention([Request((SYSTEM, PLACED), 1)])
    assert [one.extent.x2 for one in maps] == [30, 20]


def scripted(reply, opening="", special=(), family="llama", **options):
    """A model that writes this reply and stops, through its real decoding loop."""
    model, processor = build_tiny(family)
    tokenizer = getattr(processor, "tokenizer", processor)
    tokenizer.add_special_tokens({"extra_special_tokens": list(special)})
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    # As in Qwen3.5, the config does not name the token that ends a turn.
    model.generation_config.eos_token_id = tokenizer.pad_token_id
    processor.chat_template += opening
    script = [*tokenizer.encode(reply, add_special_tokens=False), tokenizer.eos_token_id]
    adapter = adapt(family_of(model, processor), Runtime(), **options)
    steps, generate = [], adapter.generate_tokens

    def from_the_start(requests):
        steps[:] = script
        return generate(requests)

    def write(_, __, logits):
        return torch.zeros_like(logits).index_fill(-1, torch.tensor(steps.pop(0)), 9)

    adapter.generate_tokens = from_the_start
    model.lm_head.register_forward_hook(write)
    return adapter, tuple(script)


THOUGHT = "It may be red, or it may be blue."


@pytest.mark.parametrize("family", ["llama", "phi3"])
@pytest.mark.parametrize(
    ("opening", "written", "special"),
    [
        ("<think>\n", f"{THOUGHT}</think>Red", []),
        ("<think>\n", f"{THOUGHT}</think>Red", ["<think>", "</think>"]),
        ("", f"<think>{THOUGHT}</think>Red", []),
        ("", f"[THINK]{THOUGHT}[/THINK]Red", ["[THINK]", "[/THINK]"]),
        ("", f"<|channel>thought\n{THOUGHT}<channel|>Red", ["<|channel>", "<channel|>"]),
    ],
)
def test_a_model_that_thinks_gets_room_and_keeps_its_marks(opening, written, special, family):
    model, tokens = scripted(written if opening else f" {written}", opening, special, family)
    [reply] = model.generate([asking("What?", tokens=12)])
    assert (reply.text, reply.finish) == (opening.strip() + written, "stop")
    assert without_thoughts(reply.text) == "Red"
    assert model.answer_tokens(reply.text) == tokens


def test_other_special_tokens_stay_hidden():
    model, _ = scripted("<s><think>Hm</think><s>Red", special=["<think>", "</think>"])
    assert model.generate([asking("What?")])[0].text == "<think>Hm</think>Red"


def test_a_thought_that_is_cut_off_is_no_answer(monkeypatch):
    monkeypatch.setattr(base, "ROOM_TO_THINK", 5)
    for options, room in ({}, 5), ({"reasoning_tokens": 2}, 2):
        model, _ = scripted(f"{THOUGHT}</think>Red", "<think>", **options)
        [reply] = model.generate([asking("What?", tokens=3)])
        assert (reply.finish, reply.output_tokens) == ("length", 3 + room)
        assert without_thoughts(reply.text) == ""


def test_an_answer_alone_first_ends_the_templates_thought():
    model, _ = scripted("", "<think>", ["<think>", "</think>"])
    assert model.token_text(model.answer_tokens("Red")) == "</think>\n\nRed"


@pytest.mark.parametrize(
    "opening", ["{% if enable_thinking is not false %}<think>{% endif %}", "<think></think>"]
)
def test_a_model_that_need_not_think_gets_no_more_tokens(opening):
    [reply] = scripted("It is a red thing", opening)[0].generate([asking("What?", tokens=2)])
    assert (reply.finish, reply.output_tokens) == ("length", 2)
    assert "It is".startswith(reply.text)


def test_reasoning_tokens_are_in_the_fingerprint_and_in_the_limit(tmp_path):
    folder = str(write_tiny("llama", tmp_path))
    plain, roomy = PretrainedModel(id=folder), PretrainedModel(id=folder, reasoning_tokens=1)
    assert plain.identity() != roomy.identity()
    assert roomy.load(Runtime()).generate([asking("Red?", tokens=1)])[0].output_tokens == 2
