"""SmolVLM's score under each defect and severity, on generated receipts and real photos.

    python benchmarks/defect_curves.py [--out FOLDER]

Takes about 1,300 answers. With --out, a second call resumes.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from severity import needing_the_picture, questions
from speed_setup import MODEL

import eyechart


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=10, help="of each kind")
    parser.add_argument("--out", type=Path, help="a folder in which to keep the runs")
    arguments = parser.parse_args()
    run = partial(
        eyechart.run, model=f"{MODEL}:tiles=off", metric="match", report=False, progress=False
    )
    with tempfile.TemporaryDirectory() as scratch:
        out, count = arguments.out or Path(scratch), arguments.pictures
        candidates = questions("vqav2")[: 4 * count]
        photos = needing_the_picture(run, candidates, out / "choice")
        data = {"receipts": f"builtin:kinds=receipt,size={count}", "photos": photos[:count]}
        for name, rows in data.items():
            results = run(data=rows, perturb="defects", out=out / name)
            assert results.complete
            right = results.records().groupby("perturbation", sort=False)["score"].sum() / 100
            print(f"\n{name}: right answers of {count}; clean: {right.pop('clean'):.0f}")
            right.index = right.index.str.split(":", expand=True)
            print(right.unstack(sort=False).astype(int).to_string(), flush=True)


if __name__ == "__main__":
    main()
