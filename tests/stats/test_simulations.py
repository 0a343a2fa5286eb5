"""Small, seeded runs of benchmarks/intervals.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

simulation = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "intervals.py"))
)
TYPICAL = simulation.MID_RANGE[0]


@pytest.mark.parametrize(
    ("world", "n"), [(TYPICAL, 20), (TYPICAL, 500), (simulation.MID_RANGE[-1], 50)]
)
def test_mid_range_intervals_cover_92_to_98_percent(world, n):
    assert all(92 <= share <= 98 for share in simulation.coverage(world, n, 1000))


@pytest.mark.parametrize("world", simulation.EXTREME[:3])
def test_intervals_near_0_and_100_cover_92_percent(world):
    assert min(simulation.coverage(world, 20, 400)) >= 92


def test_intervals_of_means_over_data_sets_cover_92_percent():
    assert min(simulation.coverage_of_means(TYPICAL, 20, 400)) >= 92


def test_compare_raises_few_false_alarms_and_catches_a_10_point_drop():
    assert simulation.alarms(TYPICAL, 100, 200)[0] <= 5
    assert simulation.alarms(TYPICAL, 500, 150, drop=10)[0] >= 80


@pytest.mark.parametrize(("models", "defences"), [(4, 0), (1, 4)])
def test_equals_seldom_get_a_winner(models, defences):
    world = simulation.World("equals", 70, 50, questions=(1, 1))
    assert simulation.winners(world, 200, 60, models, defences) <= 5
