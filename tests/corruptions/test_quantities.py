"""ImageNet-C's corruptions with a physical value, against what that value means."""

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError
from scipy import ndimage
from support.scenes import TRANSFORMS, gaps, scene

import eyechart
from eyechart.study.builder import Builder

IN_PIXELS = [
    ("gaussian_blur", {"sigma": 2}),
    ("defocus_blur", {"radius": 2}),
    ("motion_blur", {"length": 9}),
    ("glass_blur", {"radius": 2}),
    ("jpeg_compression", {"quality": 80}),
]


def corrupted(name, pixels, scale=1, seed=0, **options):
    return TRANSFORMS[name](**options).corrupt(pixels, seed, scale)


def edge(side=600):
    return (np.indices((side, side, 3))[1] >= side // 2) * np.uint8(250)


def spread_of(profile):
    """The variance of the filter that blurred a step into this profile."""
    weights = np.diff(profile.astype(float))
    places = np.arange(weights.size)
    return np.average((places - np.average(places, weights=weights)) ** 2, weights=weights)


@pytest.mark.parametrize(("name", "options"), IN_PIXELS)
def test_a_value_in_pixels_never_scales(name, options):
    pixels = scene(80, 90)
    assert np.array_equal(corrupted(name, pixels, 5, **options), corrupted(name, pixels, **options))


@pytest.mark.parametrize("sigma", [0.4, 1.7, 4, 13])
def test_gaussian_blur_is_scipys(sigma):
    pixels = scene(300, 400)
    expected = ndimage.gaussian_filter(pixels * 1.0, (sigma, sigma, 0), mode="nearest")
    assert abs(corrupted("gaussian_blur", pixels, sigma=sigma) - expected)[40:-40, 40:-40].max() < 2


@pytest.mark.parametrize("radius", [1.5, 4.2, 10, 45])
def test_defocus_spreads_a_point_over_a_disk(radius):
    profile = corrupted("defocus_blur", edge(), radius=radius)[300, :, 0]
    assert spread_of(profile) == pytest.approx(radius**2 / 4 + 1 / 12, rel=0.06, abs=1 / 12)


@pytest.mark.parametrize("length", [8, 21.5, 150])
def test_motion_spreads_a_point_over_a_line(length):
    blur = TRANSFORMS["motion_blur"](length=length)
    across, down = (
        blur.draw(np.ascontiguousarray(pixels), np.random.default_rng(4), 1)
        for pixels in (edge(), edge().swapaxes(0, 1))
    )
    spread = spread_of(across[300, :, 0]) + spread_of(down[:, 300, 0])
    assert spread == pytest.approx(length**2 / 12, rel=0.12)


def test_glass_spreads_a_point_in_proportion_to_its_radius():
    near, far = (
        spread_of(corrupted("glass_blur", edge(), radius=radius)[100:500, :, 0].mean(axis=0))
        for radius in (4, 12)
    )
    assert far / near == pytest.approx(9, rel=0.2)


def test_zoom_smears_a_point_outwards_by_its_factor():
    pixels = np.zeros((201, 401, 3), np.uint8)
    pixels[:, 299:302] = 255
    smeared = np.flatnonzero(corrupted("zoom_blur", pixels, zoom=1.2)[100, :, 0])
    assert (smeared.min(), smeared.max()) == pytest.approx((299, 200 + 101 * 1.2), abs=2)


@pytest.mark.parametrize(
    ("name", "options", "deviation"),
    [
        ("gaussian_noise", {"sigma": 5}, 5),
        ("speckle_noise", {"sigma": 0.05}, 5),
        ("shot_noise", {"photons": 400}, (100 * 255 / 400) ** 0.5),
        ("shot_noise", {"photons": 700}, (100 * 255 / 700) ** 0.5),
        ("shot_noise", {"photons": 3000}, (100 * 255 / 3000) ** 0.5),
        ("impulse_noise", {"share": 0.02}, (0.01 * (100**2 + 155**2)) ** 0.5),
    ],
)
def test_noise_has_the_deviation_that_its_value_gives(name, options, deviation):
    noisy = corrupted(name, np.full((400, 400, 3), 100, np.uint8), **options)
    assert noisy.std() == pytest.approx(deviation, rel=0.02)
    assert noisy.mean() == pytest.approx(100, abs=0.7)


def test_a_jpeg_quality_is_that_of_a_file(tmp_path):
    Image.fromarray(scene(90, 70)).save(tmp_path / "saved.jpg", quality=80)
    result = corrupted("jpeg_compression", scene(90, 70), quality=80)
    assert not gaps(result, np.asarray(Image.open(tmp_path / "saved.jpg"))).any()


@pytest.mark.parametrize("options", [{}, {"severity": 2, "sigma": 1}, {"sigma": "nan"}])
def test_exactly_one_strength_is_given(options):
    with pytest.raises(ValidationError, match="sigma"):
        TRANSFORMS["gaussian_blur"](**options)


@pytest.mark.parametrize(
    "spec",
    [
        *("gaussian_blur:sigma=0-2", "defocus_blur:radius=0-8", "motion_blur:length=0-12"),
        *("glass_blur:radius=0-4", "zoom_blur:zoom=1-1.4", "gaussian_noise:sigma=0-20"),
        *("speckle_noise:sigma=0-0.4", "impulse_noise:share=0-0.1"),
    ],
)
def test_a_range_can_start_at_no_damage(spec):
    pixels = scene(60, 80)
    made = [eyechart.corrupt(pixels, one.spec) for one in Builder().perturbations(spec)]
    assert [np.array_equal(one, pixels) for one in made] == [True, False, False, False, False]
