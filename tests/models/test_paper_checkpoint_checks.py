"""What `llava:` and `prismatic:` know before loading, and what they refuse."""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import timm
import torch
from support import tiny_checkpoints as tiny

from eyechart.core.errors import InputError
from eyechart.core.models import Runtime
from eyechart.models.prismatic.backbones import BACKBONES
from eyechart.runtime import checkpoints
from eyechart.study.builder import Builder

RUN = "TRI-ML/prismatic-vlms/tiny+7b"
WEIGHTS = f"{RUN}/checkpoints/latest-checkpoint.pt"
VICUNA_13B = {
    "hidden_size": 5120,
    "intermediate_size": 13824,
    "num_hidden_layers": 40,
    "vocab_size": 32000,
}


def info(spec):
    return Builder().model(spec).info


def load(spec):
    return Builder().model(spec).load(Runtime("cpu", "fp32"))


class Hostile:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return Path.touch, (self.marker,)


def test_the_design_is_known_without_torch(tmp_path):
    specs = [f"llava:{tiny.write_llava(tmp_path / 'llava', **VICUNA_13B)}"]
    specs.append(tiny.write_prismatic(tmp_path))
    code = f"""if True:
        import json, sys
        from eyechart.study.builder import Builder
        infos = [Builder().model(spec).info for spec in {specs!r}]
        print(json.dumps([[i.axes, i.encoders, i.box_frame] for i in infos]))
        assert "torch" not in sys.modules"""
    llava, prismatic = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    axes = {"encoder": "clip", "resolution": "56", "language_model": "vicuna", "size": "13B"}
    assert llava == [axes, [], "padded"]
    assert (prismatic[0]["encoder"], prismatic[0]["resolution"]) == ("dinov2+siglip", "384")
    assert prismatic[1:] == [["dino", "siglip"], "padded"]


def test_a_short_name_finds_its_run_on_the_hub(tmp_path, monkeypatch):
    tiny.write_prismatic(tmp_path, "dinosiglip-384px-letterbox+7b")

    def cached(repository, name, revision=None):
        snapshot = tmp_path / repository.replace("/", "--") / "c0ffee"
        if not snapshot.exists():
            snapshot.parent.mkdir()
            (tmp_path / repository).rename(snapshot)
        assert (snapshot / name).is_file()
        return snapshot / name

    monkeypatch.setattr(checkpoints, "hub_file", cached)
    model = Builder().model("prismatic:dinosiglip-384px+7b")
    assert (model.spec, model.info.revision) == ("prismatic:dinosiglip-384px+7b", "c0ffee")
    assert model.weights_file().parts[-3] == "dinosiglip-384px-letterbox+7b"


def test_timm_knows_every_tower_by_its_exact_tag():
    tags = {tag for backbone in BACKBONES.values() for tag in backbone.towers.values()}
    assert tags <= set(timm.list_pretrained())
    assert {timm.get_pretrained_cfg(tag).interpolation for tag in tags} == {"bicubic"}


def test_other_weights_change_the_fingerprint(tmp_path):
    spec = tiny.write_prismatic(tmp_path)
    seen = {info(spec).fingerprint}
    for path in (WEIGHTS, f"timm/{tiny.DINO}/model.safetensors"):
        (tmp_path / path).write_bytes(b"other")
        seen.add(info(spec).fingerprint)
    assert len(seen) == 3


def test_llava_needs_each_weight_and_leaves_none_out(tmp_path):
    folder = tiny.write_llava(tmp_path / "model")
    weights = tiny.read_shards(folder)
    tower = "model.vision_tower.vision_tower.vision_model."
    for prefix in ("model.layers.1.", "model.mm_projector.", tower):
        gone = next(name for name in weights if name.startswith(prefix))
        tiny.write_shards(folder, {name: w for name, w in weights.items() if name != gone})
        with pytest.raises(InputError, match="has no"):
            load(f"llava:{folder}")
        tiny.write_shards(folder, weights | {f"{prefix}extra": torch.ones(1)})
        with pytest.raises(InputError, match="would ignore"):
            load(f"llava:{folder}")


