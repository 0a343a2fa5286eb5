from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

from eyechart.stats import Difference, regression_p_values


def cell(lost, gained, n=200, images=None):
    place = np.arange(n)
    base, new = place >= gained, place < n - lost
    return Difference([100.0 * base, 100.0 * new], place if images is None else images, 100)


def p_value(drop, max_drop=0):
    pooled, [alone] = regression_p_values([drop], max_drop)
    assert pooled == alone
    return alone


def changed_by(losses):
    losses = np.array(losses, float)
    return Difference([losses.clip(0), (-losses).clip(0)], range(len(losses)), 100)


@pytest.mark.parametrize(("lost", "gained"), [(5, 0), (30, 15), (2600, 2400)])
def test_one_cell_gets_mcnemars_exact_p_value(lost, gained):
    expected = binomtest(lost, lost + gained, alternative="greater").pvalue
    assert p_value(cell(lost, gained, 6000)) == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.integers(-100, 100), min_size=1, max_size=9).filter(lambda own: sum(own) > 0))
def test_the_p_value_counts_every_choice_of_signs(losses):
    sums = np.array(list(product((1, -1), repeat=len(losses)))) @ losses
    assert p_value(changed_by(losses)) == pytest.approx(np.mean(sums >= sum(losses)))


def test_many_graded_changes_get_about_the_normal_tail():
    losses = np.random.default_rng(0).normal(1, 20, 3000).clip(-100, 100)
    expected = norm.sf(losses.sum() / np.linalg.norm(losses))
    assert p_value(changed_by(losses)) == pytest.approx(expected, rel=0.25)


def test_cells_share_two_thirds_of_the_false_alarms_by_holms_method():
    # Of 8 changes, all 8 are losses once in 256 and 7 or more 9 times. 3 changes cannot be so rare.
    found = regression_p_values([cell(7, 1), cell(8, 0), cell(4, 4), cell(0, 0), cell(2, 1)])[1]
    assert found[:2] == pytest.approx([1.5 * 2 * 9 / 256, 1.5 * 3 / 256])
    assert found[3] == 1


def test_a_drop_must_exceed_max_drop():
    assert p_value(cell(40, 0), max_drop=10) < 0.05 < p_value(cell(40, 0), max_drop=19)


def test_many_questions_on_one_image_are_one_piece_of_evidence():
    assert p_value(cell(20, 0, images=np.arange(200) // 20)) == pytest.approx(0.5)
