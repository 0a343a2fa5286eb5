import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import cloudpickle
import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from support.scenes import TRANSFORMS, applied, corrupted, scene

from eyechart.corruptions import GROUPS, weather
from eyechart.corruptions.base import RandomCorruption

ALL = GROUPS["imagenet_c"]
RANDOM = [name for name in ALL if issubclass(TRANSFORMS[name], RandomCorruption)]


@pytest.fixture(scope="module", params=[(3000, 4000), (5, 70_000), (70_000, 5)], ids=str)
def huge(request):
    return scene(*request.param)


@pytest.fixture
def set_threads():
    before = cv2.getNumThreads()
    yield cv2.setNumThreads
    cv2.setNumThreads(before)


@pytest.mark.parametrize("name", ALL)
def test_huge_and_narrow_images_keep_their_size_and_change_everywhere_in_bounded_memory(name, huge):
    tracemalloc.start()
    result = corrupted(name, huge, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (result.shape, result.dtype) == (huge.shape, np.uint8)
    assert peak < 10 * huge.nbytes + 40e6
    rows, columns = (20 if side > 100 else 1 for side in huge.shape[:2])
    for band in np.array_split(result != huge, rows, axis=0):
        assert min(part.mean() for part in np.array_split(band, columns, axis=1)) > 0.03


@pytest.mark.parametrize("name", ALL)
@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 5), st.sampled_from([0, 1, 255]))
def test_tiny_images_come_back_as_new_arrays_of_their_size(name, height, width, severity, gain):
    pixels = scene(height, width) * np.uint8(gain)
    before = pixels.copy()
    with np.errstate(invalid="raise", divide="raise"):
        result = corrupted(name, pixels, severity)
    assert (result.shape, result.dtype) == (pixels.shape, np.uint8)
    assert result.flags.c_contiguous and not np.shares_memory(result, pixels)
    assert np.array_equal(pixels, before)


@pytest.mark.parametrize("name", ALL)
def test_a_view_gives_the_same_bytes_as_its_copy(name):
    view = scene(60, 90)[::-1, 5::2, ::-1]
    assert np.array_equal(corrupted(name, view, 2), corrupted(name, view.copy(), 2))


@pytest.mark.parametrize("name", ALL)
def test_the_thread_count_changes_no_byte(name, set_threads):
    pixels = scene(613, 1021)
    for severity in (1, 3, 5):
        set_threads(1)
        weather._frost_texture.cache_clear()
        alone = corrupted(name, pixels, severity)
        set_threads(5)
        weather._frost_texture.cache_clear()
        assert np.array_equal(corrupted(name, pixels, severity), alone)


def test_reversed_order_on_two_workers_gives_the_same_bytes():
    jobs = [(TRANSFORMS[name](severity=3), scene(40, 50, i)) for name in RANDOM for i in range(3)]
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        futures = [pool.submit(applied, one, pixels, 0) for one, pixels in reversed(jobs)]
        for (one, pixels), future in zip(jobs, reversed(futures), strict=True):
            assert np.array_equal(future.result(), applied(one, pixels, 0))


@pytest.mark.parametrize("name", RANDOM)
def test_other_images_and_seeds_get_other_noise(name):
    pixels = scene(90, 90)
    twin = pixels.copy()
    twin[0, 0, 0] ^= 1
    first = corrupted(name, pixels, 4)
    assert (first != corrupted(name, twin, 4)).mean() > 0.1
    assert (first != corrupted(name, pixels, 4, seed=1)).mean() > 0.1


def test_groups_split_the_nineteen_and_name_paper_as_eight():
    groups = [GROUPS[name] for name in ("noise", "blur", "weather", "digital")]
    assert [len(group) for group in groups] == [4, 5, 5, 5]
    assert sorted(sum(groups, ())) == sorted(set(ALL))
    assert [name.split("_")[0] for name in GROUPS["common8"]] == [
        "gaussian",
        "shot",
        "impulse",
        "defocus",
        "zoom",
        "pixelate",
        "elastic",
        "contrast",
    ]


@pytest.mark.parametrize("options", [{}, {"severity": 0}, {"severity": 6}])
def test_a_severity_from_one_to_five_is_required(options):
    with pytest.raises(ValidationError, match="severity"):
        TRANSFORMS["fog"](**options)


def test_corruptions_survive_cloudpickle():
    for name in ALL:
        assert pickle.loads(cloudpickle.dumps(TRANSFORMS[name](severity="2"))).spec == f"{name}:2"
