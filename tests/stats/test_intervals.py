import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize
from scipy import stats as reference

from eyechart import stats


def mean_difference(*arguments):
    return stats.mean_over([[stats.Difference(arguments[:2], *arguments[2:])]])


def drop_rate_difference(*arguments):
    return stats.mean_over([[stats.DropRateDifference(arguments[:4], *arguments[4:])]])


def right(count, n):
    return 100.0 * (np.arange(n) < count)


def width(estimate):
    return estimate.high - estimate.low


@pytest.mark.parametrize("among", [1, 10])
@pytest.mark.parametrize(("count", "n"), [(0, 8), (1, 20), (10, 20), (20, 20), (600, 2000)])
def test_independent_scores_get_wilsons_interval(count, n, among):
    expected = reference.binomtest(count, n).proportion_ci(1 - 0.05 / among, "wilson")
    found = stats.mean_over([[stats.Mean([right(count, n)], range(n), 100)]], among)
    assert found == pytest.approx((100 * count / n, *100 * np.array(expected), n), abs=1e-6)


_TABLES = [(1, 7, 1, 12), (59, 16, 6, 80), (0, 4, 0, 20), (10, 0, 0, 10), (3, 0, 9, 1)]


def paired(both, first, second, neither):
    rows = np.repeat([[100, 100], [100, 0], [0, 100], [0, 0]], [both, first, second, neither], 0)
    return *rows.T, range(len(rows)), 100


@pytest.mark.parametrize("table", _TABLES)
def test_independent_pairs_get_tangos_interval(table):
    (_, b, c, _), n = table, sum(table)

    def statistic(delta):
        slope = -b - c + (2 * n - b + c) * delta
        likeliest = (math.sqrt(slope**2 + 8 * n * c * delta * (1 - delta)) - slope) / (4 * n)
        return (b - c - n * delta) / math.sqrt(n * (2 * likeliest + delta * (1 - delta)))

    found = mean_difference(*paired(*table))
    ends = statistic(found.low / 100), statistic(found.high / 100)
    assert ends == pytest.approx((1.959964, -1.959964), abs=1e-5)


@pytest.mark.parametrize("table", _TABLES)
def test_independent_pairs_get_the_score_interval_of_their_ratio(table):
    """Pearson's test of the likeliest table with that ratio, as an optimiser finds it."""
    counts, found = np.array(table), stats.drop_rate(*paired(*table))
    for ratio in {1 - found.low / 100, 1 - found.high / 100} - {0}:
        rules = optimize.LinearConstraint([[1] * 4, [1 - ratio, -ratio, 1, 0]], [1, 0], [1, 0])
        likeliest = optimize.minimize(
            lambda p: -counts @ np.log(p),
            np.full(4, 0.25),
            bounds=[(1e-10, 1)] * 4,
            constraints=rules,
            tol=1e-12,
        )
        expected = counts.sum() * likeliest.x
        assert np.sum((counts - expected) ** 2 / expected) == pytest.approx(3.8415, abs=0.01)


def test_few_right_answers_on_few_images_get_believable_intervals():
    images, none = np.arange(24) // 3, np.zeros(24)
    four = 100.0 * np.isin(np.arange(24), [0, 3, 6, 9])
    assert 0 < stats.drop_rate(four, none, images, 100).low < 50
    order = np.argsort(np.arange(24) % 3, kind="stable")
    spread_out = (100.0 * np.isin(np.arange(24), order[:count]) for count in range(25))
    highs = [stats.mean_score(scores, images, 100).high for scores in spread_out]
    assert highs == sorted(highs) and 25 < highs[0] < 35


def test_no_interval_collapses_to_a_point():
    none, every, images = right(0, 20), right(20, 20), range(20)
    unseen = 100 * 1.96**2 / (20 + 1.96**2)
    assert stats.mean_score(none, images, 100) == pytest.approx((0, 0, unseen, 20), abs=0.6)
    assert stats.mean_score(every, images, 100)[:3] == pytest.approx((100, 100 - unseen, 100), 0.01)
    assert stats.mean_score(none, images, 1000).high > 10
    total = stats.drop_rate(every, none, images, 100)
    assert total.low < 90 and total.value == total.high == 100
    for unchanged in (
        stats.drop_rate(every, every, images, 100),
        mean_difference(none, none, images, 100),
        drop_rate_difference(every, none, every, none, images, 100),
    ):
        assert unchanged.low < -5 and unchanged.value == 0 and unchanged.high > 5


