"""Naming, describing and loading checkpoints."""

import json
import os
import shutil
import subprocess
import sys
from fractions import Fraction

import pytest
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file
from support.plain_transformers import Reference, asking, photo, shown
from support.tiny_families import VISION, write_tiny
from transformers import AutoConfig, CLIPConfig, CLIPModel

from eyechart.core.calls import Request, Turn
from eyechart.core.errors import InputError, SampleError
from eyechart.core.models import Runtime
from eyechart.core.samples import CAPTION_REQUEST, SHORT_ANSWER
from eyechart.models.pretrained import PretrainedModel
from eyechart.runtime import checkpoints, hardware

FP32 = Runtime("cpu", "fp32")
QUESTION = asking("What is this?", shown(photo(600, 300)))


@pytest.fixture
def llava(tmp_path):
    return write_tiny("llava", tmp_path / "llava")


def spec(folder, **options):
    return PretrainedModel(id=str(folder), **options)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def edit_weights(folder, change):
    weights = load_file(folder / "model.safetensors")
    change(weights)
    save_file(weights, folder / "model.safetensors")


def test_describing_imports_neither_torch_nor_transformers(llava):
    code = (
        "import sys; from eyechart.models.pretrained import PretrainedModel as M;"
        f"M(id={str(llava)!r}).describe();"
        "assert not {'torch', 'transformers'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_folders_fingerprint_follows_its_content_and_not_its_path(llava, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "_WORTH_REMEMBERING", 1000)
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "cache"))
    copy = shutil.copytree(llava, tmp_path / "copy", copy_function=shutil.copy)
    original = spec(llava).identity()
    assert spec(copy).identity() == original
    weights = copy / "model.safetensors"
    status = weights.stat()
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    os.utime(weights, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert spec(copy).identity() != original
    (llava / "chat_template.jinja").write_text("{{ messages }}")
    assert spec(llava).identity() != original


def test_only_options_that_change_answers_change_the_fingerprint(tmp_path):
    folder = write_tiny("idefics3", tmp_path)
    assert spec(folder, tiles=False).spec == f"{folder}:tiles=off"
    assert spec(folder, checkpointing=True, name="x").identity() == spec(folder).identity()
    options = [{}, {"tiles": False}, {"resolution": 16}, {"box_frame": "unit"}]
    assert len({spec(folder, **one).identity() for one in options}) == 4


@pytest.mark.parametrize(
    ("family", "frame"),
    [
        ("llava", "cropped"),
        ("llava_padded", "padded"),
        ("qwen2_5_vl", "resized"),
        ("smolvlm", None),
    ],
)
def test_the_box_frame_is_declared_by_family_and_preprocessing(family, frame, tmp_path):
    assert spec(write_tiny(family, tmp_path)).info.box_frame == frame


def test_design_axes(llava):
    count = Reference(llava).model.num_parameters()
    assert spec(llava).info.axes == {
        "encoder": "clip",
        "resolution": "32",
        "language_model": "llama",
        "size": f"{count / 1e6:.3g}M",
    }


@pytest.mark.parametrize("family", ["llava", "paligemma"])
def test_a_resolution_that_the_config_leaves_out_is_transformers_default(family, tmp_path):
    path = write_tiny(family, tmp_path) / "config.json"
    vision = json.loads(path.read_text())["vision_config"]
    del vision["image_size"]
    edit(path, vision_config=vision)
    default = AutoConfig.from_pretrained(tmp_path).vision_config.image_size
    assert spec(tmp_path).info.axes["resolution"] == str(default)


@pytest.mark.parametrize(
    ("family", "options", "same_as"),
    [
        ("idefics3", {"tiles": False}, {"do_image_splitting": False}),
        ("internvl", {"tiles": False}, {"crop_to_patches": False}),
        ("gemma3", {"tiles": True}, {"do_pan_and_scan": True}),
        ("qwen2_vl", {"resolution": 64}, {"size": {"shortest_edge": 1024, "longest_edge": 4096}}),
    ],
)
def test_options_do_what_the_processors_own_do(family, options, same_as, tmp_path):
    folder = write_tiny(family, tmp_path)
    reference = Reference(folder)
    expected = reference.generate(QUESTION, **same_as)[:2]
    assert expected[0] != reference.generate(QUESTION)[0]
    model = spec(folder, **options).load(FP32)
    assert model.generate_tokens([QUESTION]) == [expected]
    (found,) = model.attention([QUESTION])[0]
    assert found.grid.sum() == pytest.approx(found.tokens.sum(), rel=1e-4)


@pytest.mark.parametrize(
    ("family", "options", "canvas", "tokens"),
    [
        ("smolvlm", {"resolution": 48}, (48, 48), 9),
        ("smolvlm", {"resolution": 16, "tiles": True}, (48, 32), 7),
        ("internvl", {"resolution": 48}, (48, 48), 9),
        ("llava_next", {"tiles": False}, (32, 16), 16 + 2 * 5),
    ],
)
def test_resolution_and_tiles_set_the_input_size(family, options, canvas, tokens, tmp_path):
    model = spec(write_tiny(family, tmp_path), **options).load(FP32)
    assert model.resized_size(600, 300) == canvas
    assert model.attention([QUESTION])[0][0].tokens.shape == (2, tokens)


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("llava", {"resolution": 64}, "is fixed"),
        ("llava", {"tiles": True}, "does not cut"),
        ("llava", {"revision": "main"}, "local folder"),
        ("idefics3", {"resolution": 40}, "multiple of 16, such as 48"),
        ("vipllava", {"tiles": False}, "not available"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(family, options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        spec(write_tiny(family, tmp_path), **options).describe()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"model_type": "homemade", "auto_map": {"AutoModel": "code.Model"}}, "never runs"),
        ({"model_type": "homemade"}, "upgrade transformers"),
        ({"model_type": "clip", "architectures": ["CLIPModel"]}, "does not write text"),
        ({"model_type": "llava", "mm_vision_tower": "clip"}, "llava:"),
        ([], "JSON object"),
    ],
)
def test_a_checkpoint_of_the_wrong_kind_is_refused(config, message, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=message):
        spec(tmp_path).describe()


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (errors.GatedRepoError, "gated.*hf auth login"),
        (errors.RepositoryNotFoundError, "neither a folder nor a hub id"),
        (errors.RevisionNotFoundError, "no revision"),
        (errors.LocalEntryNotFoundError, "not in the cache"),
    ],
)
def test_a_model_that_the_hub_withholds_is_found_before_loading(error, message, monkeypatch):
    def refuse(*arguments, **options):
        raise error.__new__(error)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(InputError, match=message):
        spec("someone/model").describe()