def test_prismatic_needs_each_weight_and_leaves_none_out(tmp_path):
    spec = tiny.write_prismatic(tmp_path)
    parts = torch.load(tmp_path / WEIGHTS)["model"]
    for part, weights in (parts | {"vision_backbone": {}}).items():
        torch.save({"model": parts | {part: weights | {"x": torch.ones(1)}}}, tmp_path / WEIGHTS)
        with pytest.raises(InputError, match="would ignore"):
            load(spec)
    for part, weights in parts.items():
        torch.save({"model": parts | {part: dict(list(weights.items())[1:])}}, tmp_path / WEIGHTS)
        with pytest.raises(InputError, match="has no"):
            load(spec)


def test_a_tower_with_missing_weights_is_refused(tmp_path):
    spec = tiny.write_prismatic(tmp_path)
    path = tmp_path / "timm" / tiny.SIGLIP_384 / "model.safetensors"
    tiny.save_file({k: v for k, v in tiny.load_file(path).items() if "blocks.0" not in k}, path)
    with pytest.raises(InputError, match="vision encoder"):
        load(spec)


def test_a_tower_with_a_classifier_is_held_to_all_its_weights_too(tmp_path):
    spec = tiny.write_prismatic(tmp_path, backbone="clip-vit-l-336px")
    tower = tmp_path / "timm" / tiny.CLIP_336
    config = json.loads((tower / "config.json").read_text())
    tiny.write_json(tower / "config.json", config | {"num_classes": 8})
    weights = tiny.load_file(tower / "model.safetensors")
    weights |= torch.nn.Linear(tiny.TOWER_WIDTH, 8).state_dict(prefix="head.")
    tiny.save_file(weights, tower / "whole")
    del weights["blocks.0.mlp.fc1.weight"]
    tiny.save_file(weights, tower / "partial")
    (tower / "whole").replace(tower / "model.safetensors")
    load(spec)
    (tower / "partial").replace(tower / "model.safetensors")
    with pytest.raises(InputError, match="vision encoder"):
        load(spec)


def test_no_kernels_are_fetched_from_the_hub(tmp_path):
    assert not load(tiny.write_prismatic(tmp_path)).family.model.use_kernels


@pytest.mark.parametrize("save", [torch.save, lambda x, path: path.write_bytes(pickle.dumps(x))])
def test_a_pickle_that_would_run_code_is_refused(save, tmp_path):
    llava = tiny.write_llava(tmp_path / "llava", "bin")
    tower = tmp_path / "timm" / tiny.DINO
    targets = [
        (f"llava:{llava}", llava / "pytorch_model-00001-of-00002.bin"),
        (tiny.write_prismatic(tmp_path / "a"), tmp_path / "a" / WEIGHTS),
        (tiny.write_prismatic(tmp_path), tower / "pytorch_model.bin"),
    ]
    (tower / "model.safetensors").unlink()
    for spec, path in targets:
        save({"model": Hostile(tmp_path / "ran")}, path)
        with pytest.raises(InputError, match=r"pickled code|vision encoder"):
            load(spec)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"image_aspect_ratio": "anyres"}, "llava-hf"),
        ({"model_type": "llava_mistral"}, "llava-hf"),
        ({"mm_use_im_start_end": True}, "mm_use_im_start_end"),
        ({"mm_vision_tower": "/no/such/folder"}, "tower="),
    ],
)
def test_another_llava_design_is_refused_before_loading(settings, message, tmp_path):
    with pytest.raises(InputError, match=message):
        info(f"llava:{tiny.write_llava(tmp_path / 'model', **settings)}")


def test_another_prismatic_design_is_refused_before_loading(tmp_path):
    spec = tiny.write_prismatic(tmp_path)
    config = tmp_path / RUN / "config.json"
    config.write_text(config.read_text().replace("vicuna-v15-7b", "phi-2-3b"))
    with pytest.raises(InputError, match="vicuna-v15-13b"):
        info(spec)
