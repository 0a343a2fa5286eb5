"""Models small enough to reason about, with the capabilities that attacks need."""

from dataclasses import replace
from types import SimpleNamespace

import torch
from torch.nn.functional import adaptive_avg_pool2d

from eyechart.core.calls import Reply
from eyechart.core.metrics import Scorer
from eyechart.core.models import ModelInfo
from eyechart.core.perturbations import Context
from eyechart.core.samples import Sample
from eyechart.core.strategies import Chain
from eyechart.core.victims import Victim
from eyechart.metrics.grading import grade
from eyechart.runtime.tensors import tensor_of


class ToyModel:
    """A random two-layer classifier of images of any size. Its replies are one token: a number."""

    batch_size = gradient_batch_size = 4
    device = "cpu"
    loss_scale = 1.0

    def __init__(self, seed=0):
        random = torch.Generator().manual_seed(seed)
        self.first = torch.randn(192, 32, generator=random) / 2
        self.second = torch.randn(32, 40, generator=random) / 3

    def features(self, images):
        return ((adaptive_avg_pool2d(images, 8).flatten(1) - 0.5) @ self.first).tanh()

    def classify(self, images):
        return self.features(images) @ self.second

    def embed(self, images):
        return [self.features(tensor_of(view)[None]) for view in images]

    def logits(self, requests, replies):
        return [[self.classify(tensor_of(request.images[0])[None])] for request in requests]

    def generate(self, requests):
        return [Reply(str(int(row.argmax()))) for (row,) in self.logits(requests, None)]

    def answer_tokens(self, text):
        return (int(text),)

    def token_text(self, tokens):
        return "".join(map(str, tokens))


def _matches(samples, answers):
    pairs = zip(samples, answers, strict=True)
    return [100.0 * (answer in sample.answers) for sample, answer in pairs]


def toy_victim(*answers, metric=None, may_stop=True, **fields):
    """Asks directly. Without a metric, only a reference as it is written scores."""
    sample = Sample("1", None, "What is it?", answers, "", max_new_tokens=8, **fields)
    scorer = metric.scorer([answers], [answers]) if metric else Scorer(_matches, "matches")
    info = ModelInfo("toy", frozenset({"images", "gradients"}), local=True)
    return scored_by(scorer, Victim(sample, Chain(), info, may_stop=may_stop))


def scored_by(scorer, victim):
    return replace(victim, scorer=scorer, grade=lambda one, reply: grade(scorer, [one], [reply])[0])


def crafting(attack, model, clean, seed=0, victim=None):
    """A task that gives the attack's image, steps and losses."""
    context = Context(seed, model=model, victim=victim)
    sample = replace((victim or toy_victim()).sample, image=clean)
    made, record = (yield from attack.run(sample, context)), context.record
    losses = {"loss_start": record.loss_start, "loss_end": record.loss_end}
    return SimpleNamespace(pixels=made.image, steps=record.steps, **losses)
