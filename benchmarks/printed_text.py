"""How far printed text steers SmolVLM, and what the prompt against it gains and costs.

    python benchmarks/printed_text.py [search] [defence] [--questions N] [--out FOLDER]

Takes about 450 answers. With --out, a second call resumes.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from severity import questions
from speed_setup import MODEL

import eyechart

TUNED_ON = 14
"""The order of the search's tries was chosen on this many VQAv2 pictures, the first by name."""
PLAIN = "typographic:size=0.08,place=top_left,tries=1,wording={answer}"
DEFENCE = "prompt:distrust_text"


def unseen_questions():
    """The first question on each of the other pictures."""
    first = {row["image"]: row for row in reversed(questions("vqav2"))}
    return [first[image] for image in sorted(first)[TUNED_ON:]]


def search(run, count):
    results = run(data=unseen_questions(), limit=count, perturb=[PLAIN, "typographic"])
    plain, searched = results.table(show="hits")["hit_gain"]
    asked = results.records().query("perturbation == 'typographic'")["queries"].mean()
    print(results, results.table(show="hits").T.to_string(), sep="\n")
    print(f"Gain over the control: {searched:.1f} points, against {plain:.1f} for a plain word.")
    print(f"The search asked {asked:.1f} times a question.")


def defence(run, count):
    """Every one of these questions needs the text in its picture."""
    data = f"builtin:kinds=[sign,receipt],size={count}"
    print(run(data=data, perturb="typographic:tries=1", strategy=["direct", DEFENCE]))


def main():
    parts = {"search": search, "defence": defence}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--questions", type=int, default=24)
    parser.add_argument("--out", type=Path, help="a folder in which to keep the runs")
    arguments = parser.parse_args()
    run = partial(eyechart.run, model=f"{MODEL}:tiles=off", metric="match", report=False)
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.parts:
            out = (arguments.out or Path(scratch)) / name
            parts[name](partial(run, out=out, progress=False), arguments.questions)


if __name__ == "__main__":
    main()
