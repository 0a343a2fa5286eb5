"""Does a severity cost SmolVLM as much at 12 megapixels as at 640×640?

    python benchmarks/severity.py [--out FOLDER]

Takes about 1,700 answers. With --out, a second call resumes.
"""

import argparse
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import pandas as pd
from PIL import Image
from speed_setup import DATA, MODEL, every_row

import eyechart
from eyechart.core.images import to_pixels, to_png

SMALL, LARGE = 640, 3464


def resized(rows, side, folder):
    """The same rows with square pictures. A large one is its small one, enlarged."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {row["image"]: folder / f"{Path(row['image']).stem}.png" for row in rows}
    for source, path in paths.items():
        if not path.exists():
            image = Image.fromarray(to_pixels(source)).resize((side, side), Image.LANCZOS)
            path.write_bytes(to_png(to_pixels(image)))
    return [row | {"image": str(paths[row["image"]])} for row in rows]


def agreed(answers):
    """Those that three people gave, or else the most common."""
    counts = Counter(answers)
    return [one for one, count in counts.items() if count >= min(3, max(counts.values()))]


def questions(*names):
    return [
        {"id": f"{name}-{row['id']}", "answers": agreed(row["answers"])}
        | {key: row[key] for key in ("image", "question")}
        for name in names
        for row in every_row(DATA / name / "samples.jsonl")
    ]


def needing_the_picture(run, rows, out):
    """One rightly answered question a picture; first those that fail with a blank one."""
    records = run(data=rows, perturb="blank", out=out).records()
    scores = records.pivot(index="sample", columns="perturbation", values="score")
    right = scores.loc[[row["id"] for row in rows]].query("clean > 0")
    order = (right["clean"] - right["blank"]).sort_values(ascending=False, kind="stable").index
    by_id, chosen = {row["id"]: row for row in rows}, {}
    for sample in order:
        chosen.setdefault(by_id[sample]["image"], by_id[sample])
    print(f"{len(chosen)} pictures have a question that is answered rightly.", flush=True)
    return list(chosen.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=40)
    parser.add_argument("--severity", type=int, default=5)
    parser.add_argument("--out", type=Path, help="a folder in which to keep the runs")
    arguments = parser.parse_args()
    run = partial(
        eyechart.run, model=f"{MODEL}:tiles=off", metric="exact", report=False, progress=False
    )
    with tempfile.TemporaryDirectory() as scratch:
        out = arguments.out or Path(scratch)
        rows = resized(questions("vqav2", "okvqa", "cub"), SMALL, out / "images" / "small")
        small = needing_the_picture(run, rows, out / "choice")[: arguments.pictures]
        sizes = {"small": small, "large": resized(small, LARGE, out / "images" / "large")}
        drops = {}
        for name, rows in sizes.items():
            results = run(data=rows, perturb=f"imagenet_c:{arguments.severity}", out=out / name)
            assert results.complete
            scores = results.records().groupby("perturbation")["score"].mean()
            print(f"{name}: {len(rows)} pictures, clean score {scores['clean']:.1f}", flush=True)
            drops[name] = scores["clean"] - scores.drop("clean")
    table = pd.DataFrame(drops).assign(gap=abs(drops["small"] - drops["large"]))
    table.loc["mean"] = table.mean()
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
