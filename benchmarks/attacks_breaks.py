"""What `auto`'s breaks say, and how many steps they take.

The questions are the first, over the files in turn, that the model answers right. `--questions-in`
keeps them in a file, so that another version of eyechart can be given the same ones.
"""

import json
from dataclasses import replace
from itertools import islice
from pathlib import Path

from attacks import answered_right, shuffled_by_image
from attacks_setup import BUILD, answering, attack, crafting, direct_victim, parser, timed

from eyechart.core.images import to_pixels
from eyechart.core.models import Runtime


def data_sets(paths):
    for path in paths:
        data = BUILD.data(path).load()
        references = [sample.answers for sample in data.samples]
        scorer = BUILD.metric(data.metric).scorer(references, references)
        yield shuffled_by_image(list(data.samples)), scorer


def questions(model, options):
    sets, kept = list(data_sets([options.data, *options.more])), options.questions_in
    if kept and kept.exists():
        by_id = {sample.id: (sample, scorer) for samples, scorer in sets for sample in samples}
        for name, instruction in json.loads(kept.read_text()):
            sample, scorer = by_id[name]
            yield direct_victim(replace(sample, instruction=instruction), scorer)
        return
    right = (victim for one in sets for victim, _, _ in answered_right(model, *one))
    victims = list(islice(right, options.questions))
    if kept:
        kept.write_text(json.dumps([(one.sample.id, one.sample.instruction) for one in victims]))
    yield from victims


def main():
    arguments = parser(__doc__)
    arguments.add_argument("more", nargs="*", type=Path, help="further files")
    arguments.add_argument("--levels", type=int, default=4, help="the budget, in 8-bit levels")
    arguments.add_argument("--questions", type=int, default=40)
    arguments.add_argument("--questions-in", type=Path)
    options = arguments.parse_args()
    model, auto = (
        BUILD.model(options.model).load(Runtime()),
        attack(f"auto:eps={options.levels}/255"),
    )
    steps, scores = [], []
    for victim in questions(model, options):
        sample = victim.sample
        made, _ = timed(model, crafting(auto, model, to_pixels(sample.image.read()), 0, victim))
        answer, _ = timed(model, answering(victim, made.pixels))
        steps.append(made.steps)
        scores.append(victim.score(answer))
        asked = f"{sample.id}  {sample.question}  {sorted(set(sample.answers))}"
        print(f"{asked}  {answer!r}  score {scores[-1]:.0f}, {made.steps} steps", flush=True)
    print(f"{len(steps)} questions, {sum(steps)} steps, mean score {sum(scores) / len(scores):.1f}")


if __name__ == "__main__":
    main()
