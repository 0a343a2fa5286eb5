"""The noises against the maths."""

import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats
from support.scenes import TRANSFORMS, applied, corrupted, gaps, scene

from eyechart.corruptions import sampling

LEVELS = np.array([0, 1, 40, 128, 231, 255], np.uint8)
COUNT = 150_000


def truncated_normal(level, deviation):
    if not deviation:
        return np.eye(256)[level]
    return np.diff([0, *stats.norm.cdf(np.arange(1, 256) - 1e-3, level, deviation), 1])


def shot(level, photons):
    counts = np.arange(400)
    outcomes = (np.clip(counts / photons, 0, 1) * 255).astype(int)
    return np.bincount(outcomes, stats.poisson.pmf(counts, level / 255 * photons))


def impulse(level, amount):
    return np.bincount([0, level, 255], [amount / 2, 1 - amount, amount / 2])


CHANCES = {
    "gaussian_noise": (
        lambda level, c: truncated_normal(level, 255 * c),
        (0.08, 0.12, 0.18, 0.26, 0.38),
    ),
    "speckle_noise": (
        lambda level, c: truncated_normal(level, level * c),
        (0.15, 0.2, 0.35, 0.45, 0.6),
    ),
    "shot_noise": (shot, (60, 25, 12, 5, 3)),
    "impulse_noise": (impulse, (0.03, 0.06, 0.09, 0.17, 0.27)),
}


def assert_drawn_from(values, chances):
    counts = np.bincount(values.ravel(), minlength=len(chances))
    # Each outcome on its own, so that a rare one cannot hide among the common.
    assert stats.binom.cdf(counts, values.size, chances).min() > 1e-7
    assert stats.binom.sf(counts - 1, values.size, chances).min() > 1e-7
    assert abs(np.cumsum(counts / values.size - chances)).max() < 2.5 / np.sqrt(values.size)


@pytest.mark.parametrize("severity", range(1, 6))
@pytest.mark.parametrize("name", CHANCES)
def test_noise_has_its_distribution_at_every_brightness(name, severity):
    chances, settings = CHANCES[name]
    noisy = corrupted(name, LEVELS.repeat(COUNT).reshape(len(LEVELS), -1, 3), severity)
    for level, values in zip(LEVELS.tolist(), noisy, strict=True):
        assert_drawn_from(values, chances(level, settings[severity - 1]))


def test_shot_noise_has_outcomes_rarer_than_a_cell_of_its_table():
    grey = np.full((1500, 1500, 3), 90, np.uint8)
    assert_drawn_from(TRANSFORMS["shot_noise"](severity=1).corrupt(grey, 0, 1), shot(90, 60))


def test_normal_tails_go_on_past_what_16_bits_reach():
    random = np.random.default_rng(0)
    batches = (sampling.normal(random, (1_000_000,), 1) for _ in range(30))
    far = np.concatenate([batch[abs(batch) > 3] for batch in batches])
    for depth in (3, 3.4, 3.6, 4, 4.4, 4.7):
        expected = 30e6 * stats.norm.sf(depth)
        for count in ((far > depth).sum(), (far < -depth).sum()):
            assert abs(count - expected) < 4 * np.sqrt(expected)


def test_uniform_fields_are_uniform():
    values = sampling.uniform(np.random.default_rng(0), (301, 333), 5).ravel()
    assert stats.kstest(values, stats.uniform(-5, 10).cdf).pvalue > 0.001


@pytest.mark.parametrize("name", CHANCES)
def test_noise_repeats_nowhere_among_channels_neighbours_or_tiles(name):
    noise = corrupted(name, np.full((300, 800, 3), 128, np.uint8), 3).astype(np.float32)
    power = abs(np.fft.fftn(noise - noise.mean())) ** 2
    correlations = np.fft.ifftn(power).real.ravel()
    assert abs(correlations[1:] / correlations[0]).max() < 0.01


@pytest.mark.parametrize(("eps", "levels"), [("1/255", 1), ("8/255", 8), ("2.9/255", 2), ("0", 0)])
def test_uniform_noise_fills_its_budget_and_keeps_it_after_rounding(eps, levels):
    noise, pixels = TRANSFORMS["uniform_noise"](eps=eps), scene(200, 300)
    assert gaps(applied(noise, pixels, 0), pixels).max() == levels
    chances = (abs(np.arange(256) - 100) <= levels) / (2 * levels + 1)
    assert_drawn_from(applied(noise, np.full_like(pixels, 100), 0), chances)


def test_uniform_noise_asks_whether_levels_were_meant():
    assert TRANSFORMS["uniform_noise"]().spec == "uniform_noise:eps=8/255"
    with pytest.raises(ValidationError, match="Did you mean 8/255"):
        TRANSFORMS["uniform_noise"](eps="8")


def test_blank_is_grey_and_keeps_the_size():
    assert np.array_equal(applied(TRANSFORMS["blank"](), scene(5, 9), 0), np.full((5, 9, 3), 128))
