"""What the attack benchmarks share: SmolVLM-256M at 256 px, and attacks run without a store."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace

from eyechart.core.models import ModelInfo, Runtime
from eyechart.core.perturbations import Context
from eyechart.core.samples import Sample
from eyechart.core.strategies import Chain
from eyechart.core.victims import Victim
from eyechart.engine.scheduler import Scheduler
from eyechart.metrics.grading import grade
from eyechart.study.builder import Builder

BUILD = Builder()


def parser(description):
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="a JSONL file of samples")
    arguments.add_argument(
        "--model", default="HuggingFaceTB/SmolVLM-256M-Instruct:tiles=off,resolution=256"
    )
    return arguments


def load(arguments):
    """The model, the samples and their metric's scorer."""
    data = BUILD.data(arguments.data).load()
    references = [sample.answers for sample in data.samples]
    scorer = BUILD.metric(data.metric).scorer(references, references)
    return BUILD.model(arguments.model).load(Runtime()), list(data.samples), scorer


def attack(spec):
    return BUILD.perturbations(spec)[0]


def direct_victim(sample, scorer):
    def graded(asked, reply):
        return grade(scorer, [asked], [reply])[0]

    info = ModelInfo("", frozenset(), True)
    return Victim(sample, Chain(), info, scorer=scorer, grade=graded, may_stop=True)


def answering(victim, pixels):
    return victim.answer(victim.sample.with_images([pixels]))


def crafting(attack, model, clean, seed, victim=None):
    """A task that gives the attack's record, with its image as `pixels`."""
    context = Context(seed, model=model, victim=victim)
    sample = victim.sample.with_images([clean]) if victim else Sample("", clean, "")
    made = yield from attack.run(sample, context)
    return SimpleNamespace(pixels=made.image, **asdict(context.record))


def run_all(model, tasks, width):
    """Results as they finish."""
    for batch in Scheduler(SimpleNamespace(model=model)).run(([task] for task in tasks), width):
        yield from batch


def timed(model, task):
    """The task's result, and its CPU seconds."""
    start = time.process_time()
    (result,) = run_all(model, [task], 1)
    return result, time.process_time() - start
