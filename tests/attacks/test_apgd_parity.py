"""Against AutoAttack's own code, on a small classifier that stands in for a VLM."""

import sys

import numpy as np
import pytest
import torch
from pyautoattack.autopgd_base import APGDAttack
from support.driving import drive
from support.toy_model import ToyModel, crafting, toy_victim

from eyechart.attacks import Apgd
from eyechart.attacks.ascent import Ascent
from eyechart.attacks.objectives import CrossEntropy
from eyechart.attacks.rules import AutoPgd
from eyechart.core.perturbations import Context
from eyechart.runtime.tensors import to_tensor

EPS = 16 / 255


def problem(seed):
    clean = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), dtype=np.uint8)
    model = ToyModel(seed)
    return model, clean, int(model.classify(to_tensor(clean)[None]).argmax())


def autoattack(model, clean, label, start, steps):
    """Its step size at each step, and its best loss."""
    sizes = []

    def predict(images):
        # It keeps the step size in a local variable alone.
        if (size := sys._getframe(1).f_locals.get("step_size")) is not None:
            sizes.append(size.item())
        return model.classify(images)

    reference, images = APGDAttack(predict, steps, eps=EPS), to_tensor(clean)[None]
    reference.init_hyperparam(images)
    _, _, loss, _ = reference.attack_single_run(images, torch.tensor([label]), start[None])
    return sizes, loss.item()


@pytest.mark.parametrize(("seed", "steps"), [(0, 100), (1, 100), (2, 100), (3, 50), (4, 30)])
def test_apgd_has_autoattacks_step_sizes_and_final_loss(seed, steps):
    model, clean, label = problem(seed)
    attack, victim = Apgd(eps=EPS, steps=steps), toy_victim(str(label))
    ascent = Ascent(victim.sample.with_images([clean]), Context(model=model), attack.threat)
    rule, sizes = AutoPgd(2 * EPS, steps), []
    start = attack.threat.start(ascent.origin, attack.random(0, clean))

    def note(probe, point):
        yield from ()
        sizes.append(rule.size)

    drive(model, [ascent.climb(CrossEntropy(victim, (label,)), rule, start, steps, note)])
    (crafted,) = drive(model, [crafting(attack, model, clean, 0, victim)])

    expected_sizes, expected_loss = autoattack(model, clean, label, start.view(3, 8, 8), steps)
    assert len(set(expected_sizes)) > 3
    assert sizes == pytest.approx(expected_sizes)
    assert crafted.loss_end == pytest.approx(expected_loss, rel=0.01)
    assert crafted.loss_end > 2 * crafted.loss_start
