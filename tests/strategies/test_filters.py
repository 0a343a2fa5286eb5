import cv2
import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter
from support.queries import noise, play, query

from eyechart.core.errors import InputError
from eyechart.core.views import Picture
from eyechart.runtime.tensors import from_tensor, tensor_of, to_tensor
from eyechart.study.builder import Builder


def shown(spec, picture):
    (request,) = play(spec, query(picture))[1]
    return request.images[0]


def attacked(pixels):
    return Picture(pixels, to_tensor(pixels).requires_grad_())


@pytest.mark.parametrize("quality", [20, 75])
def test_jpeg_matches_another_codec(quality):
    pixels = noise(50, 30)
    _, encoded = cv2.imencode(".jpg", pixels[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    expected = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB).astype(int)
    assert np.abs(shown(f"jpeg:{quality}", Picture(pixels)).pixels - expected).mean() < 0.5


def test_bit_depth_rounds_to_the_nearest_level_and_keeps_white():
    pixels = np.array([[[0, 42, 43], [127, 128, 255]]], np.uint8)
    assert shown("bit_depth:2", Picture(pixels)).pixels.tolist() == [[[0, 0, 85], [85, 170, 255]]]


@pytest.mark.parametrize("size", [(50, 30), (2, 1)])
def test_blur_is_a_gaussian_at_any_size(size):
    pixels = noise(*size)
    expected = gaussian_filter(pixels.astype(float), (2, 2, 0), mode="nearest", truncate=3)
    assert np.abs(shown("blur:2", Picture(pixels)).pixels - expected).max() <= 0.51


@pytest.mark.parametrize("spec", ["jpeg", "bit_depth", "blur", "blur:3+jpeg:30"])
@pytest.mark.parametrize("size", [(50, 30), (2, 1)])
def test_an_attack_sees_exactly_what_the_model_will(spec, size):
    view = shown(spec, attacked(noise(*size)))
    assert np.array_equal(from_tensor(tensor_of(view)), view.pixels)


@pytest.mark.parametrize("spec", ["jpeg", "bit_depth"])
def test_gradients_pass_straight_through_a_rounding_defence(spec):
    picture = attacked(noise(20, 20))
    weights = torch.randn(3, 20, 20)
    (tensor_of(shown(spec, picture)) * weights).sum().backward()
    assert torch.equal(picture.tensor.grad, weights)


def test_blur_has_its_true_gradient():
    picture = attacked(noise(21, 21))
    tensor_of(shown("blur:1.5", picture))[1, 10, 10].backward()
    expected = np.zeros((3, 21, 21))
    expected[1, 10, 10] = 1
    expected = gaussian_filter(expected, (0, 1.5, 1.5), radius=(0, 5, 5))
    assert picture.tensor.grad.numpy() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("spec", ["jpeg:0", "jpeg:101", "blur:0", "blur:nan", "bit_depth:8"])
def test_a_setting_out_of_range_is_refused(spec):
    with pytest.raises(InputError, match="Bad '"):
        Builder().chain(spec)