def test_code_in_a_checkpoint_is_not_run(llava):
    (llava / "own.py").write_text("raise SystemExit('ran')")
    edit(llava / "config.json", auto_map={"AutoConfig": "own.A", "AutoProcessor": "own.B"})
    assert spec(llava).load(FP32).generate([QUESTION])[0].output_tokens


@pytest.mark.parametrize(
    ("text", "task"),
    [(f"Why?{SHORT_ANSWER}", "answer en Why?"), (CAPTION_REQUEST, "caption en"), ("ocr", "ocr")],
)
def test_paligemma_gets_its_task_prefixes_for_the_standard_instructions(text, task, tmp_path):
    folder, image = write_tiny("paligemma", tmp_path), shown(photo(60, 40))
    expected = Reference(folder).generate(asking(task, image))[:2]
    assert spec(folder).load(FP32).generate_tokens([asking(text, image)]) == [expected]


def test_no_kernels_are_fetched_from_the_hub(llava):
    assert not spec(llava).load(FP32).family.model.use_kernels


def test_a_pickle_of_anything_but_tensors_is_refused(llava):
    (llava / "model.safetensors").unlink()
    torch.save({"weight": Fraction(1, 3)}, llava / "pytorch_model.bin")
    with pytest.raises(InputError, match="Cannot load"):
        spec(llava).load(FP32)


def test_missing_weights_are_not_filled_in_at_random(llava):
    edit_weights(llava, lambda w: w.pop(next(name for name in w if "linear_1.weight" in name)))
    with pytest.raises(InputError, match=r"lacks 1 .*linear_1"):
        spec(llava).load(FP32)


@pytest.mark.parametrize("family", ["llava", "vipllava"])
def test_an_overflow_or_a_prompt_past_the_context_is_an_error_and_no_answer(family, tmp_path):
    folder = write_tiny(family, tmp_path)
    edit_weights(folder, lambda w: next(w[n] for n in w if "linear_1.bias" in n).fill_(torch.inf))
    requests = [QUESTION, asking("Why?"), asking("x" * 5000)]
    overflowed, answered, too_long = spec(folder).load(FP32).generate(requests)
    assert isinstance(overflowed, SampleError) and "not finite" in str(overflowed)
    assert answered.output_tokens
    assert isinstance(too_long, SampleError) and "4,096" in str(too_long)


