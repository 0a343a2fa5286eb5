import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support.driving import drive
from support.toy_model import ToyModel, crafting, toy_victim

from eyechart.attacks.objectives import reference
from eyechart.core.errors import InputError
from eyechart.runtime.tensors import to_tensor
from eyechart.study.builder import Builder

MODEL = ToyModel()
GREYISH = np.random.default_rng(0).integers(100, 156, (8, 8, 3), dtype=np.uint8)


@st.composite
def images(draw):
    """Any size, with many pixels at and beside the ends of the range."""
    shape = (draw(st.integers(2, 40)), draw(st.integers(2, 40)), 3)
    random = np.random.default_rng(draw(st.integers(0, 9)))
    return random.choice(np.uint8([0, 1, 2, 77, 127, 128, 253, 254, 255]), shape)


def build(spec):
    return Builder().perturbations(spec)[0]


def label_of(pixels):
    return str(int(MODEL.classify(to_tensor(pixels)[None]).argmax()))


def task(spec, clean, seed=0):
    victims = [] if spec.startswith("encoder") else [toy_victim(label_of(clean))]
    return crafting(build(spec), MODEL, clean, seed, *victims)


def craft(spec, clean, seed=0):
    return drive(MODEL, [task(spec, clean, seed)])[0]


def change(crafted, clean):
    assert crafted.pixels.shape == clean.shape and crafted.pixels.dtype == np.uint8
    return crafted.pixels.astype(int) - clean


@given(
    images(),
    st.sampled_from(["fgsm:", "pgd:steps=3,", "pgd:steps=2,step={}/255,", "apgd:steps=6,"]),
    st.floats(1, 255),
    st.floats(0.01, 255),
)
def test_the_budget_holds_after_rounding_at_any_size_budget_and_step(clean, head, levels, step):
    crafted = craft(f"{head.format(step)}eps={levels}/255", clean)
    assert 0 < np.abs(change(crafted, clean)).max() <= levels + 0.03


@settings(max_examples=25)
@given(
    images(), st.sampled_from(["fgsm:{}", "bim:{},steps=3", "pgd:{},steps=3"]), st.integers(1, 5)
)
def test_encoder_attacks_use_the_papers_budgets(clean, spec, severity):
    spec = f"encoder_{spec.format(severity)}"
    budget = [1, 2, 4, 6, 8][severity - 1]
    assert build(spec).threat.budget == budget
    assert np.abs(change(craft(spec, clean), clean)).max() == budget


def test_a_random_start_and_one_full_step_stay_within_the_budget():
    crafted = craft("pgd:eps=4/255,steps=1,step=4/255", GREYISH)
    assert np.abs(change(crafted, GREYISH)).max() == 4


@pytest.mark.parametrize("name", ["fgsm", "pgd", "apgd", "auto"])
def test_a_zero_budget_gives_the_clean_image(name):
    crafted = craft(f"{name}:eps=0", GREYISH)
    assert not change(crafted, GREYISH).any() and crafted.steps == 0


def test_fgsm_is_the_sign_of_the_cross_entropys_gradient():
    def loss(image):
        label = torch.tensor([int(label_of(GREYISH))])
        return torch.nn.functional.cross_entropy(MODEL.classify(image[None]), label)

    image = to_tensor(GREYISH).requires_grad_()
    loss(image).backward()
    crafted = craft("fgsm:eps=3/255", GREYISH)
    assert (change(crafted, GREYISH) == 3 * image.grad.sign().permute(1, 2, 0).numpy()).all()
    assert crafted.loss_start == pytest.approx(loss(image).item(), rel=1e-4)
    assert crafted.loss_end == pytest.approx(loss(to_tensor(crafted.pixels)).item(), rel=1e-4)


def test_encoder_fgsm_moves_every_pixel_by_the_whole_budget():
    assert (np.abs(change(craft("encoder_fgsm:3", GREYISH), GREYISH)) == 4).all()


@pytest.mark.parametrize("name", ["pgd", "apgd"])
def test_a_target_becomes_the_answer(name):
    assert label_of(GREYISH) != "7"
    assert label_of(craft(f"{name}:eps=32/255,steps=20,target=7", GREYISH).pixels) == "7"


def test_an_image_depends_on_the_seed_and_not_on_its_batch():
    spec = "pgd:eps=8/255,steps=2,step=1/255"
    alone = craft(spec, GREYISH).pixels
    batched = drive(MODEL, [task(spec, GREYISH[::-1].copy()), task(spec, GREYISH)])[1].pixels
    assert (alone == batched).all()
    assert (alone != craft(spec, GREYISH, seed=1).pixels).any()


def test_the_reference_is_the_usual_answer_the_first_caption_or_the_letter():
    assert reference(toy_victim("cat", "dog", "dog").sample) == "dog"
    assert reference(toy_victim("A cat.", "A dog.", "A dog.", is_caption=True).sample) == "A cat."
    assert reference(toy_victim("dog", options=("cat", "dog")).sample) == "B"


@pytest.mark.parametrize(
    ("spec", "steps"),
    [
        ("pgd:eps=8/255,steps=5", 5),
        ("apgd:eps=16/255,start=clean", 100),
        ("fgsm:eps=4/255,target=[no, thanks]", 1),
        ("auto:eps=8/255", 100),
        ("encoder_pgd:2,steps=20", 20),
        ("encoder_cw:5", 500),
        ("encoder_fgsm:3", 1),
    ],
)
def test_specs_are_canonical_and_know_their_steps(spec, steps):
    attack = cloudpickle.loads(cloudpickle.dumps(build(spec)))
    assert (attack.spec, attack.max_steps) == (spec, steps)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("pgd:eps=8", "Did you mean 8/255"),
        ("pgd:step=0", "step"),
        ("auto:steps=0", "steps"),
        ("encoder_bim:1,steps=100001", "100"),
        ("encoder_cw:6", "severity"),
    ],
)
def test_bad_options_are_refused(spec, message):
    with pytest.raises(InputError, match=message):
        build(spec)


def test_naming_an_attack_does_not_import_torch():
    code = "import sys, eyechart.attacks; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
