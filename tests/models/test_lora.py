"""LoRA adapters against peft's own forward pass."""

import json
import shutil

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from support import tiny_checkpoints
from support.plain_transformers import Reference, asking, photo, shown, traced
from support.tiny_families import write_tiny

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.runtime import checkpoints
from eyechart.study.builder import Builder

QUESTION = asking("What is this?", shown(photo(60, 40)))
WEIGHTS = "adapter_model.safetensors"


def load(spec):
    return Builder().model(str(spec)).load(Runtime("cpu", "fp32"))


def identity(spec):
    return Builder().model(str(spec)).identity()


def write_lora(base, folder, **options):
    """Returns the tokens and logits of peft's model."""
    reference = Reference(base)
    before = reference.generate(QUESTION)[1]
    torch.manual_seed(0)
    config = peft.LoraConfig(**{"target_modules": "all-linear", "r": 2, "lora_alpha": 4} | options)
    reference.model = peft.get_peft_model(reference.model, config).eval()
    for weight in reference.model.parameters():
        if weight.requires_grad:
            weight.data += 0.2 * torch.randn_like(weight)
    reference.model.save_pretrained(folder)
    _, tokens, logits = reference.generate(QUESTION)
    assert tokens != before
    return tokens, logits


def assert_same(model, tokens, logits):
    assert model.generate_tokens([QUESTION])[0][1] == tokens
    torch.testing.assert_close(
        model.logits([QUESTION], [[tokens]])[0][0], logits, atol=5e-4, rtol=0
    )


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def rewrite(path, change):
    save_file(change(load_file(path)), path)


@pytest.fixture
def base(tmp_path):
    return write_tiny("llava", tmp_path / "base")


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("llava", {}),
        ("smolvlm", {"use_dora": True}),
        ("qwen2_5_vl", {"use_rslora": True}),
        ("vipllava", {}),
        ("llava", {"target_modules": ["q_proj"], "modules_to_save": ["multi_modal_projector"]}),
        ("llava", {"target_modules": ["embed_tokens", "lm_head"]}),
    ],
)
def test_an_adapter_beside_the_weights_is_applied(family, options, tmp_path):
    folder = write_tiny(family, tmp_path)
    expected = write_lora(folder, folder, **options)
    edit(folder / "adapter_config.json", base_model_name_or_path="/on/another/machine")
    model = load(folder)
    assert_same(model, *expected)
    view, tensor = traced(photo(60, 40))
    model.logits([asking("What?", view)], [[(70,)]])[0][0][0, 75].backward()
    assert tensor.grad.any()


def test_an_adapter_is_applied_in_half_precision_too(base):
    tokens, logits = write_lora(base, base)
    model = Builder().model(str(base)).load(Runtime("cpu", "bf16"))
    found = model.logits([QUESTION], [[tokens]])[0][0]
    assert torch.cosine_similarity(found, logits).min() > 0.99


@pytest.mark.parametrize("with_config", [False, True])
def test_an_adapter_alone_finds_its_base(with_config, base, tmp_path):
    expected = write_lora(base, lora := tmp_path / "lora")
    if with_config:
        shutil.copy(base / "config.json", lora)
    assert_same(load(lora), *expected)
    moved = base.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="base=ID"):
        identity(lora)
    assert_same(load(f"{lora}:base={moved}"), *expected)


def test_an_adapter_on_the_hub_finds_its_base_there(base, tmp_path, monkeypatch):
    expected = write_lora(base, lora := tmp_path / "lora")
    edit(lora / "adapter_config.json", base_model_name_or_path="someone/base")
    for folder, commit in (base, "a" * 40), (lora, "b" * 40):
        repository = tmp_path / "cache" / f"models--someone--{folder.name}"
        shutil.move(folder, repository / "snapshots" / commit)
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text(commit)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert Builder().model("someone/lora").info.revision == "b" * 40
    assert_same(load("someone/lora"), *expected)


OLD_NAMES = {
    "llava": {
        "model.language_model.": "language_model.model.",
        "model.vision_tower.": "vision_tower.vision_model.",
        "model.multi_modal": "multi_modal",
    },
    "qwen2_vl": {"model.language_model.": "model.", "model.visual.": "visual."},
}


@pytest.mark.parametrize(("family", "old"), OLD_NAMES.items())
def test_an_adapter_from_before_transformers_renamed_the_layers_is_applied(family, old, tmp_path):
    base, lora = write_tiny(family, tmp_path / "base"), tmp_path / "lora"
    expected = write_lora(base, lora, target_modules=["q_proj", "linear_1", "qkv"])
    for new, name in old.items():
        was, now = f"base_model.model.{name}", f"base_model.model.{new}"
        rewrite(lora / WEIGHTS, lambda w: {k.replace(now, was): w[k] for k in w})  # noqa: B023
    assert not any(".model.model.language_model." in name for name in load_file(lora / WEIGHTS))
    assert_same(load(lora), *expected)


def test_the_processor_that_was_saved_with_an_adapter_is_used(base, tmp_path):
    write_lora(base, lora := tmp_path / "lora")
    processor = Reference(base).processor
    processor.chat_template += "Tuned:"
    processor.save_pretrained(lora)
    assert load(lora).family.render(QUESTION.turns).endswith("Tuned:")


def test_the_fingerprint_follows_the_adapter_and_the_base(base, tmp_path):
    write_lora(base, lora := tmp_path / "lora")
    seen = [identity(base), identity(lora)]
    for path in lora / WEIGHTS, base / "model.safetensors":
        rewrite(path, lambda weights: {name: 2 * weight for name, weight in weights.items()})
        seen.append(identity(lora))
    assert len(set(seen)) == 4


def test_answers_of_the_base_alone_are_not_reused_for_a_folder_with_an_adapter(base, monkeypatch):
    write_lora(base, base)
    applied = identity(base)
    monkeypatch.setattr(checkpoints, "LORA_CONFIG", "unnoticed.json")
    assert identity(base) != applied


@pytest.mark.parametrize(
    "change",
    [
        lambda weights: dict(list(weights.items())[1:]),
        lambda weights: weights | {"base_model.model.other.lora_A.weight": torch.ones(2, 2)},
        lambda weights: {name: weight[:1] for name, weight in weights.items()},
    ],
)
def test_an_adapter_that_does_not_fit_is_refused(change, base):
    write_lora(base, base)
    rewrite(base / WEIGHTS, change)
    with pytest.raises(InputError, match="does not fit"):
        load(base)


def test_an_adapter_does_not_hide_missing_base_weights(base):
    write_lora(base, base)
    rewrite(base / "model.safetensors", lambda weights: dict(list(weights.items())[1:]))
    with pytest.raises(InputError, match="lacks 1"):
        load(base)


def test_an_adapter_that_would_be_left_out_is_refused(base, tmp_path):
    write_lora(base, base)
    original = tiny_checkpoints.write_llava(tmp_path / "original")
    shutil.copy(base / "adapter_config.json", original)
    with pytest.raises(InputError, match="Merge it"):
        identity(f"llava:{original}")
    edit(base / "adapter_config.json", alora_invocation_tokens=[70])
    with pytest.raises(InputError, match="prompt's tokens"):
        load(base)
