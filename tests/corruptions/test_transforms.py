import random

import cloudpickle
import numpy as np
import pytest
import torch
from torchvision import transforms as v1
from torchvision.transforms import v2

import eyechart
from eyechart.core.boxes import Box
from eyechart.core.errors import InputError
from eyechart.core.perturbations import Context
from eyechart.core.samples import Sample
from eyechart.study import catalog
from eyechart.study.builder import Builder

BOX = Box(20, 30, 60, 50)
PIXELS = np.full((100, 120, 3), 90, np.uint8)
PIXELS[30:50, 20:60] = (255, 0, 0)


def built(transform):
    [perturbation] = Builder().perturbations(transform)
    return perturbation


def applied(transform, seed=0):
    return built(transform).run_alone(Sample("", PIXELS, "", boxes=(BOX,)), Context(seed))


def red_part(pixels):
    rows, columns = np.nonzero(pixels[..., 0].astype(int) - pixels[..., 1] > 100)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def test_a_flip_always_applies_and_takes_the_box_along():
    for seed in range(6):
        made = applied(v2.RandomHorizontalFlip(), seed)
        assert np.array_equal(made.image, PIXELS[:, ::-1])
        assert made.boxes == (Box(60, 30, 100, 50),)


@pytest.mark.parametrize(
    "transform",
    [
        v2.RandomRotation(60, expand=True, fill=255),
        v2.RandomPerspective(0.4),
        v2.Compose([v2.GaussianBlur(3), v2.RandomAffine(20, (0.1, 0.1)), v2.Resize(200)]),
        v1.GaussianBlur(3),
        v1.Compose([v1.ToTensor(), v1.GaussianBlur(3)]),
    ],
)
def test_the_box_stays_on_what_it_marked(transform):
    for seed in range(4):
        made = applied(transform, seed)
        assert made.boxes[0] == pytest.approx(red_part(made.image), abs=3)


@pytest.mark.parametrize(
    "transform",
    [
        v1.RandomHorizontalFlip(),
        v2.Compose([v1.RandomHorizontalFlip(1)]),
        v2.Lambda(lambda image: image.flip(-1), torch.Tensor),
        v1.Lambda(lambda image: image.flip(-1)),
        v1.Compose([v2.functional.horizontal_flip]),
        torch.nn.Sequential(v1.RandomHorizontalFlip(1)),
    ],
)
def test_a_box_that_cannot_be_followed_is_dropped(transform):
    made = applied(transform)
    assert np.array_equal(made.image, PIXELS[:, ::-1])
    assert not made.boxes[0].area


def test_only_the_seed_decides_and_the_global_generator_is_left_alone():
    transform = v2.ColorJitter(0.5, 0.5)
    first, state = applied(transform).image, torch.manual_seed(5).get_state()
    in_a_worker = cloudpickle.loads(cloudpickle.dumps(built(transform)))
    assert np.array_equal(applied(in_a_worker).image, first)
    assert torch.equal(torch.get_rng_state(), state)
    assert not np.array_equal(applied(transform, seed=1).image, first)


def test_a_users_function_inside_is_seeded_too():
    transform = v1.Lambda(lambda image: image.roll(np.random.randint(99) + random.randrange(99)))
    assert len({applied(transform).image.tobytes() for _ in range(4)}) == 1


@pytest.mark.parametrize(
    ("library", "make"),
    [
        (
            "albumentations",
            lambda a: a.Compose([a.GaussNoise((0.01, 0.02), p=1), a.Rotate(40, p=1)]),
        ),
        ("albumentations", lambda a: a.Perspective()),
        ("kornia.augmentation", lambda k: k.RandomAffine(30, (0.1, 0.1))),
        (
            "kornia.augmentation",
            lambda k: k.AugmentationSequential(
                k.RandomGaussianNoise(std=0.01, p=1), k.RandomRotation(30, p=1)
            ),
        ),
        ("augraphy", lambda a: a.Geometric(rotate_range=(10, 40))),
        ("augraphy", lambda a: a.AugraphyPipeline([a.SubtleNoise(5)])),
    ],
)
def test_the_other_libraries_where_they_are_installed(library, make, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    monkeypatch.chdir(tmp_path)  # Augraphy's pipelines keep a cache there.
    module = pytest.importorskip(library)
    made, again, other = (applied(make(module), seed) for seed in (0, 0, 1))
    assert np.array_equal(made.image, again.image)
    assert not np.array_equal(made.image, other.image)
    assert made.boxes[0] == pytest.approx(red_part(made.image), abs=3)


def test_every_setting_is_in_the_key():
    def transforms():
        for value in (0, 1):
            yield v2.Compose([v2.RandomRotation(10, fill=value)])
            yield v2.GaussianBlur(3, sigma=1 + value)
            yield v1.Lambda(lambda image, value=value: image + value)
            yield v2.LinearTransformation(torch.eye(2) + value, torch.zeros(2))

    keys, again = ([(p.spec, p.identity()) for p in map(built, transforms())] for _ in range(2))
    assert keys == again
    assert len(dict(keys)) == len(set(dict(keys).values())) == 8


def test_a_transform_runs_in_a_study_alone_registered_and_chained(tmp_path, monkeypatch):
    def side(images, prompt):
        return "left" if np.asarray(images[0])[40, 30, 0] > 200 else "right"

    monkeypatch.setitem(catalog._registered, "perturbation", {})
    eyechart.register("corruption", "mirror", v2.RandomHorizontalFlip())
    data = [{"image": PIXELS, "question": "Where?", "answer": "left"}]
    perturb = [v2.RandomHorizontalFlip(), "mirror", ["mirror", v2.RandomHorizontalFlip()]]
    for _ in range(2):
        table = eyechart.run(
            model=side, data=data, perturb=perturb, out=tmp_path, report=False
        ).table()
        assert table["score"].tolist() == [100, 0, 0, 100]
    assert table["perturbation"][2] == "mirror"


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (v2.Compose([v2.ToImage(), v2.Normalize([0.5], [0.5])]), "leave out Normalize"),
        (v2.GaussianBlur, "Give an instance"),
        (v2.FiveCrop(8), "one image"),
    ],
)
def test_what_gives_no_picture_is_refused(transform, message):
    with pytest.raises(InputError, match=message):
        eyechart.corrupt(PIXELS, transform)


def test_one_grey_channel_becomes_three():
    assert eyechart.corrupt(PIXELS, v2.Grayscale())[40, 30].tolist() == [76] * 3
