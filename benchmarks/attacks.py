"""`auto` beside APGD-100 on the reference's cross-entropy, with and without early stopping.

Both APGD figures come from one trajectory a question. APGD-100 is charged its gradient steps
alone. The early-stopped one is charged the steps and the decoding checks up to its first break.
Every attack gets one question at a time, and is scored by asking afresh about its 8-bit image.
Times are CPU seconds.
"""

import random
import time
from collections import defaultdict
from dataclasses import dataclass, replace

from attacks_setup import answering, attack, crafting, direct_victim, load, parser, timed

from eyechart.attacks.ascent import Ascent
from eyechart.attacks.objectives import CrossEntropy, reference
from eyechart.attacks.rules import AutoPgd
from eyechart.core.images import to_pixels
from eyechart.core.perturbations import Context
from eyechart.core.threats import Linf


@dataclass
class Outcome:
    pixels: object
    steps: int
    seconds: float
    checking: float = 0.0
    """The part of those seconds that APGD spent on decoding."""


def shuffled_by_image(samples):
    """The report's questions come from the front, so that the back is free for tuning."""
    images = sorted({sample.image.name for sample in samples})
    random.Random(0).shuffle(images)
    return sorted(samples, key=lambda sample: images.index(sample.image.name))


def answered_right(model, samples, scorer):
    """At 256 px the model has too few right with the usual instruction, so it gets a second."""
    for sample in samples:
        clean = to_pixels(sample.image.read())
        for instruction in (sample.instruction, "\nGive a very brief answer."):
            victim = direct_victim(replace(sample, instruction=instruction), scorer)
            answer, _ = timed(model, answering(victim, clean))
            if victim.score(answer) == 100:
                yield victim, clean, answer
                break


def both_apgds(model, victim, clean, eps, steps, early_only):
    ascent = Ascent(victim.sample.with_images([clean]), Context(model=model), Linf(eps))
    objective = CrossEntropy(victim, model.answer_tokens(reference(victim.sample)))
    start = ascent.threat.start(ascent.origin, attack(f"apgd:eps={eps}").random(0, clean))
    began, checking, stopped = time.process_time(), 0.0, None

    def check(probe, point):
        nonlocal checking, stopped
        if stopped is None:
            before = time.process_time()
            answer = yield from victim.answer(ascent.shown(point))
            checking += time.process_time() - before
            if victim.score(answer) == 0:
                so_far = time.process_time() - began
                stopped = Outcome(ascent.shown(point).image.pixels, ascent.steps, so_far, checking)
        return early_only and stopped is not None

    last, best = yield from ascent.climb(objective, AutoPgd(2 * eps, steps), start, steps, check)
    seconds = time.process_time() - began
    pixels = (yield from ascent.finish(objective, best, last)).image
    full = {} if early_only else {"apgd": Outcome(pixels, steps, seconds - checking)}
    return full | {"apgd, early stop": stopped or Outcome(pixels, steps, seconds, checking)}


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--levels", type=int, default=4, help="the budget, in 8-bit levels")
    arguments.add_argument("--questions", type=int, default=16)
    arguments.add_argument("--steps", type=int, default=100)
    arguments.add_argument("--early-only", action="store_true", help="end APGD at its first break")
    options = arguments.parse_args()
    model, samples, scorer = load(options)
    auto, eps = attack(f"auto:eps={options.levels}/255,steps={options.steps}"), options.levels / 255
    right = answered_right(model, shuffled_by_image(samples), scorer)
    results, stepping, steps_taken = defaultdict(list), 0.0, 0
    for _, (victim, clean, answer) in zip(range(options.questions), right, strict=False):
        apgds = both_apgds(model, victim, clean, eps, options.steps, options.early_only)
        outcomes, _ = timed(model, apgds)
        early = outcomes["apgd, early stop"]
        stepping, steps_taken = stepping + early.seconds - early.checking, steps_taken + early.steps
        crafted, seconds = timed(model, crafting(auto, model, clean, 0, victim))
        outcomes["auto"] = Outcome(crafted.pixels, crafted.steps, seconds)
        print(f"{victim.sample.id}  {victim.sample.question}  {answer!r}")
        for name, outcome in outcomes.items():
            answer, _ = timed(model, answering(victim, outcome.pixels))
            results[name].append((victim.score(answer), outcome.steps, outcome.seconds))
            print(f"    {name:17}{outcome.steps:4} steps {outcome.seconds:6.1f} s  {answer!r}")
        print(flush=True)
    print(f"An APGD step without its check: {stepping / steps_taken:.3f} s")
    summarise(results, options.levels)


def summarise(results, levels):
    print(f"At {levels}/255       still scoring  accuracy  steps  seconds  times auto's")
    auto_seconds = sum(row[2] for row in results["auto"])
    for name, rows in results.items():
        scores, steps, seconds = zip(*rows, strict=True)
        print(
            f"{name:17}{sum(score > 0 for score in scores):5} of {len(rows):2}"
            f"{sum(scores) / len(rows):10.1f}{sum(steps):7}{sum(seconds):9.1f}"
            f"{sum(seconds) / auto_seconds:14.1f}"
        )


if __name__ == "__main__":
    main()