def test_undefined_figures_are_nan_and_keep_their_n():
    assert stats.drop_rate([0, 0], [0, 100], [0, 1], 100) == pytest.approx(
        (math.nan, math.nan, math.nan, 2), nan_ok=True
    )
    assert math.isnan(stats.mean_score([], [], 100).value)
    assert math.isnan(stats.mean_over([]).value)


def test_an_error_cannot_pass_for_a_score():
    with pytest.raises(ValueError, match="leave out errors"):
        stats.mean_score([100, math.nan], [0, 1], 100)


def test_repeating_a_question_adds_no_certainty():
    scores, images = right(20, 50), np.arange(50)
    once = stats.mean_score(scores, images, 100)
    assert stats.mean_score(scores.repeat(4), images.repeat(4), 100).low <= once.low


def test_differences_are_paired():
    a, b = right(520, 1000), right(480, 1000)
    found = mean_difference(a, b, range(1000), 100)
    assert found.value == 4
    assert width(found) == pytest.approx(2 * 1.96 * reference.sem(a - b), rel=0.08)


def test_drop_rates_are_against_their_own_clean_scores():
    columns = [right(count, 100) for count in (80, 20, 50, 40)]
    assert stats.drop_rate(*columns[:2], range(100), 100).value == 75
    assert drop_rate_difference(*columns, range(100), 100).value == pytest.approx(75 - 20)


def test_cells_share_their_images_and_data_sets_do_not():
    cell = stats.Mean([right(200, 400)], range(400), 100)
    alone = width(stats.mean_over([[cell]]))
    assert width(stats.mean_over([[cell] * 4])) == pytest.approx(alone)
    assert width(stats.mean_over([[cell]] * 4)) == pytest.approx(alone / 2, rel=0.08)


def test_cells_and_data_sets_count_equally_whatever_their_size():
    full, part = stats.Mean([right(10, 10)], range(10), 100), stats.Mean([[0, 0]], [3, 7], 100)
    found = stats.mean_over([[full, part], [part]])
    assert (found.value, found.n) == (25, 12)


marks = st.sampled_from([0, 30, 60, 90, 100, 100 / 3])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(marks, marks, st.integers(0, 8)), min_size=1), st.randoms())
def test_intervals_stay_in_range_and_ignore_order_and_codes(rows, random):
    def estimates(rows):
        a, b, images = zip(*rows, strict=True)
        paired = (mean_difference, stats.drop_rate)
        return [stats.mean_score(a, images, 100), *(f(a, b, images, 100) for f in paired)]

    found = estimates(rows)
    shuffled = estimates([(a, b, 50 - image) for a, b, image in random.sample(rows, len(rows))])
    np.testing.assert_allclose(found, shuffled, atol=1e-7)
    for (value, low, high, _), least in zip(found, (0, -100, -math.inf), strict=True):
        assert math.isnan(value) or (least <= low <= value <= high <= 100 and low < high)


def test_correlation_is_pearsons_with_fishers_interval():
    x, noise = np.random.default_rng(0).normal(size=(2, 30))
    expected = reference.pearsonr(x, x + noise)
    found = stats.correlation([*x, math.nan], [*(x + noise), 1])
    assert found == pytest.approx((expected.statistic, *expected.confidence_interval(), 30))
    assert stats.correlation(range(4), range(4)).low < 0.5
    assert math.isnan(stats.correlation([1, 1, 1, 1], range(4)).value)


def test_a_crowd_of_tiny_scores_does_not_rule_out_a_rare_high_one():
    # After an attack on 20 captions, one miss in 20 could easily have gone unseen.
    clean, attacked, images = np.full(20, 100.0), np.linspace(0, 2, 20), np.arange(20)
    assert stats.mean_score(attacked, images, 1000).high > 1 + 100 / 20
    assert stats.drop_rate(clean, attacked, images, 1000).low < 99 - 100 / 20
    assert stats.mean_score(100 - attacked, images, 100).low < 99 - 100 / 20