def test_loading_is_silent(llava, capfd):
    capfd.readouterr()
    spec(llava, device_map="auto").load(FP32).generate([QUESTION])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("family", ["llama", "phi3"])
def test_a_language_model_answers_as_transformers_does(family, tmp_path):
    folder = write_tiny(family, tmp_path)
    assert spec(folder).info.capabilities == frozenset()
    system = Turn("system", "Grade the answer. " * 5)
    requests = [Request((system, Turn("user", "Red? " * n)), 40) for n in (1, 60, 2, 70, 3)]
    reference = Reference(folder, images=False)
    expected = [reference.generate(request)[:2] for request in requests]
    assert spec(folder).load(FP32).generate_tokens(requests) == expected


def test_a_decoding_rule_of_the_checkpoint_is_kept(llava):
    first = Reference(llava).generate(QUESTION)[1][0]
    edit(llava / "generation_config.json", suppress_tokens=[first])
    ((_, tokens),) = spec(llava).load(FP32).generate_tokens([QUESTION])
    assert tokens == Reference(llava).generate(QUESTION)[1]
    assert first not in tokens


def clip(**changes):
    text = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1, "vocab_size": 9}
    return CLIPModel(CLIPConfig(vision_config=VISION | changes, text_config=text))


def as_open_clip(tower):
    weights = {
        "conv1.weight": tower.embeddings.patch_embedding.weight,
        "class_embedding": tower.embeddings.class_embedding,
        "positional_embedding": tower.embeddings.position_embedding.weight,
    }
    modules = {"ln_pre": tower.pre_layrnorm, "ln_post": tower.post_layernorm}
    for number, layer in enumerate(tower.encoder.layers):
        block, attention = f"transformer.resblocks.{number}", layer.self_attn
        modules[f"{block}.ln_1"], modules[f"{block}.ln_2"] = layer.layer_norm1, layer.layer_norm2
        modules[f"{block}.mlp.c_fc"], modules[f"{block}.mlp.c_proj"] = layer.mlp.fc1, layer.mlp.fc2
        modules[f"{block}.attn.out_proj"] = attention.out_proj
        for kind in ("weight", "bias"):
            parts = [getattr(getattr(attention, f"{x}_proj"), kind) for x in "qkv"]
            weights[f"{block}.attn.in_proj_{kind}"] = torch.cat(parts)
    for name, module in modules.items():
        weights |= module.state_dict(prefix=f"{name}.")
    return weights


@pytest.mark.parametrize("layout", ["transformers", "open_clip"])
def test_another_encoders_weights_are_swapped_in(layout, llava, tmp_path):
    donor, source = clip(), tmp_path / "robust"
    if layout == "transformers":
        donor.save_pretrained(source)
    else:
        torch.save(as_open_clip(donor.vision_model), source)
    swapped = spec(llava, encoder=str(source))
    assert swapped.identity() != spec(llava).identity()
    pixels = Reference(llava).inputs(QUESTION)["pixel_values"]
    expected = donor.vision_model(pixels, output_hidden_states=True).hidden_states[-2][0, 1:]
    torch.testing.assert_close(swapped.load(FP32).embed(QUESTION.images)[0], expected)


def test_an_encoder_of_another_shape_is_refused(llava, tmp_path):
    clip(image_size=48).save_pretrained(tmp_path / "other")
    with pytest.raises(InputError, match=r"does not fit.*position_embedding"):
        spec(llava, encoder=str(tmp_path / "other")).load(FP32)


@pytest.mark.parametrize("device", ["cuda:99", "gpu", ""])
def test_an_absent_device_is_refused(device):
    with pytest.raises(InputError, match="Choose from: cpu"):
        hardware.check_runtime(Runtime(device))


@pytest.mark.parametrize(
    ("features", "precision"),
    [({"avx2": True}, "fp32"), ({"avx512_bf16": True}, "bf16"), ({"amx_bf16": True}, "bf16")],
)
def test_precision_follows_the_cpu(features, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    assert hardware.auto_precision("cpu") == precision


def test_the_runtime_overrides_batch_sizes(llava):
    model = spec(llava).load(Runtime("cpu", "fp32", batch_size=3))
    assert (model.batch_size, model.gradient_batch_size) == (3, 3)
