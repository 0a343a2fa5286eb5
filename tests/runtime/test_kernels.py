"""The tuned layers compute what torch's and transformers' own do."""

import copy

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from transformers.models.siglip.modeling_siglip import SiglipMLP, SiglipVisionConfig

from eyechart.runtime import kernels
from eyechart.runtime.kernels import tune_for_cpu


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def attend(parts, scale):
    return kernels._attend(torch.nn.Module(), *parts, None, is_causal=False, scaling=scale)[0]


def assert_tuning_changes_nothing(plain, inputs):
    tuned = copy.deepcopy(plain).requires_grad_(False)
    tune_for_cpu(tuned, tuned)
    torch.testing.assert_close(tuned(inputs), plain(inputs))
    inputs.requires_grad_()
    gradients = (torch.autograd.grad(f(inputs).square().sum(), inputs) for f in (tuned, plain))
    torch.testing.assert_close(*gradients)


def test_attention_by_head_equals_torchs_forwards_and_backwards():
    parts = [torch.randn(2, 3, 200, 8, requires_grad=True) for _ in "qkv"]
    found = attend(parts, 0.3)
    expected = scaled_dot_product_attention(*parts, scale=0.3).transpose(1, 2)
    torch.testing.assert_close(found, expected)
    weights = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, parts, weights) for x in (found, expected)))


@pytest.mark.parametrize("length", [200, 400])
def test_attention_in_bf16_is_close_to_fp32(length):
    parts = torch.randn(3, 2, 3, length, 8).bfloat16()
    expected = scaled_dot_product_attention(*parts.float(), scale=1).transpose(1, 2)
    torch.testing.assert_close(attend(parts, 1).float(), expected, atol=0.1, rtol=0)


@pytest.mark.parametrize("copied_bytes", [0, 1 << 20])
@pytest.mark.parametrize("activation", ["gelu_pytorch_tanh", "swish", "quick_gelu"])
def test_an_mlp(activation, copied_bytes, monkeypatch):
    monkeypatch.setattr(kernels, "_MOST_BYTES_TO_COPY", copied_bytes)
    config = SiglipVisionConfig(hidden_size=24, intermediate_size=48, hidden_act=activation)
    assert_tuning_changes_nothing(SiglipMLP(config), torch.randn(2, 60, 24) * 3)


@pytest.mark.parametrize(
    "options",
    [
        {"kernel_size": 4, "stride": 4},
        {"kernel_size": (3, 5), "stride": (3, 5), "padding": "valid", "bias": False},
        {"kernel_size": 4, "stride": 2},
        {"kernel_size": 4, "stride": 4, "padding": 2},
    ],
)
def test_patches_of_an_image_with_a_remainder(options):
    assert_tuning_changes_nothing(torch.nn.Conv2d(3, 8, **options), torch.randn(2, 3, 22, 27))
