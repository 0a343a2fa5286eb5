import gc

import numpy as np
import pytest
import torch
from support.driving import drive
from support.toy_model import ToyModel, crafting, toy_victim

from eyechart.attacks import Apgd, Auto, EncoderBim, EncoderCw, EncoderFgsm, Fgsm, Pgd
from eyechart.core.errors import SampleError
from eyechart.runtime.tensors import to_tensor

CLEAN = np.random.default_rng(0).integers(100, 156, (8, 8, 3), dtype=np.uint8)
LABEL = str(int(ToyModel().classify(to_tensor(CLEAN)[None]).argmax()))


def craft(model, attack):
    victims = [toy_victim(LABEL)] if attack.scope == "strategy" else []
    return drive(model, [crafting(attack, model, CLEAN, 0, *victims)])[0]


class Through(ToyModel):
    """The image passes through `edit` first."""

    def __init__(self, edit, loss_scale=1.0):
        super().__init__()
        self.edit, self.loss_scale = edit, loss_scale

    def features(self, images):
        return super().features(self.edit(images))


def in_half_precision(factor):
    """Changes no value, but the gradient is `factor` times as large while it is in fp16."""

    def edit(images):
        half = (images / factor).half().float() * factor
        return images.detach() + (half - half.detach())

    return edit


@pytest.mark.parametrize("attack", [Pgd(steps=2), EncoderFgsm(severity=3)], ids=lambda a: a.spec)
@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (torch.no_grad()(torch.clone), "no_grad"),
        (lambda images: torch.from_numpy(images.detach().numpy()), "leaves torch"),
        (lambda images: (images * 255).round() / 255, "zero in every pixel"),
        (lambda images: images + (images * 0).sqrt(), "gradient is not finite"),
        (lambda images: images * torch.nan, "loss is not finite"),
    ],
)
def test_a_dead_gradient_is_an_error_that_names_its_cause(attack, edit, cause):
    with pytest.raises(SampleError, match=cause):
        craft(Through(edit), attack)


def test_a_dead_gradient_is_no_survivor_of_auto():
    with pytest.raises(SampleError, match="Dead gradient"):
        craft(Through(torch.Tensor.detach), Auto())


@pytest.mark.parametrize(("factor", "loss_scale"), [(1e3, 1024.0), (1.0, 2.0**24)])
def test_half_precision_recovers_from_overflow(factor, loss_scale):
    expected = craft(ToyModel(), Fgsm())
    crafted = craft(Through(in_half_precision(factor), loss_scale), Fgsm())
    assert (crafted.pixels == expected.pixels).all() and crafted.steps == 1


def test_half_precision_recovers_from_underflow():
    def edit(images):
        half = (images * 1e-4).half()
        tiny = (half - half.detach()).float() * 1e-9
        return images.detach() + tiny

    crafted = craft(Through(edit), Fgsm())
    assert crafted.loss_end > crafted.loss_start


def test_a_model_that_is_certain_still_has_a_gradient():
    certain = ToyModel()
    certain.second *= 1000
    crafted = craft(certain, Pgd(steps=10, start="clean"))
    assert crafted.loss_start < 1e-30
    assert crafted.loss_end > 1


def test_a_target_that_is_reached_still_has_a_gradient():
    certain = ToyModel()
    certain.second *= 1000
    assert craft(certain, Pgd(steps=5, start="clean", target=LABEL)).steps == 5


@pytest.mark.parametrize(
    "attack",
    [EncoderFgsm(severity=1), EncoderBim(severity=1, steps=5), EncoderCw(severity=1, steps=5)],
    ids=lambda attack: attack.spec,
)
def test_attacks_that_the_paper_starts_at_zero_move_the_embedding(attack):
    crafted, model = craft(ToyModel(), attack), ToyModel()
    before, after = (model.features(to_tensor(image)[None]) for image in (CLEAN, crafted.pixels))
    assert crafted.loss_end == pytest.approx((after - before).square().mean().item(), rel=1e-3)
    assert crafted.loss_end > 3 * crafted.loss_start > 0


@pytest.mark.parametrize("gain", [1e-3, 1e3])
@pytest.mark.parametrize(("severity", "weight"), [(1, 0.1), (3, 1.0), (5, 5.0)])
def test_cw_finds_the_optimum_of_a_linear_encoder_of_any_scale(gain, severity, weight):
    model = ToyModel()
    model.features = lambda images: gain * images.flatten(1) @ model.first
    change = craft(model, EncoderCw(severity=severity)).pixels.astype(int) - CLEAN
    # C × log(r²) − (r / 4)² is highest at r = 4 √C.
    assert np.sqrt(np.mean(change**2)) == pytest.approx(4 * weight**0.5, rel=0.1)


def test_cw_moves_the_white_of_a_document():
    model, white = ToyModel(), np.full((8, 8, 3), 255, np.uint8)
    (crafted,) = drive(model, [crafting(EncoderCw(severity=3, steps=30), model, white, 0)])
    assert (crafted.pixels < 253).mean() > 0.2


def test_out_of_memory_shrinks_the_batch_and_changes_no_image():
    class Cramped(ToyModel):
        def logits(self, requests, replies):
            if len(requests) > 1:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return super().logits(requests, replies)

    def images(model):
        tasks = [crafting(Pgd(steps=3), model, CLEAN, seed, toy_victim(LABEL)) for seed in range(4)]
        return [crafted.pixels for crafted in drive(model, tasks)]

    assert np.array_equal(images(Cramped()), images(ToyModel()))


def test_the_tensors_held_do_not_grow_with_steps_or_samples():
    def alive_at_the_last_step(steps, samples):
        passes, alive = iter(range(steps * samples - 1, -99, -1)), []

        def count(images):
            if images.requires_grad and next(passes) == 0:
                gc.collect()
                alive.append(sum(type(thing) is torch.Tensor for thing in gc.get_objects()))
            return images

        model = Through(count)
        tasks = [
            crafting(Apgd(steps=steps), model, CLEAN, 0, toy_victim(LABEL)) for _ in range(samples)
        ]
        drive(model, tasks, width=2)
        return alive[0]

    assert alive_at_the_last_step(40, 8) <= alive_at_the_last_step(5, 2) + 6
