"""Each corruption against a plain implementation of its definition."""

import numpy as np
import pytest
from support.imagenet_c import reference
from support.scenes import TRANSFORMS, applied, corrupted, gaps, scene

from eyechart.corruptions import GROUPS, blur, tiles, weather

NOT_PIXEL_BY_PIXEL = {*GROUPS["noise"], "frost"}
DEFINED = [name for name in GROUPS["imagenet_c"] if name not in NOT_PIXEL_BY_PIXEL]


def gaps_from_definition(name, pixels, severity):
    corruption = TRANSFORMS[name](severity=severity)
    expected = reference(name, pixels, severity, corruption.random(0, pixels))
    return gaps(applied(corruption, pixels, 0), expected)


@pytest.mark.parametrize("severity", range(1, 6))
@pytest.mark.parametrize("name", DEFINED)
def test_follows_the_definition_across_tile_borders(name, severity, monkeypatch):
    monkeypatch.setattr(tiles, "_MAX_SIDE", 37)
    monkeypatch.setattr(blur, "_BAND_PIXELS", 900)
    found = gaps_from_definition(name, scene(75, 101), severity)
    assert found.max() <= 1
    assert found.mean() < 0.05  # Rounding in place of truncation would give 0.5.


@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 50), (50, 1), (9, 90), (90, 9)])
@pytest.mark.parametrize("name", DEFINED)
def test_follows_the_definition_on_tiny_images(name, shape):
    for severity in (1, 5):
        assert gaps_from_definition(name, scene(*shape), severity).max() <= 1


@pytest.mark.parametrize("shape", [(12, 34_000), (34_000, 12)])
def test_elastic_follows_the_definition_past_opencvs_size_limit(shape):
    assert gaps_from_definition("elastic_transform", scene(*shape), 4).mean() < 0.2


@pytest.mark.parametrize("name", ["pixelate", "jpeg_compression"])
@pytest.mark.parametrize("shape", [(224, 224), (333, 500), (480, 640)])
def test_gives_pillows_bytes(name, shape):
    for severity in range(1, 6):
        assert not gaps_from_definition(name, scene(*shape), severity).any()


@pytest.mark.parametrize("name", ["brightness", "saturate"])
def test_grey_pixels_follow_the_definition_though_they_have_no_hue(name):
    greys = np.arange(256, dtype=np.uint8).repeat(3).reshape(16, 16, 3)
    for severity in range(1, 6):
        assert not gaps_from_definition(name, greys, severity).any()


@pytest.mark.parametrize("name", [*GROUPS["blur"], "elastic_transform", "contrast", "pixelate"])
def test_float_error_takes_no_level_off_a_flat_image(name):
    for level in (1, 77, 254, 255):
        assert (corrupted(name, np.full((40, 50, 3), level, np.uint8), 3) == level).all()


@pytest.mark.parametrize("shape", [(20, 1000), (1000, 300), (1, 513), (515, 600)])
def test_fog_made_only_under_the_image_is_a_part_of_the_whole_map(shape, monkeypatch):
    def coarse_noise(random, size, reach):
        return random.uniform(-reach, reach, size) if reach > 2**-15 else 0

    monkeypatch.setattr(weather, "uniform", coarse_noise)
    part = weather._plasma(np.random.default_rng(0), *shape, decay=2)
    monkeypatch.setattr(weather, "_PLASMA_WHOLE_LEVELS", 99)
    np.testing.assert_allclose(
        part, weather._plasma(np.random.default_rng(0), *shape, decay=2), atol=1e-6
    )


@pytest.mark.parametrize(
    ("severity", "kept", "added"),
    [(1, 1, 0.4), (2, 0.8, 0.6), (3, 0.7, 0.7), (4, 0.65, 0.7), (5, 0.6, 0.75)],
)
def test_frost_blends_a_bluish_texture_with_the_originals_weights(severity, kept, added):
    frost = TRANSFORMS["frost"](severity=severity)
    black, grey = (
        np.array(
            [
                frost.draw(np.full((64, 576, 3), level, np.uint8), np.random.default_rng(seed), 1)
                for seed in range(60)
            ],
            float,
        )
        for level in (0, 40)
    )
    assert (grey - black).mean() == pytest.approx(40 * kept, abs=0.05)
    np.testing.assert_allclose(black.mean(axis=(0, 1, 2)) / added, (146, 167, 179), rtol=0.1)
    assert (black.std(axis=(1, 2)) / added > 10).all()
